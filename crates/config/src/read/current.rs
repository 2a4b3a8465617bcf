//! The value that is being deserialized on this thread.
//!
//! serde passes no context to the types that it builds. Errors, secrets and relative paths need to know where in which
//! file they are, so the deserializer leaves that here.

use std::cell::RefCell;
use std::fmt::Display;
use std::path::PathBuf;

use serde::de;

use crate::Place;

/// The TOML type of a value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Missing,
    String,
    Number,
    Boolean,
    Date,
    List,
    Table,
}

thread_local! {
    static CURRENT: RefCell<(Place, Kind)> = RefCell::default();
    static FILES: RefCell<Vec<PathBuf>> = RefCell::default();
}

/// Makes a value the current one while `read` runs.
pub(super) fn enter<T>(place: Place, kind: Kind, read: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace((place, kind));
    let result = read();
    CURRENT.set(outer);
    result
}

pub(crate) fn place() -> Place {
    CURRENT.with_borrow(|(place, _)| place.clone())
}

pub(crate) fn kind() -> Kind {
    CURRENT.with_borrow(|(_, kind)| *kind)
}

/// The error for a current value of the wrong type.
pub(crate) fn expected<E: de::Error>(what: impl Display) -> E {
    E::custom(kind().instead_of(what))
}

/// Resolves a path against the config file's directory, and notes it for [`take_files`].
pub(super) fn file(relative: &str) -> PathBuf {
    let path = place().file.with_file_name("").join(relative);
    FILES.with_borrow_mut(|files| files.push(path.clone()));
    path
}

/// The files that the config has named since the last call.
pub(super) fn take_files() -> Vec<PathBuf> {
    FILES.take()
}

impl Kind {
    pub(super) fn instead_of(self, what: impl Display) -> String {
        let found = match self {
            Self::Missing => return format!("missing; expected {what}"),
            Self::String => "a string",
            Self::Number => "a number",
            Self::Boolean => "a boolean",
            Self::Date => "a date",
            Self::List => "a list",
            Self::Table => "a table",
        };
        format!("expected {what}, found {found}")
    }
}
