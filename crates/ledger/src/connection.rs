//! The handle on the ledger, and how its statements reach Postgres.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{TryFutureExt, try_join};
use tokio::sync::Mutex;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, Statement};

use crate::postgres::Pooled;
use crate::{Error, Pool};

/// The server gives up first, so that no statement is left waiting there when Hookwell has gone.
const SERVER_TIMEOUT: Duration = Duration::from_secs(25);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Frees the locks of a replica that froze mid-transaction.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// A snapshot's reader may stop to think between batches.
const SNAPSHOT_IDLE_TIMEOUT: Duration = Duration::from_secs(3600);

const BEGIN: &str = "begin isolation level read committed";

pub(crate) type Params<'a> = [&'a (dyn ToSql + Sync)];

/// Hookwell's tables in one schema of one database. Clones share a pool.
#[derive(Clone)]
pub struct Ledger {
    pool: Pool,
    pub(crate) schema: Schema,
}

impl Ledger {
    pub fn new(pool: Pool, schema: &str) -> Self {
        let schema = Schema(format!("\"{}\"", schema.replace('"', "\"\"")).into());
        Self { pool, schema }
    }

    /// For a user's own SQL, in which `hookwell.` must stay as it is written.
    pub(crate) fn verbatim(pool: Pool) -> Self {
        Self {
            pool,
            schema: Schema("hookwell".into()),
        }
    }

    pub async fn ping(&self) -> Result<(), Error> {
        self.connect()
            .await?
            .execute("select 1", &[])
            .await
            .map(drop)
    }

    /// A connection on which each statement is a transaction of its own.
    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        Ok(Connection {
            client: self.pool.get().await?,
            schema: self.schema.clone(),
            singly: Some(Mutex::new(())),
        })
    }

    /// Opens a transaction. It is rolled back unless [`Connection::commit`] is reached.
    pub(crate) async fn begin(&self) -> Result<Connection, Error> {
        self.open(BEGIN, IDLE_TIMEOUT).await
    }

    /// Opens a transaction whose reads all see one moment.
    pub(crate) async fn snapshot(&self) -> Result<Connection, Error> {
        self.open(
            "begin isolation level repeatable read read only",
            SNAPSHOT_IDLE_TIMEOUT,
        )
        .await
    }

    /// Opens a transaction for statements that must stay on their indexes, however stale the statistics are.
    pub(crate) async fn by_index(&self) -> Result<Connection, Error> {
        let begin = format!(
            "{BEGIN}; set local enable_seqscan = off; set local enable_bitmapscan = off; set local jit = off"
        );
        self.open(&begin, IDLE_TIMEOUT).await
    }

    async fn open(&self, begin: &str, idle: Duration) -> Result<Connection, Error> {
        let mut connection = self.connect().await?;
        connection.singly = None;
        connection.client.start();
        connection
            .bounded(CLIENT_TIMEOUT, connection.begin(begin, idle))
            .await?;
        Ok(connection)
    }

    /// A plan made for a near-empty table scans it whole, and Postgres keeps that plan until the next analyze, which a
    /// burst outruns. So statements are planned afresh whenever the ids have doubled.
    pub(crate) fn saw_row(&self, id: i64) {
        self.pool.plan_for((id / 100).max(1).ilog2());
    }
}

/// The quoted schema name. Statements name it themselves, since `search_path` does not survive PgBouncer.
#[derive(Clone)]
pub(crate) struct Schema(Arc<str>);

impl Schema {
    pub(crate) fn quoted(&self) -> &str {
        &self.0
    }

    pub(crate) fn apply(&self, sql: &str) -> String {
        sql.replace("hookwell.", &format!("{}.", self.0))
    }
}

pub(crate) struct Connection {
    client: Pooled,
    schema: Schema,
    /// Set if no transaction is open. It keeps two statements' transactions from running into each other.
    singly: Option<Mutex<()>>,
}

