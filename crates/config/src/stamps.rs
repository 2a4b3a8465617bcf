//! Tells whether the files that a config was made from have changed.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// A hash of each file's contents. Modification times would miss a swapped symlink or a restored copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamps(Vec<(PathBuf, Option<u64>)>);

impl Stamps {
    pub(crate) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamp = |path: PathBuf| {
            // Reading a pipe would take its contents, or block.
            let bytes = path.is_file().then(|| fs::read(&path).ok()).flatten();
            (path, bytes.as_deref().map(hash))
        };
        Self(paths.into_iter().map(stamp).collect())
    }

    pub(crate) fn add(&mut self, path: &Path, bytes: &[u8]) {
        self.0
            .push((path.to_owned(), path.is_file().then(|| hash(bytes))));
    }

    /// The same files, as they are now.
    pub fn current(&self) -> Self {
        Self::of(self.0.iter().map(|(path, _)| path.clone()))
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    hasher.finish()
}
