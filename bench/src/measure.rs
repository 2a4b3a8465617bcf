//! Runs the baseline or one scenario: warm up, time, check the books.

use std::net::SocketAddr;
use std::time::Instant;

use hookwell_stack::{Port, Stack};

use crate::audit::Audit;
use crate::books::{Books, balance};
use crate::destination::Destination;
use crate::error::Error;
use crate::load::Load;
use crate::report::Measurement;
use crate::scenario::{Clock, EVENTS_PER_OBJECT, INVOICES, Scenario, Work};
use crate::service::{Service, loopback};
use crate::usage::{self, Snapshot};
use crate::{baseline, stripe};

pub struct Bench {
    pub stack: Stack,
    /// How many events are timed.
    pub events: u64,
}

impl Bench {
    pub async fn baseline(&self) -> Result<Measurement, Error> {
        let (url, books) = self.database("baseline").await?;
        books.execute(baseline::TABLE).await?;
        let (directory, port) = (tempfile::tempdir()?, Port::reserve()?);
        let arguments = [
            "--serve-baseline",
            &loopback(&port).to_string(),
            "--baseline-database",
            &url,
        ];
        let receiver = Service::start(
            "ingest",
            "hookwell-bench",
            &arguments,
            directory.path(),
            &port,
        )
        .await?;
        let measurement = self
            .time(
                loopback(&port),
                &[&receiver],
                &books,
                None,
                async |_| Ok(()),
            )
            .await?;
        balance(self.total(), "rows", books.count("webhooks").await?)?;
        Ok(measurement)
    }

    pub async fn scenario(&self, scenario: &Scenario) -> Result<Measurement, Error> {
        let (url, books) = self.database(scenario.name).await?;
        books.execute(INVOICES).await?;
        let destination = Destination::start().await?;
        let directory = tempfile::tempdir()?;
        let (listen, ingest_ops, processor_ops) =
            (Port::reserve()?, Port::reserve()?, Port::reserve()?);
        let config = format!(
            "broker = {{ url = '{}', prefix = '{}' }}\n\
             database = {{ url = '{url}' }}\n\
             ingest = {{ listen = '{}', ops_listen = '{}' }}\n\
             processor = {{ ops_listen = '{}' }}\n\
             sources.stripe = {{ provider = 'stripe', secrets = ['{}'] }}\n{}",
            self.stack.rabbitmq.url(),
            scenario.name,
            loopback(&listen),
            loopback(&ingest_ops),
            loopback(&processor_ops),
            stripe::SECRET,
            scenario
                .effects
                .replace("{destination}", &format!("http://{}/", destination.address)),
        );
        std::fs::write(directory.path().join("hookwell.toml"), config)?;

        let ingest = Service::start(
            "ingest",
            "hookwell-ingest",
            &[],
            directory.path(),
            &ingest_ops,
        )
        .await?;
        let start_processor = || {
            Service::start(
                "processor",
                "hookwell-processor",
                &[],
                directory.path(),
                &processor_ops,
            )
        };
        let audit = Audit {
            books: &books,
            destination: &destination,
            work: scenario.work,
        };
        let processed = async |goal| audit.wait_for_runs(goal).await;
        let objects =
            (scenario.work == Work::LatestCalls).then(|| self.total().div_ceil(EVENTS_PER_OBJECT));
        let (measurement, _processor) = match scenario.clock {
            Clock::Accepted => {
                let measurement = self
                    .time(loopback(&listen), &[&ingest], &books, objects, async |_| {
                        Ok(())
                    })
                    .await?;
                (measurement, start_processor().await?)
            }
            Clock::Processed => {
                let processor = start_processor().await?;
                (
                    self.time(
                        loopback(&listen),
                        &[&ingest, &processor],
                        &books,
                        objects,
                        &processed,
                    )
                    .await?,
                    processor,
                )
            }
        };

        processed(self.total()).await?;
        Ok(Measurement {
            superseded: audit.check(self.total()).await?,
            ..measurement
        })
    }

    /// Untimed events first, which open the pools and prepare the statements.
    fn warm_up(&self) -> u64 {
        self.events.div_ceil(10).min(2000)
    }

    fn total(&self) -> u64 {
        self.warm_up() + self.events
    }

    pub async fn database(&self, name: &str) -> Result<(String, Books), Error> {
        let url = self.stack.postgres.create_database(name)?;
        let books = Books::open(&url).await?;
        Ok((url, books))
    }

    /// `finished` waits until that many events have gone as far as the clock follows them.
    async fn time(
        &self,
        target: SocketAddr,
        services: &[&Service],
        books: &Books,
        objects: Option<u64>,
        finished: impl AsyncFn(u64) -> Result<(), Error>,
    ) -> Result<Measurement, Error> {
        let warm_up = Load::connect(target, stripe::requests(0..self.warm_up(), objects)).await?;
        balance(self.warm_up(), "answers of 200", warm_up.send().await?)?;
        finished(self.warm_up()).await?;
        // So that nobody pays for writing out what the measurement before left behind.
        books.execute("checkpoint").await?;

        let load = Load::connect(
            target,
            stripe::requests(self.warm_up()..self.total(), objects),
        )
        .await?;
        let before = Snapshot::take();
        let started = Instant::now();
        balance(self.events, "answers of 200", load.send().await?)?;
        finished(self.total()).await?;
        let elapsed = started.elapsed();
        let after = Snapshot::take();

        let servers = [
            ("RabbitMQ", self.stack.rabbitmq.pid()),
            ("Postgres", self.stack.postgres.pid()),
        ];
        let trees = services
            .iter()
            .map(|service| (service.name, Some(service.pid())))
            .chain(servers);
        let tree = |(name, pid): (_, Option<u32>)| {
            Some((name, after.tree(pid?)?.saturating_sub(before.tree(pid?)?)))
        };
        let own = |pid| Some(("bench", after.own(pid)? - before.own(pid)?));
        let cpu = trees.filter_map(tree).chain(own(std::process::id()));
        let rss = services
            .iter()
            .filter_map(|service| Some((service.name, usage::peak_rss_mib(service.pid())?)));
        Ok(Measurement {
            rate: self.events as f64 / elapsed.as_secs_f64(),
            cpu_micros_per_event: cpu
                .map(|(name, micros)| (name, micros / self.events))
                .collect(),
            peak_rss_mib: rss.collect(),
            superseded: 0,
        })
    }
}
