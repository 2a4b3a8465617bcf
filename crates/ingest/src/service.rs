//! Puts ingest together, runs it and drains it.

use std::sync::Arc;
use std::time::Duration;

use actix_web::web::{self, Data};
use actix_web::{App, HttpServer};
use hookwell_broker::{Broker, Settings, Topology};
use hookwell_config::Config;
use hookwell_telemetry::{Metrics, OpsServer};
use tokio_util::sync::CancellationToken;

use crate::body::Buffers;
use crate::delivery::Source;
use crate::handler::{Ingest, receive};
use crate::meters::Meters;

/// Longer than common proxies keep an idle connection, so that they close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(120);

/// Why ingest cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Config(#[from] hookwell_config::Error),
    #[error(transparent)]
    Broker(#[from] hookwell_broker::SettingsError),
    #[error(transparent)]
    Telemetry(#[from] hookwell_telemetry::Error),
    #[error("the HTTP server failed: {0}")]
    Server(#[from] std::io::Error),
}

/// Serves until `shutdown` and `ingest.shutdown_delay` after it, then answers the requests in flight.
pub async fn run(config: Config, shutdown: CancellationToken) -> Result<(), Error> {
    let settings = &config.ingest;
    let sources = config.sources.iter().map(|(name, source)| {
        Ok((
            name.as_str().into(),
            Arc::new(Source {
                config: source.clone(),
                keys: source.keys()?,
            }),
        ))
    });
    let sources = sources.collect::<Result<_, Error>>()?;
    let broker = Broker::new(Settings {
        url: config.broker.url.resolve()?,
        ca_pem: None,
        prefix: config.broker.prefix.clone(),
        confirm_timeout: config.broker.confirm_timeout,
        topology: Topology::Ingest,
    })?;
    let metrics = Metrics::new("hookwell-ingest")?;
    let ingest = Data::new(Ingest {
        sources,
        buffers: Buffers::new(settings.max_buffered, settings.body_timeout),
        broker: broker.clone(),
        meters: Meters::new(&metrics.meter()),
    });

    let (delay, stopping) = (settings.shutdown_delay, shutdown.clone());
    let server = HttpServer::new(move || {
        App::new()
            .app_data(ingest.clone())
            .default_service(web::to(receive))
    })
    .keep_alive(KEEP_ALIVE)
    .shutdown_timeout((settings.body_timeout + config.broker.confirm_timeout).as_secs() + 1)
    .shutdown_signal(async move {
        stopping.cancelled().await;
        tokio::time::sleep(delay).await;
    })
    .listen(hookwell_telemetry::listen(
        "ingest",
        settings.listen.address,
    )?)?
    .run();
    let publisher = broker.clone();
    let ops = OpsServer::start(
        "ingest ops",
        settings.ops_listen.address,
        metrics,
        move || {
            if shutdown.is_cancelled() {
                return Err("shutting down".to_owned());
            }
            publisher.status().map_err(|error| error.to_string())
        },
    )?;

    server.await?;
    broker.close().await;
    ops.stop().await;
    Ok(())
}
