//! Makes the fixture, by taking the released binaries through a story that leaves runs in every state.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use hookwell_tests::{Answer, Output, Webhook, World, eventually};
use lapin::Connection;
use serde_json::{Value, json};

use super::{fixture, invoice, other_providers, performed_invoices, shown, world};
use crate::common::text;

#[tokio::test]
#[ignore = "writes the fixture: tests/fixtures/format1/make.sh runs it on the released binaries"]
async fn the_release_writes_its_ledger_and_queues() {
    let world = world(World::builder("").private_rabbitmq()).await;
    let (ingest, mut processor) = world.services().await;
    let admin = processor.admin.clone();
    world
        .destination
        .answer_with(|request| match request.event_id() {
            "failed" => Answer::status(422).body("no such customer"),
            "discarded" => Answer::status(410),
            "dead" | "retrying" => Answer::status(500),
            "in_flight" => Answer::hang(),
            _ => Answer::status(200),
        });
    admin.post("/effects/paused/pause", json!({})).await;
    admin
        .post(
            "/effects/receipt/done",
            json!({ "keys": [r#"["receipt:in_imported", "1"]"#] }),
        )
        .await;
    ingest
        .accept_all(&[performed_invoices("paid"), other_providers()].concat())
        .await;
    admin.wait_for_events("state=processed", 10).await;
    let plain = |id, kind| Webhook::stripe(id, kind, json!({ "subscription": "sub_2" }));
    for (webhook, id, state) in [
        (
            invoice("same_key", r#""in_1""#, "4900"),
            "same_key",
            "processed",
        ),
        (
            invoice("erased", r#""in_erased""#, "1"),
            "erased",
            "processed",
        ),
        (invoice("failed", r#""in_failed""#, "1"), "failed", "failed"),
        (
            invoice("discarded", r#""in_discarded""#, "1"),
            "discarded",
            "failed",
        ),
        (invoice("dead", r#""in_dead""#, "1"), "dead", "dead_letter"),
        (plain("no_key", "invoice.paid"), "no_key", "failed"),
        (plain("unwanted", "plan.created"), "unwanted", "ignored"),
        (
            Webhook::subscription("sub_1", "created", 1, "incomplete"),
            "sub_1_1_incomplete",
            "processed",
        ),
        (
            Webhook::subscription("sub_1", "updated", 5, "active"),
            "sub_1_5_active",
            "processed",
        ),
        (
            Webhook::subscription("sub_1", "updated", 3, "past_due"),
            "sub_1_3_past_due",
            "superseded",
        ),
        (
            plain("waiting", "checkout.session.completed"),
            "waiting",
            "waiting",
        ),
        (plain("held", "payout.paid"), "held", "received"),
        (
            plain("retrying", "charge.succeeded"),
            "retrying",
            "retry_scheduled",
        ),
        (
            plain("in_flight", "charge.succeeded"),
            "in_flight",
            "processing",
        ),
    ] {
        ingest.accept(&webhook).await;
        admin.event_in(id, state).await;
    }
    let incident = admin.event_in("discarded", "failed").await["runs"][0]["incident"].clone();
    let notes = json!({ "root_cause": "a test order", "resolution": "dropped", "discard": true });
    assert_eq!(
        admin
            .post(&format!("/incidents/{}/resolve", text(&incident)), notes)
            .await
            .status,
        200
    );
    let erasure = admin
        .post(
            "/erasures",
            json!({ "source": "stripe", "contains": "erased@example.com" }),
        )
        .await;
    assert_eq!(erasure.json()["matched"], 1);
    let states: BTreeSet<_> = admin
        .runs("")
        .await
        .iter()
        .map(|run| run["state"].to_string())
        .collect();
    assert_eq!(states.len(), 9, "{states:?}");

    let sent = world.destination.requests().into_iter().map(|request| {
        let about = json!({ "key": request.idempotency_key(), "attempt": request.attempt(), "sequence": request.header("hookwell-sequence") });
        (request.event_id().to_owned(), about)
    });
    write(
        "before.json",
        &json!({ "sent": sent.collect::<Value>(), "shown": shown(&admin).await }).to_string(),
    );
    processor.kill();
    let large = format!(r#"1, "note": "{}""#, "x".repeat(100_000));
    for webhook in [
        invoice("queued", r#""in_queued""#, "1"),
        performed_invoices("paid").remove(0),
        invoice("queued_large", r#""in_large""#, &large),
    ] {
        ingest.accept(&webhook).await;
    }
    eventually("the broker to miss the processor", async || {
        world.broker.consumers("runs.slow").await == 0
    })
    .await;
    write(
        "broker.json",
        &format!("{:#}", broker(&world).await).replace(&world.broker.prefix, "$PREFIX"),
    );
    write("ledger.sql", &ledger(&world).await);
}

fn write(name: &str, text: &str) {
    std::fs::write(fixture(name), format!("{text}\n")).unwrap();
}

/// Less comments, psql's own commands, and the settings that older servers lack.
async fn ledger(world: &World) -> String {
    let mut dump = std::process::Command::new("pg_dump");
    dump.args([
        "--inserts",
        "--no-owner",
        "--schema=hookwell",
        &world.database.url,
    ]);
    let dump = Output::of(dump).await;
    let is_kept = |line: &&str| {
        !line.is_empty()
            && !["--", "\\", "SET "]
                .iter()
                .any(|start| line.starts_with(start))
    };
    dump.success()
        .lines()
        .filter(is_kept)
        .collect::<Vec<_>>()
        .join("\n")
}

async fn broker(world: &World) -> Value {
    let definitions = world
        .rabbitmq(|server| server.ctl(&["export_definitions", "-"]))
        .await;
    let definitions: Value = serde_json::from_str(&definitions).unwrap();
    let connection = Connection::connect(&world.broker.url, <_>::default())
        .await
        .unwrap();
    let (channel, mut messages) = (connection.create_channel().await.unwrap(), Vec::new());
    for queue in definitions["queues"].as_array().unwrap() {
        while let Some(got) = channel
            .basic_get(text(&queue["name"]).into(), <_>::default())
            .await
            .unwrap()
        {
            messages.push(json!({
                "exchange": got.exchange.as_str(), "routing_key": got.routing_key.as_str(),
                "type": got.properties.kind().as_ref().unwrap().as_str(), "bytes": BASE64_STANDARD.encode(&got.data),
            }));
        }
    }
    let [exchanges, queues, bindings] = ["exchanges", "queues", "bindings"].map(|kind| {
        let all = definitions[kind].as_array().unwrap().iter();
        all.filter(|it| it.to_string().contains(&world.broker.prefix))
            .collect::<Vec<_>>()
    });
    json!({ "exchanges": exchanges, "queues": queues, "bindings": bindings, "messages": messages })
}
