//! Inserts many rows with one statement.

use super::connection::{ToParam, Tx, placeholders};

/// The rows of a `VALUES` clause.
#[derive(Default)]
pub(super) struct Values<'a> {
    pub params: Vec<&'a dyn ToParam>,
    width: usize,
}

impl<'a> Values<'a> {
    pub fn push(&mut self, row: &[&'a dyn ToParam]) {
        self.width = row.len();
        self.params.extend_from_slice(row);
    }

    /// There must be a row, and the statement can have no other parameter.
    pub fn sql(&self, tx: &Tx) -> String {
        let tuple = |first: usize| {
            if tx.is_postgres() {
                return format!("({})", placeholders(first..=first + self.width - 1));
            }
            // SQLite searches all earlier parameters for each one that has a name.
            format!("({})", vec!["?"; self.width].join(", "))
        };
        let firsts = (1..=self.params.len()).step_by(self.width);
        firsts.map(tuple).collect::<Vec<_>>().join(", ")
    }
}

/// The `SET` list of an upsert that adds to these columns.
pub(super) fn adding(table: &str, columns: &str) -> String {
    let assignment = |column| format!("{column} = {table}.{column} + excluded.{column}");
    let assignments: Vec<_> = columns.split(", ").map(assignment).collect();
    assignments.join(", ")
}
