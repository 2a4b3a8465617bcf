//! What is particular to providers: signed URLs, batches, made-up ids, and sources described in the config.

use base64::{Engine, prelude::BASE64_STANDARD};
use hookwell_tests::{Ingest, Reply, Webhook, World, client, openssl, unix_now, until};
use ring::hmac;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::common::{each, text};

const TWILIO: &str = "
ingest.public_url = 'https://hooks.example/'
sources.sms = { provider = 'twilio', secrets = 'token' }
effects.app = { source = 'sms', http.url = '$DESTINATION' }
";

fn mac(algorithm: hmac::Algorithm, key: &str, text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(algorithm, key.as_bytes()), text.as_bytes())
}

/// Over a bare socket, since an HTTP client would encode the query in its own way. Gives the whole response.
async fn twilio(ingest: &Ingest, method_and_target: &str, form: &str, signed: &str) -> String {
    let signature =
        BASE64_STANDARD.encode(mac(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, "token", signed));
    let request = format!(
        "{method_and_target} HTTP/1.1\r\nhost: internal:8080\r\nconnection: close\r\nx-twilio-signature: {signature}\r\n\
         content-type: application/x-www-form-urlencoded\r\ncontent-length: {}\r\n\r\n{form}",
        form.len()
    );
    let mut stream = TcpStream::connect(ingest.url.trim_start_matches("http://"))
        .await
        .unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

#[tokio::test]
async fn a_signed_url_is_the_public_one_with_its_query_as_sent_and_its_fields_in_order() {
    let world = World::new(TWILIO).await;
    let ingest = world.ingest().await;
    for (target, form, signed, status) in [
        ("/in/sms", "A=1", "https://hooks.example/in/smsA1", 200),
        ("/in/sms", "A=1", "https://hooks.example:443/in/smsA1", 200),
        ("/in/sms", "A=1", "http://internal:8080/in/smsA1", 401),
        (
            "/in/sms?town=a'b",
            "A=1",
            "https://hooks.example/in/sms?town=a'bA1",
            200,
        ),
        (
            "/in/sms?town=a'b",
            "A=1",
            "https://hooks.example/in/sms?town=a%27bA1",
            401,
        ),
        (
            "/in/sms",
            "Addr=2&Addr=1",
            "https://hooks.example/in/smsAddr1Addr2",
            200,
        ),
        (
            "/in/sms",
            "ReasonCode=x&Reason=P",
            "https://hooks.example/in/smsReasonPReasonCodex",
            200,
        ),
        (
            "/in/sms",
            "ReasonCode=x&Reason=P",
            "https://hooks.example/in/smsReasonCodexReasonP",
            401,
        ),
    ] {
        let response = twilio(&ingest, &format!("POST {target}"), form, signed).await;
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")),
            "{signed}: {response}"
        );
        assert_eq!(response.ends_with("<Response/>"), status == 200);
    }
}

#[tokio::test]
async fn each_status_of_one_message_is_an_event_whether_it_comes_by_post_or_get() {
    let (world, ingest, processor) = World::running(TWILIO).await;
    let form = |status| format!("MessageSid=SM1&MessageStatus={status}");
    for status in ["sent", "delivered"] {
        let signed = format!("https://hooks.example/in/smsMessageSidSM1MessageStatus{status}");
        twilio(&ingest, "POST /in/sms", &form(status), &signed).await;
    }
    for target in ["delivered", "read"].map(|status| format!("/in/sms?{}", form(status))) {
        twilio(
            &ingest,
            &format!("GET {target}"),
            "",
            &format!("https://hooks.example{target}"),
        )
        .await;
    }
    world.settle(3).await;
    let events = Value::from(processor.admin.events("object_id=SM1").await);
    assert_eq!(
        each(&events, "type"),
        json!(["message.read", "message.delivered", "message.sent"])
    );
    assert_eq!(each(&events, "deliveries"), json!([1, 2, 1]));
    assert!(
        world
            .destination
            .requests()
            .iter()
            .any(|request| *request.body == *form("read").as_bytes())
    );
}

