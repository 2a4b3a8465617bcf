//! Only what a provider signed, and lately, gets through to the ledger.

use hookwell_tests::{Provider, Webhook, World, unix_now, until};

const OTHER_SECRET: &str = "whsec_YW5vdGhlci1zZWNyZXQtZm9yLXRlc3RzLTAy";

#[tokio::test]
async fn a_bad_missing_or_stale_signature_gets_401_and_stores_nothing() {
    let (world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    let (stripe, standard) = (Webhook::paid("bad"), Webhook::standard("bad", "{}"));
    let mut refused = vec![
        stripe.clone().signed_at(unix_now() - 600),
        standard.clone().signed_at(unix_now() - 600),
        standard.clone().signed_at(unix_now() + 900),
    ];
    for webhook in [stripe, standard, Webhook::github("bad", "push", "{}")] {
        let headers = webhook.headers();
        let mut tampered = headers
            .iter()
            .fold(webhook.clone(), |signed, (name, value)| {
                signed.header(name, value)
            });
        tampered.body.push(b' ');
        refused.extend([
            webhook.clone().unsigned(),
            webhook.secret(OTHER_SECRET),
            tampered,
        ]);
    }

    for webhook in &refused {
        let reply = ingest.send(webhook).await;
        assert_eq!(reply.status, 401, "{:?} got {reply:?}", webhook.headers());
        assert_eq!(
            reply.header("content-type"),
            Some("application/problem+json")
        );
    }

    // The queue is in order, so anything published before this would be stored by then.
    ingest.accept(&Webhook::paid("good")).await;
    processor.admin.event_in("good", "processed").await;
    assert_eq!(processor.admin.events("").await.len(), 1);
    assert_eq!(world.destination.requests().len(), 1);
}

#[tokio::test]
async fn during_rotation_any_signature_may_match_any_secret() {
    let (old, new) = (Provider::Stripe.secret(), OTHER_SECRET);
    let (_world, ingest, processor) =
        World::running(&format!("sources.stripe.secrets = ['{old}', '{new}']")).await;

    for (n, secrets) in [
        [old, "unknown"],
        ["unknown", old],
        [new, "unknown"],
        ["unknown", new],
    ]
    .iter()
    .enumerate()
    {
        let (webhook, now) = (Webhook::paid(&format!("evt_{n}")), unix_now());
        let [first, second] =
            secrets.map(|secret| Provider::Stripe.signature(secret, "", now, &webhook.body));
        let both = format!("{first},{}", second.split_once(',').unwrap().1);
        ingest
            .accept(&webhook.header("stripe-signature", &both))
            .await;
    }

    processor.admin.wait_for_events("", 4).await;
}

#[tokio::test]
async fn freshness_is_judged_at_receipt_and_onward_signatures_are_new() {
    let config = format!(
        "sources.stripe.tolerance = '60s'
         [effects.app]
         source = 'stripe'
         http = {{ url = '$DESTINATION', sign = 'provider', signing_secret = '{OTHER_SECRET}' }}"
    );
    let world = World::new(&config).await;
    let ingest = world.ingest().await;
    let webhook = Webhook::paid("evt_1").signed_at(unix_now() - 54);
    ingest.accept(&webhook).await;
    until(
        "the signature to go stale",
        async || ingest.send(&webhook).await,
        |reply| reply.status == 401,
    )
    .await;

    let started = unix_now();
    let _processor = world.processor().await;

    let request = &world.destination.wait_for(1).await[0];
    let fresh = |time| Provider::Stripe.signature(OTHER_SECRET, "", time, &request.body);
    let signature = request.header("stripe-signature").unwrap();
    assert!(
        (started..=unix_now()).any(|time| fresh(time) == signature),
        "{signature}"
    );
}
