//! One scenario's config, database and destination.

use std::net::SocketAddr;

use hookwell_stack::Port;
use tempfile::TempDir;

use crate::audit::Audit;
use crate::books::Books;
use crate::destination::Destination;
use crate::error::Error;
use crate::measure::Bench;
use crate::scenario::{INVOICES, Scenario, Work};
use crate::service::{Service, loopback};
use crate::stripe;

pub struct Deployment {
    pub books: Books,
    pub destination: Destination,
    work: Work,
    directory: TempDir,
    listen: Port,
    ingest_ops: Port,
    processor_ops: Port,
}

impl Deployment {
    /// `name` is that of its database and queues.
    pub async fn new(bench: &Bench, name: &str, scenario: &Scenario) -> Result<Self, Error> {
        let (url, books) = bench.database(name).await?;
        books.execute(INVOICES).await?;
        let deployment = Self {
            books,
            destination: Destination::start().await?,
            work: scenario.work,
            directory: tempfile::tempdir()?,
            listen: Port::reserve()?,
            ingest_ops: Port::reserve()?,
            processor_ops: Port::reserve()?,
        };
        let config = format!(
            "broker = {{ url = '{}', prefix = '{name}' }}
            database.url = '{url}'
            ingest = {{ listen = '{}', ops_listen = '{}' }}
            processor.ops_listen = '{}'
            sources.stripe = {{ provider = 'stripe', secrets = ['{}'] }}
            {}",
            bench.stack.rabbitmq.url(),
            deployment.address(),
            loopback(&deployment.ingest_ops),
            loopback(&deployment.processor_ops),
            stripe::SECRET,
            scenario.effects.replace(
                "{destination}",
                &format!("http://{}/", deployment.destination.address)
            ),
        );
        std::fs::write(deployment.directory.path().join("hookwell.toml"), config)?;
        Ok(deployment)
    }

    pub fn address(&self) -> SocketAddr {
        loopback(&self.listen)
    }

    pub async fn ingest(&self) -> Result<Service, Error> {
        Service::start(
            "ingest",
            "hookwell-ingest",
            &[],
            self.directory.path(),
            &self.ingest_ops,
        )
        .await
    }

    pub async fn processor(&self) -> Result<Service, Error> {
        Service::start(
            "processor",
            "hookwell-processor",
            &[],
            self.directory.path(),
            &self.processor_ops,
        )
        .await
    }

    /// Leaves out the first `stored` events, which were not sent.
    pub fn audit(&self, stored: u64) -> Audit<'_> {
        Audit {
            books: &self.books,
            destination: &self.destination,
            work: self.work,
            stored,
        }
    }
}
