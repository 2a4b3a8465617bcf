//! `hookwell replay`: count the matching runs, ask, then run them again.

use std::cell::Cell;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::admin::{self, Admin};
use crate::change::{Change, runs};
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
    /// Show progress until every run has been tried, and exit with 1 unless all succeeded
    #[arg(long)]
    wait: bool,
    /// Cancel this replay instead, such as rep_4
    #[arg(long, value_name = "ID", value_parser = crate::filters::id, conflicts_with_all = ["RunFilter", "wait", "dry_run"])]
    cancel: Option<String>,
}

#[derive(Deserialize)]
struct Progress {
    id: String,
    state: String,
    matched: u64,
    tried: u64,
    succeeded: u64,
}

impl Progress {
    fn summary(&self) -> String {
        format!(
            "{} {}: tried {} of {}, {} succeeded",
            self.id, self.state, self.tried, self.matched, self.succeeded
        )
    }
}

#[derive(Serialize)]
struct Replay<'a> {
    #[serde(flatten)]
    filter: &'a RunFilter,
    dry_run: bool,
}

pub async fn run(
    project: &Project,
    Args {
        filter,
        change,
        wait,
        cancel,
    }: Args,
) -> Result<(), Error> {
    let (api, filter) = (Admin::find(project)?, &filter);
    if let Some(id) = cancel {
        let answer = admin::call(api.post(&format!("replays/{id}/cancel"))).await?;
        let progress: Progress = admin::decode(&answer)?;
        return if change.json {
            output::json(&answer)
        } else {
            output::line(progress.summary())
        };
    }
    let last = Cell::new(Value::Null);
    let replay = async |dry_run| {
        let answer = admin::call(api.post("replays").json(&Replay { filter, dry_run })).await?;
        let matched = admin::decode(&answer["matched"]);
        last.set(answer);
        matched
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
    let answer = last.take();
    change.report(&answer, sentence)?;
    match answer["id"].as_str().filter(|_| matched > 0) {
        Some(id) if wait => follow(&api, id).await?,
        Some(id) => output::note(format!(
            "`hookwell replay --cancel {id}` takes back what has not been tried yet."
        )),
        None => {}
    }
    Ok(())
}

async fn follow(api: &Admin, id: &str) -> Result<(), Error> {
    loop {
        let progress: Progress =
            admin::decode(&admin::call(api.get(&format!("replays/{id}"))).await?)?;
        if progress.state != "running" {
            output::progress("");
            if progress.succeeded < progress.matched {
                return Err(Error::Replay(progress.summary()));
            }
            output::note(progress.summary());
            return Ok(());
        }
        output::progress(&format!(
            "{} {}",
            output::bar(progress.tried as f64 / progress.matched as f64),
            progress.summary()
        ));
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
