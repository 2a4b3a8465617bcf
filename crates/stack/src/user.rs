//! The user that runs the programs which refuse root.

use std::{
    fs::File,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Error, error::Doing, process};

/// A user and a group to change to, if any.
#[derive(Clone, Copy)]
pub(crate) struct User(Option<(u32, u32)>);

impl User {
    pub const OWN: Self = Self(None);

    pub fn unprivileged() -> Result<Self, Error> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::OWN);
        }
        let id = |flag, name| {
            let id = process::output("id", Command::new("id").args([flag, name]));
            id.ok()?.parse().ok()
        };
        ["postgres", "nobody"]
            .into_iter()
            .find_map(|name| id("-u", name).zip(id("-g", name)))
            .map(|ids| Self(Some(ids)))
            .ok_or(Error::NoUnprivilegedUser)
    }

    /// Makes it the owner of a directory, and of those files in it.
    pub fn give(self, home: &Path, files: &[&str]) -> Result<(), Error> {
        let Some((uid, gid)) = self.0 else {
            return Ok(());
        };
        let mut paths = (files.iter().map(|name| home.join(name))).chain([home.to_owned()]);
        paths.try_for_each(|path| {
            chown(&path, Some(uid), Some(gid)).doing("change the owner of", &path)
        })
    }

    pub fn command(self, program: &Path) -> Command {
        let mut command = Command::new(program);
        // A clean environment keeps out PGHOST, PGDATA and the like.
        command.env_clear().env("LC_ALL", "C").current_dir("/");
        if let Some((uid, gid)) = self.0 {
            command.uid(uid).gid(gid);
        }
        command
    }

    /// A command, and the path by which it reaches the home directory.
    ///
    /// The unprivileged user may be barred from the directories above it, as under /root. So on
    /// Linux the program inherits the directory already open, and needs no wider permission.
    pub fn command_in(self, program: &Path, home: &Path) -> Result<(Command, PathBuf), Error> {
        let mut command = self.command(Path::new("/bin/sh"));
        command
            .args(["-c", r#"exec "$0" "$@" 9<&0 </dev/null"#])
            .arg(program)
            .stdin(File::open(home).doing("open", home)?);
        let inherited = self.0.is_some() && cfg!(target_os = "linux");
        let reached_by = if inherited {
            Path::new("/proc/self/fd/9")
        } else {
            home
        };
        Ok((command, reached_by.to_owned()))
    }
}
