//! One `{...}` of a URI template, and the values that a part of a URI gives its variables.

use serde_json::{Map, Value};

use super::escapes::decoded;

pub(super) struct Expression {
    /// One of `+#./;?&`.
    pub operator: Option<char>,
    pub variables: Vec<Variable>,
}

pub(super) struct Variable {
    name: String,
    /// `name*` takes any number of items.
    is_exploded: bool,
    /// `name:3` is the first three characters.
    max_chars: Option<usize>,
}

type Values = Map<String, Value>;

impl Variable {
    fn parse(text: &str) -> Option<Self> {
        let (name, max_chars) = match text.split_once(':') {
            Some((name, length)) => (name, Some(length.parse().ok()?)),
            None => (text.strip_suffix('*').unwrap_or(text), None),
        };
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-%".contains(&byte);
        (!name.is_empty() && name.bytes().all(is_legal)).then(|| Self {
            name: name.to_owned(),
            is_exploded: text.ends_with('*'),
            max_chars,
        })
    }

    /// A prefix gives way to the whole value, where a template has both.
    fn set(&self, value: String, values: &mut Values) -> Option<()> {
        match self.max_chars {
            Some(most) if value.chars().count() > most => return None,
            Some(_) => drop(values.entry(&self.name).or_insert(value.into())),
            None => drop(values.insert(self.name.clone(), value.into())),
        }
        Some(())
    }
}

/// The `name=value` pairs of a query or of path parameters.
fn pairs(text: &str, separator: char) -> Vec<(String, String)> {
    let pairs = text.split(separator).filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            (decoded(name), decoded(value))
        })
        .collect()
}

impl Expression {
    pub fn parse(text: &str) -> Option<Self> {
        let operator = text.chars().next().filter(|c| "+#./;?&".contains(*c));
        let list = &text[usize::from(operator.is_some())..];
        let variables: Option<_> = list.split(',').map(Variable::parse).collect();
        Some(Self {
            operator,
            variables: variables?,
        })
    }

    /// The character that its text begins with. Such an expression may also be absent.
    pub fn lead(&self) -> Option<char> {
        self.operator.filter(|operator| *operator != '+')
    }

    pub fn is_query(&self) -> bool {
        matches!(self.operator, Some('?' | '&'))
    }

    /// Reads values from the start of `text`, and returns how many bytes they took.
    pub fn read(&self, text: &str, values: &mut Values) -> Option<usize> {
        let body = match self.lead() {
            None => Some(text),
            Some('?' | '&') => text.strip_prefix(['?', '&']),
            Some(lead) => text.strip_prefix(lead),
        };
        let Some(body) = body else {
            return Some(0);
        };
        let (separator, ends): (_, &[char]) = match self.operator {
            Some('+' | '#') => (',', &[]),
            Some('?' | '&') => ('&', &['#']),
            Some('/') => ('/', &['?', '#']),
            other => (other.unwrap_or(','), &['/', '?', '#']),
        };
        let lead_bytes = text.len() - body.len();
        let body = &body[..body.find(ends).unwrap_or(body.len())];
        let taken = match separator {
            '&' => {
                self.read_named(pairs(&body.replace('+', " "), separator), values)?;
                body.len()
            }
            ';' => {
                self.read_named(pairs(body, separator), values)?;
                body.len()
            }
            _ => self.read_in_order(body, separator, values)?,
        };
        Some(lead_bytes + taken)
    }

    fn read_in_order(&self, body: &str, separator: char, values: &mut Values) -> Option<usize> {
        let is_exploded = self.variables.iter().any(|variable| variable.is_exploded);
        let count = self.variables.len();
        let items: Vec<_> = match separator {
            _ if body.is_empty() => Vec::new(),
            _ if is_exploded => body.split(separator).collect(),
            // Further segments are for what follows. A value may have any other separator in it.
            '/' => body.split('/').take(count).collect(),
            _ => body.splitn(count, separator).collect(),
        };
        let mut left = &items[..];
        for (position, variable) in self.variables.iter().enumerate() {
            let Some(first) = left.first() else { break };
            if !variable.is_exploded {
                variable.set(decoded(first), values)?;
                left = &left[1..];
                continue;
            }
            let later = count - position - 1;
            let (own, rest) = left.split_at(left.len().saturating_sub(later).max(1));
            let list = own.iter().map(|item| decoded(item)).collect();
            values.insert(variable.name.clone(), list);
            left = rest;
        }
        let with_separators: usize = items.iter().map(|item| item.len() + 1).sum();
        Some(with_separators.saturating_sub(1))
    }

    /// An exploded variable is a list if its own name comes, and otherwise an object of the pairs
    /// that no other variable takes.
    fn read_named(&self, pairs: Vec<(String, String)>, values: &mut Values) -> Option<()> {
        let is_known = |name: &str| self.variables.iter().any(|known| known.name == name);
        let mut others = pairs.iter().filter(|(name, _)| !is_known(name)).peekable();
        for variable in &self.variables {
            let own = pairs.iter().filter(|(name, _)| *name == variable.name);
            let mut own: Vec<_> = own.map(|(_, value)| value.clone()).collect();
            if !variable.is_exploded {
                own.pop()
                    .map_or(Some(()), |last| variable.set(last, values))?;
            } else if !own.is_empty() {
                values.insert(variable.name.clone(), own.into());
            } else if others.peek().is_some() {
                values.insert(variable.name.clone(), others.by_ref().cloned().collect());
            }
        }
        Some(())
    }
}
