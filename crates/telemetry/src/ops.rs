//! The ops port: `/healthz`, `/readyz` and `/metrics`.

use std::net::SocketAddr;

use actix_web::http::StatusCode;
use actix_web::web::{self, Data};
use actix_web::{App, HttpResponse, HttpServer};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Error, Metrics, listen, problem};

struct Ops {
    metrics: Metrics,
    ready: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
}

/// A running ops server. Stop it last, so that probes are answered while the service drains.
/// Dropping it stops it too.
pub struct OpsServer {
    stop: DropGuard,
    task: JoinHandle<std::io::Result<()>>,
}

impl OpsServer {
    /// Binds and serves in the background. `ready` must not block; its error names what is missing.
    pub fn start(
        listener: &'static str,
        address: SocketAddr,
        metrics: Metrics,
        ready: impl Fn() -> Result<(), String> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let ready = Box::new(ready);
        let ops = Data::new(Ops { metrics, ready });
        let app = move || {
            App::new()
                .app_data(ops.clone())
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
    match (ops.ready)() {
        Ok(()) => HttpResponse::Ok()
            .content_type("text/plain")
            .body("ready\n"),
        Err(missing) => problem(StatusCode::SERVICE_UNAVAILABLE, missing),
    }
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
