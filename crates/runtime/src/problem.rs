use std::fmt::Display;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;

/// An `application/problem+json` response (RFC 9457) whose `detail` names the cause.
pub fn problem(status: StatusCode, detail: impl Display) -> HttpResponse {
    let body = serde_json::json!({
        "title": status.canonical_reason(),
        "status": status.as_u16(),
        "detail": detail.to_string(),
    });
    HttpResponse::build(status)
        .content_type("application/problem+json")
        .body(body.to_string())
}
