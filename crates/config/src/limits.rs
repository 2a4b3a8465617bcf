//! Care for a destination: `rate` and `breaker`.

use std::time::Duration;

use crate::Error;
use crate::node::Node;

/// At most `count` in any `period`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub count: u32,
    pub period: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breaker {
    /// Failures in a row.
    pub after: u32,
    pub probe: Duration,
}

impl Rate {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        const FORM: &str = r#"a rate such as "100/s", "30/m" or "5/10s", over 100ms to 1d"#;
        let text = node.as_str().ok_or_else(|| node.expected(FORM))?;
        Self::parse(text).ok_or_else(|| node.error(format!("expected {FORM}")))
    }

    fn parse(text: &str) -> Option<Self> {
        let (count, period) = text.split_once('/')?;
        let period = period.trim();
        let one = if period.starts_with(|first: char| first.is_ascii_digit()) {
            ""
        } else {
            "1"
        };
        let period = crate::units::parse_duration(&format!("{one}{period}"))?;
        let count = count.trim().parse().ok().filter(|count| *count > 0)?;
        (Duration::from_millis(100)..=Duration::from_secs(86_400))
            .contains(&period)
            .then_some(Self { count, period })
    }
}

impl Breaker {
    /// On unless it is `false`.
    pub(crate) fn read(node: &Node<'_>) -> Result<Option<Self>, Error> {
        if node.is_false() {
            return Ok(None);
        }
        let [after, probe] = node.settings(["after", "probe"])?;
        Ok(Some(Self {
            after: after.or(20, |node| node.integer(1..=1_000_000))?,
            probe: probe.or(Duration::from_secs(10), |node| node.duration("1ms", "1d"))?,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_a_count_per_period() {
        let parse = |text| Rate::parse(text).map(|rate| (rate.count, rate.period.as_secs()));
        assert_eq!(
            [parse("100/s"), parse("30 / m"), parse("5/10s")],
            [Some((100, 1)), Some((30, 60)), Some((5, 10))]
        );
        assert_eq!(
            ["100", "0/s", "1.5/s", "1/0s", "1/week"].map(parse),
            [None; 5]
        );
    }
}
