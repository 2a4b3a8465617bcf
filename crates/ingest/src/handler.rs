//! `/in/{source}`: read, verify, publish, await the confirm, answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use actix_web::http::header::CONTENT_LENGTH;
use actix_web::http::{ConnectionType, StatusCode};
use actix_web::web::{self, Data, Payload};
use actix_web::{HttpRequest, HttpResponse};
use hookwell_broker::Broker;
use hookwell_providers::Answer;
use hookwell_telemetry::{Span, TraceParent, messaging};
use jiff::Timestamp;
use opentelemetry::KeyValue;
use tokio_util::sync::CancellationToken;

use crate::body::Buffers;
use crate::delivery::{Judged, Received, Source};
use crate::meters::Meters;
use crate::refusal::Refusal;

/// Hashing, parsing and compressing more than this would hold up the worker's other connections.
const LARGE_BODY: usize = 128 * 1024;

pub(crate) type Current = tokio::sync::watch::Receiver<Arc<Ingest>>;

/// All that one config gives. A reload replaces it whole.
pub(crate) struct Ingest {
    pub public_url: Option<String>,
    pub certificate: Option<Arc<rustls::sign::CertifiedKey>>,
    pub sources: HashMap<Arc<str>, Arc<Source>>,
    pub buffers: Buffers,
    pub broker: Broker,
    pub broker_settings: hookwell_broker::Settings,
    pub meters: Arc<Meters>,
    pub rejections: Arc<crate::rejections::Rejections>,
}

pub(crate) async fn receive(
    current: Data<Current>,
    draining: Data<CancellationToken>,
    request: HttpRequest,
    payload: Payload,
) -> HttpResponse {
    let ingest = current.borrow().clone();
    let mut exchange = ingest.meters.request(&request);
    let mut response = ingest.answer(&request, payload, &mut exchange.span).await;
    exchange.end(response.status());
    // A proxy that kept the connection could send on it just as it is closed.
    if draining.is_cancelled() {
        response
            .head_mut()
            .set_connection_type(ConnectionType::Close);
    }
    response
}

impl Ingest {
    async fn answer(
        &self,
        request: &HttpRequest,
        payload: Payload,
        span: &mut Span,
    ) -> HttpResponse {
        let name = request
            .path()
            .strip_prefix("/in/")
            .map(|name| name.trim_end_matches('/'));
        let Some((name, source)) = name.and_then(|name| self.sources.get_key_value(name)) else {
            return self.refuse(request, None, &Refusal::unknown_source(name));
        };
        span.set(|| KeyValue::new("url.path", format!("/in/{name}")));
        match self.accept(source, request, payload, span.place()).await {
            Ok((answer, result)) => {
                self.meters.accepted(name, result);
                respond(answer)
            }
            Err(refusal) => {
                span.set(|| KeyValue::new("hookwell.rejection", refusal.kind().1));
                self.refuse(request, Some(name), &refusal)
            }
        }
    }

    /// The answer, and a word for why it is due.
    async fn accept(
        &self,
        source: &Arc<Source>,
        request: &HttpRequest,
        payload: Payload,
        trace: TraceParent,
    ) -> Result<(Answer, &'static str), Refusal> {
        let provider = source.config.provider;
        let methods = provider.methods();
        let method = methods
            .iter()
            .find(|method| request.method() == **method)
            .ok_or(Refusal::Method(methods))?;
        let at = Timestamp::now();
        let announced = request
            .headers()
            .get(CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        let (body, _share) = self
            .buffers
            .read(payload, announced, source.config.max_body)
            .await?;
        let headers = request
            .headers()
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_bytes()))
            .collect();
        let received = Received {
            method,
            url: (self.public_url.as_ref())
                .filter(|_| source.config.signs_url())
                .map(|base| format!("{base}{}", request.path())),
            query: request.query_string().to_owned(),
            headers,
            body,
            at,
        };

        let (judged, answer) = if received.body.len() > LARGE_BODY {
            let (source, meters) = (source.clone(), self.meters.clone());
            web::block(move || source.judge(received, &meters))
                .await
                .map_err(|_| Refusal::Overloaded)??
        } else {
            source.judge(received, &self.meters)?
        };
        match judged {
            Judged::Handshake => Ok((answer, "handshake")),
            Judged::Unwanted => Ok((answer, "unwanted_type")),
            Judged::Wanted(mut delivery) => {
                let describe = || {
                    messaging(
                        "send",
                        &format!("{}.events", self.broker_settings.prefix),
                        [],
                    )
                };
                let mut span = self.meters.traces.start(Some(trace), describe);
                delivery.traceparent = span.place().to_string();
                let published = Instant::now();
                self.broker
                    .publish_delivery(delivery)
                    .await
                    .inspect_err(|error| span.fail(&error.to_string()))?;
                self.meters.confirmed(published.elapsed());
                Ok((answer, "confirmed"))
            }
        }
    }

    fn refuse(
        &self,
        request: &HttpRequest,
        source: Option<&Arc<str>>,
        refusal: &Refusal,
    ) -> HttpResponse {
        // Other paths are scanners and probes, not webhooks.
        if request.path().starts_with("/in/") {
            self.rejections.note(source, refusal, request.peer_addr());
        }
        self.meters.rejected(source, refusal.kind().1);
        // Anyone can cause these, so they must not fill the log by default.
        tracing::debug!(source = source.map(|name| &**name), cause = %refusal, "refused a request");
        refusal.response()
    }
}

fn respond(answer: Answer) -> HttpResponse {
    let mut response = HttpResponse::build(StatusCode::from_u16(answer.status).unwrap_or_default());
    for header in answer.headers.iter() {
        response.insert_header(header);
    }
    response.body(answer.body)
}
