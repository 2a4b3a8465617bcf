//! A real PgBouncer in transaction mode.

use hookwell_stack::{PgBouncer, Pooling};
use url::Url;

use crate::Database;
use crate::servers::{blocking, must};

pub struct Pooler {
    pub server: PgBouncer,
}

impl Pooler {
    /// Stands before the server of `database`, with that many connections to each of its databases.
    pub async fn before(database: &Database, connections: u16, prepared_statements: bool) -> Self {
        let url = must(Url::parse(&database.url));
        let pooling = Pooling {
            port: url.port().unwrap_or(5432),
            password: url.password().unwrap_or_default().to_owned(),
            connections,
            prepared_statements,
        };
        let server = must(blocking(move || PgBouncer::before(&pooling)).await);
        Self { server }
    }

    /// Of `database`, through the pooler.
    pub fn url(&self, database: &Database) -> String {
        database.at_port(self.server.port()).url
    }
}
