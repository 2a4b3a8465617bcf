//! Secrets and URLs: written in the file, or kept in the environment or another file.

use std::env::{self, VarError};
use std::path::PathBuf;
use std::{fmt, fs};

use crate::node::Node;
use crate::{Error, Place};

/// Says where a value is kept, and reads it on request. `Debug` never shows the value.
#[derive(Clone)]
pub struct Secret {
    origin: Origin,
    place: Place,
    /// The fewest characters that it may have.
    shortest: usize,
}

/// Parts of the values that Hookwell's own examples show, and so that anyone can guess.
const PLACEHOLDERS: [&str; 4] = [
    "replace-me",
    "replace_me",
    "cmVwbGFjZS1tZQ",
    "example-token",
];
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

#[derive(Clone, PartialEq)]
enum Origin {
    Literal(String),
    Env(String),
    /// The variable that stands in for a key that the file leaves out.
    DefaultEnv(&'static str),
    File(PathBuf),
}

impl Secret {
    /// A value supplied by the program rather than the file.
    pub fn literal(value: impl Into<String>) -> Self {
        Self {
            origin: Origin::Literal(value.into()),
            place: Place::default(),
            shortest: 0,
        }
    }

    /// A file that the command line names.
    pub fn file(path: PathBuf) -> Self {
        Self {
            place: Place {
                file: path.clone(),
                ..Place::default()
            },
            origin: Origin::File(path),
            shortest: 0,
        }
    }

    /// Reads the value, less the white space around it. It is never empty.
    pub fn resolve(&self) -> Result<String, Error> {
        let text = match &self.origin {
            Origin::Literal(value) => value.clone(),
            Origin::Env(name) => self.variable(name)?,
            Origin::DefaultEnv(name) => self.variable(name)?,
            Origin::File(path) => fs::read_to_string(path)
                .map_err(|cause| self.absent(format!("cannot read {}: {cause}", self.origin)))?,
        };
        let value = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let quoted = |(open, close): &(char, char)| {
            value
                .strip_prefix(*open)
                .is_some_and(|rest| rest.ends_with(*close))
        };
        let problem = if value.is_empty() {
            return Err(self.absent(format!("{} is empty", self.origin)));
        } else if QUOTES.iter().any(quoted) {
            "is in quotes, which would count as part of it; take them off".to_owned()
        } else if PLACEHOLDERS
            .iter()
            .any(|placeholder| value.contains(placeholder))
        {
            "is an example's placeholder, which anyone can guess; put a real one in its place"
                .to_owned()
        } else if value.chars().count() < self.shortest {
            format!(
                "has fewer than {} characters; make one with `openssl rand -hex 32`",
                self.shortest
            )
        } else {
            return Ok(value.to_owned());
        };
        Err(self
            .place
            .error(format!("the value in {} {problem}", self.whereabouts())))
    }

    /// Makes it one that must be hard to guess, and checks that now if the value is at hand.
    pub(crate) fn require_length(&mut self, shortest: usize) -> Result<(), Error> {
        self.shortest = shortest;
        self.clone().check(|_| Ok::<_, &str>(())).map(drop)
    }

    fn absent(&self, cause: String) -> Error {
        Error::Absent {
            place: self.place.clone(),
            cause,
        }
    }

    /// True if the file leaves this key out and its default variable is unset or empty.
    pub fn is_unset(&self) -> bool {
        matches!(self.origin, Origin::DefaultEnv(name) if env::var_os(name).is_none_or(|value| value.is_empty()))
    }

    /// The environment variable that holds the value, if one does.
    pub fn env_name(&self) -> Option<&str> {
        match &self.origin {
            Origin::Env(name) => Some(name),
            Origin::DefaultEnv(name) => Some(name),
            Origin::Literal(_) | Origin::File(_) => None,
        }
    }

    /// Says where the value is kept, and never what it is.
    pub fn whereabouts(&self) -> String {
        match self.origin {
            Origin::Literal(_) => "the config".to_owned(),
            _ => self.origin.to_string(),
        }
    }

    /// Whether both are kept in one place, or can be read here and are equal.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.origin == other.origin
            || self
                .resolve()
                .is_ok_and(|own| other.resolve().is_ok_and(|other| own == other))
    }

    /// Whether the value is written in the config itself.
    pub fn is_literal(&self) -> bool {
        matches!(self.origin, Origin::Literal(_))
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Reads the value and converts it, blaming this setting for a failure.
    pub(crate) fn parse<T, E: fmt::Display>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, Error> {
        parse(&self.resolve()?).map_err(|cause| self.place.error(cause))
    }

    /// Tries `parse` now if the value is at hand, so that loading finds the mistake.
    pub(crate) fn check<T, E: fmt::Display>(
        self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Self, Error> {
        if self.is_literal() {
            self.parse(parse)?;
        }
        Ok(self)
    }

    fn variable(&self, name: &str) -> Result<String, Error> {
        env::var(name).map_err(|error| {
            let problem = match error {
                VarError::NotPresent => "is not set",
                VarError::NotUnicode(_) => "is not UTF-8",
            };
            self.absent(format!("{} {problem}", self.origin))
        })
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        if node.value.is_some_and(|value| value.is_table()) {
            node.fields(["env", "file", "value"])?;
        }
        Self::read_among_other_keys(node)
    }

    pub(crate) fn read_or_env(node: &Node<'_>, name: &'static str) -> Result<Self, Error> {
        node.or(
            Self {
                origin: Origin::DefaultEnv(name),
                place: node.place(),
                shortest: 0,
            },
            Self::read,
        )
    }

    /// For a table whose keys the caller has checked.
    pub(crate) fn read_among_other_keys(node: &Node<'_>) -> Result<Self, Error> {
        let [env, file, value] = ["env", "file", "value"].map(|name| node.get(name));
        let origin = match (env.is_set(), file.is_set(), value.is_set()) {
            (true, false, false) => Origin::Env(env.parse(variable_name)?),
            (false, true, false) => Origin::File(file.path()?),
            (false, false, true) => Origin::Literal(value.text()?.to_owned()),
            _ if node.as_str().is_some() => Origin::Literal(node.text()?.to_owned()),
            _ if node.value.is_some_and(|value| value.is_table()) => {
                return Err(node.error("needs exactly one of `env`, `file` and `value`"));
            }
            _ => return Err(node.expected(r#"a string, { env = "NAME" } or { file = "path" }"#)),
        };
        Ok(Self {
            origin,
            place: node.place(),
            shortest: 0,
        })
    }
}

fn variable_name(name: &str) -> Result<String, &'static str> {
    let fit = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    fit.then(|| name.to_owned())
        .ok_or("expected the name of an environment variable: letters, digits and `_`")
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(_) => f.write_str("[redacted]"),
            // Such a name may well be the secret itself, pasted in the wrong place.
            Self::Env(name) if name.contains(char::is_lowercase) => {
                f.write_str("the environment variable that `env` names")
            }
            Self::Env(name) => write!(f, "environment variable {name}"),
            Self::DefaultEnv(name) => write!(f, "not in the file, and environment variable {name}"),
            Self::File(path) => write!(f, "file {}", path.display()),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret({})", self.place.key)
    }
}
