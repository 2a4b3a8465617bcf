//! Keeps messages that could not be decoded or stored.

use crate::text::storable;
use crate::{Error, Hash, Ledger};

impl Ledger {
    pub async fn quarantine(&self, message: &[u8], cause: &str) -> Result<(), Error> {
        const SQL: &str = "
            insert into hookwell.quarantine (digest, message, cause) values ($1, $2, $3)
            on conflict (digest) do update set quarantined_at = now(), cause = excluded.cause";
        let db = self.begin().await?;
        db.execute(
            SQL,
            &[
                &Hash::of("message", [message]).bytes(),
                &message,
                &storable(cause),
            ],
        )
        .await?;
        db.incident_open(
            "quarantine",
            "messages",
            "a message could not be decoded or stored",
            None,
        )
        .await?;
        db.commit().await
    }
}
