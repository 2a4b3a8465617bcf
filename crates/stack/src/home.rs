//! A server's directory, with the lock and the watchdog that go with it.

use std::{
    fs::{self, File, TryLockError},
    io::{Read, Write},
    os::unix::{fs::DirBuilderExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::{Error, Port, error::Doing, process::poll};

/// Where the servers keep their data.
#[derive(Clone, Debug)]
pub enum Location {
    /// Removed when the server is dropped or its owner dies.
    Temporary,
    /// Created if need be, and kept. One process uses it at a time.
    Persistent(PathBuf),
}

pub(crate) struct Home {
    pub path: PathBuf,
    pub temporary: bool,
    watchdog: Child,
    _lock: File,
}

impl Home {
    pub fn open(location: &Location, name: &str) -> Result<Self, Error> {
        let (path, temporary) = match location {
            Location::Temporary => {
                let directory = tempfile::TempDir::with_prefix(format!("hookwell-{name}-"));
                let directory = directory.doing("create", "a temporary directory")?;
                (directory.keep().join(name), true)
            }
            Location::Persistent(parent) => (parent.join(name), false),
        };
        let path = std::path::absolute(&path).doing("resolve", &path)?;
        let parent = path.parent().unwrap_or(&path);
        fs::create_dir_all(parent).doing("create", parent)?;
        let mut private = fs::DirBuilder::new();
        private.recursive(true).mode(0o700);
        private.create(&path).doing("create", &path)?;

        let lock = create(&path.join("owner.lock"))?;
        // A child that another thread is forking holds the last owner's lock for a moment.
        let taken = || !matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if !poll(Duration::from_secs(1), taken) {
            return Err(Error::InUse(parent.to_owned()));
        }
        // The watchdog of an owner that was killed may still be stopping the server.
        let cleanup = create(&path.join("watchdog.lock"))?;
        cleanup.lock().doing("lock", &path)?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", include_str!("watchdog.sh"), "hookwell-watchdog"])
            .arg(if temporary { parent } else { Path::new("") })
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(cleanup)
            .stderr(Stdio::null())
            .spawn()
            .doing("run", "/bin/sh")?;
        Ok(Self {
            path,
            temporary,
            watchdog,
            _lock: lock,
        })
    }

    /// Tells the watchdog which processes to end, in order, and with which signal.
    pub fn watch(&self, processes: &[(&str, u32)]) -> Result<(), Error> {
        let words = processes.iter().map(|(name, pid)| format!("{name}:{pid} "));
        let line = words.collect::<String>() + "\n";
        let pipe = self.watchdog.stdin.as_ref();
        pipe.map_or(Ok(()), |mut pipe| pipe.write_all(line.as_bytes()))
            .doing("reach", "the watchdog")
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.path.join(name);
        fs::write(&path, text).doing("write", &path)
    }

    /// The port of last time if it is free, so that a saved URL keeps working.
    pub fn port(&self) -> Result<Port, Error> {
        let saved = fs::read_to_string(self.path.join("port")).unwrap_or_default();
        let port = saved.parse().ok().and_then(Port::claim);
        let port = port.map_or_else(Port::reserve, Ok)?;
        self.write("port", &port.number().to_string())?;
        Ok(port)
    }

    /// The server's password, made on first use. Without one, the machine's other users could connect.
    pub fn password(&self) -> Result<String, Error> {
        let saved = fs::read_to_string(self.path.join("password")).unwrap_or_default();
        if !saved.is_empty() {
            return Ok(saved);
        }
        let mut random = [0; 16];
        File::open("/dev/urandom")
            .and_then(|mut source| source.read_exact(&mut random))
            .doing("read", "/dev/urandom")?;
        let password = format!("pw{:032x}", u128::from_le_bytes(random));
        self.write("password", &password)?;
        Ok(password)
    }

    /// Starts a server in a process group of its own, writing to the log.
    pub fn spawn(&self, command: &mut Command) -> Result<Child, Error> {
        let command = command.process_group(0);
        let child = command.stdout(self.log()?).stderr(self.log()?).spawn();
        child.doing("run", command.get_program())
    }

    /// Opens the server's log for appending.
    fn log(&self) -> Result<File, Error> {
        create(&self.path.join("server.log"))
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read(self.path.join("server.log")).unwrap_or_default();
        String::from_utf8_lossy(&log[log.len().saturating_sub(3000)..]).into_owned()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input first, which tells it to clean up and exit.
        let _ = self.watchdog.wait();
    }
}

fn create(path: &Path) -> Result<File, Error> {
    let file = File::options().create(true).append(true).open(path);
    file.doing("open", path)
}
