//! The handle on the ledger, and how its statements reach Postgres.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::pool::Pooled;
use crate::{Error, Pool};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// The idle timeout frees the locks of a replica that froze mid-transaction. `set local` keeps PgBouncer usable.
const BEGIN: &str =
    "begin isolation level read committed; set local idle_in_transaction_session_timeout = '10s'";

pub(crate) type Params<'a> = [&'a (dyn ToSql + Sync)];

/// Hookwell's tables in one schema of one database. Clones share a pool.
#[derive(Clone)]
pub struct Ledger {
    pool: Pool,
    pub(crate) schema: Schema,
    planned_at_row: Arc<AtomicI64>,
}

impl Ledger {
    pub fn new(pool: Pool, schema: &str) -> Self {
        let schema = Schema(format!("\"{}\"", schema.replace('"', "\"\"")).into());
        Self {
            pool,
            schema,
            planned_at_row: Arc::default(),
        }
    }

    /// For a user's own SQL, in which `hookwell.` must stay as it is written.
    pub(crate) fn verbatim(pool: Pool) -> Self {
        Self {
            pool,
            schema: Schema("hookwell".into()),
            planned_at_row: Arc::default(),
        }
    }

    pub async fn ping(&self) -> Result<(), Error> {
        self.connect()
            .await?
            .execute("select 1", &[])
            .await
            .map(drop)
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        Ok(Connection {
            client: self.pool.get().await?,
            schema: self.schema.clone(),
        })
    }

    /// Opens a transaction. It is rolled back unless [`Connection::commit`] is reached.
    pub(crate) async fn begin(&self) -> Result<Connection, Error> {
        self.open(BEGIN).await
    }

    /// Opens a transaction whose reads all see one moment.
    pub(crate) async fn snapshot(&self) -> Result<Connection, Error> {
        self.open("begin isolation level repeatable read read only")
            .await
    }

    /// Opens a transaction for statements that must stay on their indexes, however stale the statistics are.
    pub(crate) async fn by_index(&self) -> Result<Connection, Error> {
        self.open(&format!("{BEGIN}; set local enable_seqscan = off; set local enable_bitmapscan = off; set local jit = off")).await
    }

    async fn open(&self, begin: &str) -> Result<Connection, Error> {
        let connection = self.connect().await?;
        connection.client.start();
        connection.script(begin).await?;
        Ok(connection)
    }

    /// A plan made for a near-empty table scans it whole, and Postgres keeps that plan until the next analyze, which a
    /// burst outruns. So statements are planned afresh whenever the ids have doubled.
    pub(crate) fn saw_row(&self, id: i64) {
        if id / 2 > self.planned_at_row.load(Ordering::Relaxed).max(100) {
            self.planned_at_row.store(id, Ordering::Relaxed);
            self.pool.forget_plans();
        }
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
}

impl Connection {
    /// Runs a fixed statement, prepared once per connection.
    pub(crate) async fn query(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<Vec<Row>, Error> {
        self.bounded(STATEMENT_TIMEOUT, async {
            let statement = self.client.prepare_cached(&self.schema.apply(sql)).await?;
            self.client.query(&statement, params).await
        })
        .await
    }

    pub(crate) async fn execute(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<u64, Error> {
        self.bounded(STATEMENT_TIMEOUT, async {
            let statement = self.client.prepare_cached(&self.schema.apply(sql)).await?;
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
        self.bounded(STATEMENT_TIMEOUT, async {
            let first = self
                .client
                .prepare_cached(&self.schema.apply(first))
                .await?;
            let second = self
                .client
                .prepare_cached(&self.schema.apply(second))
                .await?;
            let (_, rows) = futures_util::try_join!(
                self.client.execute(&first, params),
                self.client.query(&second, params)
            )?;
            Ok(rows)
        })
        .await
    }

    /// Runs a statement that is planned for these very values, as a search needs.
    pub(crate) async fn search(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>, Error> {
        self.bounded(
            STATEMENT_TIMEOUT,
            self.client.query(&self.schema.apply(sql), params),
        )
        .await
    }

    /// Has the server check a statement without running it, and gives the names of its columns.
    pub(crate) async fn describe(&self, sql: &str) -> Result<Vec<String>, Error> {
        let statement = self
            .bounded(STATEMENT_TIMEOUT, self.client.prepare(sql))
            .await?;
        Ok(column(statement.columns(), |column| {
            column.name().to_owned()
        }))
    }

    pub(crate) async fn script(&self, sql: &str) -> Result<(), Error> {
        self.script_within(STATEMENT_TIMEOUT, sql).await
    }

    pub(crate) async fn script_within(&self, limit: Duration, sql: &str) -> Result<(), Error> {
        self.bounded(limit, self.client.batch_execute(&self.schema.apply(sql)))
            .await
    }

    /// Takes this schema's lock of that name until the transaction ends, unless another has it.
    pub(crate) async fn try_lock(&self, name: &str) -> Result<bool, Error> {
        const SQL: &str =
            "select pg_try_advisory_xact_lock(hashtextextended($1::text || ' ' || $2::text, 0))";
        Ok(self.query(SQL, &[&self.schema.quoted(), &name]).await?[0].get(0))
    }

    pub(crate) async fn commit(self) -> Result<(), Error> {
        self.script("commit").await?;
        self.client.settle();
        Ok(())
    }

    async fn bounded<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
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
