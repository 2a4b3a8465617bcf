//! `hookwell rejections`: list requests that ingest refused, with their causes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::filters::Paging;
use crate::output::{self, cell};
use crate::project::Project;

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// Only requests to this source
    #[arg(long)]
    source: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    paging: Paging,
    /// Print JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
}

#[derive(Deserialize)]
struct Rejection {
    at: Timestamp,
    source: Option<String>,
    status: u16,
    count: u64,
    cause: String,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let page = admin::call(Admin::find(project)?.get("rejections").query(&args)).await?;
    if args.json {
        return output::json(&page);
    }
    let header = ["AT", "SOURCE", "STATUS", "REQUESTS", "CAUSE"];
    admin::print_page(
        admin::decode(&page)?,
        "rejected requests",
        &header,
        |row: Rejection| {
            vec![
                output::time(row.at),
                cell(row.source),
                row.status.to_string(),
                row.count.to_string(),
                row.cause,
            ]
        },
    )
}
