//! `/events`.

use actix_web::HttpResponse;
use actix_web::http::header;
use actix_web::web::{Data, Json, Path};
use hookwell_ledger::browse::{EventDetail, EventFilter, EventView, Page};
use hookwell_ledger::{EventId, Ledger};

use crate::error::ApiError;
use crate::paging::Listing;

pub(crate) async fn list_events(
    ledger: Data<Ledger>,
    listing: Listing<EventFilter>,
) -> Result<Json<Page<EventView>>, ApiError> {
    Ok(Json(ledger.events(&listing.filter, listing.window).await?))
}

pub(crate) async fn show_event(
    ledger: Data<Ledger>,
    id: Path<EventId>,
) -> Result<Json<EventDetail>, ApiError> {
    ledger
        .event(*id)
        .await?
        .map(Json)
        .ok_or_else(|| ApiError::NotFound(format!("there is no event {id}")))
}

/// Served as opaque bytes, so that a browser never renders what a sender wrote.
pub(crate) async fn show_body(
    ledger: Data<Ledger>,
    id: Path<EventId>,
) -> Result<HttpResponse, ApiError> {
    let gone = || {
        ApiError::NotFound(format!(
            "event {id} does not exist, or its body was pruned or erased"
        ))
    };
    let content = ledger.content(*id).await?.ok_or_else(gone)?;
    Ok(HttpResponse::Ok()
        .insert_header(header::ContentType::octet_stream())
        .body(content.body))
}
