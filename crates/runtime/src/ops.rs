//! The ops port: `/healthz`, `/readyz` and `/metrics`.

use std::net::SocketAddr;
use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::web::{self, Data};
use actix_web::{App, HttpResponse, HttpServer};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Error, Metrics, close_unread, listen, problem};

struct Ops {
    metrics: Metrics,
    missing: Arc<dyn Fn() -> Vec<String> + Send + Sync>,
}

/// A running ops server. Stop it last, so that probes are answered while the service drains.
/// Dropping it stops it too.
pub struct OpsServer {
    stop: DropGuard,
    task: JoinHandle<std::io::Result<()>>,
}

impl OpsServer {
    /// Binds and serves in the background. `missing` names each part that is not ready, and must not block.
    pub fn start(
        listener: &'static str,
        address: SocketAddr,
        metrics: Metrics,
        missing: impl Fn() -> Vec<String> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let missing = Arc::new(missing);
        // The meter keeps its callbacks, and must not keep the service with them.
        let observed = Arc::downgrade(&missing);
        (metrics.meter().u64_observable_gauge("hookwell.ready"))
            .with_description("1 while /readyz answers 200")
            .with_callback(move |gauge| {
                let ready = observed
                    .upgrade()
                    .is_some_and(|missing| missing().is_empty());
                gauge.observe(ready.into(), &[]);
            })
            .build();
        let ops = Data::new(Ops { metrics, missing });
        let app = move || {
            App::new()
                .app_data(ops.clone())
                .wrap(actix_web::middleware::from_fn(close_unread))
                .service(web::resource("/healthz").to(async || "ok\n"))
                .service(web::resource("/readyz").to(readyz))
                .service(web::resource("/metrics").to(render_metrics))
                .default_service(web::to(not_found))
        };
        let stop = CancellationToken::new();
        let server = HttpServer::new(app)
            .workers(1)
            .shutdown_signal(stop.clone().cancelled_owned())
            .shutdown_timeout(0)
            .listen(listen(listener, address)?)
            .map_err(Error::Ops)?;
        Ok(Self {
            stop: stop.drop_guard(),
            task: tokio::spawn(server.run()),
        })
    }

    pub async fn stop(self) {
        drop(self.stop);
        if let Ok(Err(error)) = self.task.await {
            tracing::warn!(%error, "the ops server failed");
        }
    }
}

async fn readyz(ops: Data<Ops>) -> HttpResponse {
    let missing = (ops.missing)();
    if !missing.is_empty() {
        return problem(StatusCode::SERVICE_UNAVAILABLE, missing.join("; "));
    }
    HttpResponse::Ok()
        .content_type("text/plain")
        .body("ready\n")
}

async fn render_metrics(ops: Data<Ops>) -> HttpResponse {
    match ops.metrics.render() {
        Ok(text) => HttpResponse::Ok()
            .content_type(prometheus::TEXT_FORMAT)
            .body(text),
        Err(error) => problem(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

async fn not_found() -> HttpResponse {
    problem(
        StatusCode::NOT_FOUND,
        "this port serves /healthz, /readyz and /metrics",
    )
}
