//! A transaction in which an effect's writes commit together with the proof that its run is done.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hookwell_postgres::{Pooled, Rules, Schema};
use jiff::Timestamp;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Statement, Transaction};

use crate::markers::{self, Markers};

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
    Marker {
        table: Markers,
        usable: AtomicBool,
        keys_last: Option<Duration>,
    },
}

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
    client: Pooled,
    proof: &'a Proof,
    /// It must not serve another transaction.
    spent: AtomicBool,
}

/// An attempt's open transaction. Dropping it rolls it back.
pub struct Work<'a> {
    transaction: Transaction<'a>,
    rules: &'a Rules,
    proof: &'a Proof,
    spent: &'a AtomicBool,
}

impl Target {
    /// `pool` reaches the database that holds `ledger`.
    pub fn beside(ledger: &Ledger, pool: Pool) -> Self {
        Self {
            pool,
            proof: Proof::Transition(ledger.schema.clone()),
        }
    }

    /// `keys_last` is how long the ledger keeps keys, unless that is for ever.
    pub fn elsewhere(pool: Pool, keys_last: Option<Duration>) -> Self {
        Self {
            proof: Proof::Marker {
                table: Markers::new(pool.clone()),
                usable: AtomicBool::new(false),
                keys_last,
            },
            pool,
        }
    }

    /// None on the ledger's own database.
    pub fn markers(&self) -> Option<&Markers> {
        match &self.proof {
            Proof::Transition(_) => None,
            Proof::Marker { table, .. } => Some(table),
        }
    }

    /// Makes sure that runs can be proved done. It asks the database only at first, and after trouble.
    pub async fn prepare(&self) -> Result<(), Error> {
        if let Proof::Marker { table, usable, .. } = &self.proof
            && !usable.load(Ordering::Relaxed)
        {
            table.ensure().await?;
            usable.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub async fn session(&self) -> Result<Session<'_>, Error> {
        self.prepare().await?;
        let client = self.pool.get().await.inspect_err(|_| self.proof.doubt())?;
        client.start();
        Ok(Session {
            client,
            proof: &self.proof,
            spent: AtomicBool::new(false),
        })
    }
}

impl Proof {
    /// A marker from before this time is not the run's: its key had expired when the run's event came.
    fn expired_before(&self, run: &Claimed) -> Option<Timestamp> {
        let Self::Marker { keys_last, .. } = self else {
            return None;
        };
        run.event
            .as_ref()?
            .received_at
            .checked_sub((*keys_last)?)
            .ok()
    }

    fn doubt(&self) {
        if let Self::Marker { usable, .. } = self {
            usable.store(false, Ordering::Relaxed);
        }
    }
}

impl Session<'_> {
    /// None if an earlier attempt has already committed.
    pub async fn begin(
        &mut self,
        run: &Claimed,
        timeout: Duration,
    ) -> Result<Option<Work<'_>>, Error> {
        let work = self.open(timeout, timeout).await?;
        let key: [&(dyn ToSql + Sync); 1] = [&run.idempotency_key];
        if matches!(work.proof, Proof::Transition(_)) || work.mark(markers::INSERT, &[key]).await? {
            return Ok(Some(work));
        }
        if let Some(expired) = work.proof.expired_before(run)
            && work
                .mark(markers::RENEW, &[[&run.idempotency_key, &expired]])
                .await?
        {
            return Ok(Some(work));
        }
        if !work.mark(markers::LOCK, &[key]).await? {
            return Err(Error::Stale);
        }
        work.end().await.map(|_| None)
    }

    /// The server ends a statement that takes longer than `statement`, and the transaction of a worker that froze or
    /// vanished for `idle`.
    pub(crate) async fn open(
        &mut self,
        statement: Duration,
        idle: Duration,
    ) -> Result<Work<'_>, Error> {
        let (client, rules) = self.client.parts();
        let transaction = client.transaction().await?;
        transaction
            .batch_execute(&rules.preamble(statement, idle))
            .await?;
        Ok(Work {
            transaction,
            rules,
            proof: self.proof,
            spent: &self.spent,
        })
    }

    /// Gives the connection back for reuse. One that is merely dropped is closed: after an error, its server may have
    /// been demoted.
    pub fn release(self) {
        if !self.spent.into_inner() {
            self.client.settle();
        }
    }
}

