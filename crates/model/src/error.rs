//! The kinds of error, which decide what a caller does next.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The same request may succeed later, as after an outage.
    Transient,
    /// The request itself was refused, and would be refused again.
    BadData,
    /// The request is fine, but a person must first change a server or the config.
    NeedsOperator,
}

/// The config names its effects in a way that contradicts their earlier names.
#[derive(Debug, thiserror::Error)]
pub enum NameClash {
    #[error(
        "effects `{0}` and `{1}` each have runs of their own, so one cannot be renamed from the other"
    )]
    RenameOntoExisting(String, String),
    #[error(
        "effects `{0}` and `{1}` are one effect in the ledger, since one was renamed from the other; choose a new name"
    )]
    SameEffect(String, String),
}
