use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::SignedDuration;

use super::*;
use crate::{KeyError, Rejection};

#[derive(serde::Deserialize)]
struct Vector {
    name: String,
    provider: String,
    secret: String,
    endpoint_id: Option<String>,
    headers: BTreeMap<String, String>,
    body_base64: String,
    now: i64,
    valid: bool,
    event_ids: Vec<String>,
    event_types: Vec<String>,
}

fn verify(
    provider: Provider,
    headers: &Headers,
    keys: &[Key],
    after: i64,
) -> Result<usize, Rejection> {
    let now = NOW + SignedDuration::from_secs(after);
    provider.verify(
        &Request::post(headers, b"{}"),
        keys,
        now,
        provider.defaults().tolerance,
    )
}

fn signed(provider: Provider, key: &Key) -> Headers {
    provider
        .sign(key, &Request::post(&Headers::new(), b"{}"), "e1", NOW)
        .unwrap()
}

#[test]
fn verdicts_match_the_official_libraries() {
    let mut checked = 0;
    for line in include_str!("../../testdata/signatures.jsonl").lines() {
        let vector: Vector = serde_json::from_str(line).unwrap();
        let Some(provider) = Provider::find(&vector.provider) else {
            continue;
        };
        let options = KeyOptions {
            endpoint_id: vector.endpoint_id,
        };
        let keys = [provider.key(&vector.secret, &options).unwrap()];
        let headers = Headers::from_iter(vector.headers);
        let body = BASE64.decode(vector.body_base64).unwrap();
        let request = Request::post(&headers, &body);
        let now = Timestamp::from_second(vector.now).unwrap();
        let verdict = provider.verify(&request, &keys, now, provider.defaults().tolerance);
        assert_eq!(
            verdict.is_ok(),
            vector.valid,
            "{}: {verdict:?}",
            vector.name
        );
        if vector.valid {
            let events = provider.identify(&request).unwrap().into_iter();
            let found: (Vec<_>, Vec<_>) = events.map(|event| (event.id, event.r#type)).unzip();
            assert_eq!(
                found,
                (vector.event_ids, vector.event_types),
                "{}",
                vector.name
            );
        }
        checked += 1;
    }
    assert_eq!(checked, 51);
}

#[test]
fn any_active_secret_may_match() {
    for &provider in Provider::ALL {
        let [old, new] = ["whsec_b2xk", "whsec_bmV3"].map(|secret| key(provider, secret));
        let (by_old, by_new) = (signed(provider, &old), signed(provider, &new));
        let keys = [old.until(Some(NOW)), new];
        assert_eq!(verify(provider, &by_old, &keys, 0), Ok(0));
        assert_eq!(verify(provider, &by_new, &keys, 1), Ok(1));
        assert_eq!(verify(provider, &by_old, &keys, 1), Err(Rejection::Expired));
        assert_eq!(
            verify(provider, &by_old, &keys[1..], 0),
            Err(Rejection::NoMatch)
        );
    }
}

#[test]
fn rejections_name_their_cause() {
    let keys = [key(Provider::STRIPE, "s")];
    let cause = |headers: &Headers| {
        verify(Provider::STRIPE, headers, &keys, 412)
            .unwrap_err()
            .to_string()
    };
    let with = |value| cause(&headers(&[("Stripe-Signature", value)]));
    assert_eq!(
        cause(&signed(Provider::STRIPE, &keys[0])),
        "timestamp 412 s old"
    );
    assert_eq!(
        cause(&Headers::new()),
        "the stripe-signature header is missing"
    );
    assert_eq!(
        with("v1=00"),
        "the stripe-signature header has no timestamp"
    );
    assert_eq!(
        with("t=1,v0=00"),
        "the stripe-signature header has no v1 signature"
    );
    assert_eq!(
        with("t=-9223372036854775808,v1=00"),
        "signature matches no secret"
    );
}

#[test]
fn a_challenge_is_answered_as_the_standard_library_does() {
    let keys = [key(Provider::STANDARD, "whsec_RkFLRS1rZXk=")];
    let shake =
        |headers| Provider::STANDARD.handshake(&Request::post(&headers, b""), &keys, NOW, None);
    let answer = shake(headers(&[("Webhook-Challenge", "abc")]))
        .unwrap()
        .unwrap();
    assert_eq!(
        answer.headers.get("webhook-challenge-response").unwrap(),
        b"v1,AuJplAu5XR60yny51xiV4E9ciF2ALQzRKKtczb3igho="
    );
    assert_eq!(shake(Headers::new()), None);
}

#[test]
fn an_unsigned_id_cannot_replace_the_signed_one() {
    let keys = [key(Provider::STANDARD, "whsec_b2xk")];
    let mut headers = signed(Provider::STANDARD, &keys[0]);
    headers.push("svix-id", "forged");
    assert_eq!(verify(Provider::STANDARD, &headers, &keys, 0), Ok(0));
    assert_eq!(
        identify(Provider::STANDARD, &headers, b"{}").unwrap().id,
        "e1"
    );
}

#[test]
fn unusable_secrets_are_refused() {
    let error = |secret| {
        Provider::STANDARD
            .key(secret, &KeyOptions::default())
            .unwrap_err()
    };
    assert_eq!(error("whsec_"), KeyError::Empty);
    assert!(matches!(error("not base64!"), KeyError::Malformed(_)));
    assert!(matches!(error("whpk_c2hvcnQ="), KeyError::Malformed(_)));
}

#[test]
fn signed_samples_verify_and_identify() {
    let types = [
        "invoice.paid",
        "customer.subscription.deleted",
        "payment_intent.succeeded",
        "checkout.session.completed",
        "issues.opened",
        "push",
        "any.other.type",
    ];
    for (&provider, event_type) in Provider::ALL
        .iter()
        .flat_map(|provider| types.map(|name| (provider, name)))
    {
        let keys = [key(provider, "whsec_b2xk")];
        let mut sample = provider.sample(event_type, "abc123", NOW);
        let unsigned = Request::post(&sample.headers, &sample.body);
        let signature = provider
            .sign(&keys[0], &unsigned, &sample.event_id, NOW)
            .unwrap();
        sample.headers.extend(signature);
        let request = Request::post(&sample.headers, &sample.body);
        assert_eq!(provider.verify(&request, &keys, NOW, None), Ok(0));
        let event = identify(provider, &sample.headers, &sample.body).unwrap();
        assert_eq!((event.id, &*event.r#type), (sample.event_id, event_type));
    }
}
