//! `fetch`: acting on what the provider says now.

use std::time::Duration;

use hookwell_tests::{Answer, Destination, Ingest, Processor, Webhook, World};
use serde_json::json;

use crate::common::{stripe_api, text};

/// A stand-in for the API that knows every object as `current`, and an effect that has `fetch = {setting}`.
async fn fetching(setting: &str) -> (Destination, World, Ingest, Processor) {
    let api = Destination::start().await;
    api.answer(Answer::status(200).body(r#"{"id":"any","status":"current"}"#));
    let effect = format!(
        "[effects.app]
         source = 'stripe'
         fetch = {setting}
         retry = {{ initial = '50ms' }}
         http = {{ url = '$DESTINATION' }}"
    );
    let (world, ingest, processor) = World::running(&(stripe_api(&api.url) + &effect)).await;
    (api, world, ingest, processor)
}

#[tokio::test]
async fn snapshot_thin_and_connect_events_are_sent_with_the_current_object() {
    let (api, world, ingest, _processor) = fetching("true").await;
    let snapshot = json!({
        "id": "evt_1", "object": "event", "type": "invoice.paid", "created": 1, "account": "acct_1",
        "data": { "object": { "id": "in_1", "object": "invoice", "status": "stale" } },
    });
    let thin = json!({
        "id": "evt_2", "object": "v2.core.event", "type": "v1.billing.meter.no_meter_found",
        "created": "2026-09-21T10:00:00Z", "context": "acct_2",
        "related_object": { "id": "mtr_1", "url": "/v1/billing/meters/mtr_1" },
    });
    for (n, event) in [&snapshot, &thin].into_iter().enumerate() {
        ingest.accept(&Webhook::stripe_raw(event.to_string())).await;
        world.destination.wait_for(n + 1).await;
    }

    let asked = api.requests();
    assert_eq!(
        (&*asked[0].target, asked[0].header("stripe-account")),
        ("/v1/invoices/in_1", Some("acct_1"))
    );
    assert_eq!(
        (&*asked[1].target, asked[1].header("stripe-context")),
        ("/v1/billing/meters/mtr_1", Some("acct_2"))
    );
    assert_eq!(
        asked[0].header("authorization"),
        Some("Bearer sk_test_token")
    );
    let sent = world.destination.requests();
    assert_eq!(sent[0].json()["data"]["object"]["status"], "current");
    assert_eq!(sent[0].json()["type"], "invoice.paid");
    assert_eq!(sent[1].json()["related_object"]["status"], "current");
}

/// Field case 16.
#[tokio::test]
async fn an_object_that_is_gone_fails_its_run_at_once_unless_the_event_is_its_deletion() {
    let (api, world, ingest, processor) = fetching("true").await;
    api.answer(Answer::status(404));
    ingest
        .accept(&Webhook::subscription("sub", "created", 0, "active"))
        .await;
    let run = &processor.admin.event_in("sub_0_active", "failed").await["runs"][0];
    assert!(text(&run["last_error"]).contains("gone"), "{run}");
    assert_eq!(run["attempt_count"], 1);

    ingest
        .accept(&Webhook::subscription("sub", "deleted", 1, "canceled"))
        .await;
    let sent = world.destination.wait_for(1).await;
    assert_eq!(sent[0].json()["data"]["object"]["status"], "canceled");
}

#[tokio::test]
async fn with_missing_none_a_gone_object_is_null() {
    let (api, world, ingest, _processor) =
        fetching("{ url = '/things/{{ event.object_id }}', missing = 'none' }").await;
    api.answer(Answer::status(404));
    ingest
        .accept(&Webhook::stripe(
            "evt_1",
            "thing.made",
            json!({ "id": "a/b?c" }),
        ))
        .await;
    assert!(world.destination.wait_for(1).await[0].json()["data"]["object"].is_null());
    assert_eq!(api.requests()[0].target, "/things/a%2Fb%3Fc");
}

#[tokio::test]
async fn the_token_goes_to_no_other_origin() {
    let elsewhere = Destination::start().await;
    elsewhere.answer(Answer::status(200).body("{}"));
    let (api, world, ingest, _processor) =
        fetching(&format!("{{ url = '{}/x' }}", elsewhere.url)).await;
    ingest.accept(&Webhook::paid("evt_1")).await;
    world.destination.wait_for(1).await;
    assert_eq!(elsewhere.requests()[0].header("authorization"), None);
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn the_apis_rate_limit_is_waited_out() {
    let (api, world, ingest, _processor) = fetching("true").await;
    let mut answers = vec![Answer::status(429).header("retry-after", "2")];
    api.answer_with(move |_| answers.pop().unwrap_or(Answer::status(200).body("{}")));
    ingest
        .accept(&Webhook::subscription("sub", "updated", 0, "active"))
        .await;
    world.destination.wait_for(1).await;
    let asked = api.requests();
    assert_eq!(asked.len(), 2);
    assert!(asked[1].at - asked[0].at >= Duration::from_secs(2));
}

#[tokio::test]
async fn the_url_may_come_from_the_environment() {
    let api = Destination::start().await;
    api.answer(Answer::status(200).body("{}"));
    let effect =
        "[effects.app]\nsource = 'stripe'\nfetch.url.env = 'OBJECTS'\nhttp.url = '$DESTINATION'";
    let world = World::builder(&(stripe_api(&api.url) + effect))
        .env("OBJECTS", "/things/{{ event.object_id }}")
        .build()
        .await;
    let (ingest, _processor) = world.services().await;
    ingest.accept(&Webhook::paid("evt_1")).await;
    assert_eq!(api.wait_for(1).await[0].target, "/things/in_evt_1");
}
