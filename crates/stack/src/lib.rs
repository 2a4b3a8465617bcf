//! A private RabbitMQ and Postgres on free loopback ports, with durability left on.
//!
//! Every call blocks. Dropping a server stops it, and if its owner dies first a watchdog does, so
//! no process or temporary directory is left behind. The servers have process groups of their own:
//! Ctrl-C reaches only the owner.
//!
//! ```no_run
//! use hookwell_stack::{Location, Stack};
//!
//! let stack = Stack::start(&Location::Temporary)?;
//! let database_url = stack.postgres.create_database("shop")?;
//! stack.rabbitmq.kill()?;
//! stack.rabbitmq.restart()?;
//! # Ok::<(), hookwell_stack::Error>(())
//! ```

mod error;
mod find;
mod home;
mod install;
mod pgbouncer;
mod port;
mod postgres;
mod process;
mod rabbitmq;
mod server;
mod user;

pub use error::Error;
pub use home::Location;
pub use install::{install_missing, install_pooler};
pub use pgbouncer::{PgBouncer, Pooling};
pub use port::Port;
pub use postgres::Postgres;
pub use rabbitmq::RabbitMq;
pub use server::Server;

/// Both servers.
pub struct Stack {
    pub rabbitmq: RabbitMq,
    pub postgres: Postgres,
}

impl Stack {
    /// Starts both at once, and returns when both accept connections.
    pub fn start(location: &Location) -> Result<Self, Error> {
        let (rabbitmq, postgres) = std::thread::scope(|scope| {
            let postgres = scope.spawn(|| Postgres::start(location));
            (RabbitMq::start(location), postgres.join())
        });
        let postgres = postgres.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok(Self {
            rabbitmq: rabbitmq?,
            postgres: postgres?,
        })
    }
}
