//! `hookwell erase`: clear what can be read of some events, and keep their hashes.

use std::cell::Cell;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::admin::{self, Admin};
use crate::change::{Change, runs};
use crate::error::Error;
use crate::output::count;
use crate::project::Project;

/// Searching reads every body of the source.
const TIMEOUT: Duration = Duration::from_secs(6 * 3600);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).args(["name", "source"]))]
#[command(group = clap::ArgGroup::new("what").required(true).args(["object_id", "event_id", "contains"]))]
pub struct Args {
    /// The source whose events to erase
    #[arg(value_name = "SOURCE")]
    name: Option<String>,
    #[arg(long, hide = true)]
    source: Option<String>,
    /// The events about this object
    #[arg(long, value_name = "ID")]
    object_id: Option<String>,
    /// The event with this id at the provider
    #[arg(long, value_name = "ID")]
    event_id: Option<String>,
    /// The events that hold this text anywhere, such as an email address
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    #[command(flatten)]
    change: Change,
}

#[derive(Deserialize)]
struct Erased {
    matched: u64,
    discarded: u64,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let (api, discarded) = (Admin::find(project)?, Cell::new(0));
    let erase = async |dry_run| {
        let body = json!({
            "source": args.name.as_ref().or(args.source.as_ref()),
            "object_id": args.object_id, "event_id": args.event_id, "contains": args.contains, "dry_run": dry_run,
        });
        let erased: Erased =
            admin::decode(&admin::call(api.post("erasures").timeout(TIMEOUT).json(&body)).await?)?;
        discarded.set(erased.discarded);
        Ok(erased.matched)
    };
    let what = |matched| match (count(matched, "event", "events"), discarded.get()) {
        (events, 0) => events,
        (events, unperformed) => format!(
            "{events}, discarding {} not yet performed",
            runs(unperformed)
        ),
    };
    let matched = args
        .change
        .make(&erase, |matched| {
            format!("Erase {}, for good?", what(matched))
        })
        .await?;
    if matched == 0 && !args.change.yes && !args.change.dry_run {
        // Findings, notes and imported keys may hold the text even so.
        erase(false).await?;
    }
    let verb = if args.change.dry_run {
        "Would erase"
    } else {
        "Erased"
    };
    args.change
        .report(matched, format!("{verb} {}.", what(matched)))
}
