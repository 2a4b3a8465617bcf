//! Makes the pools for the ledger and for users' databases.

use hookwell_config::{Config, SqlDatabase};
use hookwell_ledger::{Ledger, Pool};

use crate::Error;

pub(crate) fn ledger(config: &Config) -> Result<Ledger, Error> {
    let database = &config.database;
    Ok(Ledger::new(
        pool(config, &SqlDatabase::Ledger, database.pool_size)?,
        &database.schema,
    ))
}

pub(crate) fn pool(config: &Config, database: &SqlDatabase, size: usize) -> Result<Pool, Error> {
    let (url, ca_file) = match database {
        SqlDatabase::Ledger => (&config.database.url, config.database.ca_file.as_deref()),
        SqlDatabase::Url(url) => (url, None),
    };
    Ok(Pool::new(&url.resolve()?, ca_file, size)?)
}

/// Waits for a ledger that is away, but not for one that takes TLS away.
pub(crate) async fn migrate(ledger: &Ledger) -> Result<Vec<i32>, hookwell_ledger::Error> {
    let migrate = || async {
        match ledger.migrate().await {
            Err(outage) if !outage.needs_an_operator() => Err(outage),
            done_or_refused => Ok(done_or_refused),
        }
    };
    crate::outage::persist("migrate the ledger", migrate).await
}
