//! Builds the `WHERE` clause of a search, whose filters are all optional.

use super::{
    connection::{Record, ToParam, Tx},
    error::Result,
};

/// Conditions that must all hold, with the values that they refer to.
#[derive(Default)]
pub(super) struct Conditions {
    clauses: Vec<String>,
    values: Vec<Box<dyn ToParam + Send>>,
}

impl Conditions {
    /// Each `?` in `clause` stands for the value.
    pub fn add(&mut self, clause: &str, value: impl ToParam + Send + 'static) {
        self.values.push(Box::new(value));
        let placeholder = format!("${}", self.values.len());
        self.clauses
            .push(format!("({})", clause.replace('?', &placeholder)));
    }

    pub fn add_if_given(&mut self, clause: &str, value: Option<impl ToParam + Send + 'static>) {
        if let Some(value) = value {
            self.add(clause, value);
        }
    }

    /// One of the columns must hold the text, in either case.
    pub fn add_search(&mut self, columns: &[&str], text: Option<String>) {
        self.add_if_given(
            &search_clause(columns),
            text.filter(|text| !text.is_empty()),
        );
    }

    pub fn add_prefix(&mut self, column: &str, prefix: Option<String>) {
        self.add_if_given(&format!("substr({column}, 1, length(?)) = ?"), prefix);
    }

    /// Confines the search to the newest rows that meet the conditions so far, which an index on
    /// `key` must serve. `first` is the lowest key that is wanted. Returns the oldest of those rows,
    /// unless they are all that there is.
    pub async fn limit_to_window<Key>(
        &mut self,
        tx: &mut Tx,
        table: &str,
        key: &str,
        first: Option<Key>,
    ) -> Result<Option<Key>>
    where
        Key: ToParam + Clone + Send + 'static,
        (Key,): Record,
    {
        self.add_if_given(&format!("{key} >= ?"), first.clone());
        let sql = format!(
            "SELECT {key} FROM {table} WHERE {} ORDER BY {key} DESC LIMIT 1 OFFSET {}",
            self.sql(),
            WINDOW_ROWS - 1
        );
        let oldest: Option<Key> = tx.column(&sql, &self.params()).await?.pop();
        // SQLite would go by only one of two lower bounds.
        if first.is_some() && oldest.is_some() {
            self.clauses.pop();
            self.values.pop();
        }
        self.add_if_given(&format!("{key} >= ?"), oldest.clone());
        Ok(oldest)
    }

    pub fn sql(&self) -> String {
        if self.clauses.is_empty() {
            return "1 = 1".into();
        }
        self.clauses.join(" AND ")
    }

    pub fn params(&self) -> Vec<&dyn ToParam> {
        let values = self.values.iter();
        values.map(|value| &**value as &dyn ToParam).collect()
    }
}

/// Its value is the text, which must not be empty. `LIKE` would take far longer on repetitive rows.
pub(super) fn search_clause(columns: &[&str]) -> String {
    let holds = |column| format!("replace(lower({column}), lower(?), '') <> lower({column})");
    let alternatives: Vec<_> = columns.iter().map(holds).collect();
    alternatives.join(" OR ")
}

/// One search looks through at most this many rows, so that it holds a connection only briefly.
const WINDOW_ROWS: usize = 50_000;

/// The rows that a search has found, newest first.
pub struct Found<Row, Key> {
    pub rows: Vec<Row>,
    /// The last row that it looked at, if there may be older ones.
    pub window_end: Option<Key>,
}
