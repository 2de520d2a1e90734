//! Notices of commits, which let a node act sooner than its next poll of the store.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    /// A tenant or the blocked digests changed.
    Catalog,
    /// A topic of the server with this id changed.
    Feed(i64),
    /// A task is due at this time. Only this node hears of it, and so usually runs it.
    TaskDue(i64),
}
