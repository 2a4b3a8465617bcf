//! Mistakes in a config, and where they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why a config cannot be used. Never quotes a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no config file at {}; write one with `hookwell init`, or name one with --config", path.display())]
    NotFound { path: PathBuf },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{place}: {cause}")]
    Invalid { place: Place, cause: String },
    /// A secret cannot be read on this machine. It may still be set where the services run.
    #[error("{place}: {cause}")]
    Absent { place: Place, cause: String },
}

/// Where a setting is, or would be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    /// `None` for a setting that the file leaves out.
    pub line: Option<usize>,
    /// Such as `sources.stripe.secrets[0]`. Empty for the file as a whole.
    pub key: String,
}

impl Place {
    pub(crate) fn in_file(file: &Path, line: Option<usize>) -> Self {
        Self {
            file: file.to_owned(),
            line,
            key: String::new(),
        }
    }

    /// The place of a key within this table, on the same line.
    pub(crate) fn child(&self, name: &str) -> Self {
        let dot = if self.key.is_empty() { "" } else { "." };
        Self {
            key: format!("{}{dot}{}", self.key, name.escape_debug()),
            ..self.clone()
        }
    }

    /// Finds the source or effect that the setting at this place names.
    pub(crate) fn look_up<'a, T>(
        &self,
        what: &str,
        name: &str,
        known: &'a BTreeMap<String, T>,
    ) -> Result<&'a T, Error> {
        known.get(name).ok_or_else(|| {
            let names: Vec<_> = known.keys().map(String::as_str).collect();
            self.error(format!(
                "unknown {what} `{}`; {}",
                name.escape_debug(),
                suggest(name, &names)
            ))
        })
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> Error {
        Error::Invalid {
            place: self.clone(),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        Ok(())
    }
}

/// What to say after "unknown …": the nearest valid name, and all of them unless it is close.
pub(crate) fn suggest(given: &str, valid: &[&str]) -> String {
    let given = given.to_lowercase();
    let scored = valid
        .iter()
        .map(|name| (strsim::jaro_winkler(&given, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.85 || valid.len() == 1 => {
            format!("did you mean `{name}`?")
        }
        Some((_, name)) => format!("the nearest is `{name}`, of: {}", valid.join(", ")),
        None => "none is defined".to_owned(),
    }
}
