//! `hookwell findings`: list what state checks found.

use hookwell_ledger::browse::FindingView;
use serde::Serialize;

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::filters::Paging;
use crate::output::{self, cell, shorten};
use crate::project::Project;

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// Only this check's findings
    #[arg(long)]
    check: Option<String>,
    #[arg(long, value_parser = ["missing_here", "different", "only_here"])]
    kind: Option<String>,
    #[arg(long, default_value = "open", value_parser = ["open", "closed", "all"])]
    state: String,
    #[command(flatten)]
    #[serde(flatten)]
    paging: Paging,
    /// Print JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let request = Admin::find(project)?.get("findings").query(&args);
    let header = [
        "CHECK",
        "OBJECT",
        "KIND",
        "OPENED",
        "CLOSED",
        "REPAIRS",
        "HERE -> PROVIDER",
    ];
    let row = |finding: FindingView| {
        let columns = finding.differences.as_object().into_iter().flatten();
        let differences: Vec<_> = columns
            .map(|(column, sides)| format!("{column}: {} -> {}", sides["here"], sides["provider"]))
            .collect();
        vec![
            finding.check,
            finding.object_id,
            finding.kind.as_str().to_owned(),
            output::time(finding.opened_at),
            cell(finding.closed_at.map(output::time)),
            finding.repairs.to_string(),
            shorten(&differences.join(", ")),
        ]
    };
    admin::print_page(request, args.json, "findings", &header, row).await
}
