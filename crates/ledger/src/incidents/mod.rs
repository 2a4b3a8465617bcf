//! Files incidents, each with its row in the alert outbox.

mod alerts;
mod resolve;
mod watch;

pub use alerts::{Alert, Route};
pub use resolve::{Resolution, Resolved};

use hookwell_model::{EffectId, IncidentId, IncidentKind, RunId};

use crate::Error;
use crate::connection::{Connection, column};
use crate::text::storable;

impl Connection {
    /// Finds the open incident of this kind, subject and cause, or opens it.
    pub(crate) async fn incident_open(
        &self,
        kind: IncidentKind,
        subject: &str,
        cause: &str,
        effect: Option<EffectId>,
    ) -> Result<IncidentId, Error> {
        // The update changes nothing but locks the row, so that the incident cannot be resolved before the caller commits.
        const SQL: &str = "
            with incident as (
                insert into hookwell.incidents as i (kind, subject, cause, effect) values ($1, $2, $3, $4)
                on conflict (kind, subject, cause) where closed_at is null do update set effect = i.effect
                returning id
            ), alert as (
                insert into hookwell.alerts (incident, change) select id, 'opened' from incident on conflict do nothing
            )
            select id from incident";
        let rows = self
            .query(
                SQL,
                &[
                    &kind.to_string(),
                    &subject,
                    &storable(cause),
                    &effect.map(|effect| effect.0),
                ],
            )
            .await?;
        Ok(rows[0].get("id"))
    }

    /// Closes the open incidents of a kind, except the `current` ones.
    pub(crate) async fn incidents_recover(
        &self,
        kind: IncidentKind,
        current: &[IncidentId],
    ) -> Result<(), Error> {
        const SQL: &str = "
            with closed as (
                update hookwell.incidents set closed_at = now()
                where kind = $1 and closed_at is null and id <> all($2)
                returning id
            )
            insert into hookwell.alerts (incident, change) select id, 'closed' from closed on conflict do nothing";
        self.execute(
            SQL,
            &[&kind.to_string(), &column(current, |incident| incident.0)],
        )
        .await
        .map(drop)
    }

    /// Closes one subject's open incidents of a kind.
    pub(crate) async fn incidents_close(
        &self,
        kind: IncidentKind,
        subject: &str,
    ) -> Result<(), Error> {
        const SQL: &str = "
            with closed as (
                update hookwell.incidents set closed_at = now()
                where kind = $1 and subject = $2 and closed_at is null
                returning id
            )
            insert into hookwell.alerts (incident, change) select id, 'closed' from closed on conflict do nothing";
        self.execute(SQL, &[&kind.to_string(), &subject])
            .await
            .map(drop)
    }

    /// Groups runs that this transaction has just failed under one incident per effect and cause.
    pub(crate) async fn incidents_file(
        &self,
        mut failed: Vec<(EffectId, &str, RunId)>,
    ) -> Result<(), Error> {
        const NAME: &str = "select first_name from hookwell.effects where id = $1";
        const ATTACH: &str = "update hookwell.runs set incident = $1 where id = any($2)";
        failed.sort_unstable();
        for group in failed.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (effect, cause, _) = group[0];
            for name in self.query(NAME, &[&effect.0]).await? {
                let incident = self
                    .incident_open(
                        IncidentKind::FailedRuns,
                        name.get("first_name"),
                        cause,
                        Some(effect),
                    )
                    .await?;
                self.execute(ATTACH, &[&incident.0, &column(group, |(_, _, run)| run.0)])
                    .await?;
            }
        }
        Ok(())
    }
}
