//! Running and signalling other programs.

use std::{
    fs,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Error, error::Doing};

/// Runs a program to its end and returns what it printed.
pub(crate) fn output(name: &str, command: &mut Command) -> Result<String, Error> {
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.output().doing("run", name)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        return Ok(text(&output.stdout));
    }
    Err(Error::Command {
        program: name.to_owned(),
        output: format!("{} ({})", text(&output.stderr), output.status),
    })
}

/// Signals one process. It is not an error if it has already ended.
pub(crate) fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        let _ = kill_process(pid, signal);
    }
}

/// Postgres puts each child in a session of its own, so signalling its group would miss them.
pub(crate) fn children(pid: u32) -> Vec<u32> {
    let listed = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))
        .or_else(|_| {
            output(
                "pgrep",
                Command::new("pgrep").arg("-P").arg(pid.to_string()),
            )
        })
        .unwrap_or_default();
    let pids = listed.split_whitespace();
    pids.filter_map(|pid| pid.parse().ok()).collect()
}

/// Whether a process that is not our own child has yet to end. Zombies have ended.
pub(crate) fn lives(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|status| !status.contains("State:\tZ"))
}

/// Whether `done` came true within `limit`.
pub(crate) fn poll(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !done() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    true
}
