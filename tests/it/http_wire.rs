//! HTTP effects as servers and networks really are: credentials in URLs, spellings, odd answers, echoes and proxies.

use base64::{Engine, prelude::BASE64_STANDARD};
use hookwell_tests::{Answer, Destination, Provider, Webhook, World};

use crate::common::text;

#[tokio::test]
async fn credentials_in_a_url_are_sent_as_basic_and_no_secret_is_kept_from_an_echo() {
    let app = Destination::start().await;
    let url = app.url.replace("://", "://hook:p%40ss-word@");
    let config = format!(
        "[effects.basic]
         source = 'stripe'
         http = {{ url = '{url}/app?key=query-secret', give_up_on = [401], headers.X-Api-Key = 'header-secret' }}
         [effects.bearer]
         source = 'stripe'
         http = {{ url = '{}/T0Ken0123456789', give_up_on = [401], bearer = 'bearer-secret' }}",
        app.url
    );
    app.answer_with(|request| {
        Answer::status(401).body(&format!(
            "refused: {} {:?}",
            request.target,
            request
                .headers
                .iter()
                .filter(|(name, _)| ["authorization", "x-api-key"].contains(&&**name))
                .collect::<Vec<_>>()
        ))
    });
    let (world, ingest, processor) = World::running(&config).await;
    ingest.accept(&Webhook::paid("evt_1")).await;
    world.settle(1).await;

    let basic = BASE64_STANDARD.encode("hook:p@ss-word");
    let requests = app.requests();
    let request = requests
        .iter()
        .find(|request| request.target.starts_with("/app"))
        .unwrap();
    assert_eq!(
        request.header("authorization"),
        Some(&*format!("Basic {basic}"))
    );
    let event = processor.admin.event_in("evt_1", "failed").await;
    assert!(text(&event["runs"][0]["attempts"][0]["response"]).starts_with("refused: /"));
    let kept = world.database.dump(&world.schema).await + &processor.log();
    for secret in [
        &basic,
        "ss-word",
        "query-secret",
        "header-secret",
        "bearer-secret",
        "T0Ken",
    ] {
        assert!(!kept.contains(secret), "{secret} is in {kept}");
    }
}

#[tokio::test]
async fn headers_are_spelt_as_the_signer_spells_them() {
    let config = format!(
        "[effects]
         stripe = {{ source = 'stripe', http = {{ url = '$DESTINATION/a', sign = 'provider', signing_secret = 's', headers.X-Shop = 'a' }} }}
         standard = {{ source = 'stripe', http = {{ url = '$DESTINATION/b', signing_secret = '{}' }} }}",
        Provider::Standard.secret()
    );
    let (world, ingest, _processor) = World::running(&config).await;
    ingest.accept(&Webhook::paid("evt_1")).await;

    let names: Vec<_> = world
        .destination
        .wait_for(2)
        .await
        .into_iter()
        .flat_map(|request| request.spellings)
        .collect();
    for name in [
        "Stripe-Signature",
        "X-Shop",
        "Idempotency-Key",
        "webhook-signature",
    ] {
        assert!(
            names.iter().any(|sent| sent == name),
            "{name} is not in {names:?}"
        );
    }
}

#[tokio::test]
async fn a_success_with_an_odd_head_is_processed() {
    let (world, ingest, processor) = World::running(
        "effects.app = { source = 'stripe', retry.attempts = 1, http.url = '$DESTINATION' }",
    )
    .await;
    world
        .destination
        .answer_with(|request| match request.event_id() {
            "folded" => Answer::status(200).header("x-note", "one\r\n two"),
            "spaced" => Answer::status(200).header("x-note ", "one"),
            _ => (0..150).fold(Answer::status(200), |answer, n| {
                answer.header(&format!("x-note-{n}"), "one")
            }),
        });
    ingest
        .accept_all(&["folded", "spaced", "many"].map(Webhook::paid))
        .await;
    world.settle(3).await;
    assert_eq!(processor.admin.events("state=processed").await.len(), 3);
}

#[tokio::test]
async fn a_proxy_takes_requests_for_other_hosts_and_loopback_is_direct() {
    let proxy = Destination::start().await;
    let config = "effects.near = { source = 'stripe', http.url = '$DESTINATION/near' }
        effects.far = { source = 'stripe', http.url = 'http://app.invalid/far' }";
    let world = World::builder(config)
        .env("HTTP_PROXY", &proxy.url)
        .build()
        .await;
    let (ingest, _processor) = world.services().await;
    ingest.accept(&Webhook::paid("evt_1")).await;
    world.settle(1).await;

    let targets = |server: &Destination| {
        server
            .requests()
            .into_iter()
            .map(|request| request.target)
            .collect::<Vec<_>>()
    };
    assert_eq!(targets(&proxy), ["http://app.invalid/far"]);
    assert_eq!(targets(&world.destination), ["/near"]);
}
