//! `/reconciliations` and `/findings`.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Json, Path};
use hookwell_ledger::browse::{FindingFilter, FindingView, Page, PassFilter, PassView};
use hookwell_ledger::reconcile::Subject;
use hookwell_ledger::{Ledger, PassId};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Processor;
use crate::error::ApiError;
use crate::paging::{Listing, fields};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PassRequest {
    source: Option<String>,
    check: Option<String>,
    since: Option<Timestamp>,
    #[serde(default)]
    dry_run: bool,
}

pub(crate) async fn start_pass(
    ledger: Data<Ledger>,
    processor: Data<dyn Processor>,
    Json(request): Json<Map<String, Value>>,
) -> Result<(Json<PassView>, StatusCode), ApiError> {
    let PassRequest {
        source,
        check,
        since,
        dry_run,
    } = fields(request)?;
    let subject = match (source, check) {
        (Some(source), None) => Subject::Source(source),
        (None, Some(_)) if since.is_some() => {
            return Err(ApiError::invalid(
                "a check reads every object, so it takes no `since`",
            ));
        }
        (None, Some(check)) => Subject::Check(check),
        _ => {
            return Err(ApiError::invalid(
                "name exactly one of `source` and `check`",
            ));
        }
    };
    if !processor.reconciles(&subject) {
        return Err(ApiError::NotFound(match subject {
            Subject::Source(name) => format!("there is no source `{name}` with `reconcile` set"),
            Subject::Check(name) => format!("there is no check `{name}`"),
        }));
    }
    let id = ledger.pass_queue(&subject, since, dry_run).await?;
    Ok((show_pass(ledger, id.into()).await?, StatusCode::ACCEPTED))
}

pub(crate) async fn show_pass(
    ledger: Data<Ledger>,
    id: Path<PassId>,
) -> Result<Json<PassView>, ApiError> {
    let pass = ledger.pass(*id).await?;
    pass.map(Json)
        .ok_or_else(|| ApiError::NotFound(format!("there is no pass {id}")))
}

pub(crate) async fn list_passes(
    ledger: Data<Ledger>,
    listing: Listing<PassFilter>,
) -> Result<Json<Page<PassView>>, ApiError> {
    Ok(Json(ledger.passes(&listing.filter, listing.window).await?))
}

pub(crate) async fn list_findings(
    ledger: Data<Ledger>,
    listing: Listing<FindingFilter>,
) -> Result<Json<Page<FindingView>>, ApiError> {
    Ok(Json(
        ledger.findings(&listing.filter, listing.window).await?,
    ))
}
