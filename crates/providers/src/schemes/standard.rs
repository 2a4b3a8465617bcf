//! Standard Webhooks, also under Svix's header names: v1 (HMAC), v1a and v2a (Ed25519).

use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, STANDARD_NO_PAD};
use jiff::Timestamp;
use ring::digest;

use crate::key::Material;
use crate::preset::Preset;
use crate::sample::Template;
use crate::scheme::Scheme;
use crate::shape::{At::Body, Shape};
use crate::verify::{Check, required, same, unix_seconds};
use crate::{
    Answer, Defaults, Event, Headers, Key, KeyError, KeyOptions, Rejection, Request, Unreadable,
    safe_text,
};

/// The headers for the id, the timestamp and the signatures.
type Names = [&'static str; 3];
pub(super) const WEBHOOK: Names = ["webhook-id", "webhook-timestamp", "webhook-signature"];
const SVIX: Names = ["svix-id", "svix-timestamp", "svix-signature"];

/// Checking a v1a signature reads the whole body, so the number checked for one request is limited.
const MAX_SIGNATURES: usize = 16;

const PRESET: Preset = Preset {
    shape: Shape {
        r#type: &[Body(&["type"])],
        object_id: &[Body(&["data", "id"])],
        time: &[Body(&["timestamp"])],
        object: &["/data"],
        ..Shape::BARE
    },
    sample: Template {
        event_id: "msg_$ID",
        headers: &[],
        body: r#"{"type": "$TYPE", "timestamp": "$TIME", "data": {"id": "$NOUN_$ID", "email": "customer@example.com"}}"#,
    },
    ..Preset::new(
        "standard",
        Defaults {
            lower_case_headers: true,
            ..Defaults::usual("user.created").redelivers_for(3)
        },
    )
};

pub(crate) struct Standard;

impl Scheme for Standard {
    fn preset(&self) -> &Preset {
        &PRESET
    }

    fn key(&self, secret: &str, _: &KeyOptions) -> Result<Key, KeyError> {
        let decode = |text: &str| STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok();
        if let Some(public) = secret.strip_prefix("whpk_") {
            let public = decode(public).filter(|bytes| bytes.len() == 32);
            let key = public.and_then(|bytes| Key::ed25519(&bytes));
            return key.ok_or(KeyError::Malformed("`whpk_` and then 32 bytes in base64"));
        }
        if let Some(private) = secret.strip_prefix("whsk_") {
            let key = decode(private).and_then(|bytes| Key::ed25519_seed(bytes.get(..32)?));
            return key.ok_or(KeyError::Malformed(
                "`whsk_` and then 32 or 64 bytes in base64",
            ));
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
            .ok_or_else(|| {
                Rejection::malformed(
                    "webhook-challenge",
                    "needs an active secret, or a public key with an endpoint_id",
                )
            });
        Some(response.map(|response| {
            Answer::ok(Headers::from_iter([(
                "webhook-challenge-response",
                response,
            )]))
        }))
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection> {
        verify(names(request.headers), request, check)
    }

    fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        let [id_name, ..] = names(request.headers);
        let id = request
            .headers
            .filled(id_name)
            .ok_or(Unreadable::MissingHeader(id_name))?;
        // The specification only recommends the body's fields, and does not even require JSON.
        let event = PRESET
            .shape
            .event(request.headers, request.body)
            .unwrap_or_else(|_| Event {
                r#type: Event::UNKNOWN_TYPE.to_owned(),
                ..Event::default()
            });
        Ok(vec![Event {
            id: safe_text(id),
            ..event
        }])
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
        let parts = [
            event_id.as_bytes(),
            b".",
            time.as_bytes(),
            b".",
            request.body,
        ];
        let (version, signature) = match (&key.material, &key.options.endpoint_id) {
            (Material::Ed25519 { .. }, Some(endpoint_id)) => {
                ("v2a", key.sign(bound(endpoint_id, &parts).as_ref())?)
            }
            (Material::Ed25519 { .. }, None) => ("v1a", key.sign(&parts.concat())?),
            _ => ("v1", key.mac(&parts)?.as_ref().to_vec()),
        };
        let list = format!("{version},{}", BASE64.encode(signature));
        let values = [event_id, &time, &list];
        let mut headers: Headers = WEBHOOK.into_iter().zip(values).collect();
        // A handler written for a Svix sender may read only these.
        if request.headers.get(SVIX[0]).is_some() {
            headers.extend(SVIX.into_iter().zip(values));
        }
        Ok(headers)
    }
}

pub(super) fn verify(
    [id_name, time_name, list_name]: Names,
    request: &Request<'_>,
    check: &Check<'_>,
) -> Result<usize, Rejection> {
    let list = required(request.headers, list_name)?;
    let id = required(request.headers, id_name)?;
    let time = required(request.headers, time_name)?;
    let signed_at = unix_seconds(time)
        .ok_or_else(|| Rejection::malformed(time_name, "is not in Unix seconds"))?;
    if entries(list).count() > MAX_SIGNATURES {
        return Err(Rejection::malformed(
            list_name,
            "has more than 16 signatures",
        ));
    }
    let index = check.signer(|key| signed(key, &[id, b".", time, b".", request.body], list))?;
    check.recent(signed_at)?;
    Ok(index)
}

/// Takes all three headers from the same family of names, so that the id that is stored is the id that was signed.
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
    if !matches!(key.material, Material::Ed25519 { .. }) {
        return key
            .mac(parts)
            .is_ok_and(|mac| given(b"v1,").any(|given| same(mac.as_ref(), &given)));
    }
    let any = |version, message: &[u8]| given(version).any(|given| key.verifies(message, &given));
    match &key.options.endpoint_id {
        // v1a would accept a delivery that was meant for another endpoint.
        Some(endpoint_id) => any(b"v2a,", bound(endpoint_id, parts).as_ref()),
        None => any(b"v1a,", &parts.concat()),
    }
}

/// What v2a signs.
fn bound(endpoint_id: &str, parts: &[&[u8]]) -> digest::Digest {
    digest::digest(
        &digest::SHA256,
        &[endpoint_id.as_bytes(), b".", &parts.concat()].concat(),
    )
}

/// Answers with a derived key, so that a challenge cannot be used to get a delivery signed.
fn respond(key: &Key, challenge: &[u8]) -> Option<String> {
    let (version, base) = match &key.material {
        Material::Ed25519 { public, .. } => {
            let bytes = [
                &public[..],
                b".",
                key.options.endpoint_id.as_ref()?.as_bytes(),
            ]
            .concat();
            ("v2a", Key::shared(&bytes).ok()?)
        }
        _ => ("v1", key.clone()),
    };
    let derived = Key::shared(base.mac(&[b"wev-v1"]).ok()?.as_ref()).ok()?;
    Some(format!(
        "{version},{}",
        BASE64.encode(derived.mac(&[challenge]).ok()?)
    ))
}
