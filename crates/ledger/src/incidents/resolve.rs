//! A person closes an incident, and says why it happened.

use hookwell_model::{IncidentId, IncidentKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::browse::Conditions;
use crate::connection::column;
use crate::text::storable;
use crate::{Error, Ledger};

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub root_cause: String,
    pub resolution: String,
    /// Close its unperformed runs without performing them, or delete its quarantined messages.
    #[serde(default)]
    pub discard: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Resolved {
    Done {
        discarded: u64,
    },
    NotFound,
    /// Refused, because this many runs or messages remain.
    Unperformed(u64),
    /// An attempt is under way, and may yet succeed.
    InFlight,
}

const RUN_DISCARD: &str = "
    update hookwell.runs set state = 'discarded', note = $2, incident = $3, due_at = null, completed_at = clock_timestamp()
    where id = any($1) and state > 'discarded' and state <> 'processing'";

const INCIDENT_RESOLVE: &str = "
    with resolved as (
        update hookwell.incidents set closed_at = coalesce(closed_at, now()), resolved_at = now(), root_cause = $2, resolution = $3
        where id = $1 returning id
    )
    insert into hookwell.alerts (incident, change) select id, 'closed' from resolved on conflict do nothing";

impl Ledger {
    /// Resolves an incident. If it is already closed, only its notes are replaced.
    pub async fn incident_resolve(
        &self,
        id: IncidentId,
        notes: &Resolution,
    ) -> Result<Resolved, Error> {
        let db = self.begin().await?;
        let lock = "select kind, closed_at is null as is_open from hookwell.incidents where id = $1 for no key update";
        let Some(incident) = db.query(lock, &[&id.0]).await?.pop() else {
            return db.commit().await.map(|()| Resolved::NotFound);
        };
        let quarantine = incident.get::<_, &str>("kind") == IncidentKind::Quarantine.to_string()
            && incident.get("is_open");
        let rows = if quarantine {
            db.query("select id from hookwell.quarantine", &[]).await?
        } else {
            let mut conditions = Conditions::default();
            db.incident_runs(id, &mut conditions).await?;
            conditions.require("r.state > 'discarded'");
            conditions
                .search(&db, "select r.id from hookwell.runs r", "")
                .await?
        };
        let left: Vec<i64> = column(&rows, |row| row.get("id"));
        let resolution = storable(&notes.resolution);
        let discarded = match (left.len() as u64, notes.discard) {
            (0, _) => 0,
            (count, false) => return db.commit().await.map(|()| Resolved::Unperformed(count)),
            _ if quarantine => {
                db.execute(
                    "delete from hookwell.quarantine where id = any($1)",
                    &[&left],
                )
                .await?
            }
            (count, true)
                if db
                    .execute(RUN_DISCARD, &[&left, &resolution, &id.0])
                    .await?
                    == count =>
            {
                count
            }
            // Dropping the transaction rolls back the runs that were discarded.
            _ => return Ok(Resolved::InFlight),
        };
        db.execute(
            INCIDENT_RESOLVE,
            &[&id.0, &storable(&notes.root_cause), &resolution],
        )
        .await?;
        db.commit().await.map(|()| Resolved::Done { discarded })
    }
}
