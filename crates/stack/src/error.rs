use std::{io, path::PathBuf};

/// Why a server could not be found, started or controlled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "found no {wanted}: run `hookwell dev --install-servers`, install `{package}` from conda-forge, apt or Homebrew, \
         or set {variable} to the directory of its programs"
    )]
    NotInstalled {
        wanted: &'static str,
        package: &'static str,
        variable: &'static str,
    },
    #[error(
        "found no PgBouncer 1.21 or later: run `make pooler`, install `pgbouncer` from apt or Homebrew, \
         or set HOOKWELL_PGBOUNCER_BIN to its directory"
    )]
    NoPgBouncer,
    #[error("{variable} is {}, which holds no {wanted}", path.display())]
    BadOverride {
        variable: &'static str,
        path: PathBuf,
        wanted: &'static str,
    },
    #[error("{} is in use by another process, such as a second `hookwell dev`", .0.display())]
    InUse(PathBuf),
    #[error("Postgres refuses to run as root, and there is no user `postgres` or `nobody`")]
    NoUnprivilegedUser,
    #[error("found no free port on 127.0.0.1")]
    NoFreePort,
    #[error("{server} {problem}. Its log ends:\n{log}")]
    Start {
        server: &'static str,
        problem: String,
        log: String,
    },
    #[error("{0} is not running")]
    NotRunning(&'static str),
    #[error("{program} failed: {output}")]
    Command { program: String, output: String },
    #[error("could not {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

/// Names what was being done when I/O failed.
pub(crate) trait Doing<T> {
    fn doing(self, verb: &str, object: impl AsRef<std::ffi::OsStr>) -> Result<T, Error>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, object: impl AsRef<std::ffi::OsStr>) -> Result<T, Error> {
        self.map_err(|cause| Error::Io {
            action: format!("{verb} {}", object.as_ref().display()),
            cause,
        })
    }
}
