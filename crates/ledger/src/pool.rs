//! Connection pools with a bound on every wait.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use deadpool_postgres::{Manager, Object, QueueMode, Runtime};
use tokio_postgres::config::TargetSessionAttrs;

use crate::{Address, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const WAIT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// Connections to one database, opened as they are needed.
#[derive(Clone)]
pub struct Pool(deadpool_postgres::Pool);

impl Pool {
    pub fn new(url: &str, ca_file: Option<&Path>, size: usize) -> Result<Self, Error> {
        let address = Address::parse(url, ca_file)?;
        let (tls, mut config) = (address.connector()?, address.config);
        config
            .connect_timeout(CONNECT_TIMEOUT)
            .keepalives_idle(SILENCE_TIMEOUT)
            .tcp_user_timeout(SILENCE_TIMEOUT)
            .target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_application_name().is_none() {
            config.application_name("hookwell");
        }
        deadpool_postgres::Pool::builder(Manager::new(config, tls))
            .max_size(size)
            // Keeps the work on few connections, whose plans are made and whose buffers are grown.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .wait_timeout(Some(WAIT_TIMEOUT))
            .build()
            .map(Self)
            .map_err(|error| Error::Pool(error.to_string()))
    }

    /// Has the server check a statement without running it, and says how many parameters it takes.
    pub async fn parameters_of(&self, statement: &str) -> Result<usize, Error> {
        let client = self.get().await?;
        let prepared = tokio::time::timeout(WAIT_TIMEOUT, client.prepare(statement)).await;
        Ok(prepared.map_err(|_| Error::Timeout)??.params().len())
    }

    /// A user's query's rows, as a JSON array of objects.
    pub async fn rows_of(&self, query: &str) -> Result<serde_json::Value, Error> {
        let query = format!(
            "select coalesce(jsonb_agg(q), '[]') from ({}\n) q",
            query.trim_end().trim_end_matches(';')
        );
        let client = self.get().await?;
        let row = tokio::time::timeout(SILENCE_TIMEOUT, client.query_one(&query, &[])).await;
        Ok(row.map_err(|_| Error::Timeout)??.try_get(0)?)
    }

    pub(crate) async fn get(&self) -> Result<Pooled, Error> {
        Ok(Pooled {
            client: Some(self.0.get().await?),
            unsettled: AtomicUsize::new(0),
        })
    }

    pub(crate) fn forget_plans(&self) {
        self.0.manager().statement_caches.clear();
    }
}

/// A connection that goes back to its pool only if all that was started on it ended well. Otherwise the next user
/// would inherit an abandoned query, an open transaction or a demoted primary.
pub(crate) struct Pooled {
    client: Option<Object>,
    unsettled: AtomicUsize,
}

impl Pooled {
    pub(crate) fn start(&self) {
        self.unsettled.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn settle(&self) {
        self.unsettled.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Deref for Pooled {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.client.as_ref().expect("present until dropped")
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut Object {
        self.client.as_mut().expect("present until dropped")
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        if *self.unsettled.get_mut() > 0 {
            drop(self.client.take().map(Object::take));
        }
    }
}
