//! `hookwell findings`: list what state checks found.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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

#[derive(Deserialize)]
struct Finding {
    check: String,
    object_id: String,
    kind: String,
    differences: Map<String, Value>,
    repairs: u32,
    opened_at: Timestamp,
    closed_at: Option<Timestamp>,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let page = admin::call(Admin::find(project)?.get("findings").query(&args)).await?;
    if args.json {
        return output::json(&page);
    }
    let header = [
        "CHECK",
        "OBJECT",
        "KIND",
        "OPENED",
        "CLOSED",
        "REPAIRS",
        "HERE -> PROVIDER",
    ];
    admin::print_page(
        admin::decode(&page)?,
        "findings",
        &header,
        |finding: Finding| {
            let difference = |(column, sides): (&String, &Value)| {
                format!("{column}: {} -> {}", sides["here"], sides["provider"])
            };
            let differences: Vec<_> = finding.differences.iter().map(difference).collect();
            vec![
                finding.check,
                finding.object_id,
                finding.kind,
                output::time(finding.opened_at),
                cell(finding.closed_at.map(output::time)),
                finding.repairs.to_string(),
                shorten(&differences.join(", ")),
            ]
        },
    )
}
