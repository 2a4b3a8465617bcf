//! A pass that could not read everything is never clean, and the next one misses nothing.

use hookwell_standin::Reply;
use hookwell_tests::eventually;
use serde_json::json;

use super::{HOUR, Scene, outcome};
use crate::common::text;

#[tokio::test]
async fn whatever_the_second_page_does_the_pass_fails_and_the_next_misses_nothing() {
    let scene = Scene::stripe("overlap = '1s'").await;
    let events = scene.list_events(150);
    let page = |data, more| Reply::ok(json!({ "data": data, "has_more": more }));
    for (fault, cause) in [
        (Reply::stripe_limit(), "rate limit"),
        (Reply::error(500, ""), "500"),
        (Reply::error(401, ""), "401"),
        (Reply::ok(r#"{"data":[{"id":"#), "not valid JSON"),
        (Reply::ok(""), "not valid JSON"),
        (Reply::ok("{}"), "no list"),
        (Reply::ok(r#"{"data":[]}"#), "has_more"),
        (page(json!([]), true), "empty page"),
        (page(json!([]), false), "empty page"),
        (page(json!([{ "type": "invoice.paid" }]), false), "no id"),
        (page(json!([events[0]]), true), "do not advance"),
    ] {
        scene.api.meddle(move |call, reply| {
            if call.param("starting_after").is_some() {
                fault.clone()
            } else {
                reply
            }
        });
        let pass = scene.pass("stripe").await;
        assert!(
            pass["state"] == "failed" && text(&pass["error"]).contains(cause),
            "{cause}: {pass}"
        );
    }
    let open = "incidents where kind = 'failed_pass' and closed_at is null";
    assert_eq!(scene.world.ledger(open).await, 1);
    assert_eq!(
        scene
            .world
            .cli(Some(&scene.processor.admin), &["reconcile", "stripe"])
            .await
            .code,
        Some(1)
    );

    // The events are days old, and the overlap is a second.
    let mut once = vec![Reply::stripe_limit()];
    scene
        .api
        .meddle(move |_, reply| once.pop().unwrap_or(reply));
    assert_eq!(outcome(&scene.pass("stripe").await), ("retried", 150, 50));
    assert_eq!(scene.performed(150).await.len(), 150);
    assert_eq!(scene.world.ledger(open).await, 0);
}

#[tokio::test]
async fn a_pass_that_is_killed_midway_fails_and_the_next_misses_nothing() {
    let mut scene = Scene::stripe("").await;
    scene.list_events(150);
    scene.api.meddle(|call, reply| Reply {
        held: call.param("starting_after").is_some(),
        ..reply
    });
    scene.api.state().calls.clear();
    scene
        .processor
        .admin
        .post("/reconciliations", json!({ "source": "stripe" }))
        .await;
    eventually("the second page", async || {
        scene.api.state().calls.len() == 2
    })
    .await;
    scene.world.settle(100).await;
    scene.processor.kill();

    scene.api.behave();
    scene.processor.restart().await;
    assert_eq!(outcome(&scene.pass("stripe").await), ("clean", 150, 50));
    assert_eq!(
        scene
            .processor
            .admin
            .list("reconciliations", "source=stripe")
            .await[1]["state"],
        "failed"
    );
    assert_eq!(scene.performed(150).await.len(), 150);
}

#[tokio::test]
async fn a_gap_longer_than_the_provider_keeps_its_log_is_an_incident() {
    let scene = Scene::stripe("").await;
    scene.pass("stripe").await;
    assert_eq!(scene.world.ledger("incidents").await, 0);
    scene.last_read(31 * 24 * HOUR).await;
    scene.pass("stripe").await;
    assert_eq!(
        scene
            .world
            .ledger("incidents where kind = 'log_gap' and closed_at is null")
            .await,
        1
    );
}
