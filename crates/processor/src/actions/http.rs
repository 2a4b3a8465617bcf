//! HTTP effects: sends the request, and judges the answer.

use std::time::{Duration, SystemTime};

use hookwell_config::{Config, Masks};
use hookwell_ledger::{Attempt, Fault};
use hookwell_providers::parse_retry_after;
use opentelemetry::KeyValue;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, ClientBuilder, Request, Response, StatusCode};
use tokio::time::{Instant, timeout_at};

use super::http_request::Blueprint;
use super::{Ended, Job};
use crate::{Error, client};

const EXCERPT_BYTES: usize = 512;
/// The status has already decided the attempt. The body is read only for the excerpt and to keep the connection.
const DRAIN_BYTES: usize = 64 * 1024;
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Http {
    /// Some handlers look a header up in the one spelling that its sender uses. A client has one spelling for all.
    with_capitals: Client,
    in_lower_case: Client,
    blueprint: Blueprint,
    success_on: Vec<u16>,
    give_up_on: Vec<u16>,
}

impl Http {
    pub fn new(
        effect: &hookwell_config::Effect,
        http: &hookwell_config::Http,
        config: &Config,
    ) -> Result<Self, Error> {
        let client = |spell: fn(ClientBuilder) -> ClientBuilder| {
            let client = client::builder(http.ca_file.as_deref())
                .and_then(|builder| Ok(spell(builder).build()?));
            client.map_err(|cause| Error::effect(&effect.name, cause))
        };
        Ok(Self {
            with_capitals: client(ClientBuilder::http1_title_case_headers)?,
            in_lower_case: client(|builder| builder)?,
            blueprint: Blueprint::new(effect, http, config)?,
            success_on: http.success_on.clone(),
            give_up_on: http.give_up_on.clone(),
        })
    }

    pub async fn perform(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Ended, Ended> {
        let mut request = job
            .evaluate(|| self.blueprint.build(job))
            .map_err(Ended::gave_up)?;
        let mut span = job
            .traces
            .start(Some(job.trace), || crate::spans::call(&request));
        if let Ok(place) = span.place().to_string().try_into() {
            request.headers_mut().insert("traceparent", place);
        }
        let ended = self.send(request, job, attempt).await;
        if let Some(status) = attempt.status {
            span.set(|| KeyValue::new("http.response.status_code", i64::from(status)));
        }
        if let Err(Ended {
            fault: Some(fault), ..
        }) = &ended
        {
            span.fail(&fault.cause);
        }
        ended
    }

    async fn send(
        &self,
        request: Request,
        job: &Job<'_>,
        attempt: &mut Attempt,
    ) -> Result<Ended, Ended> {
        let lower = self
            .blueprint
            .signer(job)
            .is_some_and(|(signer, _)| signer.defaults().lower_case_headers);
        let client = if lower {
            &self.in_lower_case
        } else {
            &self.with_capitals
        };
        let response = match timeout_at(job.deadline, client.execute(request)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if error.is_connect() => {
                return Err(Ended::error(Fault::new(
                    "cannot connect",
                    client::cause(error),
                )));
            }
            Ok(Err(error)) => {
                return Err(Ended::unknown(Fault::new(
                    "connection lost",
                    client::cause(error),
                )));
            }
            Err(_) => {
                return Err(Ended::unknown(Fault::new(
                    "timeout",
                    "no answer within the effect's timeout",
                )));
            }
        };
        let status = response.status();
        let header = |name: &str| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
        };
        let retry_after = header(RETRY_AFTER.as_str())
            .and_then(|value| parse_retry_after(value, SystemTime::now()));
        if let Some(release) = header("hookwell-release") {
            attempt.release = Some(job.masks.apply(release.to_owned()));
        }
        attempt.status = Some(status.as_u16());
        attempt.response = excerpt(
            response,
            job.masks,
            job.deadline.min(Instant::now() + DRAIN_TIME),
        )
        .await;

        if status.is_success() || self.success_on.contains(&status.as_u16()) {
            return Ok(Ended::processed());
        }
        let fault = Fault::new(
            format!("HTTP {}", status.as_u16()),
            format!("HTTP {status}"),
        );
        if self.give_up_on.contains(&status.as_u16()) {
            return Err(Ended::gave_up(fault));
        }
        Err(Ended {
            retry_after,
            slows_effect: status == StatusCode::TOO_MANY_REQUESTS && retry_after.is_some(),
            ..Ended::error(fault)
        })
    }
}

async fn excerpt(mut response: Response, masks: &Masks, deadline: Instant) -> Option<String> {
    let mut body = Vec::new();
    while body.len() < DRAIN_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    // Masked before it is cut, or the cut could leave the start of a secret.
    let text = masks.apply(String::from_utf8_lossy(&body).into_owned());
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(EXCERPT_BYTES)].to_owned())
}
