//! Passes: one at a time for each source or check, whichever replica makes it.

use std::collections::HashSet;
use std::time::Duration;

use hookwell_model::{Hash, IncidentKind, PassId};
use jiff::Timestamp;

use crate::connection::{Connection, column};
use crate::text::storable;
use crate::{Error, Ledger};

/// What a pass is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Source(String),
    Check(String),
}

/// A pass that this replica has begun.
pub struct Pass {
    pub id: PassId,
    pub subject: Subject,
    pub dry_run: bool,
    pub since: Option<Timestamp>,
    pub started_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub read: i64,
    pub recovered: i64,
    pub found: i64,
    pub repaired: i64,
    /// An estimate, from 0 to 1.
    pub progress: f64,
}

pub enum Ending {
    /// The pass read everything. `retried` is an error that it overcame on the way.
    Complete {
        retried: Option<String>,
        watermark: Option<Timestamp>,
    },
    Failed(String),
}

pub struct Watermark {
    pub first_seen_at: Timestamp,
    pub read_up_to: Option<Timestamp>,
}

const PASS_ABANDON: &str = "
    update hookwell.passes set state = 'failed', finished_at = now(), error = 'its processor stopped before it was done'
    where kind = $1 and subject = $2 and state = 'running' and heartbeat_at < now() - interval '15 seconds'
    returning dry_run";

const PASS_START_QUEUED: &str = "
    update hookwell.passes set state = 'running', started_at = now(), heartbeat_at = now()
    where state = 'queued' and id = (
        select id from hookwell.passes where kind = $1 and subject = $2 and finished_at is null
        order by state = 'running' desc, id limit 1)
    returning id, dry_run, since, started_at";

/// The schedule is the last scheduled pass's start, so it survives restarts. A failure is tried again sooner,
/// but a long one not so soon that it uses up the provider's rate limit.
const PASS_START_DUE: &str = "
    insert into hookwell.passes (kind, subject, state, scheduled, started_at, heartbeat_at)
    select $1, $2, 'running', true, now(), now()
    where not exists (select from hookwell.passes where kind = $1 and subject = $2 and finished_at is null)
      and coalesce((
        select least(started_at + make_interval(secs => $3),
            case when state = 'failed' then finished_at + greatest(interval '1 minute', 4 * (finished_at - started_at)) end) <= now()
        from hookwell.passes where kind = $1 and subject = $2 and scheduled order by id desc limit 1), true)
    returning id, dry_run, since, started_at";

const PASS_REPORT: &str = "
    update hookwell.passes set heartbeat_at = now(), read = $2, recovered = $3, found = $4, repaired = $5, progress = $6
    where id = $1 and state = 'running'";

const PASS_END: &str = "
    update hookwell.passes
    set state = $2, error = $3, finished_at = now(), progress = case $2 when 'failed' then progress else 1 end
    where id = $1 and state = 'running'";

const WATERMARK_ADVANCE: &str =
    "update hookwell.sources set watermark = greatest(watermark, $2) where name = $1";

impl Subject {
    pub fn name(&self) -> &str {
        let (Self::Source(name) | Self::Check(name)) = self;
        name
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Source(_) => "events",
            Self::Check(_) => "state",
        }
    }

    fn failure(&self) -> IncidentKind {
        match self {
            Self::Source(_) => IncidentKind::FailedPass,
            Self::Check(_) => IncidentKind::FailedCheck,
        }
    }
}

impl Connection {
    async fn pass_report(&self, pass: &Pass, tally: &Tally) -> Result<bool, Error> {
        let Tally {
            read,
            recovered,
            found,
            repaired,
            progress,
        } = tally;
        Ok(self
            .execute(
                PASS_REPORT,
                &[&pass.id.0, read, recovered, found, repaired, progress],
            )
            .await?
            > 0)
    }

    async fn failure_report(&self, subject: &Subject) -> Result<(), Error> {
        let cause = "a reconciliation pass could not read everything";
        self.incident_open(subject.failure(), subject.name(), cause, None)
            .await
            .map(drop)
    }
}