impl<'a> Work<'a> {
    /// For a handler's own statements. [`Work::review`] must follow them.
    pub fn transaction(&self) -> &Transaction<'a> {
        &self.transaction
    }

    /// Retires the connection if a handler has left it in a state that only this transaction's server knows.
    pub async fn review(&self) -> Result<(), Error> {
        let spent = self
            .rules
            .holds_statements(self.transaction.client())
            .await?;
        self.spent.store(spent, Ordering::Relaxed);
        Ok(())
    }

    /// Runs a user's statement, and gives its count of rows.
    pub async fn execute(&self, statement: &str, params: &[Param]) -> Result<u64, Error> {
        let statement = self.prepare(statement).await?;
        Ok(self.transaction.execute_raw(&statement, params).await?)
    }

    /// A user's statement is prepared in each transaction, so that its parameters follow their columns' present types.
    pub(crate) async fn prepare(&self, statement: &str) -> Result<Statement, Error> {
        self.rules.fresh(self.transaction.client(), statement).await
    }

    pub async fn commit(self, run: &Claimed, attempt: &Attempt) -> Result<Commit, Error> {
        // Some statement must come last: after an error that a handler swallowed, a bare commit rolls back and says Ok.
        let current = match (self.proof, &run.turn) {
            (Proof::Transition(schema), _) => self.succeed(schema, &[attempt]).await?,
            (_, Some(turn)) => {
                self.mark(markers::FENCE, &[[&turn.fence, &turn.sequence]])
                    .await?
            }
            (_, None) => self
                .transaction
                .batch_execute("select")
                .await
                .map(|()| true)?,
        };
        if !current {
            self.transaction.rollback().await?;
            return Ok(Commit::TakenOver);
        }
        self.end().await
    }

    /// Runs a statement on the markers once for each set of parameters, and says whether each met a row.
    pub(crate) async fn mark<const N: usize>(
        &self,
        sql: &str,
        each: &[[&(dyn ToSql + Sync); N]],
    ) -> Result<bool, Error> {
        let marked = async {
            if each.is_empty() {
                return Ok(true);
            }
            let statement = self
                .rules
                .fixed(self.transaction.client(), &Schema::VERBATIM, sql)
                .await?;
            let marks = each
                .iter()
                .map(|params| self.transaction.execute(&statement, params));
            Ok::<_, Error>(
                !futures_util::future::try_join_all(marks)
                    .await?
                    .contains(&0),
            )
        };
        marked.await.inspect_err(|_| self.proof.doubt())
    }

    /// Moves the runs to `processed`, and says whether all were still these attempts'.
    pub(crate) async fn succeed(
        &self,
        schema: &Schema,
        attempts: &[&Attempt],
    ) -> Result<bool, Error> {
        let results: Vec<_> = attempts
            .iter()
            .map(|attempt| (*attempt, Verdict::Processed))
            .collect();
        let columns = columns(&results);
        let params = columns
            .each_ref()
            .map(|column| &**column as &(dyn ToSql + Sync));
        let statement = (self
            .rules
            .fixed(self.transaction.client(), schema, RUN_SUCCEED))
        .await?;
        Ok(self.transaction.execute(&statement, &params).await? == attempts.len() as u64)
    }

    pub(crate) async fn end(self) -> Result<Commit, Error> {
        self.transaction.commit().await?;
        self.rules.replicated()?;
        Ok(match self.proof {
            Proof::Transition(_) => Commit::Recorded,
            Proof::Marker { .. } => Commit::Marked,
        })
    }
}
