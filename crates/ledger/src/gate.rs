//! What holds an effect back on every replica: a pause, a destination's `Retry-After`, the breaker, `concurrency`, `rate`.

use std::time::Duration;

use hookwell_model::EffectId;
use tokio_postgres::Row;

use crate::connection::Connection;
use crate::{Error, Ledger};

/// Under a rate limit, runs are claimed up to this long before they may be sent.
const RATE_HORIZON: Duration = Duration::from_millis(100);
/// How soon to look again whether another replica's attempt has ended.
const CONCURRENCY_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub lease: Duration,
    pub concurrency: Option<u32>,
    /// The time from one attempt to the next that the rate allows.
    pub spacing: Option<Duration>,
    /// After this many failures in a row, one probe per this long.
    pub breaker: Option<(u32, Duration)>,
    /// How long a run waits for its prerequisite.
    pub after_timeout: Duration,
}

/// Why no run may be claimed now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    Paused,
    For(Duration),
}

/// An effect's row, read at one moment.
#[derive(Default)]
pub(crate) struct Gate {
    paused: bool,
    pub(crate) failures: u32,
    slowed_for: Duration,
    since_probe: Duration,
    next_claim_in: Duration,
}

macro_rules! gate_read {
    ($lock:literal) => {
        concat!(
            "select paused_at is not null as paused, failures,
                    extract(epoch from slowed_until - clock_timestamp())::float8 as slowed_for,
                    extract(epoch from clock_timestamp() - coalesce(probed_at, 'epoch'))::float8 as since_probe,
                    extract(epoch from next_claim_at - clock_timestamp())::float8 as next_claim_in
             from hookwell.effects where id = $1 ",
            $lock
        )
    };
}

fn seconds(row: &Row, column: &str) -> Duration {
    Duration::try_from_secs_f64(row.get::<_, Option<f64>>(column).unwrap_or_default())
        .unwrap_or_default()
}

impl Gate {
    fn from_row(row: &Row) -> Self {
        Self {
            paused: row.get("paused"),
            failures: row.get::<_, i32>("failures").unsigned_abs(),
            slowed_for: seconds(row, "slowed_for"),
            since_probe: seconds(row, "since_probe"),
            next_claim_in: seconds(row, "next_claim_in"),
        }
    }

    /// The time between probes, if the breaker is open.
    fn probe(&self, limits: &Limits) -> Option<Duration> {
        limits
            .breaker
            .filter(|(after, _)| self.failures >= *after)
            .map(|(_, probe)| probe)
    }

    /// Whether replicas must take turns to claim.
    pub(crate) fn spans_replicas(&self, limits: &Limits) -> bool {
        limits.concurrency.is_some() || limits.spacing.is_some() || self.probe(limits).is_some()
    }

    /// How many more runs may be claimed, given that `processing` runs are already under way.
    pub(crate) fn allowance(&self, limits: &Limits, processing: u32) -> Result<usize, Closed> {
        if self.paused {
            return Err(Closed::Paused);
        }
        let free = limits
            .concurrency
            .map(|most| most.saturating_sub(processing) as usize);
        let waits = [
            Some(self.slowed_for),
            self.probe(limits)
                .map(|probe| probe.saturating_sub(self.since_probe)),
            limits
                .spacing
                .map(|_| self.next_claim_in.saturating_sub(RATE_HORIZON / 2)),
            (free == Some(0)).then_some(CONCURRENCY_POLL),
        ];
        if let Some(wait) = waits
            .into_iter()
            .flatten()
            .max()
            .filter(|wait| !wait.is_zero())
        {
            return Err(Closed::For(wait));
        }
        let paced = limits.spacing.map(|spacing| {
            (RATE_HORIZON - self.next_claim_in)
                .div_duration_f64(spacing)
                .ceil() as usize
        });
        Ok([free, paced, self.probe(limits).map(|_| 1)]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(usize::MAX))
    }
}

impl Connection {
    pub(crate) async fn gate_read(&self, effect: EffectId) -> Result<Gate, Error> {
        Ok(self
            .query(gate_read!(""), &[&effect.0])
            .await?
            .first()
            .map(Gate::from_row)
            .unwrap_or_default())
    }

    /// Holds the gate until this transaction ends, and says how many runs may pass.
    pub(crate) async fn gate_lock(
        &self,
        effect: EffectId,
        limits: &Limits,
    ) -> Result<Result<usize, Closed>, Error> {
        const PROCESSING: &str = "
            select count(*)::int as count from hookwell.runs where effect = $1 and state = 'processing' and due_at is not null";
        let rows = self
            .query(gate_read!("for no key update"), &[&effect.0])
            .await?;
        let gate = rows.first().map(Gate::from_row).unwrap_or_default();
        // Counted separately, so that it includes what a concurrent claim committed while the lock was awaited.
        let processing = match limits.concurrency {
            Some(_) => self.query(PROCESSING, &[&effect.0]).await?[0]
                .get::<_, i32>("count")
                .unsigned_abs(),
            None => 0,
        };
        Ok(gate.allowance(limits, processing))
    }

