//! `hookwell replay`: count the matching runs, ask, then run them again.

use serde::Serialize;

use crate::admin::Admin;
use crate::change::{self, Change, runs};
use crate::error::Error;
use crate::filters::RunFilter;
use crate::output;
use crate::project::Project;

const REPEAT_WARNING: &str = "warning: these runs have already succeeded. A replay performs each again under a new \
    idempotency key, so a charge, an invoice or an email happens a second time.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    change: Change,
}

#[derive(Serialize)]
struct Replay<'a> {
    #[serde(flatten)]
    filter: &'a RunFilter,
    dry_run: bool,
}

pub async fn run(project: &Project, Args { filter, change }: Args) -> Result<(), Error> {
    let (api, filter) = (Admin::find(project)?, &filter);
    let replay = async |dry_run| {
        change::matched(api.post("replays").json(&Replay { filter, dry_run })).await
    };
    let repeats = filter.state.as_deref() == Some("processed");
    if repeats {
        output::note(REPEAT_WARNING);
    }
    let question = |n| match repeats {
        true => format!("Perform {} again?", runs(n)),
        false => format!("Replay {}?", runs(n)),
    };
    let matched = change.make(replay, question).await?;
    let sentence = match matched {
        0 if filter.state.is_none() => "No failed or dead_letter runs match.".into(),
        0 => "No runs match.".into(),
        _ if change.dry_run => format!("Would replay {}.", runs(matched)),
        _ => format!("Replayed {}.", runs(matched)),
    };
    change.report(matched, sentence)
}
