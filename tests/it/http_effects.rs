//! What an HTTP effect sends, and what it makes of the answer.

use hookwell_tests::{Answer, Provider, Request, Webhook, World, unix_now};
use serde_json::json;

use crate::common::{each, text};

const SECRET: &str = "whsec_c2lnbmluZy1zZWNyZXQtb2YtdGhlLWFwcC0wMQ==";

fn effect(http: &str) -> String {
    format!(
        "[effects.app]
         source = ['stripe', 'github', 'standard']
         retry = {{ attempts = 2, initial = '100ms' }}
         [effects.app.http]
         {http}"
    )
}

/// Checks a signature made since `start`, as that provider's library would.
fn assert_signed(provider: Provider, request: &Request, start: i64) {
    let id = request.header("webhook-id").unwrap_or_default();
    let signature = request.header(provider.signature_header()).unwrap();
    let time = (start..=unix_now())
        .find(|time| provider.signature(SECRET, id, *time, &request.body) == signature);
    assert!(time.is_some(), "{provider:?}: {:?}", request.headers);
    if provider == Provider::Standard {
        assert_eq!(
            request.header("webhook-timestamp").unwrap().parse().ok(),
            time
        );
    }
}

#[tokio::test]
async fn a_relayed_request_describes_the_event_and_drops_the_rest() {
    let (world, ingest, _processor) = World::running(World::FORWARD_ALL).await;
    let webhook = Webhook::github("guid-1", "issues", r#"{ "action": "opened" }"#)
        .header("host", "hooks.example")
        .header("authorization", "Basic c2VuZGVy")
        .header("cookie", "session=1")
        .header("keep-alive", "timeout=5")
        .header("idempotency-key", "chosen-by-the-sender")
        .header("hookwell-source", "chosen-by-the-sender");

    ingest.accept(&webhook).await;

    let request = &world.destination.wait_for(1).await[0];
    assert_eq!((&*request.method, &*request.target), ("POST", "/hook"));
    for (name, value) in [
        ("host", world.destination.url.trim_start_matches("http://")),
        ("content-length", "22"),
        ("content-type", "application/json"),
        ("x-github-event", "issues"),
        ("x-github-delivery", "guid-1"),
        ("hookwell-source", "github"),
        ("hookwell-event-id", "guid-1"),
        ("hookwell-event-type", "issues.opened"),
        ("hookwell-attempt", "1"),
    ] {
        assert_eq!(request.header(name), Some(value), "{name}");
    }
    for name in [
        "authorization",
        "cookie",
        "keep-alive",
        "x-hub-signature-256",
    ] {
        assert_eq!(request.header(name), None, "{name}");
    }
    assert!(
        request
            .headers
            .iter()
            .all(|(_, value)| value != "chosen-by-the-sender")
    );
    assert_eq!(request.header("traceparent").map(str::len), Some(55));
}

#[tokio::test]
async fn method_url_headers_bearer_and_body_come_from_the_config() {
    let config = effect(
        r#"method = "PUT"
           url = "$DESTINATION/customers/{{ object.customer }}?type={{ event.type }}"
           headers = { X-Plan = "plan-{{ object.plan }}", X-Api-Key = { env = "APP_KEY" } }
           bearer = { env = "APP_TOKEN" }
           body = "{'who': object.customer, 'cents': object.amount * 100, 'tags': [event.source, none]}""#,
    );
    let world = World::builder(&config)
        .env("APP_KEY", "key-{{1}}")
        .env("APP_TOKEN", "token-2")
        .build()
        .await;
    let (ingest, processor) = world.services().await;
    let customer = "a/../b?c=\"é\" #&";

    let object = json!({ "customer": customer, "plan": "pro", "amount": 12 });
    ingest
        .accept(&Webhook::stripe("evt_1", "invoice.paid", object))
        .await;

    let event = processor.admin.event_in("evt_1", "processed").await;
    let request = &world.destination.requests()[0];
    assert_eq!(request.method, "PUT");
    assert_eq!(
        request.target,
        "/customers/a%2F..%2Fb%3Fc%3D%22%C3%A9%22%20%23%26?type=invoice.paid"
    );
    assert_eq!(request.header("x-plan"), Some("plan-pro"));
    assert_eq!(request.header("x-api-key"), Some("key-{{1}}"));
    assert_eq!(request.header("authorization"), Some("Bearer token-2"));
    assert_eq!(request.header("content-type"), Some("application/json"));
    assert_eq!(
        request.json(),
        json!({ "who": customer, "cents": 1200, "tags": ["stripe", null] })
    );
    let visible = format!(
        "{event}{}{}{}",
        ingest.log(),
        processor.log(),
        processor.metrics().await
    );
    for private in ["key-{{1}}", "token-2", Provider::Stripe.secret(), "a/../b"] {
        assert!(!visible.contains(private), "{private} is on show");
    }
}

#[tokio::test]
async fn a_value_that_would_change_the_request_fails_the_run() {
    let config = effect(
        "url = '$DESTINATION/users/{{ object.user }}/plan'\nheaders.X-Note = '{{ object.note }}'",
    );
    let (world, ingest, processor) = World::running(&config).await;

    for (id, object) in [
        ("missing", json!({ "note": "n" })),
        ("parent", json!({ "user": "..", "note": "n" })),
        (
            "line_break",
            json!({ "user": "u", "note": "n\r\nX-Admin: 1" }),
        ),
    ] {
        ingest.accept(&Webhook::stripe(id, "x", object)).await;
        processor.admin.event_in(id, "failed").await;
    }

    assert_eq!(world.destination.requests().len(), 0);
}

#[tokio::test]
async fn standard_signing_covers_the_body_sent_under_the_idempotency_key() {
    let config = effect(&format!(
        "url = '$DESTINATION'\nbody = 'object'\nsigning_secret = '{SECRET}'"
    ));
    let (world, ingest, _processor) = World::running(&config).await;
    world.destination.answer(Answer::status(500));
    let start = unix_now();

    ingest
        .accept(&Webhook::paid("evt_1").signed_at(start - 100))
        .await;

    for request in world.destination.wait_for(2).await {
        assert_eq!(request.json(), json!({ "id": "in_evt_1" }));
        assert_eq!(
            request.header("webhook-id"),
            Some(request.idempotency_key())
        );
        assert_eq!(request.header("stripe-signature"), None);
        assert_signed(Provider::Standard, &request, start);
    }
}

#[tokio::test]
async fn provider_signing_lets_an_existing_handler_verify() {
    let config = effect(&format!(
        "url = '$DESTINATION'\nsign = 'provider'\nsigning_secret = '{SECRET}'"
    ));
    let (world, ingest, _processor) = World::running(&config).await;
    let start = unix_now();

    let webhooks = [
        (Provider::Stripe, Webhook::paid("evt_1")),
        (Provider::GitHub, Webhook::github("guid-1", "push", "{}")),
        (
            Provider::Standard,
            Webhook::standard("msg_1", r#"{"type":"a"}"#),
        ),
    ];
    for (n, (provider, webhook)) in webhooks.into_iter().enumerate() {
        ingest.accept(&webhook.signed_at(start - 100)).await;
        assert_signed(provider, &world.destination.wait_for(n + 1).await[n], start);
    }
}

/// Sends one event for each status, which the destination answers with, and checks how it ends.
async fn assert_verdicts(http: &str, verdicts: &[(u16, &str)]) {
    let (world, ingest, processor) =
        World::running(&effect(&format!("url = '$DESTINATION/hook'\n{http}"))).await;
    world.destination.answer_with(|request| {
        Answer::status(request.event_id().parse().unwrap()).header("location", "/moved")
    });

    for (status, state) in verdicts {
        ingest.accept(&Webhook::paid(&status.to_string())).await;
        let run = &processor.admin.event_in(&status.to_string(), state).await["runs"][0];
        let attempts = if *state == "dead_letter" { 2 } else { 1 };
        assert_eq!(
            each(&run["attempts"], "status"),
            json!(vec![status; attempts])
        );
        assert!(
            *state == "processed" || text(&run["last_error"]).contains(&status.to_string()),
            "{run}"
        );
    }
    assert!(
        world
            .destination
            .requests()
            .iter()
            .all(|request| request.target == "/hook")
    );
}

#[tokio::test]
async fn by_default_only_410_and_422_give_up() {
    let verdicts = [
        (202, "processed"),
        (410, "failed"),
        (422, "failed"),
        (400, "dead_letter"),
        (409, "dead_letter"),
    ];
    assert_verdicts("", &verdicts).await;
}

#[tokio::test]
async fn success_on_and_give_up_on_change_the_verdicts() {
    let verdicts = [
        (200, "processed"),
        (409, "processed"),
        (400, "failed"),
        (410, "dead_letter"),
    ];
    assert_verdicts("success_on = [409]\ngive_up_on = [400]", &verdicts).await;
}

#[tokio::test]
async fn redirects_are_failures_and_are_not_followed() {
    assert_verdicts(
        "",
        &[
            (301, "dead_letter"),
            (302, "dead_letter"),
            (307, "dead_letter"),
        ],
    )
    .await;
}

#[tokio::test]
async fn an_answer_that_postgres_cannot_hold_is_still_recorded() {
    let (world, ingest, processor) = World::running(&effect("url = '$DESTINATION'")).await;
    world
        .destination
        .answer(Answer::status(422).body(&"é\0".repeat(1 << 20)));

    ingest.accept(&Webhook::paid("evt_1")).await;

    let event = processor.admin.event_in("evt_1", "failed").await;
    assert_eq!(event["runs"][0]["attempt_count"], 1);
    assert!(event.to_string().len() < 100_000);
}