    pub(crate) async fn gate_count(
        &self,
        effect: EffectId,
        limits: &Limits,
        claimed: usize,
    ) -> Result<(), Error> {
        const SQL: &str = "
            update hookwell.effects
            set probed_at = clock_timestamp(),
                next_claim_at = greatest(next_claim_at, clock_timestamp()) + make_interval(secs => $2)
            where id = $1";
        let spent = limits.spacing.unwrap_or_default().as_secs_f64() * claimed as f64;
        self.execute(SQL, &[&effect.0, &spent]).await.map(drop)
    }
}

/// Losing these updates in a crash is harmless, so they do not wait for the disk while they lock the effect's row.
macro_rules! advisory {
    ($set:literal, $tail:literal) => {
        concat!(
            "update hookwell.effects set ",
            $set,
            " where id = $1 and set_config('synchronous_commit', 'off', true) is not null ",
            $tail
        )
    };
}

impl Ledger {
    /// Reserves the next time at which the rate limit allows a send, and says how long to wait for it.
    pub async fn send_reserve(
        &self,
        effect: EffectId,
        spacing: Duration,
    ) -> Result<Duration, Error> {
        const SQL: &str = advisory!(
            "next_send_at = greatest(next_send_at, clock_timestamp()) + make_interval(secs => $2)",
            "returning extract(epoch from next_send_at - clock_timestamp())::float8 - $2 as wait"
        );
        let rows = self
            .query(SQL, &[&effect.0, &spacing.as_secs_f64()])
            .await?;
        Ok(rows
            .first()
            .map(|row| seconds(row, "wait"))
            .unwrap_or_default())
    }

    /// Counts a failure towards the breaker, and holds the whole effect back for `slow_for`.
    pub async fn effect_failed(
        &self,
        effect: EffectId,
        limits: &Limits,
        slow_for: Duration,
    ) -> Result<(), Error> {
        const SQL: &str = advisory!(
            "failures = least(failures + 1, $2), probed_at = case when failures < $2 then clock_timestamp() else probed_at end,
             slowed_until = greatest(slowed_until, clock_timestamp() + make_interval(secs => $3))",
            ""
        );
        let opens_at = limits.breaker.map_or(0, |(after, _)| after.cast_signed());
        self.execute(SQL, &[&effect.0, &opens_at, &slow_for.as_secs_f64()])
            .await
    }

    pub async fn effect_recovered(&self, effect: EffectId) -> Result<(), Error> {
        self.execute(advisory!("failures = 0", "and failures > 0"), &[&effect.0])
            .await
    }

    /// Resuming also ends a `Retry-After` hold and closes the breaker. False if there is no effect of that name.
    pub async fn effect_pause(&self, name: &str, paused: bool) -> Result<bool, Error> {
        const SQL: &str = "
            update hookwell.effects set paused_at = case when $2 then coalesce(paused_at, now()) end,
                slowed_until = case when $2 then slowed_until end, failures = case when $2 then failures else 0 end
            where id = (select effect from hookwell.effect_names where name = $1)";
        Ok(self
            .connect()
            .await?
            .execute(SQL, &[&name, &paused])
            .await?
            > 0)
    }

    pub async fn is_paused(&self, effect: EffectId) -> Result<bool, Error> {
        Ok(self.connect().await?.gate_read(effect).await?.paused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_tightest_limit_decides() {
        let limits = Limits {
            concurrency: Some(8),
            spacing: Some(SECOND / 50),
            ..Limits::default()
        };
        assert_eq!(
            Gate::default().allowance(&Limits::default(), 1000),
            Ok(usize::MAX)
        );
        assert_eq!(Gate::default().allowance(&limits, 0), Ok(5));
        assert_eq!(Gate::default().allowance(&limits, 6), Ok(2));
        assert_eq!(
            Gate::default().allowance(&limits, 9),
            Err(Closed::For(CONCURRENCY_POLL))
        );
    }

    #[test]
    fn an_open_breaker_lets_one_probe_through() {
        let limits = Limits {
            breaker: Some((3, SECOND * 10)),
            ..Limits::default()
        };
        let gate = |failures, waited| {
            Gate {
                failures,
                since_probe: SECOND * waited,
                ..Gate::default()
            }
            .allowance(&limits, 0)
        };
        assert_eq!(
            [gate(2, 0), gate(3, 4), gate(3, 10)],
            [Ok(usize::MAX), Err(Closed::For(SECOND * 6)), Ok(1)]
        );
    }
}
