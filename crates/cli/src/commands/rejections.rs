//! `hookwell rejections`: list requests that ingest refused, with their causes.

use hookwell_ledger::browse::RejectionView;
use serde::Serialize;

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

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let request = Admin::find(project)?.get("rejections").query(&args);
    let header = ["AT", "SOURCE", "STATUS", "REQUESTS", "CAUSE"];
    let row = |rejection: RejectionView| {
        vec![
            output::time(rejection.at),
            cell(rejection.source),
            rejection.status.to_string(),
            rejection.count.to_string(),
            rejection.cause,
        ]
    };
    admin::print_page(request, args.json, "rejected requests", &header, row).await
}
