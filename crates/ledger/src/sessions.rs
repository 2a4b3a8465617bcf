//! Console sessions that someone has signed out of. A session is known by the microsecond at which it expires.

use jiff::Timestamp;

use crate::{Error, Ledger};

impl Ledger {
    pub async fn session_end(&self, expires_at: Timestamp) -> Result<(), Error> {
        const SQL: &str = "
            with expired as (delete from hookwell.ended_sessions where expires_at < now() - interval '1 day')
            insert into hookwell.ended_sessions values ($1) on conflict do nothing";
        self.execute(SQL, &[&expires_at]).await
    }

    pub async fn session_has_ended(&self, expires_at: Timestamp) -> Result<bool, Error> {
        const SQL: &str = "select from hookwell.ended_sessions where expires_at = $1";
        Ok(!self.query(SQL, &[&expires_at]).await?.is_empty())
    }
}
