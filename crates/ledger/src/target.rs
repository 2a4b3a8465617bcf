//! A transaction in which an effect's writes commit together with the proof that its run is done.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_postgres::Transaction;

use crate::connection::Schema;
use crate::pool::Pooled;
use crate::runs::finish::{RUN_SUCCEED, columns};
use crate::{Attempt, Claimed, Error, Ledger, Param, Pool, Verdict};

/// The database that an effect writes to.
pub struct Target {
    pool: Pool,
    pub(crate) proof: Proof,
}

pub(crate) enum Proof {
    /// The ledger's own database: the run's `processed` transition.
    Transition(Schema),
    /// Another database: a unique marker row there.
    Marker { table_exists: AtomicBool },
}

const MARKERS_CREATE: &str = "
    select pg_advisory_xact_lock(hashtextextended('hookwell markers', 0));
    do $$ begin
        if to_regclass('hookwell_markers') is null then
            create table hookwell_markers (
                key text primary key,
                sequence bigint not null default 0,
                marked_at timestamptz not null default now()
            );
        end if;
    end $$";

/// Waits for a concurrent attempt's insert, and then knows whether that one committed.
pub(crate) const MARKER_INSERT: &str =
    "insert into hookwell_markers (key) values ($1) on conflict do nothing";

/// The ledger's guard cannot reach into another database, so there an object's marker refuses a stale attempt.
pub(crate) const MARKER_FENCE: &str = "
    insert into hookwell_markers as m (key, sequence) values ($1, $2)
    on conflict (key) do update set sequence = excluded.sequence, marked_at = now() where m.sequence < excluded.sequence";

/// How a transaction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The run is `processed` in the ledger.
    Recorded,
    /// The writes are committed elsewhere, and the ledger has yet to hear of it.
    Marked,
    /// A later attempt has taken over, so nothing was committed.
    TakenOver,
}

/// A connection to the target, for one attempt.
pub struct Session<'a> {
    pub(crate) client: Pooled,
    proof: &'a Proof,
}

/// An attempt's open transaction. Dropping it rolls it back.
pub struct Work<'a> {
    transaction: Transaction<'a>,
    proof: &'a Proof,
}

impl Target {
    /// `pool` reaches the database that holds `ledger`.
    pub fn beside(ledger: &Ledger, pool: Pool) -> Self {
        Self {
            pool,
            proof: Proof::Transition(ledger.schema.clone()),
        }
    }

    pub fn elsewhere(pool: Pool) -> Self {
        Self {
            pool,
            proof: Proof::Marker {
                table_exists: AtomicBool::new(false),
            },
        }
    }

    pub async fn session(&self) -> Result<Session<'_>, Error> {
        let client = self.pool.get().await?;
        client.start();
        if let Proof::Marker { table_exists } = &self.proof
            && !table_exists.load(Ordering::Relaxed)
        {
            client.batch_execute(MARKERS_CREATE).await?;
            table_exists.store(true, Ordering::Relaxed);
        }
        Ok(Session {
            client,
            proof: &self.proof,
        })
    }
}

impl Session<'_> {
    /// None if an earlier attempt has already committed.
    pub async fn begin(
        &mut self,
        run: &Claimed,
        timeout: Duration,
    ) -> Result<Option<Work<'_>>, Error> {
        let transaction = self.client.transaction().await?;
        // The server ends the transaction of a worker that froze or vanished, and so frees its locks.
        let millis = timeout.as_millis().clamp(1, i32::MAX as u128);
        let limits = format!(
            "set local statement_timeout = {millis}; set local idle_in_transaction_session_timeout = {millis}"
        );
        transaction.batch_execute(&limits).await?;
        if let Proof::Marker { table_exists } = self.proof {
            let marked = async {
                transaction
                    .execute(
                        &transaction.prepare_cached(MARKER_INSERT).await?,
                        &[&run.idempotency_key],
                    )
                    .await
            };
            if marked
                .await
                .inspect_err(|_| table_exists.store(false, Ordering::Relaxed))?
                == 0
            {
                return Ok(None);
            }
        }
        Ok(Some(Work {
            transaction,
            proof: self.proof,
        }))
    }

    /// Gives the connection back for reuse. One that is merely dropped is closed: after an error, its prepared
    /// statements may be out of date and its server may have been demoted.
    pub fn release(self) {
        self.client.settle();
    }
}

impl<'a> Work<'a> {
    pub fn transaction(&self) -> &tokio_postgres::Transaction<'a> {
        &self.transaction
    }

    pub async fn execute(&self, statement: &str, params: &[Param]) -> Result<(), Error> {
        let statement = self.transaction.prepare_cached(statement).await?;
        self.transaction.execute_raw(&statement, params).await?;
        Ok(())
    }

    pub async fn commit(self, run: &Claimed, attempt: &Attempt) -> Result<Commit, Error> {
        // Some statement must come last: after an error that a handler swallowed, a bare commit rolls back and says Ok.
        let Proof::Transition(schema) = self.proof else {
            let current = match &run.turn {
                Some(turn) => {
                    let fence = self.transaction.prepare_cached(MARKER_FENCE).await?;
                    self.transaction
                        .execute(&fence, &[&turn.fence, &turn.sequence])
                        .await?
                        > 0
                }
                None => self
                    .transaction
                    .batch_execute("select")
                    .await
                    .map(|()| true)?,
            };
            if !current {
                return Ok(Commit::TakenOver);
            }
            self.transaction.commit().await?;
            return Ok(Commit::Marked);
        };
        let results = [(attempt, Verdict::Processed)];
        let columns = columns(&results);
        let statement = self
            .transaction
            .prepare_cached(&schema.apply(RUN_SUCCEED))
            .await?;
        if self
            .transaction
            .execute(&statement, &columns.each_ref().map(|column| &**column as _))
            .await?
            == 0
        {
            self.transaction.rollback().await?;
            return Ok(Commit::TakenOver);
        }
        self.transaction.commit().await?;
        Ok(Commit::Recorded)
    }
}
