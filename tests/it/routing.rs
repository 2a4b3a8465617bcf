//! Which effects an event gets: `source`, `on`, `when` and `once_per`.

use hookwell_tests::{Webhook, World};
use serde_json::json;

use crate::common::{each, text};

#[tokio::test]
async fn source_on_and_when_choose_the_effects() {
    let (world, ingest, processor) = World::running(
        r#"
        [effects.invoices]
        source = "stripe"
        on = ["invoice.*"]
        http.url = "$DESTINATION/invoices"
        [effects.large]
        source = "stripe"
        on = ["invoice.paid", "charge.succeeded"]
        when = "object.amount >= 1000"
        http.url = "$DESTINATION/large"
        [effects.pulls]
        source = "github"
        on = ["pull_request.opened"]
        when = "headers['X-GITHUB-hook-id'] == '7' and not payload.draft"
        http.url = "$DESTINATION/pulls"
        "#,
    )
    .await;
    let stripe = |id, kind, amount| Webhook::stripe(id, kind, json!({ "amount": amount }));
    let pull = |id, action| {
        let body = json!({ "action": action, "draft": false }).to_string();
        Webhook::github(id, "pull_request", body).header("x-github-hook-id", "7")
    };

    for (id, webhook, effects) in [
        (
            "both",
            stripe("both", "invoice.paid", 1000),
            vec!["invoices", "large"],
        ),
        (
            "small",
            stripe("small", "invoice.paid", 999),
            vec!["invoices"],
        ),
        (
            "charge",
            stripe("charge", "charge.succeeded", 5000),
            vec!["large"],
        ),
        ("opened", pull("opened", "opened"), vec!["pulls"]),
        (
            "filtered",
            stripe("filtered", "charge.succeeded", 1),
            vec![],
        ),
        (
            "unwanted",
            stripe("unwanted", "invoiceitem.created", 5000),
            vec![],
        ),
        ("closed", pull("closed", "closed"), vec![]),
        (
            "elsewhere",
            Webhook::standard("elsewhere", r#"{"type":"invoice.paid"}"#),
            vec![],
        ),
    ] {
        ingest.accept(&webhook).await;
        let state = if effects.is_empty() {
            "ignored"
        } else {
            "processed"
        };
        let event = processor.admin.event_in(id, state).await;
        let mut routed: Vec<String> =
            serde_json::from_value(each(&event["runs"], "effect")).unwrap();
        routed.sort();
        assert_eq!(routed, effects, "{id}");
        assert_eq!(event["reason"].is_string(), effects.is_empty(), "{event}");
    }
    assert_eq!(world.destination.requests().len(), 5);
}

#[tokio::test]
async fn a_type_outside_the_allowlist_is_accepted_and_not_stored() {
    let (_world, ingest, processor) = World::running("sources.stripe.types = ['invoice.*']").await;

    ingest
        .accept(&Webhook::stripe("outside", "charge.succeeded", json!({})))
        .await;
    ingest.accept(&Webhook::paid("inside")).await;

    processor.admin.event_in("inside", "ignored").await;
    assert_eq!(processor.admin.events("").await.len(), 1);
}

#[tokio::test]
async fn an_expression_error_fails_its_own_run_and_no_other() {
    let (world, ingest, processor) = World::running(
        "[effects.picky]
         source = 'stripe'
         when = 'object.amount > 0'
         once_per = 'object.order'
         http.url = '$DESTINATION/picky'
         [effects.plain]
         source = 'stripe'
         http.url = '$DESTINATION/plain'",
    )
    .await;

    for (id, object, culprit) in [
        ("no_amount", json!({ "order": "A" }), "when"),
        ("no_order", json!({ "amount": 1 }), "once_per"),
        (
            "null_order",
            json!({ "amount": 1, "order": null }),
            "once_per",
        ),
        (
            "empty_order",
            json!({ "amount": 1, "order": "" }),
            "once_per",
        ),
    ] {
        ingest.accept(&Webhook::stripe(id, "x", object)).await;
        let event = processor.admin.event_in(id, "failed").await;
        let run = event["runs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|run| run["effect"] == "picky")
            .unwrap();
        assert!(text(&run["last_error"]).contains(culprit), "{run}");
    }

    processor
        .admin
        .wait_for_runs("effect=plain&state=processed", 4)
        .await;
    assert_eq!(
        processor
            .admin
            .runs("effect=picky&state=failed")
            .await
            .len(),
        4
    );
    assert!(
        world
            .destination
            .requests()
            .iter()
            .all(|request| request.target == "/plain")
    );
}

#[tokio::test]
async fn a_replay_after_a_config_fix_routes_afresh_through_the_key() {
    let config = |rules: &str| {
        format!("[effects.ship]\nsource = 'stripe'\nhttp.url = '$DESTINATION'\n{rules}")
    };
    let (mut world, ingest, broken) = World::running(&config("once_per = 'object.ordr'")).await;
    let event = |id, order| Webhook::stripe(id, "x", json!({ "order": order }));
    for (id, order) in [("a1", "A"), ("a2", "A"), ("b1", "B"), ("test", "TEST")] {
        ingest.accept(&event(id, order)).await;
    }
    broken.admin.wait_for_runs("state=failed", 4).await;

    drop(broken);
    world.configure(&config(
        "once_per = 'object.order'\nwhen = 'object.order != \"TEST\"'",
    ));
    let fixed = world.processor().await;
    ingest.accept(&event("b2", "B")).await;
    fixed.admin.event_in("b2", "processed").await;
    assert_eq!(fixed.admin.replay(json!({ "effect": "ship" })).await, 4);

    fixed.admin.wait_for_events("state=processed", 4).await;
    fixed.admin.event_in("test", "ignored").await;
    let requests = world.destination.requests();
    let shipped: Vec<_> = requests
        .iter()
        .map(|request| request.json()["data"]["object"]["order"].clone())
        .collect();
    assert_eq!(shipped, ["B", "A"]);
}
