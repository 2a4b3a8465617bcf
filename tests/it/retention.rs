//! Pruning and erasure remove what can be read, and keep what refuses duplicates.

use hookwell_standin::{StandIn, TOKEN};
use hookwell_tests::{Answer, Ingest, Webhook, World, until};
use serde_json::{Value, json};

use crate::common::text;

const EMAIL: &str = "zoë@example.com";

fn welcome(api: &StandIn) -> String {
    format!(
        "[sources.stripe]
        types = 'customer.*'
        api = {{ token = '{TOKEN}', url = '{}' }}
        reconcile = {{ every = '1d', grace = '0s' }}
        [effects]
        welcome = {{ source = 'stripe', on = 'customer.created', once_per = 'object.email', http.url = '$DESTINATION' }}
        mirror = {{ source = 'stripe', on = 'customer.updated', latest_only = true, http.url = '$DESTINATION' }}",
        api.url
    )
}

fn forward_and_prune() -> String {
    format!("retention.payloads = '1s'\n{}", World::FORWARD_ALL)
}

fn customer(id: &str, change: &str, second: i64, email: &str) -> Webhook {
    let second = second + hookwell_tests::unix_now() - 1_790_000_000;
    Webhook::stripe_at(
        id,
        &format!("customer.{change}"),
        second,
        json!({ "id": format!("cus_{}", &email[..1]), "email": email }),
    )
}

/// Sends the first again by webhook and by reconciliation, then a twin of its key and an update older than one it has seen.
async fn assert_nothing_repeats(
    world: &World,
    ingest: &Ingest,
    admin: &hookwell_tests::Admin,
    api: &StandIn,
    first: &Webhook,
) {
    let (before, events) = (
        world.destination.requests().len(),
        world.ledger("event_keys").await,
    );
    api.state()
        .stripe
        .add_event(None, serde_json::from_slice(&first.body).unwrap());
    let pass = admin
        .pass(json!({ "source": "stripe", "since": "2026-01-01T00:00:00Z" }))
        .await;
    assert_eq!(
        json!([pass["read"], pass["recovered"]]),
        json!([1, 0]),
        "{pass}"
    );
    ingest
        .accept_all(&[
            first.clone(),
            customer("evt_twin", "created", 0, EMAIL),
            customer("evt_late", "updated", -1000, EMAIL),
        ])
        .await;
    world.settle(events + 2).await;
    assert_eq!(world.destination.requests().len(), before);
}

#[tokio::test]
async fn pruning_keeps_hashes_and_failed_work_until_the_keys_expire_too() {
    let api = StandIn::start().unwrap();
    let (mut world, ingest, processor) =
        World::running(&format!("retention.payloads = '1s'\n{}", welcome(&api))).await;
    world.destination.answer_with(|request| {
        Answer::status(if request.event_id() == "evt_failed" {
            422
        } else {
            200
        })
    });
    let first = customer("evt_first", "created", -5, EMAIL);
    let others = [
        customer("evt_update", "updated", 0, EMAIL),
        customer("evt_failed", "created", 0, "kept@example.com"),
    ];
    ingest.accept(&first).await;
    ingest.accept_all(&others).await;
    world.settle(3).await;
    world.wait_for_ledger("payloads", 1).await;
    assert_eq!(processor.admin.events("").await.len(), 3);

    world.configure(&format!("retention.events = '1s'\n{}", welcome(&api)));
    processor.reconfigure(&world);
    assert_eq!(
        processor.admin.wait_for_events("", 1).await[0]["event_id"],
        "evt_failed"
    );
    let dump = world.database.dump(&world.schema).await;
    assert!(
        !dump.contains("evt_first") && !dump.contains("zo") && dump.contains("kept@example.com"),
        "{dump}"
    );
    assert_nothing_repeats(&world, &ingest, &processor.admin, &api, &first).await;

    world.configure(&format!("retention.keys = '1s'\n{}", welcome(&api)));
    processor.reconfigure(&world);
    for (table, left) in [
        ("event_keys", 1),
        ("run_keys", 1),
        ("object_keys", 0),
        ("all_attempts", 1),
    ] {
        world.wait_for_ledger(table, left).await;
    }
    world.destination.answer(Answer::status(200));
    assert_eq!(processor.admin.replay(json!({})).await, 1);
    world.wait_for_ledger("stored_events", 0).await;
}

