//! The admin API: its token, lists and errors.

use hookwell_tests::{ADMIN_TOKEN, Answer, Reply, Webhook, World, client};
use serde_json::json;

use crate::common::{each, text};

#[tokio::test]
async fn every_route_needs_the_token_and_the_read_token_changes_nothing() {
    let read_token = "read-only-token-0123456789abcdef";
    let world = World::new(&format!("admin.read_token = '{read_token}'")).await;
    let processor = world.processor().await;
    let url = |path| format!("{}/api/v1/{path}", processor.admin.url);
    let get = |path| client().get(url(path));
    let replay = || client().post(url("replays")).json(&json!({}));

    for request in [
        get("events"),
        get("events/1"),
        get("events/1/body"),
        get("runs"),
        replay(),
    ] {
        for token in ["", "wrong", &ADMIN_TOKEN[1..]] {
            let request = request.try_clone().unwrap();
            let reply = Reply::to(if token.is_empty() {
                request
            } else {
                request.bearer_auth(token)
            })
            .await;
            assert_eq!(reply.status, 401, "{reply:?}");
            assert_eq!(
                reply.header("content-type"),
                Some("application/problem+json")
            );
        }
    }
    assert_eq!(
        Reply::to(get("runs").bearer_auth(read_token)).await.status,
        200
    );
    assert_eq!(
        Reply::to(replay().bearer_auth(read_token)).await.status,
        403
    );
}

#[tokio::test]
async fn lists_are_newest_first_in_pages_and_can_be_filtered() {
    let (world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    let admin = &processor.admin;
    world
        .destination
        .answer_with(|request| Answer::status(if request.event_id() == "e2" { 410 } else { 200 }));
    for (id, state) in [("e1", "processed"), ("e2", "failed"), ("e3", "processed")] {
        ingest.accept(&Webhook::paid(id)).await;
        admin.event_in(id, state).await;
    }
    ingest.accept(&Webhook::github("e4", "push", "{}")).await;
    let newest = admin.event_in("e4", "processed").await;
    assert_eq!(
        (&newest["origin"], &newest["deliveries"]),
        (&json!("webhook"), &json!(1))
    );

    let first = admin.get("/events?limit=3").await.json();
    let second = admin
        .get(&format!("/events?limit=3&cursor={}", text(&first["next"])))
        .await
        .json();
    assert_eq!(each(&first["data"], "event_id"), json!(["e4", "e3", "e2"]));
    assert_eq!(
        (each(&second["data"], "event_id"), &second["next"]),
        (json!(["e1"]), &json!(null))
    );

    let received = text(&newest["received_at"]);
    for (filter, expected) in [
        ("source=github", json!(["e4"])),
        ("type=invoice.paid&state=processed", json!(["e3", "e1"])),
        ("state=failed", json!(["e2"])),
        ("object_id=in_e1", json!(["e1"])),
        (&format!("since={received}"), json!(["e4"])),
        (&format!("until={received}"), json!(["e3", "e2", "e1"])),
        ("event_id=%27%20or%201=1", json!([])),
    ] {
        assert_eq!(
            each(&json!(admin.events(filter).await), "event_id"),
            expected,
            "{filter}"
        );
    }
    let run = &newest["runs"][0]["id"];
    assert_eq!(
        each(
            &json!(admin.runs(&format!("run={}", text(run))).await),
            "id"
        ),
        json!([run])
    );
}

#[tokio::test]
async fn a_mistyped_request_is_refused_with_its_cause() {
    let world = World::new(World::FORWARD_ALL).await;
    let processor = world.processor().await;
    let admin = &processor.admin;

    for (reply, cause) in [
        (admin.get("/events?state=faild").await, "faild"),
        (admin.get("/events?since=yesterday").await, "since"),
        (admin.get("/runs?limit=many").await, "limit"),
        // Ignoring this filter would replay every effect's failures.
        (
            admin.post("/replays", json!({ "efect": "app" })).await,
            "efect",
        ),
    ] {
        assert_eq!(reply.status, 400, "{reply:?}");
        assert!(reply.text().contains(cause), "{reply:?}");
    }
    assert_eq!(admin.get("/events/12345").await.status, 404);
}