impl Connection {
    /// Runs a fixed statement, prepared once per connection where that is safe.
    pub(crate) async fn query(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<Vec<Row>, Error> {
        self.run(self.fixed(sql), |statement| async move {
            self.client.query(&statement, params).await
        })
        .await
    }

    pub(crate) async fn execute(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<u64, Error> {
        self.run(self.fixed(sql), |statement| async move {
            self.client.execute(&statement, params).await
        })
        .await
    }

    /// Runs two fixed statements in this order but in one round trip, and gives the second's rows.
    pub(crate) async fn query_after(
        &self,
        first: &'static str,
        second: &'static str,
        params: &Params<'_>,
    ) -> Result<Vec<Row>, Error> {
        let prepare = async { try_join!(self.fixed(first), self.fixed(second)) };
        let both = self.run(prepare, |(first, second)| async move {
            try_join!(
                self.client.execute(&first, params),
                self.client.query(&second, params)
            )
        });
        Ok(both.await?.1)
    }

    /// Runs a statement that is planned for these very values, as a search needs.
    pub(crate) async fn search(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>, Error> {
        self.run(self.fresh(sql), |statement| async move {
            self.client.query(&statement, params).await
        })
        .await
    }

    /// Has the server check a statement without running it.
    pub(crate) async fn describe(&self, sql: &str) -> Result<Statement, Error> {
        self.run(self.fresh(sql), |statement| async move { Ok(statement) })
            .await
    }

    /// Only within a transaction.
    pub(crate) async fn script(&self, sql: &str) -> Result<(), Error> {
        self.script_within(CLIENT_TIMEOUT, sql).await
    }

    pub(crate) async fn script_within(&self, limit: Duration, sql: &str) -> Result<(), Error> {
        self.bounded(
            limit,
            self.client
                .batch_execute(&self.schema.apply(sql))
                .err_into(),
        )
        .await
    }

    /// Takes this schema's lock of that name until the transaction ends, unless another has it.
    pub(crate) async fn try_lock(&self, name: &str) -> Result<bool, Error> {
        const SQL: &str =
            "select pg_try_advisory_xact_lock(hashtextextended($1::text || ' ' || $2::text, 0))";
        Ok(self.query(SQL, &[&self.schema.quoted(), &name]).await?[0].get(0))
    }

    pub(crate) async fn commit(self) -> Result<(), Error> {
        self.bounded(CLIENT_TIMEOUT, self.end()).await?;
        self.client.settle();
        Ok(())
    }

    async fn fixed(&self, sql: &str) -> Result<Statement, Error> {
        self.client
            .rules
            .fixed(&self.client, &self.schema.apply(sql))
            .await
    }

    async fn fresh(&self, sql: &str) -> Result<Statement, Error> {
        self.client
            .rules
            .fresh(&self.client, &self.schema.apply(sql))
            .await
    }

    async fn begin(&self, begin: &str, idle: Duration) -> Result<(), Error> {
        let preamble = self.client.rules.preamble(SERVER_TIMEOUT, idle);
        Ok(self
            .client
            .batch_execute(&format!("{begin}; {preamble}"))
            .await?)
    }

    async fn end(&self) -> Result<(), Error> {
        self.client.batch_execute("commit").await?;
        self.client.rules.replicated()
    }

    /// Prepares and runs a statement, in the open transaction or in one of its own. `work` must send all that it has when
    /// first polled: requests leave in the order of their first polls, so a prepared statement takes one round trip in all.
    async fn run<S, T, F: Future<Output = Result<T, tokio_postgres::Error>>>(
        &self,
        prepare: impl Future<Output = Result<S, Error>>,
        work: impl FnOnce(S) -> F,
    ) -> Result<T, Error> {
        let whole = async {
            let Some(singly) = &self.singly else {
                return Ok(work(prepare.await?).await?);
            };
            let _alone = singly.lock().await;
            let rest = async { try_join!(work(prepare.await?).err_into(), self.end()) };
            let ((), (done, ())) = try_join!(self.begin(BEGIN, IDLE_TIMEOUT), rest)?;
            Ok(done)
        };
        self.bounded(CLIENT_TIMEOUT, Box::pin(whole)).await
    }

    async fn bounded<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.client.start();
        let done = tokio::time::timeout(limit, work)
            .await
            .map_err(|_| Error::Timeout)??;
        self.client.settle();
        Ok(done)
    }
}

/// One column of a batch, as the array that `unnest` takes.
pub(crate) fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
