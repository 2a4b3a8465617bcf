//! `hookwell show`: one event's timeline.

use jiff::Timestamp;
use reqwest::StatusCode;
use serde_json::Value;

use crate::admin::{self, Admin};
use crate::error::Error;
use crate::output::{self, cell, count};
use crate::project::Project;
use crate::records::{Attempt, Event, Page, Run};

#[derive(clap::Args)]
pub struct Args {
    /// An event (ev_12), a run (run_7) or the provider's event id
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

enum Found {
    Event(Value),
    /// A run whose event is not stored.
    Run(Value),
}

pub async fn run(project: &Project, args: Args) -> Result<(), Error> {
    match find(&Admin::find(project)?, &args.id).await? {
        Found::Event(record) | Found::Run(record) if args.json => output::json(&record),
        Found::Event(event) => print_event(&admin::decode(&event)?),
        Found::Run(run) => print_run(&admin::decode(&run)?, None),
    }
}

/// A provider's id may look like one of Hookwell's, so it is tried whenever that reading finds nothing.
async fn find(api: &Admin, id: &str) -> Result<Found, Error> {
    let numbered = |prefix| {
        id.strip_prefix(prefix)
            .is_some_and(|n: &str| n.parse::<i64>().is_ok_and(|n| n > 0))
    };
    let event = async |id: &str| {
        admin::call(api.get(&format!("events/{id}")))
            .await
            .map(Found::Event)
    };
    if numbered("ev_") {
        match event(id).await {
            Err(Error::Refused {
                status: StatusCode::NOT_FOUND,
                ..
            }) => {}
            found => return found,
        }
    }
    if numbered("run_") {
        let mut runs: Page<Value> =
            admin::decode(&admin::call(api.get("runs").query(&[("run", id)])).await?)?;
        if let Some(run) = runs.data.pop() {
            return match admin::decode::<Run>(&run)?.event {
                Some(id) => event(&id).await,
                None => Ok(Found::Run(run)),
            };
        }
    }
    let events: Page<Event> =
        admin::decode(&admin::call(api.get("events").query(&[("event_id", id)])).await?)?;
    match events.data.as_slice() {
        [] => Err(Error::NotFound(id.into())),
        [only] => event(&only.id).await,
        several => Err(Error::Ambiguous(
            several
                .iter()
                .map(|event| format!("{} ({})", event.id, event.source))
                .collect(),
        )),
    }
}

fn print_event(event: &Event) -> Result<(), Error> {
    output::line(format!(
        "{}  {}  {}  {}",
        event.id,
        event.source,
        cell(event.r#type.as_ref()),
        event.state
    ))?;
    field("event id", event.event_id.as_deref())?;
    field("object", event.object_id.as_deref())?;
    field("reason", event.reason.as_deref())?;
    if let Some(time) = event.time {
        step(time, "happened, by the provider's clock")?;
    }
    let deliveries = count(event.deliveries, "delivery", "deliveries");
    step(
        event.received_at,
        &format!("received by {}, {deliveries} so far", event.origin),
    )?;
    event.runs.iter().try_for_each(|run| {
        output::line("")?;
        print_run(run, Some(&event.id))
    })
}

fn print_run(run: &Run, under_event: Option<&str>) -> Result<(), Error> {
    output::line(format!("{}  {}  {}", run.id, run.effect, run.state))?;
    field("key", run.key.as_deref())?;
    field(
        "created by",
        run.event.as_deref().filter(|id| Some(*id) != under_event),
    )?;
    field("incident", run.incident.as_deref())?;
    field("superseded by", run.superseded_by.as_deref())?;
    field(
        "error",
        run.last_error
            .as_deref()
            .filter(|_| run.attempts.is_empty()),
    )?;
    step(run.created_at, "created")?;
    run.attempts.iter().try_for_each(print_attempt)?;
    match (run.completed_at, run.next_attempt_at) {
        (Some(at), _) => step(at, &run.state),
        (None, Some(at)) => step(at, "next attempt due"),
        (None, None) => Ok(()),
    }
}

fn print_attempt(attempt: &Attempt) -> Result<(), Error> {
    let took = attempt.finished_at.duration_since(attempt.started_at);
    let facts = [
        Some(attempt.outcome.clone()),
        attempt.status.map(|status| format!("HTTP {status}")),
        attempt.rows.map(|rows| count(rows, "row", "rows")),
        Some(format!("{} ms", took.as_millis())),
        attempt
            .release
            .as_ref()
            .map(|release| format!("release {release}")),
        attempt.trace_id.as_ref().map(|id| format!("trace {id}")),
    ];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    step(
        attempt.started_at,
        &format!("attempt {}: {}", attempt.number, facts.join(", ")),
    )?;
    field("", attempt.error.as_deref())?;
    field(
        "",
        attempt
            .response
            .as_ref()
            .map(|body| format!("response: {body}"))
            .as_deref(),
    )
}

fn step(at: Timestamp, what: &str) -> Result<(), Error> {
    field(&output::time(at), Some(what))
}

fn field(name: &str, value: Option<&str>) -> Result<(), Error> {
    value.map_or(Ok(()), |value| {
        output::line(format!("  {name:<20}  {value}"))
    })
}
