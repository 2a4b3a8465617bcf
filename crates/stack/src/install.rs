//! Installs the servers that cannot be found.

use std::process::{Command, Stdio};

use crate::{Error, error::Doing, find::prefix, pgbouncer, postgres, rabbitmq};

/// Installs whichever server cannot be found, saying so first on standard error: from conda-forge
/// where micromamba, mamba or conda exists, else with apt or Homebrew.
pub fn install_missing() -> Result<(), Error> {
    let search = || [rabbitmq::find().err(), postgres::find().err()];
    let mut missing = Vec::new();
    for error in search().into_iter().flatten() {
        match error {
            Error::NotInstalled { package, .. } => missing.push(package),
            other => return Err(other),
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    install(&missing)?;
    search().into_iter().flatten().next().map_or(Ok(()), Err)
}

/// Installs the PgBouncer that the tests need, unless it is found.
pub fn install_pooler() -> Result<(), Error> {
    if matches!(pgbouncer::find(), Err(Error::NoPgBouncer)) {
        install(&["pgbouncer"])?;
    }
    pgbouncer::find().map(drop)
}

/// The script explains its own failure, and searching again names what is still missing.
fn install(packages: &[&str]) -> Result<(), Error> {
    Command::new("/bin/sh")
        .args(["-c", include_str!("../install.sh"), "install.sh"])
        .arg(prefix())
        .args(packages)
        .stdout(Stdio::from(std::io::stderr()))
        .status()
        .doing("run", "the installer")
        .map(drop)
}
