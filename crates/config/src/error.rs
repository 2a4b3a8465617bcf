//! Mistakes in a config, and where they are.

use std::path::PathBuf;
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
    /// A secret is not to be had here, though it may be where the services run.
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
