//! `hookwell erase`: clear what can be read of some events, and keep their hashes.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::admin::{self, Admin};
use crate::change::{Change, confirm, runs};
use crate::error::Error;
use crate::output::{self, count};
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
    /// The events that hold this whole value, such as an email address, in any letter case
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    /// Discard the runs that are not performed yet, instead of waiting for them to end
    #[arg(long)]
    discard: bool,
    #[command(flatten)]
    change: Change,
}

#[derive(Deserialize)]
struct Erased {
    matched: u64,
    waiting: u64,
    discarded: u64,
    quarantined: u64,
}

impl Erased {
    fn what(&self) -> String {
        match (count(self.matched, "event", "events"), self.discarded) {
            (events, 0) if self.waiting == 0 => events,
            (events, 0) => format!(
                "{events} ({} of them only once their runs have ended; --discard does not wait)",
                self.waiting
            ),
            (events, unperformed) => format!(
                "{events}, discarding {} not yet performed",
                runs(unperformed)
            ),
        }
    }
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let (api, change) = (Admin::find(project)?, &args.change);
    let erase = async |dry_run| {
        let body = json!({
            "source": args.name.as_ref().or(args.source.as_ref()),
            "object_id": args.object_id, "event_id": args.event_id, "contains": args.contains,
            "discard": args.discard, "dry_run": dry_run,
        });
        admin::call(api.post("erasures").timeout(TIMEOUT).json(&body)).await
    };
    // Even with no event to erase, findings, notes and imported keys may hold the text.
    if !change.dry_run && !change.yes {
        let counted: Erased = admin::decode(&erase(true).await?)?;
        confirm(&format!(
            "Erase {}, and any mention elsewhere, for good?",
            counted.what()
        ))?;
    }
    let answer = erase(change.dry_run).await?;
    let erased: Erased = admin::decode(&answer)?;
    if erased.quarantined > 0 {
        output::note(format!(
            "The text is also in {}: replay or discard from its incident, and erase again.",
            count(
                erased.quarantined,
                "quarantined message",
                "quarantined messages"
            )
        ));
    }
    let verb = if change.dry_run {
        "Would erase"
    } else {
        "Erased"
    };
    change.report(&answer, format!("{verb} {}.", erased.what()))
}
