//! The handle on the ledger, and its connections.

use std::ops::Deref;

use hookwell_postgres::{Error, Params, Pool, Schema};
use tokio_postgres::Row;

use crate::migrations::MIGRATIONS;

/// Hookwell's tables in one schema of one database. Clones share a pool.
#[derive(Clone)]
pub struct Ledger {
    pool: Pool,
    pub(crate) schema: Schema,
}

impl Ledger {
    pub fn new(pool: Pool, schema: &str) -> Self {
        let schema = Schema::new(schema, MIGRATIONS.len());
        Self { pool, schema }
    }

    pub async fn ping(&self) -> Result<(), Error> {
        self.execute("select 1", &[]).await
    }

    /// A connection on which each statement is a transaction of its own.
    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        self.pool.connect(&self.schema).await.map(Connection)
    }

    /// Opens a transaction. It is rolled back unless [`Connection::commit`] is reached.
    pub(crate) async fn begin(&self) -> Result<Connection, Error> {
        self.pool.begin(&self.schema).await.map(Connection)
    }

    /// Opens a read-only transaction whose reads all see one moment.
    pub(crate) async fn snapshot(&self) -> Result<Connection, Error> {
        self.pool.snapshot(&self.schema).await.map(Connection)
    }

    /// Opens a transaction whose statements must use their indexes.
    pub(crate) async fn by_index(&self) -> Result<Connection, Error> {
        self.pool.begin_by_index(&self.schema).await.map(Connection)
    }

    /// Runs one fixed statement in a transaction of its own.
    pub(crate) async fn query(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<Vec<Row>, Error> {
        self.connect().await?.query(sql, params).await
    }

    /// Like [`query`](Self::query), for a statement whose result is not needed.
    pub(crate) async fn execute(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<(), Error> {
        self.connect().await?.execute(sql, params).await.map(drop)
    }

    /// Like [`query`](Self::query), with a plan made for these values.
    pub(crate) async fn search(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>, Error> {
        self.connect().await?.search(sql, params).await
    }

    /// A plan made for a near-empty table scans it whole, and Postgres keeps that plan until the next analyze, which a
    /// burst outruns. So statements are planned afresh whenever the ids have doubled.
    pub(crate) fn saw_row(&self, id: i64) {
        self.pool.plan_for((id / 100).max(1).ilog2());
    }
}

/// A connection to the ledger. Other modules add the steps that share a transaction as its methods.
pub(crate) struct Connection(hookwell_postgres::Connection);

impl Connection {
    pub(crate) fn commit(self) -> impl Future<Output = Result<(), Error>> {
        self.0.commit()
    }
}

impl Deref for Connection {
    type Target = hookwell_postgres::Connection;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// One column of a batch, as the array that `unnest` takes.
pub(crate) fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
