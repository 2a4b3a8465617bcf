//! A Postgres cluster of its own, reached only over loopback.

use std::{
    fs::{self, File},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::{Signal, geteuid};

use crate::{
    Error, Server,
    error::Doing,
    find::{self, Package},
    process,
    server::{Kind, Site},
};

const PACKAGE: Package = Package {
    name: "postgresql",
    wanted: "Postgres 15 or later that an unprivileged user can run",
    variable: "HOOKWELL_POSTGRES_BIN",
    usual_places: || {
        let debian = find::versions_in("/usr/lib/postgresql", "", "bin");
        [debian, find::homebrew("postgresql", "bin")].concat()
    },
};

/// A private Postgres. Its `url` is that of the database `postgres`, as a superuser.
pub type Postgres = Server<Cluster>;

pub struct Cluster {
    bin: PathBuf,
    version: String,
    /// The user and group to run as, since Postgres refuses root.
    user: Option<(u32, u32)>,
}

pub(crate) fn find() -> Result<Cluster, Error> {
    let user = geteuid().is_root().then(unprivileged_user).transpose()?;
    PACKAGE.find(|place| {
        // PATH may hold only a link to `postgres`, with `initdb` beside its target.
        let postgres = place.join("postgres").canonicalize().ok()?;
        let banner = process::output("postgres", as_user(&postgres, user).arg("--version")).ok()?;
        let version = banner.split_whitespace().nth(2)?.to_owned();
        let mut numbers = version.split(|c: char| !c.is_ascii_digit());
        let major: u32 = numbers.next()?.parse().ok()?;
        let bin = postgres.parent()?.to_owned();
        (major >= 15).then_some(Cluster { bin, version, user })
    })
}

fn unprivileged_user() -> Result<(u32, u32), Error> {
    let id = |flag, name| {
        let id = process::output("id", Command::new("id").args([flag, name]));
        id.ok()?.parse().ok()
    };
    ["postgres", "nobody"]
        .into_iter()
        .find_map(|name| id("-u", name).zip(id("-g", name)))
        .ok_or(Error::NoUnprivilegedUser)
}

fn as_user(program: &Path, user: Option<(u32, u32)>) -> Command {
    let mut command = Command::new(program);
    // A clean environment keeps out PGHOST, PGDATA and the like.
    command.env_clear().env("LC_ALL", "C").current_dir("/");
    if let Some((uid, gid)) = user {
        command.uid(uid).gid(gid);
    }
    command
}

impl Cluster {
    /// A command, and the path by which it reaches the home directory.
    ///
    /// The unprivileged user may be barred from the directories above it, as under /root. So on
    /// Linux the program inherits the directory already open, and needs no wider permission.
    fn program(&self, name: &str, home: &Path) -> Result<(Command, PathBuf), Error> {
        let mut command = as_user(Path::new("/bin/sh"), self.user);
        command
            .args(["-c", r#"exec "$0" "$@" 9<&0 </dev/null"#])
            .arg(self.bin.join(name))
            .stdin(File::open(home).doing("open", home)?);
        let inherited = self.user.is_some() && cfg!(target_os = "linux");
        let reached_by = if inherited {
            Path::new("/proc/self/fd/9")
        } else {
            home
        };
        Ok((command, reached_by.to_owned()))
    }

    /// Builds the cluster under another name first, so that an interrupted start leaves no half.
    fn initialise(&self, site: &Site) -> Result<(), Error> {
        let home = &site.home.path;
        let draft = home.join("data.new");
        let _ = fs::remove_dir_all(&draft);
        if let Some((uid, gid)) = self.user {
            for path in [home, &home.join("password")] {
                chown(path, Some(uid), Some(gid)).doing("change the owner of", path)?;
            }
        }
        let (mut initdb, reached_by) = self.program("initdb", home)?;
        initdb
            .args(["--username=hookwell", "--auth=password", "--encoding=UTF8"])
            .args(site.home.temporary.then_some("--no-sync"))
            .arg("--pwfile")
            .args([reached_by.join("password"), reached_by.join("data.new")]);
        process::output("initdb", &mut initdb)?;
        fs::rename(&draft, home.join("data")).doing("rename", &draft)
    }
}

impl Kind for Cluster {
    const NAME: &str = "Postgres";
    const STOP: Signal = Signal::INT;
    const ABORT: &str = "QUIT";

    fn prepare(site: &Site) -> Result<Self, Error> {
        let cluster = find()?;
        if !site.home.path.join("data").exists() {
            cluster.initialise(site)?;
        }
        Ok(cluster)
    }

    fn command(&self, site: &Site) -> Result<Command, Error> {
        let (mut command, reached_by) = self.program("postgres", &site.home.path)?;
        command
            .arg("-D")
            .arg(reached_by.join("data"))
            .arg(format!("--port={}", site.port.number()))
            .args(["--listen_addresses=127.0.0.1", "--unix_socket_directories="])
            .arg("--max_connections=300");
        Ok(command)
    }

    /// Reads the status line of the pid file, as `pg_ctl` does.
    fn probe(&self, site: &Site, pid: u32) -> Option<String> {
        let file = fs::read_to_string(site.home.path.join("data/postmaster.pid")).ok()?;
        let mut lines = file.lines();
        let ready = lines.next()? == pid.to_string() && lines.nth(6)?.trim() == "ready";
        ready.then(|| self.version.clone())
    }

    fn url(site: &Site) -> String {
        database_url(site, "postgres")
    }
}

impl Server<Cluster> {
    /// Creates the database unless it exists, and returns its URL.
    pub fn create_database(&self, name: &str) -> Result<String, Error> {
        let mut createdb = as_user(&self.kind.bin.join("createdb"), None);
        createdb
            .env("PGPASSWORD", &self.site.password)
            .args(["--host=127.0.0.1", "--username=hookwell"])
            .arg(format!("--port={}", self.port()))
            .args(["--", name]);
        match process::output("createdb", &mut createdb) {
            Err(Error::Command { output, .. }) if output.contains("already exists") => {}
            other => drop(other?),
        }
        Ok(database_url(&self.site, name))
    }
}

fn database_url(site: &Site, name: &str) -> String {
    let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    let (password, port) = (&site.password, site.port.number());
    format!("postgres://hookwell:{password}@127.0.0.1:{port}/{name}").replace("%5F", "_")
}
