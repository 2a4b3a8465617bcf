//! `/runs`.

use actix_web::web::{Data, Json};
use hookwell_ledger::Ledger;
use hookwell_ledger::browse::{Page, RunFilter, RunView};

use crate::error::ApiError;
use crate::paging::Listing;

pub(crate) async fn list_runs(
    ledger: Data<Ledger>,
    listing: Listing<RunFilter>,
) -> Result<Json<Page<RunView>>, ApiError> {
    Ok(Json(ledger.runs(&listing.filter, listing.window).await?))
}
