//! Keeps the stand-in for the provider's API in step with the story.

use hookwell_config::{Log, Source, TimeFormat};
use hookwell_providers::{Json, Provider};
use hookwell_standin::{Reply, StandIn};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::story::Step;

fn payload(source: &Source, step: &Step) -> Json {
    source
        .provider
        .payload(&step.sample.headers, &step.sample.body)
        .unwrap_or_default()
}

/// Stores the event's object in the stand-in, so that an effect's `fetch` finds it.
pub fn put_object(api: &StandIn, source: &Source, step: &Step) {
    let payload = payload(source, step);
    let path = source
        .provider
        .object_path(&payload)
        .filter(|_| source.provider == Provider::STRIPE);
    if let Some((collection, _)) = path
        .as_deref()
        .and_then(|path| path.strip_prefix("/v1/")?.rsplit_once('/'))
    {
        api.state()
            .stripe
            .put(collection, &payload["data"]["object"].to_value());
    }
}

/// Lists the events in the provider's log.
pub fn log(api: &StandIn, source: &Source, log: &Log, steps: &[Step]) {
    // The user's event files may be older than the provider's log normally goes back.
    api.state().stripe.keeps_everything = true;
    let mut items = Vec::new();
    for step in steps {
        let (event, payload) = (&step.event, payload(source, step).to_value());
        match log {
            Log::Stripe => api.state().stripe.add_event(None, payload),
            Log::GitHub { .. } => {
                let name = event.r#type.split('.').next().unwrap_or_default();
                api.state()
                    .github
                    .add_delivery(&event.id, name, payload, Timestamp::now());
            }
            Log::Described(log) => {
                let (mut item, time) = (
                    Value::Null,
                    log.time_format
                        .write(event.time.unwrap_or_else(Timestamp::now)),
                );
                log.body.put(&mut item, payload);
                let time = if log.time_format == TimeFormat::Rfc3339 {
                    json!(time)
                } else {
                    time.parse().unwrap_or_default()
                };
                let about = [
                    (Some(&log.list.id), json!(event.id)),
                    (Some(&log.time), time),
                    (log.r#type.as_ref(), json!(event.r#type)),
                ];
                for (field, value) in about {
                    field
                        .filter(|field| field.of(&item.clone().into()).is_none())
                        .inspect(|field| field.put(&mut item, value));
                }
                items.push(item);
            }
        }
    }
    if let Log::Described(log) = log {
        let (list, mut first) = (log.list.clone(), Some(items));
        // The first request gets every item. Later ones get an empty page, which ends the paging.
        api.meddle(move |_, _| {
            let mut page = Value::Null;
            list.items
                .put(&mut page, first.take().unwrap_or_default().into());
            list.more
                .iter()
                .for_each(|more| more.put(&mut page, false.into()));
            Reply::ok(page)
        });
    }
}
