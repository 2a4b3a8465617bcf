//! Bodies are bytes from socket to destination, and nothing in one can block the pipeline.

use base64::{Engine, prelude::BASE64_STANDARD};
use hookwell_tests::{Ingest, Processor, Request, Webhook, World, eventually};
use serde_json::json;

use crate::common::{idempotency_keys, text};

const FORM: &str = "application/x-www-form-urlencoded; charset=utf-8";

/// Sends a webhook, checks the stored and the forwarded bytes, and returns the forwarded request.
async fn relay(
    (world, ingest, processor): &(World, Ingest, Processor),
    id: &str,
    webhook: Webhook,
) -> Request {
    ingest.accept(&webhook).await;
    let event = processor.admin.event_in(id, "processed").await;
    let request = world.destination.requests().pop().unwrap();
    // Not `assert_eq`, which would print megabytes.
    assert!(*request.body == *webhook.body, "{id} was forwarded changed");
    assert!(
        processor.admin.body(&event).await == webhook.body,
        "{id} was stored changed"
    );
    request
}

/// A push of exactly `size` bytes, whose filler compresses as little as base64 can.
fn push(size: usize, random_share: usize) -> Vec<u8> {
    let mut noise = vec![0; size * random_share / 100 * 3 / 4];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let mut body = format!(
        r#"{{"ref":"refs/heads/main","filler":"{}"#,
        BASE64_STANDARD.encode(noise)
    )
    .into_bytes();
    body.resize(size - 2, b'x');
    body.extend(b"\"}");
    body
}

#[tokio::test]
async fn json_is_never_written_anew() {
    let running = World::running(World::FORWARD_ALL).await;
    for (id, body) in [
        (
            "escape",
            r#"{"type":"a","text":"\u001B\/é","n":1.10,"n":12345678901234567890123}"#,
        ),
        ("spaces", "{ \"type\": \"a\",\r\n\t\"ok\": true }\r\n"),
        (
            "array",
            "[{\"event\":\"delivered\"}\r\n,{\"event\":\"open\"}\r\n]",
        ),
        ("nul", r#"{"type":"a","text":"a\u0000b"}"#),
        ("surrogate", r#"{"type":"a","text":"\ud83d"}"#),
    ] {
        relay(&running, id, Webhook::standard(id, body)).await;
    }
}

#[tokio::test]
async fn forms_keep_their_bytes_and_content_type() {
    let running = World::running(World::FORWARD_ALL).await;
    for (id, webhook) in [
        (
            "github",
            Webhook::github("github", "push", "payload=%7B%7D"),
        ),
        (
            "latin1",
            Webhook::standard("latin1", *b"type=a&town=C\xF4te"),
        ),
    ] {
        let request = relay(&running, id, webhook.header("content-type", FORM)).await;
        assert_eq!(request.header("content-type"), Some(FORM));
    }
}

#[tokio::test]
async fn ids_that_postgres_cannot_hold_are_stored_and_stay_distinct() {
    let (world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    let long = "x".repeat(10_000);
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let ids = [
        r"a\u0000b",
        "ab",
        r"a\\u0000b",
        r"a\ufffdb",
        r"a\ud83db",
        r"a\ud83eb",
        r"a\r\nb",
        &long_a,
        &long_b,
    ];

    for id in ids {
        let body = format!(
            r#"{{"id":"{id}","type":"t{id}","created":1,"data":{{"object":{{"id":"{id}"}}}}}}"#
        );
        ingest.accept(&Webhook::stripe_raw(body)).await;
    }

    processor
        .admin
        .wait_for_events("state=processed", ids.len())
        .await;
    assert_eq!(
        idempotency_keys(&world.destination.requests()).len(),
        ids.len()
    );
}

#[tokio::test]
async fn an_event_needs_no_more_than_its_id_and_type() {
    let running = World::running(World::FORWARD_ALL).await;

    let object = json!({ "status": "never_seen_before" });
    relay(
        &running,
        "evt_1",
        Webhook::stripe("evt_1", "invoice.upcoming", object),
    )
    .await;

    assert_eq!(
        running.2.admin.events("").await[0]["object_id"],
        json!(null)
    );
}

#[tokio::test]
async fn a_25_mb_push_arrives_byte_for_byte() {
    let running = World::running(World::FORWARD_ALL).await;
    for (id, size) in [("ordinary", 450_000), ("largest", 25 << 20)] {
        relay(&running, id, Webhook::github(id, "push", push(size, 40))).await;
    }
}

#[tokio::test]
async fn a_configured_limit_holds_to_the_byte() {
    let running = World::running(&format!(
        "sources.github.max_body = '1MiB'\n{}",
        World::FORWARD_ALL
    ))
    .await;

    let over = Webhook::github("over", "push", push((1 << 20) + 1, 90));
    assert_eq!(running.1.send(&over).await.status, 413);
    relay(
        &running,
        "at",
        Webhook::github("at", "push", push(1 << 20, 90)),
    )
    .await;

    assert_eq!(running.2.admin.events("").await.len(), 1);
}

#[tokio::test]
async fn unreadable_deliveries_are_kept_as_failed() {
    let (world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    let bodies: [&[u8]; 3] = [
        b"{\"id\": \"cut of",
        br#"{"type":"no.id"}"#,
        b"\xff\x00\xfe",
    ];

    for body in bodies.iter().chain(&bodies) {
        ingest.accept(&Webhook::stripe_raw(*body)).await;
    }
    ingest.accept(&Webhook::paid("good")).await;

    processor.admin.event_in("good", "processed").await;
    for event in processor
        .admin
        .wait_for_events("state=failed", bodies.len())
        .await
    {
        assert!(!text(&event["reason"]).is_empty());
        assert_eq!(event["deliveries"], 2);
        assert!(bodies.contains(&&*processor.admin.body(&event).await));
    }
    assert_eq!(world.destination.requests().len(), 1);
}

#[tokio::test]
async fn garbage_in_the_events_queue_is_quarantined() {
    let (world, ingest, processor) = World::running(World::FORWARD_ALL).await;

    world
        .broker
        .publish("events", b"\xff\xff not protobuf")
        .await;
    ingest.accept(&Webhook::paid("good")).await;

    processor.admin.event_in("good", "processed").await;
    let kept = format!(
        r"{}.quarantine where message = '\377\377 not protobuf'",
        world.schema
    );
    eventually("the message to be kept", async || {
        world.database.count(&kept).await == 1
    })
    .await;
    assert_eq!(
        world.broker.depth("events").await + world.broker.depth("dead").await,
        0
    );
}
