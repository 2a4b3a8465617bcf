use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, Ed25519KeyPair};

use super::*;
use crate::Rejection;

fn secrets(provider: Provider) -> Vec<String> {
    let random = SystemRandom::new();
    let pem = |der: &[u8]| {
        format!(
            "-----BEGIN PRIVATE KEY-----\r\n{}\r\n-----END PRIVATE KEY-----",
            BASE64.encode(der)
        )
    };
    match provider.name() {
        "sendgrid" => vec![pem(EcdsaKeyPair::generate_pkcs8(
            &ECDSA_P256_SHA256_ASN1_SIGNING,
            &random,
        )
        .unwrap()
        .as_ref())],
        "discord" => vec![pem(Ed25519KeyPair::generate_pkcs8(&random)
            .unwrap()
            .as_ref())],
        "adyen" => vec!["00FF".into()],
        "gitlab" => vec!["whsec_b2xk".into(), "a token".into()],
        "standard" => vec![
            "whsec_b2xk".into(),
            format!("whsk_{}", BASE64.encode([7; 64])),
        ],
        _ => vec!["whsec_b2xk".into()],
    }
}

/// Signs a sample, or `body` in its place, and gives what a receiver makes of it.
fn round_trip(
    provider: Provider,
    key: Key,
    kind: &str,
    body: Option<Vec<u8>>,
) -> Result<Vec<Event>, Rejection> {
    let mut sample = provider.sample(kind, "abc123", NOW);
    let body = body.unwrap_or(sample.body);
    let url = Some("https://example.com/in/a");
    let request = Request {
        url,
        ..Request::post(&sample.headers, &body)
    };
    let signed = provider
        .sign(&key, &request, &sample.event_id, NOW)
        .unwrap();
    sample.headers.replace(signed.headers);
    let (query, body) = (
        signed.query.unwrap_or_default(),
        signed.body.unwrap_or(body),
    );
    let request = Request {
        url,
        query: &query,
        ..Request::post(&sample.headers, &body)
    };
    let keys = [key];
    assert_eq!(provider.handshake(&request, &keys, NOW, None), None);
    provider.verify(&request, &keys, NOW, provider.defaults().tolerance)?;
    Ok(provider.identify(&request).unwrap())
}

#[test]
fn every_providers_sample_verifies_and_identifies() {
    for &provider in Provider::ALL
        .iter()
        .filter(|provider| **provider != Provider::CUSTOM)
    {
        for secret in secrets(provider) {
            let kind = provider.defaults().sample_type;
            let events = round_trip(provider, key(provider, &secret), kind, None)
                .unwrap_or_else(|error| panic!("{}: {error:?}", provider.name()));
            let [event] = &events[..] else {
                panic!("{provider:?}: {events:?}")
            };
            assert_eq!((&*event.r#type, &event.unreadable), (kind, &None));
            assert_eq!(
                event.time,
                provider.gives_time().then_some(NOW),
                "{provider:?}"
            );
            assert_eq!(
                event.object_id.is_some(),
                provider.gives_object_id() && kind != "push",
                "{provider:?}"
            );
            // An element is signed inside an array again.
            if event.body.is_some() {
                let again = round_trip(provider, key(provider, &secret), kind, event.body.clone());
                assert_eq!(again.unwrap(), events);
            }
        }
    }
}

#[test]
fn samples_take_any_type() {
    let types = [
        "customer.subscription.deleted",
        "payment_intent.succeeded",
        "checkout.session.completed",
        "issues.opened",
        "a.\"b\"",
    ];
    for provider in [Provider::STRIPE, Provider::GITHUB, Provider::STANDARD] {
        for kind in types {
            assert_eq!(
                round_trip(provider, key(provider, "whsec_b2xk"), kind, None).unwrap()[0].r#type,
                kind
            );
        }
    }
}
