//! Opens the incidents that are a condition rather than an occurrence, and closes those that have recovered.

use hookwell_model::IncidentKind;

use crate::browse::status::oldest_unfinished;
use crate::connection::column;
use crate::{Error, Ledger, Registered};

/// Each kind, its cause, and the effects that are in that condition.
const CONDITIONS: [(IncidentKind, &str, &str); 3] = [
    (
        IncidentKind::Overdue,
        "a run has been unfinished for longer than `alert_after`",
        concat!(
            "select id, first_name from hookwell.effects f where seen_at > now() - interval '2 minutes' and ",
            oldest_unfinished!(),
            " < now() - alert_after"
        ),
    ),
    (
        IncidentKind::BreakerOpen,
        "so many attempts failed in a row that only probes are sent",
        "select id, first_name from hookwell.effects f where failures >= breaker_after
            and exists (select from hookwell.runs where effect = f.id and due_at is not null)",
    ),
    (
        IncidentKind::UnconfiguredEffect,
        "the effect has unfinished runs, but is in no processor's config",
        "select id, first_name from hookwell.effects f where seen_at < now() - interval '2 minutes'
            and exists (select from hookwell.runs where effect = f.id and due_at is not null)",
    ),
];

/// Whether incident `i` has nothing left for a person to do.
macro_rules! is_over {
    () => {
        "closed_at is null and case kind
            when 'failed_runs' then not exists (select from hookwell.runs where incident = i.id and state > 'discarded')
            when 'blocked_effect' then exists (
                select from hookwell.effects where id = i.effect and seen_at < now() - interval '2 minutes')
            when 'quarantine' then not exists (select from hookwell.quarantine) end"
    };
}

const LOCK_OVER: &str = concat!(
    "select id from hookwell.incidents i where ",
    is_over!(),
    " for no key update skip locked"
);

/// Looks again, in a statement that sees whatever was filed before the lock was taken.
const CLOSE_OVER: &str = concat!(
    "with closed as (update hookwell.incidents i set closed_at = now() where id = any($1) and ",
    is_over!(),
    " returning id)
    insert into hookwell.alerts (incident, change) select id, 'closed' from closed on conflict do nothing"
);

impl Ledger {
    /// Opens the incident of an effect that cannot be performed until someone acts.
    pub async fn effect_blocked(&self, effect: &Registered, cause: &str) -> Result<(), Error> {
        let db = self.connect().await?;
        db.incident_open(
            IncidentKind::BlockedEffect,
            &effect.first_name,
            cause,
            Some(effect.id),
        )
        .await
        .map(drop)
    }

    pub async fn effect_unblocked(&self, effect: &Registered) -> Result<(), Error> {
        let db = self.connect().await?;
        db.incidents_close(IncidentKind::BlockedEffect, &effect.first_name)
            .await
    }

    /// Opens and closes incidents to match the present state. Does nothing while another replica is doing so.
    pub async fn incidents_watch(&self) -> Result<(), Error> {
        let db = self.by_index().await?;
        if db.try_lock("incidents").await? {
            for (kind, cause, effects) in CONDITIONS {
                let mut current = Vec::new();
                for row in db.query(effects, &[]).await? {
                    current.push(
                        db.incident_open(
                            kind.clone(),
                            row.get("first_name"),
                            cause,
                            Some(row.get("id")),
                        )
                        .await?,
                    );
                }
                db.incidents_recover(kind, &current).await?;
            }
            let over: Vec<i64> = column(&db.query(LOCK_OVER, &[]).await?, |row| row.get("id"));
            db.execute(CLOSE_OVER, &[&over]).await?;
        }
        db.commit().await
    }
}
