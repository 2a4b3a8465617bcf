//! Durations such as `"5m"` and sizes such as `"5MiB"`.

use std::time::Duration;

use crate::Error;
use crate::node::Node;

/// A kind of quantity. Its units ascend.
struct Scale {
    what: &'static str,
    units: &'static [(&'static str, u64)],
}

const MILLISECONDS: Scale = Scale {
    what: r#"a duration such as "30s" (units: ms, s, m, h, d)"#,
    units: &[
        ("ms", 1),
        ("s", 1000),
        ("m", 60_000),
        ("h", 3_600_000),
        ("d", 86_400_000),
    ],
};

const BYTES: Scale = Scale {
    what: r#"a size such as "5MiB" (units: B, KiB, MiB, GiB, KB, MB, GB)"#,
    units: &[
        ("B", 1),
        ("KB", 1000),
        ("KiB", 1 << 10),
        ("MB", 1_000_000),
        ("MiB", 1 << 20),
        ("GB", 1_000_000_000),
        ("GiB", 1 << 30),
    ],
};

pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    MILLISECONDS.parse(text).map(Duration::from_millis)
}

impl Scale {
    /// Sums terms, as in `1h30m` or `1.5 MiB`.
    fn parse(&self, text: &str) -> Option<u64> {
        let mut rest = text.trim();
        let mut total = 0.0;
        loop {
            let (number, after) =
                rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let (unit, after) = after.split_at(
                after
                    .find(|c: char| c.is_ascii_digit())
                    .unwrap_or(after.len()),
            );
            let (_, factor) = self.units.iter().find(|(name, _)| *name == unit.trim())?;
            total += number.parse::<f64>().ok()? * *factor as f64;
            rest = after;
            if rest.is_empty() {
                // The cast saturates, so an absurd value fails the range check.
                return Some(total.round() as u64);
            }
        }
    }

    fn read(&self, node: &Node<'_>, min: &str, max: &str) -> Result<u64, Error> {
        let text = node.as_str().ok_or_else(|| node.expected(self.what))?;
        let value = self
            .parse(text)
            .ok_or_else(|| node.error(format!("expected {}", self.what)))?;
        if !(self.parse(min)..=self.parse(max)).contains(&Some(value)) {
            return Err(node.error(format!("must be from {min} to {max}")));
        }
        Ok(value)
    }
}

impl Node<'_> {
    pub(crate) fn duration(&self, min: &str, max: &str) -> Result<Duration, Error> {
        MILLISECONDS.read(self, min, max).map(Duration::from_millis)
    }

    pub(crate) fn size(&self, min: &str, max: &str) -> Result<usize, Error> {
        usize::try_from(BYTES.read(self, min, max)?)
            .map_err(|_| self.error("too large for this machine"))
    }
}
