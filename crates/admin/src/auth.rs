//! Bearer tokens. The check wraps the whole API, so no route can forget it.

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, header};
use actix_web::middleware::Next;
use actix_web::web::Data;
use subtle::ConstantTimeEq;

use crate::error::ApiError;

#[derive(Clone)]
pub struct Tokens {
    pub full: Option<String>,
    pub read: Option<String>,
}

impl Tokens {
    fn allow(&self, request: &ServiceRequest) -> Result<(), ApiError> {
        let value = request
            .headers()
            .get(header::AUTHORIZATION)
            .map(|value| value.as_bytes());
        let offered = match value.and_then(|value| value.split_at_checked("Bearer ".len())) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => token.trim_ascii(),
            _ => return Err(ApiError::MissingToken),
        };
        let matches = |token: &Option<String>| {
            token.as_ref().is_some_and(|token| {
                !token.is_empty() && bool::from(token.as_bytes().ct_eq(offered))
            })
        };
        match (matches(&self.full), matches(&self.read)) {
            (true, _) => Ok(()),
            (_, true) if request.method() == Method::GET => Ok(()),
            (_, true) => Err(ApiError::ReadOnly),
            _ => Err(ApiError::WrongToken),
        }
    }
}

pub(crate) async fn require_token(
    tokens: Data<Tokens>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, actix_web::Error> {
    tokens.allow(&request)?;
    next.call(request).await
}
