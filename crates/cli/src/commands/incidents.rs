//! `hookwell incidents` and `hookwell resolve`.

use hookwell_ledger::Resolution;
use hookwell_ledger::browse::{COUNT_LIMIT, IncidentView};
use serde::Serialize;

use crate::admin::{self, Admin};
use crate::change;
use crate::error::Error;
use crate::filters::{self, Paging};
use crate::output::{self, shorten};
use crate::project::Project;

#[derive(clap::Args, Serialize)]
pub struct Args {
    #[arg(long, default_value = "open", value_parser = ["open", "closed", "all"])]
    state: String,
    /// Only this effect's incidents
    #[arg(long)]
    effect: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    paging: Paging,
    /// Print JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ResolveArgs {
    /// Such as inc_3
    #[arg(value_parser = filters::id)]
    incident: String,
    /// Why it happened
    #[arg(long, value_name = "TEXT")]
    root_cause: String,
    /// What was done about it
    #[arg(long, value_name = "TEXT")]
    resolution: String,
    /// Close its unperformed runs without performing them
    #[arg(long)]
    discard: bool,
    /// Do not ask before discarding
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn list(project: &Project, args: Args) -> Result<(), Error> {
    let request = Admin::find(project)?.get("incidents").query(&args);
    let header = [
        "ID",
        "OPENED",
        "STATE",
        "IMPACT",
        "OF",
        "UNPERFORMED",
        "CAUSE",
    ];
    let row = |incident: IncidentView| {
        vec![
            incident.id.to_string(),
            output::time(incident.opened_at),
            incident.state.to_string(),
            incident.impact,
            incident.subject,
            incident.unperformed.to_string(),
            shorten(&incident.cause),
        ]
    };
    admin::print_page(request, args.json, "incidents", &header, row).await
}

pub async fn resolve(project: &Project, args: ResolveArgs) -> Result<(), Error> {
    let (api, id) = (Admin::find(project)?, &args.incident);
    if args.discard && !args.yes {
        let incident: IncidentView = admin::read(api.get(&format!("incidents/{id}"))).await?;
        let what = match incident.unperformed {
            0 => "whatever is unperformed".to_owned(),
            COUNT_LIMIT => format!("{COUNT_LIMIT} runs or more"),
            runs => change::runs(runs),
        };
        change::confirm(&format!(
            "Discard {what} of {}, for good?",
            incident.subject
        ))?;
    }
    let notes = Resolution {
        root_cause: args.root_cause,
        resolution: args.resolution,
        discard: args.discard,
    };
    let resolved = admin::call(api.post(&format!("incidents/{id}/resolve")).json(&notes)).await?;
    if args.json {
        output::json(&resolved)
    } else {
        output::line(format!("Resolved {id}."))
    }
}
