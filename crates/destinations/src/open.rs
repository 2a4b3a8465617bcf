//! Makes the destination that an effect's config asks for.

use hookwell_config::{Action, Config, Effect, SqlDatabase};
use hookwell_ledger::{Ledger, Target};
use hookwell_postgres::Pool;

use crate::handler::{Handlers, Rust};
use crate::http::Http;
use crate::sql::Sql;
use crate::transaction::CONNECTIONS;
use crate::{Destination, Error};

/// Reads the secrets that the effect needs, and connects to nothing yet. `slots` is its `concurrency`, if it has one.
pub fn open(
    effect: &Effect,
    slots: Option<usize>,
    config: &Config,
    ledger: &Ledger,
    handlers: &Handlers,
) -> Result<Box<dyn Destination>, Error> {
    // Each effect has its own pool, so that a slow statement starves neither the ledger nor another effect.
    let connections = slots.unwrap_or(CONNECTIONS);
    let target = |database: &SqlDatabase| {
        let pool = pool(config, database, connections)?;
        Ok::<_, Error>(match database {
            SqlDatabase::Ledger => Target::beside(ledger, pool),
            SqlDatabase::Url(_) => Target::elsewhere(pool, config.retention.keys),
        })
    };
    Ok(match &effect.action {
        Action::Http(http) => Box::new(Http::new(effect, http, config)?),
        Action::Sql(sql) => Box::new(Sql::new(sql, target(&sql.database)?, connections)),
        Action::Handler(wanted) => Box::new(Rust {
            handler: handlers.find(&effect.name, &wanted.name)?,
            target: target(&wanted.database)?,
        }),
    })
}

/// A pool of connections to the ledger's database, or to another that the config names.
pub fn pool(config: &Config, database: &SqlDatabase, size: usize) -> Result<Pool, Error> {
    let (url, ca_file) = match database {
        SqlDatabase::Ledger => (&config.database.url, config.database.ca_file.as_deref()),
        SqlDatabase::Url(url) => (url, None),
    };
    Ok(Pool::new(&url.resolve()?, ca_file, size)?)
}
