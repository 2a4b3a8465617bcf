//! Keeps messages that could not be decoded or stored.

use hookwell_model::{Hash, IncidentKind, MessageId};
use jiff::Timestamp;

use crate::text::storable;
use crate::{Error, Ledger};

impl Ledger {
    pub async fn quarantine(&self, message: &[u8], cause: &str) -> Result<(), Error> {
        const SQL: &str = "
            insert into hookwell.quarantine (digest, message, cause) values ($1, $2, $3)
            on conflict (digest) do update set quarantined_at = now(), cause = excluded.cause";
        let db = self.begin().await?;
        db.execute(
            SQL,
            &[&Hash::message(message).bytes(), &message, &storable(cause)],
        )
        .await?;
        db.incident_open(
            IncidentKind::Quarantine,
            "messages",
            "a message could not be decoded or stored",
            None,
        )
        .await?;
        db.commit().await
    }

    /// A message's bytes, and when it was last quarantined.
    pub async fn quarantine_read(
        &self,
        id: MessageId,
    ) -> Result<Option<(Vec<u8>, Timestamp)>, Error> {
        const SQL: &str = "select message, quarantined_at from hookwell.quarantine where id = $1";
        Ok(self
            .query(SQL, &[&id.0])
            .await?
            .first()
            .map(|row| (row.get("message"), row.get("quarantined_at"))))
    }

    /// Deletes a message that was published again, unless it has been quarantined again since it was read.
    pub async fn quarantine_release(
        &self,
        id: MessageId,
        quarantined_at: Timestamp,
    ) -> Result<(), Error> {
        const SQL: &str = "delete from hookwell.quarantine where id = $1 and quarantined_at = $2";
        self.execute(SQL, &[&id.0, &quarantined_at]).await
    }

    /// Records that intake is starting on a delivery, and returns how many earlier tries never finished.
    pub async fn intake_try(&self, delivery: i64) -> Result<i32, Error> {
        const SQL: &str = "
            insert into hookwell.intake_tries as t values ($1, 0)
            on conflict (delivery) do update set tries = t.tries + 1 returning tries";
        Ok(self.query(SQL, &[&delivery]).await?[0].get("tries"))
    }

    /// Clears the count of tries, once intake has finished with the delivery.
    pub async fn intake_tried(&self, delivery: i64) -> Result<(), Error> {
        const SQL: &str = "delete from hookwell.intake_tries where delivery = $1";
        self.execute(SQL, &[&delivery]).await
    }
}
