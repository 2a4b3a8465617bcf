//! Logs that the config describes.

use hookwell_standin::{Call, Reply};
use hookwell_tests::{Webhook, World, unix_now};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{HOUR, Scene, outcome};

fn items() -> Vec<Value> {
    let item = |n: i64| {
        let at = Timestamp::from_second(unix_now() - HOUR + n).unwrap();
        json!({ "id": format!("msg_{n}"), "created_at": at, "payload": { "type": "user.created", "data": { "id": n } } })
    };
    (0..5).map(item).collect()
}

/// Recovers four of five events from a log that `page` serves.
async fn recovers(
    source: &str,
    mut page: impl FnMut(&Call, &[Value]) -> Value + Send + 'static,
) -> Scene {
    let (scene, items) = (
        Scene::new(&format!("{}{source}", World::FORWARD_ALL)).await,
        items(),
    );
    scene
        .ingest
        .accept(&Webhook::standard("msg_2", items[2]["payload"].to_string()))
        .await;
    scene.world.settle(1).await;
    scene
        .api
        .meddle(move |call, _| Reply::ok(page(call, &items)));
    let pass = scene.pass("standard").await;
    assert_eq!((outcome(&pass).0, outcome(&pass).2), ("clean", 4), "{pass}");
    assert_eq!(
        scene.performed(5).await,
        ["msg_0", "msg_1", "msg_2", "msg_3", "msg_4"]
    );
    scene
}

fn source(next: &str) -> String {
    format!(
        "[sources.standard]
         api = {{ token = 'key', $API }}
         reconcile.list = {{ path = '/log', items = 'items', since = 'from', time = 'created_at', body = 'payload', next = {next} }}"
    )
}

fn two_from(items: &[Value], start: usize) -> &[Value] {
    &items[start..items.len().min(start + 2)]
}

fn number(call: &Call, name: &str) -> usize {
    call.param(name).map_or(0, |number| number.parse().unwrap())
}

#[tokio::test]
async fn the_documented_example_pages_by_cursor() {
    let page = include_str!("../../../docs/reconciliation.md");
    let example = page
        .split("```toml")
        .find(|block| block.contains("reconcile.list]"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let example = (example
        .replace("sources.billing", "sources.standard")
        .replace("https://api.example.com", "$STAND_IN"))
    .replace(r#"{ env = "BILLING_API_KEY" }"#, "'key'")
    .replace(
        r#"{ env = "BILLING_WEBHOOK_SECRET" }"#,
        &format!("'{}'", hookwell_tests::Provider::Standard.secret()),
    );
    let scene = recovers(&example, |call, items| {
        let start = number(call, "cursor");
        json!({ "events": two_from(items, start), "meta": { "next_cursor": (start < 4).then_some(start + 2) } })
    })
    .await;
    let call = scene.api.state().calls.pop().unwrap();
    assert_eq!(
        (call.header("x-api-key"), call.header("authorization")),
        (Some("key"), None)
    );
    assert!(
        call.param("created_after")
            .unwrap()
            .parse::<Timestamp>()
            .is_ok()
    );
    let event = scene.processor.admin.event_in("msg_4", "reconciled").await;
    assert_eq!(
        (&event["type"], &event["object_id"]),
        (&json!("user.created"), &json!("4"))
    );
}

#[tokio::test]
async fn paging_by_a_link_in_the_body() {
    recovers(&source("{ by = 'link', at = 'next' }"), |call, items| {
        let start = number(call, "start");
        json!({ "items": two_from(items, start), "next": (start < 4).then(|| format!("/log?start={}", start + 2)) })
    })
    .await;
}

#[tokio::test]
async fn paging_by_time() {
    recovers(&source("{ by = 'time', page_size = 2 }"), |call, items| {
        let start = items.partition_point(|item| item["created_at"].as_str() < call.param("from"));
        json!({ "items": two_from(items, start) })
    })
    .await;
}

#[tokio::test]
async fn an_override_that_only_a_webhook_can_meet_loses_no_listed_event() {
    let source = source("{ by = 'link_header' }, type = 'payload.type'");
    let source = format!("{source}\nevent.object_id = 'headers.accept'");
    recovers(&source, |_, items| json!({ "items": items })).await;
}
