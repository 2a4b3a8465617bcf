//! Splits a list's query string into its filter and its window.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::web::Query;
use actix_web::{FromRequest, HttpRequest};
use hookwell_ledger::browse::Window;
use serde::de::DeserializeOwned;

use crate::error::ApiError;

const DEFAULT_LIMIT: u16 = 100;
const MAX_LIMIT: u16 = 1000;

pub(crate) struct Listing<F> {
    pub(crate) filter: F,
    pub(crate) window: Window,
}

impl<F: DeserializeOwned> Listing<F> {
    fn parse(query: &str) -> Result<Self, ApiError> {
        let mut window = Window {
            cursor: None,
            limit: DEFAULT_LIMIT,
        };
        let mut filter = serde_json::Map::new();
        for (name, value) in Query::<Vec<(String, String)>>::from_query(query)
            .map_err(ApiError::invalid)?
            .0
        {
            match name.as_str() {
                "limit" => {
                    let limit = value
                        .parse()
                        .ok()
                        .filter(|limit| (1..=MAX_LIMIT).contains(limit));
                    window.limit = limit.ok_or_else(|| {
                        ApiError::Invalid(format!("limit must be 1 to {MAX_LIMIT}"))
                    })?;
                }
                "cursor" => {
                    let cursor = value
                        .parse()
                        .map_err(|_| ApiError::invalid("cursor must be a page's `next`"))?;
                    window.cursor = Some(cursor);
                }
                _ if filter.contains_key(&name) => {
                    return Err(ApiError::Invalid(format!("{name} is given twice")));
                }
                _ => drop(filter.insert(name, value.into())),
            }
        }
        Ok(Self {
            filter: fields(filter)?,
            window,
        })
    }
}

/// Reads named fields. An unknown one is an error: a mistyped filter must not widen a selection.
pub(crate) fn fields<F: DeserializeOwned>(
    fields: serde_json::Map<String, serde_json::Value>,
) -> Result<F, ApiError> {
    serde_path_to_error::deserialize(serde_json::Value::Object(fields)).map_err(ApiError::invalid)
}

impl<F: DeserializeOwned> FromRequest for Listing<F> {
    type Error = ApiError;
    type Future = Ready<Result<Self, ApiError>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::parse(request.query_string()))
    }
}
