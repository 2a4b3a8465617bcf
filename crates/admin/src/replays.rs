//! `/replays`.

use actix_web::web::{Data, Json};
use hookwell_ledger::browse::RunFilter;
use hookwell_ledger::{Ledger, Replay, RunId};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::Processor;
use crate::error::ApiError;
use crate::paging::fields;

#[derive(Serialize)]
pub(crate) struct Matched {
    pub(crate) matched: u64,
}

pub(crate) async fn replay_runs(
    ledger: Data<Ledger>,
    processor: Data<dyn Processor>,
    Json(mut request): Json<Map<String, Value>>,
) -> Result<Json<Matched>, ApiError> {
    let dry_run = match request.remove("dry_run") {
        None | Some(Value::Null) => false,
        Some(Value::Bool(dry_run)) => dry_run,
        Some(_) => return Err(ApiError::invalid("dry_run must be true or false")),
    };
    let mut filter: RunFilter = fields(request)?;
    let replay = Replay::of(filter.state).ok_or_else(|| {
        ApiError::invalid(
            "only failed, dead_letter, retry_scheduled and processed runs can be replayed",
        )
    })?;
    if replay == Replay::Repeat
        && filter.run.is_none()
        && (filter.effect.is_none() || filter.since.is_none())
    {
        return Err(ApiError::invalid(
            "performing processed runs again needs `run`, or `effect` and `since`",
        ));
    }
    // A run that comes to match while the replay is under way was not among those counted.
    filter.until = filter
        .until
        .or_else(|| (replay == Replay::Repeat).then(Timestamp::now));
    if dry_run {
        return Ok(Json(Matched {
            matched: ledger.replay_count(replay, &filter).await?,
        }));
    }
    let (mut after, mut matched) = (RunId(0), 0);
    while let Some(runs) = ledger.replay_batch(replay, &filter, &mut after).await? {
        matched += runs.len() as u64;
        processor.wake(runs).await;
    }
    tracing::info!(matched, "replayed runs");
    Ok(Json(Matched { matched }))
}
