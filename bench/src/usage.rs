//! CPU time and memory of processes, from /proc. Where there is none, nothing is reported.

use std::fs;

/// /proc counts in hundredths of a second, whatever the kernel's own tick.
const MICROS_PER_TICK: u64 = 10_000;

struct Stat {
    pid: u32,
    parent: u32,
    own_ticks: u64,
    reaped_ticks: u64,
}

/// Every process's CPU time at one moment.
pub struct Snapshot(Vec<Stat>);

impl Snapshot {
    pub fn take() -> Self {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let stats = entries.filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
        Self(stats.filter_map(|text| parse_stat(&text)).collect())
    }

    /// Microseconds used by the process alone.
    pub fn own(&self, pid: u32) -> Option<u64> {
        Some(self.0.iter().find(|stat| stat.pid == pid)?.own_ticks * MICROS_PER_TICK)
    }

    /// Microseconds used by the process and its descendants, living or not: Postgres forks for each connection.
    pub fn tree(&self, pid: u32) -> Option<u64> {
        let root = self.0.iter().find(|stat| stat.pid == pid)?;
        let children = self.0.iter().filter(|stat| stat.parent == pid);
        let below: u64 = children.filter_map(|child| self.tree(child.pid)).sum();
        Some((root.own_ticks + root.reaped_ticks) * MICROS_PER_TICK + below)
    }
}

pub fn peak_rss_mib(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(
        kib.split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()?
            .div_ceil(1024),
    )
}

fn parse_stat(text: &str) -> Option<Stat> {
    // The name, in brackets, may itself hold spaces and brackets.
    let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
    let ticks = |index: usize| fields.get(index)?.parse::<u64>().ok();
    Some(Stat {
        pid: text.split_once(' ')?.0.parse().ok()?,
        parent: fields.get(1)?.parse().ok()?,
        own_ticks: ticks(11)? + ticks(12)?,
        reaped_ticks: ticks(13)? + ticks(14)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_counts_living_and_reaped_descendants_and_nobody_else() {
        let stats = [
            "10 (post) (master) S 1 0 0 0 0 0 0 0 0 0 1 2 3 4 20",
            "11 (backend) S 10 0 0 0 0 0 0 0 0 0 10 20 0 0 20",
            "12 (other) S 1 0 0 0 0 0 0 0 0 0 500 500 0 0 20",
        ];
        let snapshot = Snapshot(stats.iter().filter_map(|text| parse_stat(text)).collect());
        assert_eq!(snapshot.own(10), Some(30_000));
        assert_eq!(snapshot.tree(10), Some(400_000));
        assert_eq!(snapshot.tree(99), None);
    }
}
