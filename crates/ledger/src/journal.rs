//! Writes the plain lists: the audit trail, rejected requests and the overview's counts.

use hookwell_model::IncidentKind;

use crate::browse::{RejectionView, Tally};
use crate::connection::column;
use crate::text::storable;
use crate::{Error, Ledger};

const KEPT_REJECTIONS: i64 = 10_000;

/// An action that is in the audit trail, and whose outcome is not recorded yet.
pub struct AuditEntry(i64);

impl Ledger {
    /// Call this before the action, so that no action can happen unrecorded.
    pub async fn audit_begin(
        &self,
        actor: &str,
        action: &str,
        detail: &str,
    ) -> Result<AuditEntry, Error> {
        const SQL: &str =
            "insert into hookwell.audit (actor, action, detail) values ($1, $2, $3) returning id";
        let rows = self
            .query(SQL, &[&storable(actor), &action, &storable(detail)])
            .await?;
        Ok(AuditEntry(rows[0].get("id")))
    }

    pub async fn audit_end(&self, entry: AuditEntry, outcome: &str) -> Result<(), Error> {
        const SQL: &str = "update hookwell.audit set outcome = $2 where id = $1";
        self.execute(SQL, &[&entry.0, &storable(outcome)]).await
    }

    pub async fn rejections_add(&self, rows: &[RejectionView]) -> Result<(), Error> {
        const SQL: &str = "
            with added as (
                insert into hookwell.rejections (at, source, status, cause, peer, count)
                select * from unnest($1::timestamptz[], $2::text[], $3::int2[], $4::text[], $5::text[], $6::int8[]) order by 1
                returning id
            )
            delete from hookwell.rejections where id = any(array(
                select id from hookwell.rejections where id <= (select max(id) from added) - $7 for update skip locked))";
        self.execute(
            SQL,
            &[
                &column(rows, |row| row.at),
                &column(rows, |row| row.source.as_deref().map(storable)),
                &column(rows, |row| row.status),
                &column(rows, |row| storable(&row.cause)),
                &column(rows, |row| row.peer.as_deref().map(storable)),
                &column(rows, |row| row.count),
                &KEPT_REJECTIONS,
            ],
        )
        .await
    }

    /// Opens the source's incident for deliveries that ingest had to let go. Only a person can know that they were sent
    /// again, so it never recovers by itself.
    pub async fn deliveries_lost(&self, source: &str) -> Result<(), Error> {
        const CAUSE: &str = "ingest could not accept or keep deliveries that this sender does not retry; \
            `hookwell rejections` says when and how many. Have them sent again, or reconcile the source";
        let db = self.begin().await?;
        db.incident_open(IncidentKind::LostDeliveries, &storable(source), CAUSE, None)
            .await?;
        db.commit().await
    }

    /// Adds to each minute's counts. No minute may appear twice in `rows`.
    pub async fn tallies_add(&self, rows: &[Tally]) -> Result<(), Error> {
        const SQL: &str = "
            insert into hookwell.tallies as t select * from unnest($1::timestamptz[], $2::int8[], $3::int8[], $4::int8[]) order by 1
            on conflict (minute) do update set accepted = t.accepted + excluded.accepted,
                succeeded = t.succeeded + excluded.succeeded, failed = t.failed + excluded.failed";
        let (minutes, accepted) = (
            column(rows, |row| row.from),
            column(rows, |row| row.accepted),
        );
        let (succeeded, failed) = (
            column(rows, |row| row.succeeded),
            column(rows, |row| row.failed),
        );
        self.execute(SQL, &[&minutes, &accepted, &succeeded, &failed])
            .await
    }
}
