//! Checks that the host can match URIs against a template (RFC 6570).

const MAX_PARTS: usize = 32;

pub fn check(template: &str) -> Result<(), String> {
    let mut parts = 0;
    let mut rest = template;
    while let Some((literal, after)) = rest.split_once('{') {
        let (expression, after) = after.split_once('}').ok_or("a { is not closed")?;
        let variables = expression.strip_prefix(['+', '#', '.', '/', ';', '?', '&']);
        let variables = variables.unwrap_or(expression).split(',');
        if !variables.clone().all(is_variable) {
            return Err(format!("{{{expression}}} is not an expression of RFC 6570"));
        }
        parts += usize::from(!literal.is_empty()) + variables.count();
        rest = after;
    }
    if parts + usize::from(!rest.is_empty()) > MAX_PARTS {
        return Err(format!("it has over {MAX_PARTS} parts"));
    }
    Ok(())
}

fn is_variable(text: &str) -> bool {
    let name = match text.split_once(':') {
        Some((name, length)) if length.parse::<u16>().is_ok() => name,
        _ => text.strip_suffix('*').unwrap_or(text),
    };
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-%".contains(&byte);
    !name.is_empty() && name.bytes().all(is_legal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_templates_of_the_rfc_pass() {
        for good in ["t://a", "t://{+path}{/more*}{?a,b:3}"] {
            assert_eq!(check(good), Ok(()));
        }
        for bad in [
            "t://{",
            "t://{}",
            "t://{a b}",
            "t://{a:x}",
            &"{a}".repeat(33),
        ] {
            assert!(check(bad).is_err(), "{bad}");
        }
    }
}