impl Ledger {
    /// Asks for a pass, which the first replica that is free for it makes.
    pub async fn pass_queue(
        &self,
        subject: &Subject,
        since: Option<Timestamp>,
        dry_run: bool,
    ) -> Result<PassId, Error> {
        const SQL: &str = "
            insert into hookwell.passes (kind, subject, state, scheduled, since, dry_run)
            values ($1, $2, 'queued', false, $3, $4) returning id";
        let db = self.connect().await?;
        let rows = db
            .query(SQL, &[&subject.kind(), &subject.name(), &since, &dry_run])
            .await?;
        Ok(rows[0].get("id"))
    }

    /// Begins the pass that is asked for or due, unless one is running.
    pub async fn pass_begin(
        &self,
        subject: &Subject,
        every: Duration,
    ) -> Result<Option<Pass>, Error> {
        const LOCK: &str = "select pg_advisory_xact_lock(hashtextextended(concat_ws(' ', $1::text, $2::text, $3::text), 0))";
        let (kind, name) = (subject.kind(), subject.name());
        let db = self.begin().await?;
        db.execute(LOCK, &[&self.schema.quoted(), &kind, &name])
            .await?;
        if db
            .query(PASS_ABANDON, &[&kind, &name])
            .await?
            .iter()
            .any(|row| !row.get::<_, bool>("dry_run"))
        {
            db.failure_report(subject).await?;
        }
        let mut rows = db.query(PASS_START_QUEUED, &[&kind, &name]).await?;
        if rows.is_empty() {
            rows = db
                .query(PASS_START_DUE, &[&kind, &name, &every.as_secs_f64()])
                .await?;
        }
        db.commit().await?;
        Ok(rows.first().map(|row| Pass {
            id: row.get("id"),
            subject: subject.clone(),
            dry_run: row.get("dry_run"),
            since: row.get("since"),
            started_at: row.get("started_at"),
        }))
    }

    /// Records the pass's progress and heartbeat. False if it was already declared abandoned.
    pub async fn pass_report(&self, pass: &Pass, tally: &Tally) -> Result<bool, Error> {
        self.connect().await?.pass_report(pass, tally).await
    }

    /// A dry run moves no watermark, and opens or closes no incident.
    pub async fn pass_end(&self, pass: &Pass, tally: &Tally, ending: &Ending) -> Result<(), Error> {
        let (state, error) = match ending {
            Ending::Complete { retried: None, .. } => ("clean", None),
            Ending::Complete { retried, .. } => ("retried", retried.as_deref()),
            Ending::Failed(error) => ("failed", Some(error.as_str())),
        };
        let (db, subject) = (self.begin().await?, &pass.subject);
        db.pass_report(pass, tally).await?;
        let ended = db
            .execute(PASS_END, &[&pass.id.0, &state, &error.map(storable)])
            .await?
            > 0;
        match ending {
            _ if pass.dry_run || !ended => {}
            Ending::Failed(_) => db.failure_report(subject).await?,
            // A pass over part of the span says nothing of the rest.
            Ending::Complete {
                watermark: None, ..
            } if matches!(subject, Subject::Source(_)) => {}
            Ending::Complete { watermark, .. } => {
                if let Some(watermark) = watermark {
                    db.execute(WATERMARK_ADVANCE, &[&subject.name(), watermark])
                        .await?;
                }
                db.incidents_close(subject.failure(), subject.name())
                    .await?;
            }
        }
        db.commit().await
    }

    pub async fn watermark(&self, source: &str) -> Result<Option<Watermark>, Error> {
        const SQL: &str = "select first_seen_at, watermark from hookwell.sources where name = $1";
        let rows = self.query(SQL, &[&source]).await?;
        Ok(rows.first().map(|row| Watermark {
            first_seen_at: row.get("first_seen_at"),
            read_up_to: row.get("watermark"),
        }))
    }

    /// Tells people that part of the provider's log expired unread.
    pub async fn gap_report(&self, source: &str) -> Result<(), Error> {
        let cause = "reconciliation was away for longer than the provider keeps its log";
        self.connect()
            .await?
            .incident_open(IncidentKind::LogGap, source, cause, None)
            .await
            .map(drop)
    }

    /// Returns those of the events that the ledger has, pruned and erased ones included.
    pub async fn events_known(&self, events: &[Hash]) -> Result<HashSet<Hash>, Error> {
        const SQL: &str = "select key from hookwell.events where key = any($1)";
        let rows = self.search(SQL, &[&column(events, Hash::bytes)]).await?;
        Ok(rows.iter().map(|row| row.get("key")).collect())
    }
}
