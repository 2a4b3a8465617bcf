//! `hookwell events`: list events.

use hookwell_ledger::browse::EventView;
use serde::Serialize;

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::filters::{Paging, Period};
use crate::output::{self, cell, shorten};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: EventFlags,
    #[command(flatten)]
    paging: Paging,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args, Serialize)]
pub struct EventFlags {
    /// Only events with this event id, object id or business key
    #[arg(value_name = "ID_OR_KEY")]
    q: Option<String>,
    /// Only this source's events
    #[arg(long)]
    source: Option<String>,
    /// Only events of this type
    #[arg(long)]
    r#type: Option<String>,
    /// Only events in this state, such as failed or ignored
    #[arg(long)]
    state: Option<String>,
    /// Only the event with this id at the provider
    #[arg(long, value_name = "ID")]
    event_id: Option<String>,
    /// Only events about this object
    #[arg(long, value_name = "ID")]
    object_id: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    let request = Admin::find(project)?.get("events");
    let request = request.query(&args.filter).query(&args.paging);
    let header = [
        "ID",
        "RECEIVED",
        "SOURCE",
        "TYPE",
        "OBJECT",
        "EVENT ID",
        "DELIVERIES",
        "STATE",
    ];
    let row = |event: EventView| {
        vec![
            event.id.to_string(),
            output::time(event.received_at),
            event.source,
            shorten(&event.kind),
            shorten(&cell(event.object_id)),
            shorten(&cell(event.event_id)),
            event.deliveries.to_string(),
            event.state.to_string(),
        ]
    };
    admin::print_page(request, args.json, "events", &header, row).await
}
