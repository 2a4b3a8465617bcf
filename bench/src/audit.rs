//! Sets a scenario's ledger against what its effect really did.

use crate::books::{Books, balance, wait_for};
use crate::destination::Destination;
use crate::error::Error;
use crate::scenario::Work;

const FINISHED: &str = "hookwell.runs where state in ('processed', 'superseded')";
const SUPERSEDED: &str = "hookwell.runs where state = 'superseded'";
const STALE_OBJECTS: &str = "(
    select distinct on (object_id) state from hookwell.events join hookwell.runs on event = events.id
    order by object_id, time desc) newest where state <> 'processed'";

pub struct Audit<'a> {
    pub books: &'a Books,
    pub destination: &'a Destination,
    pub work: Work,
}

impl Audit<'_> {
    /// The work is watched first because that is cheap; counting runs would slow Postgres down.
    pub async fn wait_for_runs(&self, goal: u64) -> Result<(), Error> {
        wait_for(goal, "effects", async || {
            Ok(self.performed().await? + self.superseded().await?)
        })
        .await?;
        wait_for(goal, "finished runs", async || {
            self.books.count(FINISHED).await
        })
        .await
    }

    /// Gives the number of superseded runs.
    pub async fn check(&self, sent: u64) -> Result<u64, Error> {
        let books = self.books;
        balance(sent, "events", books.count("hookwell.events").await?)?;
        balance(sent, "runs", books.count("hookwell.runs").await?)?;
        let superseded = self.superseded().await?;
        balance(
            sent,
            "effects performed or superseded",
            self.performed().await? + superseded,
        )?;
        let distinct = "(select distinct stripe_id from invoices) ids";
        match self.work {
            Work::Rows => balance(sent, "distinct invoices", books.count(distinct).await?)?,
            Work::Calls | Work::LatestCalls => {
                let calls = self.destination.tally().requests;
                balance(
                    sent,
                    "calls to the destination or superseded runs",
                    calls + superseded,
                )?;
            }
        }
        match books.count(STALE_OBJECTS).await? {
            0 => Ok(superseded),
            objects => Err(Error::Stale(objects)),
        }
    }

    async fn performed(&self) -> Result<u64, Error> {
        match self.work {
            Work::Rows => self.books.count("invoices").await,
            Work::Calls | Work::LatestCalls => Ok(self.destination.tally().keys.len() as u64),
        }
    }

    async fn superseded(&self) -> Result<u64, Error> {
        match self.work {
            Work::LatestCalls => self.books.count(SUPERSEDED).await,
            Work::Calls | Work::Rows => Ok(0),
        }
    }
}
