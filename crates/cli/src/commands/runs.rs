//! `hookwell runs`: list runs.

use hookwell_ledger::browse::RunView;

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::filters::{Paging, RunFlags};
use crate::output::{self, cell, shorten};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: RunFlags,
    #[command(flatten)]
    paging: Paging,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let request = Admin::find(project)?.get("runs");
    let request = request.query(&args.filter).query(&args.paging);
    let header = [
        "ID",
        "EFFECT",
        "KEY",
        "STATE",
        "ATTEMPTS",
        "NEXT ATTEMPT",
        "LAST ERROR",
    ];
    let row = |run: RunView| {
        vec![
            run.id.to_string(),
            run.effect,
            shorten(&cell(run.key)),
            run.state.to_string(),
            run.attempt_count.to_string(),
            cell(run.next_attempt_at.map(output::time)),
            shorten(&cell(run.last_error)),
        ]
    };
    admin::print_page(request, args.json, "runs", &header, row).await
}
