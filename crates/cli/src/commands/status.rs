//! `hookwell status`: backlogs, breakers and incidents at a glance.

use hookwell_ledger::browse::{COUNT_LIMIT, EffectView, Reconciled, Status};
use jiff::SignedDuration;

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::output;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let answer = admin::call(Admin::find(project)?.get("status")).await?;
    let status: Status = admin::decode(&answer)?;
    if args.json {
        output::json(&answer)?;
    } else {
        output::table(
            &["EFFECT", "STATE", "UNFINISHED", "OLDEST", "FAILED"],
            status.effects.iter().map(effect),
        )?;
        if !status.reconciliation.is_empty() {
            let row = |subject: &Reconciled| {
                vec![
                    subject.name.clone(),
                    age(subject.clean_age),
                    capped(subject.open_findings),
                ]
            };
            output::line("")?;
            output::table(
                &["RECONCILED", "SINCE A CLEAN PASS", "FINDINGS"],
                status.reconciliation.iter().map(row),
            )?;
        }
    }
    match status.open_incidents {
        0 => Ok(()),
        open => Err(Error::OpenIncidents(open)),
    }
}

fn effect(effect: &EffectView) -> Vec<String> {
    let oldest = output::cell((effect.unfinished > 0).then(|| age(effect.backlog_age)));
    vec![
        effect.name.clone(),
        effect.condition().to_owned(),
        capped(effect.unfinished),
        oldest,
        capped(effect.failed),
    ]
}

fn age(seconds: f64) -> String {
    format!("{:#}", SignedDuration::from_secs(seconds as i64))
}

/// Writes a count, with a `+` if the ledger stopped counting.
fn capped(count: i64) -> String {
    format!("{count}{}", if count >= COUNT_LIMIT { "+" } else { "" })
}
