//! Which of its program's steps an idle instance can run.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Affinity {
    Any,
    /// Those of the callers that can answer the same questions as its first.
    Profile(u8),
    /// The same, and of only one principal, which this is a hash of.
    Caller(u8, u64),
    /// Only the one that its server is waiting for.
    Parked(u64),
}
