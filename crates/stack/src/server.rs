//! What the servers have in common: starting, stopping and the ways to break them.

use std::{
    process::{Child, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rustix::process::Signal;

use crate::{
    Error, Location, Port,
    home::Home,
    process::{self, poll},
};

const START_LIMIT: Duration = Duration::from_secs(180);
const STOP_LIMIT: Duration = Duration::from_secs(30);

/// The directory, port and password of one server.
pub struct Site {
    pub(crate) home: Home,
    pub(crate) port: Port,
    pub(crate) password: String,
}

/// What differs between the servers. It cannot be named outside this crate.
pub trait Kind: Sized {
    const NAME: &str;
    /// Asks for a clean shutdown that does not wait for clients.
    const STOP: Signal;
    /// The name of the signal with which the watchdog ends it.
    const ABORT: &str;

    /// Finds the programs and makes the directory ready for them.
    fn prepare(site: &Site) -> Result<Self, Error>;
    /// A program that must run for as long as the server does.
    fn companion(&self) -> Option<Command> {
        None
    }
    fn command(&self, site: &Site) -> Result<Command, Error>;
    /// The server's version, once it accepts connections.
    fn probe(&self, site: &Site, pid: u32) -> Option<String>;
    fn url(site: &Site) -> String;
}

/// A private server: [`RabbitMq`](crate::RabbitMq), [`Postgres`](crate::Postgres) or [`PgBouncer`](crate::PgBouncer).
pub struct Server<K: Kind> {
    pub(crate) kind: K,
    pub(crate) site: Site,
    companion: Option<Child>,
    child: Mutex<Option<Child>>,
    version: String,
}

impl<K: Kind> Server<K> {
    /// Returns when the server accepts connections.
    pub fn start(location: &Location) -> Result<Self, Error> {
        Self::start_with(location, |site| K::prepare(site))
    }

    pub(crate) fn start_with(
        location: &Location,
        prepare: impl FnOnce(&mut Site) -> Result<K, Error>,
    ) -> Result<Self, Error> {
        let home = Home::open(location, &K::NAME.to_lowercase())?;
        let (port, password) = (home.port()?, home.password()?);
        let mut site = Site {
            home,
            port,
            password,
        };
        let kind = prepare(&mut site)?;
        let companion = kind
            .companion()
            .map(|mut command| site.home.spawn(command.stdin(Stdio::null())))
            .transpose()?;
        let mut server = Self {
            kind,
            site,
            companion,
            child: Mutex::default(),
            version: String::new(),
        };
        server.version = server.launch()?;
        Ok(server)
    }

    /// With credentials. It stays the same over restarts.
    pub fn url(&self) -> String {
        K::url(&self.site)
    }

    pub fn port(&self) -> u16 {
        self.site.port.number()
    }

    /// Such as `4.2.5` or `18.6`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The main process, unless it was stopped or killed.
    pub fn pid(&self) -> Option<u32> {
        self.child().as_ref().map(Child::id)
    }

    /// Shuts down cleanly, and waits for that.
    pub fn stop(&self) -> Result<(), Error> {
        self.thaw()?;
        if let Some(child) = self.child().as_mut() {
            process::signal(child.id(), K::STOP);
            poll(STOP_LIMIT, || !matches!(child.try_wait(), Ok(None)));
        }
        self.kill()
    }

    /// Ends all its processes with SIGKILL, and waits for that.
    pub fn kill(&self) -> Result<(), Error> {
        let mut child = self.child().take().ok_or(Error::NotRunning(K::NAME))?;
        if matches!(child.try_wait(), Ok(None)) {
            // Stopped first, so that it forks nothing that the list would miss.
            process::signal(child.id(), Signal::STOP);
            let children = signal_family(child.id(), Signal::KILL);
            let _ = child.wait();
            poll(STOP_LIMIT, || !children.iter().copied().any(process::lives));
        }
        self.watch(None)
    }

    /// Suspends all its processes with SIGSTOP: connections stay open and nothing answers.
    pub fn freeze(&self) -> Result<(), Error> {
        self.signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<(), Error> {
        self.signal(Signal::CONT)
    }

    /// Starts again on the same port and data, stopping first if it is running.
    pub fn restart(&self) -> Result<(), Error> {
        if self.pid().is_some() {
            self.stop()?;
        }
        self.launch().map(drop)
    }

    fn launch(&self) -> Result<String, Error> {
        let home = &self.site.home;
        let mut slot = self.child();
        let child = slot.insert(home.spawn(&mut self.kind.command(&self.site)?)?);
        self.watch(Some(child.id()))?;
        let (mut version, mut exit) = (None, None);
        poll(START_LIMIT, || {
            version = self.kind.probe(&self.site, child.id());
            exit = child.try_wait().ok().flatten();
            version.is_some() || exit.is_some()
        });
        version.ok_or_else(|| Error::Start {
            server: K::NAME,
            problem: match exit {
                Some(status) => format!("ended while starting ({status})"),
                None => format!("did not start within {START_LIMIT:?}"),
            },
            log: home.log_tail(),
        })
    }

    fn signal(&self, signal: Signal) -> Result<(), Error> {
        signal_family(self.pid().ok_or(Error::NotRunning(K::NAME))?, signal);
        Ok(())
    }

    fn watch(&self, pid: Option<u32>) -> Result<(), Error> {
        let server = pid.map(|pid| (K::ABORT, pid));
        let companion = self.companion.as_ref().map(|child| ("KILL", child.id()));
        let running: Vec<_> = server.into_iter().chain(companion).collect();
        self.site.home.watch(&running)
    }

    fn child(&self) -> MutexGuard<'_, Option<Child>> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: Kind> Drop for Server<K> {
    fn drop(&mut self) {
        // Killing Postgres would leave its shared memory behind.
        let quick = self.site.home.temporary && K::ABORT == "KILL";
        let _ = if quick { self.kill() } else { self.stop() };
        if let Some(mut companion) = self.companion.take() {
            let _ = companion.kill();
            let _ = companion.wait();
        }
        let _ = self.watch(None);
    }
}

/// Signals a process and then its children, whose ids it returns.
fn signal_family(pid: u32, signal: Signal) -> Vec<u32> {
    let children = process::children(pid);
    for member in std::iter::once(pid).chain(children.iter().copied()) {
        process::signal(member, signal);
    }
    children
}