#[tokio::test]
async fn erased_text_is_nowhere_in_the_database_and_its_events_still_do_nothing() {
    let api = StandIn::start().unwrap();
    let (world, ingest, processor) = World::running(&welcome(&api)).await;
    let admin = &processor.admin;
    world
        .destination
        .answer_with(|request| match request.event_id() {
            "evt_other" => Answer::status(200),
            "evt_mention" => Answer::status(422).body(&format!("taken by {EMAIL}")),
            _ => Answer::status(200).body(EMAIL),
        });
    let first = customer("evt_first", "created", -5, EMAIL);
    let escaped = String::from_utf8(customer("evt_escaped", "deleted", 0, EMAIL).body)
        .unwrap()
        .replace('ë', "\\u00eb");
    let others = [
        customer("evt_mention", "created", 0, "m@example.org"),
        customer("evt_other", "created", 0, "o@example.org"),
    ];
    ingest
        .accept_all(&[
            first.clone(),
            customer("evt_update", "updated", 0, EMAIL),
            Webhook::stripe_raw(escaped),
        ])
        .await;
    ingest.accept_all(&others).await;
    world.settle(5).await;
    admin.replay(json!({ "key": EMAIL })).await;
    admin
        .post(
            "/effects/welcome/done",
            json!({ "keys": [format!("old:{EMAIL}")] }),
        )
        .await;

    let erase = async |arguments: &[&str]| {
        world
            .cli(Some(admin), &[&["erase", "stripe"], arguments].concat())
            .await
    };
    assert!(
        erase(&["--contains", EMAIL, "--discard"])
            .await
            .stderr
            .contains("Erase 4 events, discarding 1 run not yet performed")
    );
    assert!(world.database.dump(&world.schema).await.contains(EMAIL));
    erase(&["--contains", EMAIL, "--discard", "--yes"])
        .await
        .success();
    let dump = world.database.dump(&world.schema).await;
    assert!(
        !dump.contains("@example.com") && dump.contains("o@example.org"),
        "{dump}"
    );
    assert_eq!(admin.events("state=discarded").await.len(), 1);

    assert_eq!(
        erase(&["--object-id", "cus_o", "--yes", "--json"])
            .await
            .json()["matched"],
        1
    );
    let dump = world.database.dump(&world.schema).await;
    assert!(
        !dump.contains("cus_o") && !dump.contains("evt_other"),
        "{dump}"
    );
    let event = text(&admin.events("").await[0]["id"]).to_owned();
    assert_eq!(
        admin.get(&format!("/events/{event}/body")).await.status,
        404
    );
    assert_nothing_repeats(&world, &ingest, admin, &api, &first).await;
}

#[tokio::test]
async fn a_destinations_answer_is_pruned_with_the_payload() {
    let (mut world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    world
        .destination
        .answer(Answer::status(201).body("a new API key"));
    ingest.accept(&Webhook::paid("evt_1")).await;
    let attempt = async || {
        processor.admin.event_in("evt_1", "processed").await["runs"][0]["attempts"][0].clone()
    };
    assert_eq!(attempt().await["response"], "a new API key");

    world.configure(&forward_and_prune());
    processor.reconfigure(&world);

    world.wait_for_ledger("payloads", 0).await;
    let attempt = attempt().await;
    assert_eq!(
        json!([attempt["status"], attempt["response"]]),
        json!([201, null])
    );
}

/// Postgres learns of a session's deletions at once when it ends, and `execute` uses one of its own.
async fn store_and_delete_bodies(world: &World, bodies: u32) {
    let payloads = format!("{}.payloads", world.schema);
    let sql = format!(
        "insert into {payloads} (event, headers, body, search)
         select n, '', '', array[n] from generate_series(1001, 1000 + {bodies}) n;
         delete from {payloads} where event > 1000"
    );
    world.database.execute(&sql).await;
}

/// Each search index on the bodies, with its file and whether it is as small as one of few keys.
async fn search_indexes(world: &World) -> Vec<Value> {
    let sql = format!(
        "select relname, relfilenode, pg_relation_size(oid) < 65536 as is_small from pg_class
         where relnamespace = '{}'::regnamespace and relname like 'payloads_by_search%'",
        world.schema
    );
    world.database.rows(&sql).await
}

#[tokio::test]
async fn the_search_index_gives_back_the_room_of_deleted_bodies_and_still_finds_the_rest() {
    let (world, ingest, processor) = World::running(&forward_and_prune()).await;
    // A failed run's body is never pruned.
    world.destination.answer(Answer::status(422));
    ingest
        .accept(&customer("evt_kept", "created", 0, EMAIL))
        .await;
    world.settle(1).await;
    drop(processor);
    store_and_delete_bodies(&world, 10_000).await;
    assert_eq!(search_indexes(&world).await[0]["is_small"], false);

    let processor = world.processor().await;

    let is_rebuilt = |all: &Vec<Value>| all.len() == 1 && all[0]["is_small"] == true;
    let look = async || search_indexes(&world).await;
    until("a small index", look, is_rebuilt).await;
    let found = processor.admin.events("q=zo%C3%AB@example.com").await;
    assert_eq!(found.len(), 1);
}

#[tokio::test]
async fn a_rebuild_of_the_search_index_that_was_cut_short_is_done_again() {
    let (world, _ingest, _processor) = World::running(&forward_and_prune()).await;
    let before = search_indexes(&world).await;
    let writer = world.database.connect().await;
    let hold = format!(
        "begin; lock {}.payloads in row exclusive mode",
        world.schema
    );
    writer.batch_execute(&hold).await.unwrap();

    let reindex = format!(
        "reindex index concurrently {}.payloads_by_search",
        world.schema
    );
    let cut_short = world.database.connect().await;
    let limit = "set statement_timeout = '2s'";
    cut_short.batch_execute(limit).await.unwrap();
    cut_short.batch_execute(&reindex).await.unwrap_err();
    assert_eq!(search_indexes(&world).await.len(), 2);
    drop(writer);

    let is_rebuilt = |all: &Vec<Value>| all.len() == 1 && *all != before;
    let look = async || search_indexes(&world).await;
    until("one new index", look, is_rebuilt).await;
}
