//! Standard Webhooks, also under Svix's header names: v1 (HMAC), v1a and v2a (Ed25519).

use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, STANDARD_NO_PAD};
use jiff::Timestamp;
use ring::{digest, signature};
use serde_json::Value;

use crate::key::Material;
use crate::scheme::Scheme;
use crate::verify::{Check, required, same, unix_seconds};
use crate::{
    Answer, Defaults, Event, Headers, Key, KeyError, KeyOptions, Lifecycle, Rejection, Request,
    Sample, Unreadable, json, safe_text, samples,
};

/// The headers for the id, the timestamp and the signatures.
type Names = [&'static str; 3];
const WEBHOOK: Names = ["webhook-id", "webhook-timestamp", "webhook-signature"];
const SVIX: Names = ["svix-id", "svix-timestamp", "svix-signature"];

/// Each v1a signature costs a pass over the body, so a stranger must not choose how many.
const MAX_SIGNATURES: usize = 16;

pub(crate) struct Standard;

impl Scheme for Standard {
    fn name(&self) -> &'static str {
        "standard"
    }

    fn defaults(&self) -> Defaults {
        Defaults::usual("user.created")
    }

    fn key(&self, secret: &str, options: &KeyOptions) -> Result<Key, KeyError> {
        let decode = |text: &str| STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok();
        if let Some(public) = secret.strip_prefix("whpk_") {
            let public = decode(public)
                .and_then(|bytes| bytes.try_into().ok())
                .ok_or(KeyError::Malformed("`whpk_` and then 32 bytes in base64"))?;
            return Ok(Key::new(Material::Ed25519 {
                public,
                endpoint_id: options.endpoint_id.clone(),
            }));
        }
        let bytes = decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok_or(
            KeyError::Malformed("`whsec_` and then base64, as from `openssl rand -base64 32`"),
        )?;
        Key::shared(&bytes)
    }

    fn handshake(
        &self,
        request: &Request<'_>,
        check: &Check<'_>,
    ) -> Option<Result<Answer, Rejection>> {
        let challenge = request.headers.get("webhook-challenge")?;
        let response = (check.keys.iter())
            .filter(|key| key.is_active(check.now))
            .find_map(|key| respond(key, challenge))
            .ok_or(Rejection::Malformed {
                header: "webhook-challenge",
                problem: "needs an active secret, or a public key with an endpoint_id",
            });
        Some(response.map(|response| {
            Answer::ok(Headers::from_iter([(
                "webhook-challenge-response",
                response,
            )]))
        }))
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection> {
        let [id_name, time_name, list_name] = names(request.headers);
        let list = required(request.headers, list_name)?;
        let id = required(request.headers, id_name)?;
        let time = required(request.headers, time_name)?;
        let signed_at = unix_seconds(time).ok_or(Rejection::Malformed {
            header: time_name,
            problem: "is not in Unix seconds",
        })?;
        if entries(list).count() > MAX_SIGNATURES {
            return Err(Rejection::Malformed {
                header: list_name,
                problem: "has more than 16 signatures",
            });
        }
        let index = check.signer(|key| signed(key, &[id, b".", time, b".", request.body], list))?;
        check.not_too_old(signed_at)?;
        check.not_too_new(signed_at)?;
        Ok(index)
    }

    fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        let [id_name, ..] = names(request.headers);
        let id = request
            .headers
            .filled(id_name)
            .ok_or(Unreadable::MissingHeader(id_name))?;
        let mut event = Event {
            id: safe_text(id),
            r#type: Event::UNKNOWN_TYPE.to_owned(),
            ..Event::default()
        };
        // The specification only recommends these fields, and does not even require JSON.
        if let Ok([event_type, time, object]) =
            json::pick(request.body, [&["type"], &["timestamp"], &["data", "id"]])
        {
            event.r#type = event_type.text().unwrap_or(event.r#type);
            event.lifecycle = Lifecycle::of_type(&event.r#type);
            event.time = time.time();
            event.object_id = object.text();
        }
        Ok(vec![event])
    }

    fn object_pointer(&self, _: &Headers, payload: &Value) -> &'static str {
        if payload.get("data").is_some() {
            "/data"
        } else {
            ""
        }
    }

    fn id_header(&self) -> Option<&'static str> {
        Some(WEBHOOK[0])
    }

    fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        event_id: &str,
        time: Timestamp,
    ) -> Result<Headers, KeyError> {
        let time = time.as_second().to_string();
        let mac = key.mac(&[
            event_id.as_bytes(),
            b".",
            time.as_bytes(),
            b".",
            request.body,
        ])?;
        let list = format!("v1,{}", BASE64.encode(mac));
        let values = [event_id, &time, &list];
        let mut headers: Headers = WEBHOOK.into_iter().zip(values).collect();
        // A handler written for a Svix sender may read only these.
        if request.headers.get(SVIX[0]).is_some() {
            headers.extend(SVIX.into_iter().zip(values));
        }
        Ok(headers)
    }

    fn sample(&self, event_type: &str, id: &str, time: Timestamp) -> Sample {
        samples::standard(event_type, id, time)
    }
}

/// One family for all three headers, so that the id that is stored is the id that was signed.
fn names(headers: &Headers) -> Names {
    if headers.get(SVIX[2]).is_some() {
        SVIX
    } else {
        WEBHOOK
    }
}

fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b' ')
        .filter(|entry| !entry.is_empty())
}

fn signed(key: &Key, parts: &[&[u8]], list: &[u8]) -> bool {
    let given = |version: &'static [u8]| {
        entries(list).filter_map(move |entry| BASE64.decode(entry.strip_prefix(version)?).ok())
    };
    let Material::Ed25519 {
        public,
        endpoint_id,
    } = &key.material
    else {
        return key
            .mac(parts)
            .is_ok_and(|mac| given(b"v1,").any(|given| same(mac.as_ref(), &given)));
    };
    let public = signature::UnparsedPublicKey::new(&signature::ED25519, public);
    let any = |version, message: &[u8]| {
        given(version).any(|given| public.verify(message, &given).is_ok())
    };
    let message = parts.concat();
    match endpoint_id {
        // v1a would accept a delivery that was meant for another endpoint.
        Some(endpoint_id) => {
            let bound = [endpoint_id.as_bytes(), b".", &message].concat();
            any(b"v2a,", digest::digest(&digest::SHA256, &bound).as_ref())
        }
        None => any(b"v1a,", &message),
    }
}

/// Answers with a derived key, so that a challenge cannot be used to get a delivery signed.
fn respond(key: &Key, challenge: &[u8]) -> Option<String> {
    let (version, base) = match &key.material {
        Material::Shared { .. } => ("v1", key.clone()),
        Material::Ed25519 {
            public,
            endpoint_id,
        } => {
            let bytes = [&public[..], b".", endpoint_id.as_ref()?.as_bytes()].concat();
            ("v2a", Key::shared(&bytes).ok()?)
        }
    };
    let derived = Key::shared(base.mac(&[b"wev-v1"]).ok()?.as_ref()).ok()?;
    Some(format!(
        "{version},{}",
        BASE64.encode(derived.mac(&[challenge]).ok()?)
    ))
}
