//! Missed GitHub deliveries.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use hookwell_standin::Reply;
use hookwell_tests::{Webhook, World, openssl, unix_now};
use jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::{PrivatePkcs1KeyDer, pem::PemObject};
use serde_json::{Value, json};

use super::{HOUR, Scene, outcome};
use crate::common::text;

async fn scene(api: &str) -> Scene {
    let source = format!(
        "[sources.github]\ntypes = ['push', 'issues.opened']\napi = {{ {api}, $API }}\nreconcile = true"
    );
    let scene = Scene::new(&format!("{}{source}", World::FORWARD_ALL)).await;
    scene.last_read(24 * HOUR).await;
    scene
}

fn log(scene: &Scene, guid: &str, event: &str, payload: Value, age: i64) {
    let at = Timestamp::from_second(unix_now() - age).unwrap();
    scene
        .api
        .state()
        .github
        .add_delivery(guid, event, payload, at);
}

#[tokio::test]
async fn a_repository_hooks_missed_deliveries_are_recovered_from_its_log() {
    let scene = scene("token = '$TOKEN', repo = 'acme/shop', hook_id = 7").await;
    for n in 0..150 {
        log(
            &scene,
            &format!("unwanted_{n}"),
            "issues",
            json!({ "action": "closed" }),
            2 * HOUR,
        );
        log(
            &scene,
            &format!("history_{n}"),
            "push",
            json!({}),
            48 * HOUR,
        );
    }
    let issue = json!({ "action": "opened", "issue": { "id": 3850000000000000001_u64 } });
    log(&scene, "missed", "issues", issue.clone(), 3 * HOUR);
    log(&scene, "missed", "issues", issue.clone(), HOUR);
    log(&scene, "arrived", "push", json!({}), HOUR);
    log(&scene, "without_payload", "push", Value::Null, HOUR);
    scene
        .ingest
        .accept(&Webhook::github("arrived", "push", "{}"))
        .await;
    scene.world.settle(1).await;
    let mut once = vec![Reply::github_limit(unix_now() + 1)];
    scene
        .api
        .meddle(move |_, reply| once.pop().unwrap_or(reply));

    assert_eq!(outcome(&scene.pass("github").await), ("retried", 200, 2));
    assert_eq!(scene.performed(3).await, ["arrived", "missed"]);
    let sent = &scene.world.destination.requests()[1];
    assert_eq!(
        (sent.json(), sent.header("x-github-event")),
        (issue, Some("issues"))
    );
    assert_eq!(
        scene.processor.admin.event_in("missed", "reconciled").await["object_id"],
        "3850000000000000001"
    );
    assert!(
        text(&scene.processor.admin.events("state=failed").await[0]["reason"]).contains("payload")
    );
    assert!(
        scene
            .api
            .state()
            .calls
            .iter()
            .all(|call| call.path.starts_with("/repos/acme/shop/hooks/7/deliveries"))
    );
}

#[tokio::test]
async fn an_app_signs_in_with_a_jwt() {
    let directory = tempfile::tempdir().unwrap();
    openssl(directory.path(), "genrsa -traditional -out app.pem 2048");
    let pem = directory.path().join("app.pem");
    let scene = scene(&format!("app_id = 42, private_key = {{ file = {pem:?} }}")).await;
    log(&scene, "missed", "push", json!({}), HOUR);
    assert_eq!(outcome(&scene.pass("github").await), ("clean", 1, 1));

    let call = scene.api.state().calls.pop().unwrap();
    let jwt = call
        .header("authorization")
        .unwrap()
        .trim_start_matches("Bearer ");
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    let decode = |text: &str| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
    let key = RsaKeyPair::from_der(
        PrivatePkcs1KeyDer::from_pem_file(pem)
            .unwrap()
            .secret_pkcs1_der(),
    )
    .unwrap();
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public())
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    let (issued, expires) = (
        claims["iat"].as_i64().unwrap(),
        claims["exp"].as_i64().unwrap(),
    );
    assert!(
        claims["iss"] == "42"
            && issued < unix_now()
            && unix_now() < expires
            && expires - issued <= 600,
        "{claims}"
    );
}

#[tokio::test]
async fn a_next_link_to_another_origin_is_not_followed() {
    let scene = scene("token = '$TOKEN', org = 'acme', hook_id = 7").await;
    log(&scene, "missed", "push", json!({}), HOUR);
    let elsewhere = hookwell_tests::Destination::start().await;
    let link = format!(r#"<{}/deliveries>; rel="next""#, elsewhere.url);
    scene
        .api
        .meddle(move |_, reply| reply.header("link", &link));

    let pass = scene.pass("github").await;
    assert!(
        pass["state"] == "failed" && text(&pass["error"]).contains("another origin"),
        "{pass}"
    );
    assert!(elsewhere.requests().is_empty());
    assert_eq!(
        scene.api.state().calls[0].path,
        "/orgs/acme/hooks/7/deliveries"
    );
}

#[tokio::test]
async fn a_delivery_that_cannot_be_read_fails_the_pass_but_hides_no_older_one() {
    let scene = scene("token = '$TOKEN', repo = 'acme/shop', hook_id = 7").await;
    log(&scene, "older", "push", json!({}), 2 * HOUR);
    log(&scene, "broken", "push", json!({}), HOUR);
    let mut once = vec![Reply::error(404, "")];
    scene.api.meddle(move |call, reply| {
        once.pop_if(|_| call.path.contains("/deliveries/"))
            .unwrap_or(reply)
    });

    assert_eq!(outcome(&scene.pass("github").await), ("failed", 2, 1));
    assert_eq!(scene.performed(1).await, ["older"]);

    // A pass over less than what is unread leaves the incident open.
    let open = "incidents where kind = 'failed_pass' and closed_at is null";
    let since = Timestamp::from_second(unix_now() - HOUR / 2).unwrap();
    let narrow = scene
        .processor
        .admin
        .pass(json!({ "source": "github", "since": since }))
        .await;
    assert_eq!(
        (outcome(&narrow).0, scene.world.ledger(open).await),
        ("clean", 1)
    );
    assert_eq!(outcome(&scene.pass("github").await), ("clean", 2, 1));
    assert_eq!(scene.world.ledger(open).await, 0);
}
