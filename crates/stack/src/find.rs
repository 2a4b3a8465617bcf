//! Where the servers' programs are.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{Error, error::Doing};

const HOMEBREW: [&str; 3] = [
    "/opt/homebrew/opt",
    "/usr/local/opt",
    "/home/linuxbrew/.linuxbrew/opt",
];

/// How to recognise one server's installation.
pub(crate) struct Package {
    pub name: &'static str,
    pub wanted: &'static str,
    pub variable: &'static str,
    /// Where Debian and Homebrew put it.
    pub usual_places: fn() -> Vec<PathBuf>,
}

impl Package {
    /// The first installation that `inspect` accepts. If the override variable is set, only its path is tried.
    pub fn find<T>(&self, inspect: impl Fn(&Path) -> Option<T>) -> Result<T, Error> {
        if let Some(path) = env::var_os(self.variable).filter(|path| !path.is_empty()) {
            let path = std::path::absolute(&path).doing("resolve", &path)?;
            let directory = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
            return inspect(directory).ok_or(Error::BadOverride {
                variable: self.variable,
                path,
                wanted: self.wanted,
            });
        }
        let mut places = vec![prefix().join("bin")];
        places.extend(search_path());
        places.extend((self.usual_places)());
        let found = places.iter().find_map(|place| inspect(place));
        found.ok_or(Error::NotInstalled {
            wanted: self.wanted,
            package: self.name,
            variable: self.variable,
        })
    }
}

/// Where conda's packages go. Root's home would be out of reach for the user that runs Postgres.
pub(crate) fn prefix() -> PathBuf {
    let data = if rustix::process::geteuid().is_root() {
        PathBuf::from("/opt")
    } else {
        env::var_os("XDG_DATA_HOME")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
            .unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".local/share"))
    };
    data.join("hookwell/servers")
}

pub(crate) fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter(|path| path.is_absolute())
        .collect()
}

/// `parent/{start}*/{inner}`, highest version first.
pub(crate) fn versions_in(parent: &str, start: &str, inner: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path().join(inner))
        .collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

pub(crate) fn homebrew(formula: &str, inner: &str) -> Vec<PathBuf> {
    HOMEBREW
        .iter()
        .flat_map(|parent| versions_in(parent, formula, inner))
        .collect()
}
