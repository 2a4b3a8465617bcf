//! `hookwell reconcile`: ask for a pass and follow it, or list past ones.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::admin::{self, Admin};
use crate::change::{self, Change};
use crate::error::Error;
use crate::filters::{self, Paging};
use crate::output::{self, cell, count, shorten};
use crate::project::Project;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["name", "source", "check", "list"]))]
pub struct Args {
    /// The source whose missed events to recover
    #[arg(value_name = "SOURCE")]
    name: Option<String>,
    #[arg(long, hide = true)]
    source: Option<String>,
    /// Run this state check instead
    #[arg(long, value_name = "NAME")]
    check: Option<String>,
    /// List past passes instead
    #[arg(long)]
    list: bool,
    /// Read from this time, even if that is before Hookwell first saw the source
    #[arg(long, value_name = "TIME", value_parser = filters::time, conflicts_with_all = ["check", "list"])]
    since: Option<Timestamp>,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
struct Pass {
    id: String,
    source: Option<String>,
    check: Option<String>,
    state: String,
    dry_run: bool,
    read: u64,
    recovered: u64,
    found: u64,
    repaired: u64,
    progress: f64,
    error: Option<String>,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
}

impl Pass {
    fn summary(&self) -> String {
        let Self {
            read,
            recovered,
            found,
            repaired,
            ..
        } = self;
        match (&self.check, self.dry_run) {
            (None, true) => format!(
                "read {}, would recover {recovered}",
                count(*read, "event", "events")
            ),
            (None, false) => format!(
                "read {}, recovered {recovered}",
                count(*read, "event", "events")
            ),
            (Some(_), _) => format!(
                "read {}, found {found}, repaired {repaired}",
                count(*read, "object", "objects")
            ),
        }
    }
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let api = Admin::find(project)?;
    if args.list {
        return list(&api, &args).await;
    }
    let source = args.name.as_ref().or(args.source.as_ref());
    let request = |dry_run| json!({ "source": source, "check": args.check, "since": args.since, "dry_run": dry_run });
    // Reaching back may repeat what a previous handler did.
    if args.since.is_some() && !args.change.yes && !args.change.dry_run {
        let counted = completed(&follow(&api, &request(true)).await?)?.recovered;
        if counted > 0 {
            change::confirm(&format!(
                "Recover and perform {}?",
                count(counted, "event", "events")
            ))?;
        }
    }
    let ended = follow(&api, &request(args.change.dry_run)).await?;
    if args.change.json {
        output::json(&ended)?;
        return completed(&ended).map(drop);
    }
    let pass = completed(&ended)?;
    if let Some(error) = &pass.error {
        output::note(format!("warning: it had to try again: {error}"));
    }
    output::line(format!("{}: {}.", pass.id, pass.summary()))
}

async fn follow(api: &Admin, request: &Value) -> Result<Value, Error> {
    let mut answer = admin::call(api.post("reconciliations").json(request)).await?;
    loop {
        let pass: Pass = admin::decode(&answer)?;
        if pass.finished_at.is_some() {
            output::progress("");
            return Ok(answer);
        }
        output::progress(&format!(
            "{} {}: {}",
            output::bar(pass.progress),
            pass.state,
            pass.summary()
        ));
        tokio::time::sleep(Duration::from_millis(200)).await;
        answer = admin::call(api.get(&format!("reconciliations/{}", pass.id))).await?;
    }
}

fn completed(answer: &Value) -> Result<Pass, Error> {
    match admin::decode::<Pass>(answer)? {
        pass if pass.state == "failed" => Err(Error::Pass(cell(pass.error))),
        pass => Ok(pass),
    }
}

async fn list(api: &Admin, args: &Args) -> Result<(), Error> {
    let page = admin::call(api.get("reconciliations").query(&args.paging)).await?;
    if args.change.json {
        return output::json(&page);
    }
    let header = ["ID", "OF", "STARTED", "STATE", "OUTCOME", "ERROR"];
    admin::print_page(admin::decode(&page)?, "passes", &header, |pass: Pass| {
        let summary = pass.summary();
        vec![
            pass.id,
            cell(pass.source.or(pass.check)),
            cell(pass.started_at.map(output::time)),
            pass.state,
            summary,
            shorten(&cell(pass.error)),
        ]
    })
}