#[tokio::test]
async fn a_batch_is_split_and_each_event_is_deduplicated_by_its_own_id() {
    let mut world = World::new("").await;
    openssl(
        world.directory(),
        "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out private.pem",
    );
    openssl(
        world.directory(),
        "pkey -in private.pem -pubout -out public.pem",
    );
    world.configure(
        "sources.mail = { provider = 'sendgrid', secrets = { file = 'public.pem' }, types = ['delivered', 'open', 'click'] }
        effects.app = { source = 'mail', http.url = '$DESTINATION' }",
    );
    let (ingest, _processor) = world.services().await;
    let element = |kind| {
        format!(r#"{{ "sg_event_id": "{kind}", "event": "{kind}", "sg_message_id": "m\u001B" }}"#)
    };
    let send = [
        "send",
        "mail",
        "--file",
        "batch.json",
        "--url",
        &ingest.url,
        "--signing-key",
        "private.pem",
    ];
    for kinds in [
        ["processed", "delivered", "open"],
        ["open", "click", "click"],
    ] {
        let batch = format!("[{}\r\n]\r\n", kinds.map(element).join(",\r\n"));
        std::fs::write(world.directory().join("batch.json"), batch).unwrap();
        world.cli(None, &send).await.success();
    }
    world.settle(3).await;
    let mut bodies: Vec<_> = world
        .destination
        .requests()
        .iter()
        .map(|request| String::from_utf8_lossy(&request.body).into_owned())
        .collect();
    bodies.sort();
    assert_eq!(bodies, ["click", "delivered", "open"].map(element));
    assert!(
        world
            .cli(None, &send[..6])
            .await
            .stderr
            .contains("takes the private key")
    );
}

/// A second Hookwell stands in for the handler that verifies as the provider's library would.
#[tokio::test]
async fn every_provider_can_be_sent_and_signed_onward() {
    let (mut first, mut second) = (World::new("").await, World::new("").await);
    openssl(
        first.directory(),
        "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out sendgrid.pem",
    );
    openssl(
        first.directory(),
        "genpkey -algorithm ed25519 -out discord.pem",
    );
    let names =
        "shopify slack paddle twilio gitlab square adyen sendgrid hubspot linear zoom meta discord"
            .split(' ');
    let directory = first.directory().to_owned();
    let secret = |name: &str, literal: &str| match name {
        "sendgrid" | "discord" => format!("{{ file = '{}/{name}.pem' }}", directory.display()),
        _ => format!("'{literal}'"),
    };
    let config = |url: &str, literal: &str| {
        let source = |name| {
            format!(
                "sources.{name} = {{ provider = '{name}', secrets = {}{} }}\n",
                secret(name, literal),
                if name == "meta" {
                    ", verify_token = 'unused'"
                } else {
                    ""
                }
            )
        };
        format!(
            "ingest.public_url = '{url}'\n{}",
            names.clone().map(source).collect::<String>()
        )
    };
    let (handler, ledger) = second.services().await;
    second.configure(&config(&handler.url, "bb"));
    handler.reconfigure(&second);
    handler.wait_reloads("applied", 1).await;
    let effect = |name| {
        let (url, secret) = (&handler.url, secret(name, "bb"));
        format!(
            "effects.{name} = {{ source = '{name}', http = {{ url = '{url}/in/{name}', sign = 'provider', signing_secret = {secret} }} }}\n"
        )
    };
    first.configure(
        &(config("https://hooks.example", "aa") + &names.clone().map(effect).collect::<String>()),
    );
    let (ingest, processor) = first.services().await;

    for name in names.clone() {
        first
            .cli(None, &["send", name, "--times", "2", "--url", &ingest.url])
            .await
            .success();
    }
    for name in names {
        let filter = format!("source={name}");
        let done = |events: &Vec<Value>| {
            events
                .iter()
                .any(|event| event["deliveries"] == 2 && event["state"] == "processed")
        };
        let sent = until(name, async || processor.admin.events(&filter).await, done).await;
        let relayed = ledger.admin.wait_for_events(&filter, 1).await;
        assert_eq!(
            (&relayed[0]["type"], &relayed[0]["event_id"]),
            (&sent[0]["type"], &sent[0]["event_id"])
        );
    }
}

#[tokio::test]
async fn custom_sources_verify_as_described_and_overrides_say_what_an_event_is() {
    let (world, ingest, processor) = World::running(
        "[sources.pay]
        provider = 'custom'
        secrets = 'key'
        signature = { header = 'X-Proof', prefix = 'v1=', algorithm = 'hmac-sha512', signed = '{header:X-Shop}.{timestamp}.{body}', timestamp_header = 'X-Time' }
        event = { id = '[headers[\"x-shop\"], payload.n]', type = 'payload.kind', object_id = 'payload.order', time = 'payload.at' }
        [sources]
        basic = { provider = 'custom', secrets = 'me:pw', signature.algorithm = 'basic', event.id = 'payload.id' }
        token = { provider = 'custom', secrets = 'pw', signature = { algorithm = 'token', header = 'X-Key' }, event.id = 'payload.id' }
        stripe.event.id = 'payload.snapshot_event | default(event.id)'
        [effects]
        app = { source = ['pay', 'token'], http.url = '$DESTINATION' }",
    )
    .await;
    let post = |source: &str, body: &str| {
        client()
            .post(format!("{}/in/{source}", ingest.url))
            .body(body.to_owned())
    };
    let pay = async |body: &str, shop: &str, time: i64| {
        let proof = format!(
            "v1={}",
            hex::encode(mac(hmac::HMAC_SHA512, "key", &format!("a.{time}.{body}")))
        );
        Reply::to(
            post("pay", body)
                .header("x-proof", proof)
                .header("x-shop", shop)
                .header("x-time", time),
        )
        .await
        .status
    };
    let body = r#"{"n": 7, "kind": "order.paid", "order": "o1", "at": 1790000000000}"#;
    assert_eq!(
        [
            pay(body, "b", unix_now()).await,
            pay(body, "a", unix_now() - 900).await
        ],
        [401, 401]
    );
    assert_eq!(
        [
            pay(body, "a", unix_now()).await,
            pay("{}", "a", unix_now()).await
        ],
        [200, 200]
    );
    let event = &processor
        .admin
        .wait_for_events("type=order.paid&state=processed", 1)
        .await[0];
    assert_eq!(
        json!([event["event_id"], event["object_id"], event["time"]]),
        json!([r#"["a","7"]"#, "o1", "2026-09-21T14:13:20Z"])
    );
    let failed = &processor.admin.wait_for_events("state=failed", 1).await[0];
    assert!(text(&failed["reason"]).contains("payload.n"), "{failed}");
    let forwarded = &world.destination.requests()[0];
    assert_eq!(
        (forwarded.header("x-shop"), forwarded.header("x-proof")),
        (Some("a"), None)
    );

    for (password, status) in [("pw", 200), ("p", 401)] {
        assert_eq!(
            Reply::to(post("basic", r#"{"id":1}"#).basic_auth("me", Some(password)))
                .await
                .status,
            status
        );
        assert_eq!(
            Reply::to(post("token", r#"{"id":1}"#).header("x-key", password))
                .await
                .status,
            status
        );
    }
    assert_eq!(world.destination.wait_for(2).await[1].header("x-key"), None);

    ingest.accept(&Webhook::paid("evt_1")).await;
    ingest
        .accept(&Webhook::stripe_raw(
            r#"{"id": "evt_thin", "type": "v1.a", "snapshot_event": "evt_1"}"#,
        ))
        .await;
    let look = async || processor.admin.events("source=stripe").await;
    until("twins to be one event", look, |events| {
        events.len() == 1 && events[0]["deliveries"] == 2
    })
    .await;
}
