//! A large replay goes in batches, shows its progress, and can be taken back.

use hookwell_tests::{Answer, Webhook, World, until};
use serde_json::json;

use crate::common::{idempotency_keys, text};

#[tokio::test]
async fn a_replay_is_let_in_by_batches_survives_a_crash_and_can_be_cancelled() {
    let (world, ingest, mut processor) = World::running(World::FORWARD_ALL).await;
    let admin = processor.admin.clone();
    world.destination.answer(Answer::status(422));
    ingest.accept_many("evt", 1200).await;
    world.settle(1200).await;
    world.destination.answer(Answer::status(200));
    admin.post("/effects/app/pause", json!({})).await;
    assert_eq!(admin.replay(json!({ "dry_run": true })).await, 1200);

    let first = admin.post("/replays", json!({})).await.json();
    assert_eq!(
        (
            &first["matched"],
            world.ledger("runs where state = 'received'").await
        ),
        (&json!(1200), 1000)
    );
    let cancelled = world
        .cli(Some(&admin), &["replay", "--cancel", text(&first["id"])])
        .await;
    assert!(cancelled.success().contains("cancelled: tried 0 of 1200"));
    assert_eq!(
        world
            .ledger("runs where state = 'failed' and attempt_count = 1")
            .await,
        1200
    );

    let second = admin
        .post("/replays", json!({ "effect": "app" }))
        .await
        .json();
    processor.restart().await;
    admin.post("/effects/app/resume", json!({})).await;
    let look = async || {
        admin
            .get(&format!("/replays/{}", text(&second["id"])))
            .await
            .json()
    };
    let done = until("the replay to end", look, |replay| {
        replay["state"] == "done"
    })
    .await;
    assert_eq!(
        json!([done["tried"], done["succeeded"]]),
        json!([1200, 1200])
    );
    assert_eq!(world.destination.requests().len(), 2400);
}

#[tokio::test]
async fn a_cancelled_repeat_leaves_its_run_processed() {
    let (world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    let admin = &processor.admin;
    ingest.accept(&Webhook::paid("evt_1")).await;
    let run = admin.event_in("evt_1", "processed").await["runs"][0]["id"].clone();
    admin.post("/effects/app/pause", json!({})).await;
    let replay = admin
        .post("/replays", json!({ "state": "processed", "run": run }))
        .await
        .json();
    admin
        .post(
            &format!("/replays/{}/cancel", text(&replay["id"])),
            json!({}),
        )
        .await;
    admin.post("/effects/app/resume", json!({})).await;

    ingest.accept(&Webhook::paid("evt_2")).await;
    world.settle(2).await;
    let requests = world.destination.requests();
    assert_eq!((requests.len(), idempotency_keys(&requests).len()), (2, 2));
    assert_eq!(
        world
            .ledger("runs where state = 'processed' and generation = 0")
            .await,
        2
    );
}
