//! What a source's webhooks have shown so far.

use jiff::Timestamp;

use crate::connection::column;
use crate::{Error, Ledger};

/// Webhooks of one kind within a span of time.
pub struct Received {
    pub event_type: String,
    pub account: Option<String>,
    pub count: i64,
}

impl Ledger {
    /// Notes that these sources have had a live event, and gives those that had one before.
    pub async fn sources_live(&self, now_live: &[&str]) -> Result<Vec<String>, Error> {
        const SQL: &str = "
            with marked as (update hookwell.sources set had_live_event = true where name = any($1) and not had_live_event)
            select name from hookwell.sources where had_live_event";
        let rows = self.query(SQL, &[&now_live]).await?;
        Ok(column(&rows, |row| row.get("name")))
    }

    pub async fn accounts_seen(&self, source: &str) -> Result<Vec<String>, Error> {
        const SQL: &str =
            "select account from hookwell.accounts where source = $1 order by account";
        let rows = self.query(SQL, &[&source]).await?;
        Ok(column(&rows, |row| row.get("account")))
    }

    /// Forgets an account until its next webhook arrives.
    pub async fn account_forget(&self, source: &str, account: &str) -> Result<(), Error> {
        const SQL: &str = "delete from hookwell.accounts where source = $1 and account = $2";
        self.execute(SQL, &[&source, &account]).await
    }

    /// Counts the webhooks of a span, by the provider's time where there is one.
    /// Test events do not count on a live source, whose API would not list them.
    pub async fn webhooks_received(
        &self,
        source: &str,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Vec<Received>, Error> {
        const SQL: &str = "
            select type, account, count(*) from hookwell.events
            where not pruned and received_at >= $2::timestamptz - interval '5 minutes' and source = $1
                and coalesce(time, received_at) between $2 and $3 and not reconciled and not unreadable
                and (livemode is not false or not (select had_live_event from hookwell.sources where name = $1))
            group by 1, 2 order by 1, 2";
        let rows = self.search(SQL, &[&source, &from, &to]).await?;
        Ok(column(&rows, |row| Received {
            event_type: row.get("type"),
            account: row.get("account"),
            count: row.get("count"),
        }))
    }
}
