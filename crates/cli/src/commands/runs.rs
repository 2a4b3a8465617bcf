//! `hookwell runs`: list runs.

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::filters::{Paging, RunFilter};
use crate::output::{self, cell, shorten};
use crate::project::Project;
use crate::records::Run;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    paging: Paging,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let request = Admin::find(project)?.get("runs");
    let page = admin::call(request.query(&args.filter).query(&args.paging)).await?;
    if args.json {
        return output::json(&page);
    }
    let header = [
        "ID",
        "EFFECT",
        "KEY",
        "STATE",
        "ATTEMPTS",
        "NEXT ATTEMPT",
        "LAST ERROR",
    ];
    admin::print_page(admin::decode(&page)?, "runs", &header, |run: Run| {
        vec![
            run.id,
            run.effect,
            shorten(&cell(run.key)),
            run.state,
            run.attempt_count.to_string(),
            cell(run.next_attempt_at.map(output::time)),
            shorten(&cell(run.last_error)),
        ]
    })
}
