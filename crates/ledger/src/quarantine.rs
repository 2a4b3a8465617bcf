//! Keeps messages that could not be decoded or stored.

use jiff::Timestamp;

use crate::browse::IncidentKind;
use crate::text::storable;
use crate::{Error, Hash, Ledger, MessageId};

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
            .connect()
            .await?
            .query(SQL, &[&id.0])
            .await?
            .first()
            .map(|row| (row.get(0), row.get(1))))
    }

    /// Forgets a message that the broker has again, unless it is already back.
    pub async fn quarantine_release(
        &self,
        id: MessageId,
        quarantined_at: Timestamp,
    ) -> Result<(), Error> {
        const SQL: &str = "delete from hookwell.quarantine where id = $1 and quarantined_at = $2";
        self.connect()
            .await?
            .execute(SQL, &[&id.0, &quarantined_at])
            .await
            .map(drop)
    }
}

impl Ledger {
    /// Notes that intake begins on a delivery, and says how often it has without finishing.
    pub async fn intake_try(&self, delivery: i64) -> Result<i32, Error> {
        const SQL: &str = "
            insert into hookwell.intake_tries as t values ($1, 0)
            on conflict (delivery) do update set tries = t.tries + 1 returning tries";
        Ok(self.connect().await?.query(SQL, &[&delivery]).await?[0].get(0))
    }

    pub async fn intake_tried(&self, delivery: i64) -> Result<(), Error> {
        const SQL: &str = "delete from hookwell.intake_tries where delivery = $1";
        self.connect()
            .await?
            .execute(SQL, &[&delivery])
            .await
            .map(drop)
    }
}
