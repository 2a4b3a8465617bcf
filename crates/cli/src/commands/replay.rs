//! `hookwell replay`: count the matching runs, ask, then run them again.

use std::io::{self, Write as _};

use serde::{Deserialize, Serialize};

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::filters::RunFilter;
use crate::output;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: RunFilter,
    /// Count the runs and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Replay<'a> {
    #[serde(flatten)]
    filter: &'a RunFilter,
    dry_run: bool,
}

#[derive(Deserialize, Serialize)]
struct Outcome {
    matched: u64,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let api = Admin::find(project)?;
    let replay = async |dry_run| {
        let request = api.post("replays").json(&Replay {
            filter: &args.filter,
            dry_run,
        });
        admin::decode(&admin::call(request).await?).map(|outcome: Outcome| outcome.matched)
    };
    let mut matched = replay(args.dry_run || !args.yes).await?;
    if !args.dry_run && !args.yes && matched > 0 {
        confirm(&format!("Replay {}?", runs(matched)))?;
        matched = replay(false).await?;
    }
    if args.json {
        return output::json(&serde_json::json!(Outcome { matched }));
    }
    output::line(match matched {
        0 if args.filter.state.is_none() => "No failed or dead_letter runs match.".into(),
        0 => "No runs match.".into(),
        _ if args.dry_run => format!("Would replay {}.", runs(matched)),
        _ => format!("Replayed {}.", runs(matched)),
    })
}

fn runs(n: u64) -> String {
    output::count(n, "run", "runs")
}

/// Anything but a yes, the end of input included, is a no.
fn confirm(question: &str) -> Result<(), Error> {
    let _ = write!(io::stderr(), "{question} [y/N] ");
    let answer = io::stdin()
        .lines()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::NotConfirmed),
    }
}
