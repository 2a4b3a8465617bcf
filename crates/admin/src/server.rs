//! The admin port and its routes.

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::body::MessageBody;
use actix_web::dev::{Extensions, ServiceRequest, ServiceResponse};
use actix_web::middleware::{DefaultHeaders, Next, from_fn};
use actix_web::web::{self, Data, JsonConfig, PathConfig, ServiceConfig};
use actix_web::{App, HttpResponse, HttpServer, Resource, Route};
use hookwell_ledger::Ledger;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::error::ApiError;
use crate::{Processor, Tokens, auth, effects, events, reconciliations, replays, runs};

const MAX_REQUEST_BYTES: usize = 1024 * 1024;

fn api(config: &mut ServiceConfig) {
    config
        .service(route("/events", web::get().to(events::list_events)))
        .service(route("/events/{id}", web::get().to(events::show_event)))
        .service(route("/events/{id}/body", web::get().to(events::show_body)))
        .service(route("/runs", web::get().to(runs::list_runs)))
        .service(
            route(
                "/reconciliations",
                web::get().to(reconciliations::list_passes),
            )
            .route(web::post().to(reconciliations::start_pass)),
        )
        .service(route(
            "/reconciliations/{id}",
            web::get().to(reconciliations::show_pass),
        ))
        .service(route(
            "/findings",
            web::get().to(reconciliations::list_findings),
        ))
        .service(route("/replays", web::post().to(replays::replay_runs)))
        .service(route(
            "/backfills",
            web::post().to(effects::backfill_effect),
        ))
        .service(route(
            "/effects/{name}/pause",
            web::post().to(effects::pause_effect),
        ))
        .service(route(
            "/effects/{name}/resume",
            web::post().to(effects::resume_effect),
        ))
        .service(route(
            "/effects/{name}/done",
            web::post().to(effects::mark_done),
        ));
}

fn route(path: &str, route: Route) -> Resource {
    web::resource(path)
        .route(route)
        .default_service(web::to(async || Err::<HttpResponse, _>(ApiError::Method)))
}

async fn not_found() -> Result<HttpResponse, ApiError> {
    Err(ApiError::NotFound("there is no such route".to_owned()))
}

/// What requests are answered with. A reload replaces it.
#[derive(Clone)]
pub struct Backend {
    pub tokens: Tokens,
    pub ledger: Ledger,
    pub processor: Arc<dyn Processor>,
}

async fn provide(
    backend: Data<watch::Receiver<Backend>>,
    mut request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let Backend {
        tokens,
        ledger,
        processor,
    } = backend.borrow().clone();
    let mut data = Extensions::new();
    data.insert(Data::new(tokens));
    data.insert(Data::new(ledger));
    data.insert(Data::from(processor));
    request.add_data_container(data.into());
    next.call(request).await
}

/// Serves until `shutdown`, then lets the requests in flight finish.
pub fn serve(
    listener: TcpListener,
    backend: watch::Receiver<Backend>,
    shutdown: CancellationToken,
) -> std::io::Result<impl Future<Output = std::io::Result<()>> + Send> {
    let app = move || {
        // `curl -d` labels JSON as a form, and a bearer token already rules out cross-site posts.
        let json = JsonConfig::default()
            .limit(MAX_REQUEST_BYTES)
            .content_type_required(false)
            .content_type(|_| true);
        App::new()
            .app_data(Data::new(backend.clone()))
            .app_data(json.error_handler(|error, _| ApiError::invalid(error).into()))
            .app_data(
                PathConfig::default()
                    .error_handler(|error, _| ApiError::NotFound(error.to_string()).into()),
            )
            .wrap(
                DefaultHeaders::new()
                    .add(("x-content-type-options", "nosniff"))
                    .add(("cache-control", "no-store")),
            )
            .service(
                web::scope("/api/v1")
                    .wrap(from_fn(auth::require_token))
                    .configure(api),
            )
            .wrap(from_fn(provide))
            .default_service(web::to(not_found))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .shutdown_timeout(5)
        .shutdown_signal(shutdown.cancelled_owned());
    Ok(server.listen(listener)?.run())
}
