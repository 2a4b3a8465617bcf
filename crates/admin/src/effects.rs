//! `/effects/{name}/…` and `/backfills`.

use actix_web::web::{Data, Json, Path};
use hookwell_ledger::Ledger;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::ApiError;
use crate::paging::fields;
use crate::replays::Matched;
use crate::{OperationError, Processor};

const MAX_KEYS: usize = 1000;

#[derive(Serialize)]
pub(crate) struct Paused {
    effect: String,
    paused: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Backfill {
    effect: String,
    since: Timestamp,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Done {
    keys: Vec<String>,
    #[serde(default)]
    dry_run: bool,
}

pub(crate) async fn pause_effect(
    ledger: Data<Ledger>,
    name: Path<String>,
) -> Result<Json<Paused>, ApiError> {
    set_paused(&ledger, name.into_inner(), true).await
}

pub(crate) async fn resume_effect(
    ledger: Data<Ledger>,
    name: Path<String>,
) -> Result<Json<Paused>, ApiError> {
    set_paused(&ledger, name.into_inner(), false).await
}

async fn set_paused(
    ledger: &Ledger,
    effect: String,
    paused: bool,
) -> Result<Json<Paused>, ApiError> {
    if !ledger.effect_pause(&effect, paused).await? {
        return Err(OperationError::UnknownEffect(effect).into());
    }
    tracing::info!(effect, paused, "an operator paused or resumed an effect");
    Ok(Json(Paused { effect, paused }))
}

pub(crate) async fn backfill_effect(
    processor: Data<dyn Processor>,
    Json(request): Json<Map<String, Value>>,
) -> Result<Json<Matched>, ApiError> {
    let Backfill {
        effect,
        since,
        dry_run,
    } = fields(request)?;
    Ok(Json(Matched {
        matched: processor.backfill(&effect, since, dry_run).await?,
    }))
}

pub(crate) async fn mark_done(
    processor: Data<dyn Processor>,
    name: Path<String>,
    Json(request): Json<Map<String, Value>>,
) -> Result<Json<Matched>, ApiError> {
    let Done { keys, dry_run } = fields(request)?;
    if keys.len() > MAX_KEYS {
        return Err(ApiError::Invalid(format!(
            "keys: at most {MAX_KEYS} in one request"
        )));
    }
    if keys.iter().any(|key| key.trim().is_empty()) {
        return Err(ApiError::invalid("keys: a key cannot be empty"));
    }
    Ok(Json(Matched {
        matched: processor.mark_done(&name, &keys, dry_run).await?,
    }))
}
