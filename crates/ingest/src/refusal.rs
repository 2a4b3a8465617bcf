//! Why a request was not accepted, and the status that says so.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::{ALLOW, HeaderValue, RETRY_AFTER};
use hookwell_broker::PublishError;
use hookwell_providers::Rejection;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("there is no such source; webhooks go to /in/{{source}}")]
    UnknownSource,
    #[error("this source takes only {}", .0.join(", "))]
    Method(&'static [&'static str]),
    #[error(transparent)]
    Signature(#[from] Rejection),
    #[error("the body is larger than this source's limit of {0} bytes")]
    TooLarge(usize),
    #[error(
        "the headers, less credentials, are larger than {} bytes",
        crate::delivery::MAX_KEPT_HEADERS
    )]
    HeadersTooLarge,
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("the body ended early or is badly framed")]
    Broken,
    #[error("too many bodies are being received at once")]
    Overloaded,
    #[error(transparent)]
    Broker(#[from] PublishError),
}

impl Refusal {
    /// Its status, and one of a few fixed words for a metric label.
    pub fn kind(&self) -> (StatusCode, &'static str) {
        match self {
            Self::UnknownSource => (StatusCode::NOT_FOUND, "unknown_source"),
            Self::Method(_) => (StatusCode::METHOD_NOT_ALLOWED, "method"),
            Self::Signature(rejection) => (StatusCode::UNAUTHORIZED, rejection.label()),
            Self::TooLarge(_) | Self::Broker(PublishError::TooLarge) => {
                (StatusCode::PAYLOAD_TOO_LARGE, "too_large")
            }
            Self::HeadersTooLarge => (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "too_large"),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "too_slow"),
            Self::Broken => (StatusCode::BAD_REQUEST, "broken_body"),
            Self::Overloaded | Self::Broker(PublishError::Overloaded) => {
                (StatusCode::SERVICE_UNAVAILABLE, "overloaded")
            }
            Self::Broker(_) => (StatusCode::SERVICE_UNAVAILABLE, "unconfirmed"),
        }
    }

    pub fn response(&self) -> HttpResponse {
        let (status, _) = self.kind();
        let mut response = hookwell_telemetry::problem(status, self);
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response
                .headers_mut()
                .insert(RETRY_AFTER, HeaderValue::from_static("5"));
        }
        if let Self::Method(allowed) = self
            && let Ok(allowed) = HeaderValue::try_from(allowed.join(", "))
        {
            response.headers_mut().insert(ALLOW, allowed);
        }
        response
    }
}
