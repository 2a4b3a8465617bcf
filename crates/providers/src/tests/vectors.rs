use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use super::*;

#[derive(serde::Deserialize)]
struct Vector {
    name: String,
    provider: String,
    secret: String,
    endpoint_id: Option<String>,
    verify_token: Option<String>,
    method: String,
    url: String,
    headers: BTreeMap<String, String>,
    body_base64: String,
    now: i64,
    valid: bool,
    handshake: Option<Value>,
    event_ids: Vec<String>,
    event_types: Vec<String>,
}

#[test]
fn verdicts_match_the_official_libraries() {
    let lines = include_str!("../../testdata/signatures.jsonl").lines();
    assert_eq!(
        lines
            .map(|line| check(serde_json::from_str(line).unwrap()))
            .count(),
        203
    );
}

fn check(vector: Vector) {
    let (name, provider) = (&vector.name, Provider::find(&vector.provider).unwrap());
    let options = KeyOptions {
        endpoint_id: vector.endpoint_id,
        verify_token: vector.verify_token,
        signature: None,
    };
    let keys = [provider.key(&vector.secret, &options).expect(name)];
    let (headers, body) = (
        Headers::from_iter(vector.headers),
        BASE64.decode(vector.body_base64).unwrap(),
    );
    let (url, query) = vector.url.split_once('?').unwrap_or((&vector.url, ""));
    let request = Request {
        method: &vector.method,
        url: Some(url),
        query,
        headers: &headers,
        body: &body,
    };
    let now = Timestamp::from_second(vector.now).unwrap();
    let tolerance = match name.starts_with("paddle/edge-") {
        true => Some(Duration::from_secs(5)),
        false => provider.defaults().tolerance,
    };

    if let Some(answer) = provider.handshake(&request, &keys, now, tolerance) {
        assert_eq!(
            (answer.is_ok(), vector.handshake.is_some()),
            (vector.valid, vector.valid),
            "{name}"
        );
        if let Some((answer, due)) = answer.ok().zip(vector.handshake) {
            assert_eq!(answer.status, due["status"], "{name}");
            match due["body"].as_str() {
                Some(body) => assert_eq!(answer.body, body.as_bytes(), "{name}"),
                None => assert_eq!(
                    serde_json::from_slice::<Value>(&answer.body).unwrap(),
                    due["json"],
                    "{name}"
                ),
            }
        }
        return;
    }
    let verdict = provider.verify(&request, &keys, now, tolerance);
    assert_eq!(
        (verdict.is_ok(), vector.handshake),
        (vector.valid, None),
        "{name}: {verdict:?}"
    );
    if !vector.valid || vector.method == "GET" {
        return;
    }
    let events = provider.identify(&request).expect(name).into_iter();
    let (mut ids, types): (Vec<_>, Vec<_>) = events.map(|event| (event.id, event.r#type)).unzip();
    // These providers' own ids can stand for two events, so Hookwell's may go on after them.
    if matches!(&*vector.provider, "hubspot" | "adyen") {
        for (id, start) in ids
            .iter_mut()
            .zip(&vector.event_ids)
            .filter(|(id, start)| id.starts_with(&format!("{start}:")))
        {
            id.truncate(start.len());
        }
    }
    assert!(
        vector.event_ids.is_empty() || ids == vector.event_ids,
        "{name}: {ids:?}"
    );
    assert!(
        vector.event_types.is_empty() || types == vector.event_types,
        "{name}: {types:?}"
    );
}
