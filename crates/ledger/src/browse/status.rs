//! Backlogs, breakers and recent totals. These queries take the same time however large the ledger grows.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connection::column;
use crate::{Error, Ledger};

/// Counts of runs stop here.
pub const COUNT_LIMIT: i64 = 10_000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub open_incidents: i64,
    pub effects: Vec<EffectView>,
    pub reconciliation: Vec<Reconciled>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EffectView {
    pub name: String,
    pub impact: String,
    /// Whether a running processor has it in its config.
    pub configured: bool,
    pub paused: bool,
    pub breaker_open: bool,
    /// Counted up to 10,000, as is `failed`.
    pub unfinished: i64,
    /// `failed` and `dead_letter` runs.
    pub failed: i64,
    /// Seconds since its oldest unfinished run was created or replayed.
    pub backlog_age: f64,
}

impl EffectView {
    /// Sums up `configured`, `paused` and `breaker_open` for a person.
    pub fn condition(&self) -> &'static str {
        match self {
            Self {
                configured: false, ..
            } => "not configured",
            Self { paused: true, .. } => "paused",
            Self {
                breaker_open: true, ..
            } => "breaker open",
            _ => "active",
        }
    }
}

/// A source or check that has had a pass.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reconciled {
    /// `events` for a source, or `state` for a check.
    pub kind: String,
    pub name: String,
    /// Seconds since a pass last read everything. If none has, seconds since the first pass began.
    pub clean_age: f64,
    /// Counted up to 10,000.
    pub open_findings: i64,
}

/// The totals of one period, for the console's chart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub from: Timestamp,
    /// New events.
    pub accepted: i64,
    /// Runs that were processed.
    pub succeeded: i64,
    /// Runs that became `failed` or `dead_letter`.
    pub failed: i64,
}

/// SQL for when the oldest unfinished run of effect `f` was queued. Runs are taken roughly in the order they were queued,
/// so it is enough to look at the first 500 that are due in each state.
macro_rules! oldest_unfinished {
    () => {
        "(select min(queued_at) from (
            (select queued_at from hookwell.runs where effect = f.id and state in ('waiting', 'retry_scheduled')
                order by queued_at limit 1)
            union all (select queued_at from hookwell.runs where effect = f.id and state = 'received' and due_at is not null
                order by due_at limit 500)
            union all (select queued_at from hookwell.runs where effect = f.id and state = 'processing' and due_at is not null
                order by due_at limit 500)
        ) fronts)"
    };
}
pub(crate) use oldest_unfinished;

const EFFECTS: &str = concat!(
    "select * from (
        select name, impact, seen_at > now() - interval '2 minutes' as configured, paused_at is not null as paused,
            coalesce(failures >= breaker_after, false) as breaker_open,
            (select count(*) from (select from hookwell.runs where effect = f.id and due_at is not null
                order by state, due_at limit $1) r) as unfinished,
            (select count(*) from (select from hookwell.runs where effect = f.id and state in ('failed', 'dead_letter')
                limit $1) r) as failed,
            greatest(extract(epoch from now() - ",
    oldest_unfinished!(),
    "), 0)::float8 as backlog_age
        from hookwell.effects f offset 0
    ) effects where configured or unfinished + failed > 0 order by name"
);

/// Steps from one subject to the next through the index, instead of reading every pass.
const RECONCILED: &str = "
    with recursive s as (
        (select kind, subject, created_at from hookwell.passes order by kind, subject, id limit 1)
        union all select next.* from s, lateral (
            select kind, subject, created_at from hookwell.passes where (kind, subject) > (s.kind, s.subject)
            order by kind, subject, id limit 1) next
    )
    select kind, subject,
        extract(epoch from now() - coalesce((
            select finished_at from hookwell.passes
            where kind = s.kind and subject = s.subject and state in ('clean', 'retried') and not dry_run
            order by id desc limit 1), created_at))::float8 as clean_age,
        (select count(*) from (select from hookwell.findings
            where s.kind = 'state' and check_name = s.subject and closed_at is null limit $1) f) as open_findings
    from s";

impl Ledger {
    pub async fn status(&self) -> Result<Status, Error> {
        let db = self.by_index().await?;
        let status = Status {
            open_incidents: db
                .query(
                    "select count(*) from hookwell.incidents where closed_at is null",
                    &[],
                )
                .await?[0]
                .get("count"),
            effects: column(&db.query(EFFECTS, &[&COUNT_LIMIT]).await?, |row| {
                EffectView {
                    name: row.get("name"),
                    impact: row.get("impact"),
                    configured: row.get("configured"),
                    paused: row.get("paused"),
                    breaker_open: row.get("breaker_open"),
                    unfinished: row.get("unfinished"),
                    failed: row.get("failed"),
                    backlog_age: row.get("backlog_age"),
                }
            }),
            reconciliation: column(&db.query(RECONCILED, &[&COUNT_LIMIT]).await?, |row| {
                Reconciled {
                    kind: row.get("kind"),
                    name: row.get("subject"),
                    clean_age: row.get("clean_age"),
                    open_findings: row.get("open_findings"),
                }
            }),
        };
        db.commit().await.map(|()| status)
    }

    /// Totals for the last `steps` periods of `minutes` each, oldest first. The last period is not over yet.
    pub async fn tallies(&self, minutes: i32, steps: i32) -> Result<Vec<Tally>, Error> {
        const SQL: &str = "
            select start, coalesce(sum(accepted), 0)::int8 as accepted, coalesce(sum(succeeded), 0)::int8 as succeeded,
                coalesce(sum(failed), 0)::int8 as failed
            from make_interval(mins => $1) step, generate_series(0, $2 - 1) back,
                lateral (select date_bin(step, now(), 'epoch') - back * step as start) s
                left join lateral (select * from hookwell.tallies where minute >= start and minute < start + step offset 0) t on true
            group by start order by start";
        let rows = self
            .connect()
            .await?
            .query(SQL, &[&minutes, &steps])
            .await?;
        Ok(column(&rows, |row| Tally {
            from: row.get("start"),
            accepted: row.get("accepted"),
            succeeded: row.get("succeeded"),
            failed: row.get("failed"),
        }))
    }
}
