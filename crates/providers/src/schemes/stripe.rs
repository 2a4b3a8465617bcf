//! Stripe: snapshot and thin events, for one's own account and connected ones.

use jiff::Timestamp;

use super::{stripe_objects, stripe_sample};
use crate::preset::Preset;
use crate::scheme::Scheme;
use crate::verify::{Check, any_hex_mac, required, unix_seconds};
use crate::{
    ApiPreset, Defaults, Event, Headers, Json, Key, KeyError, Lifecycle, Rejection, Request,
    Sample, Unreadable, api, body, json,
};

const SIGNATURE: &str = "stripe-signature";

const PRESET: Preset = Preset::new("stripe", Defaults::usual("invoice.paid").redelivers_for(30));

pub(crate) struct Stripe;

impl Scheme for Stripe {
    fn preset(&self) -> &Preset {
        &PRESET
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection> {
        let header = required(request.headers, SIGNATURE)?;
        let items = |name: &'static [u8]| {
            header
                .split(|&byte| byte == b',')
                .filter_map(move |item| item.strip_prefix(name))
        };
        let malformed = |problem| Rejection::malformed(SIGNATURE, problem);
        let time = items(b"t=").next().unwrap_or_default();
        let signed_at = unix_seconds(time).ok_or_else(|| malformed("has no timestamp"))?;
        items(b"v1=")
            .next()
            .ok_or_else(|| malformed("has no v1 signature"))?;
        let index =
            check.signer(|key| any_hex_mac(key, &[time, b".", request.body], items(b"v1=")))?;
        // Stripe's own libraries let timestamps from the future pass.
        check.not_too_old(signed_at)?;
        Ok(index)
    }

    fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        let [
            id,
            event_type,
            created,
            livemode,
            account,
            context,
            object,
            related,
        ] = json::pick(
            request.body,
            [
                &["id"],
                &["type"],
                &["created"],
                &["livemode"],
                &["account"],
                &["context"],
                &["data", "object", "id"],
                &["related_object", "id"],
            ],
        )?;
        let id = id.text().ok_or(Unreadable::MissingField("id"))?;
        let event_type = event_type.text().ok_or(Unreadable::MissingField("type"))?;
        Ok(vec![Event {
            id,
            lifecycle: Lifecycle::of_type(&event_type),
            r#type: event_type,
            object_id: object.text().or_else(|| related.text()),
            account: account.text().or_else(|| context.text()),
            time: created.time(),
            livemode: livemode.flag(),
            ..Event::default()
        }])
    }

    fn payload(&self, headers: &Headers, body: &[u8]) -> Result<Json, Unreadable> {
        body::json(headers, body)
    }

    fn object_pointer(&self, _: &Headers, payload: &Json) -> &'static str {
        if stripe_objects::is_thin(payload) {
            "/related_object"
        } else {
            "/data/object"
        }
    }

    fn gives_time(&self) -> bool {
        true
    }

    fn gives_object_id(&self) -> bool {
        true
    }

    fn api(&self) -> Option<ApiPreset> {
        Some(ApiPreset {
            url: "https://api.stripe.com",
            headers: &[],
            finds_objects: true,
        })
    }

    fn object_path(&self, payload: &Json) -> Option<String> {
        stripe_objects::path(payload)
    }

    fn account_headers(&self, payload: &Json, account: Option<&str>) -> Headers {
        let thin = stripe_objects::is_thin(payload);
        api::account_header(
            if thin {
                "stripe-context"
            } else {
                "stripe-account"
            },
            account,
        )
    }

    fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        _: &str,
        time: Timestamp,
    ) -> Result<Headers, KeyError> {
        let time = time.as_second().to_string();
        let mac = hex::encode(key.mac(&[time.as_bytes(), b".", request.body])?);
        Ok(Headers::from_iter([(
            SIGNATURE,
            format!("t={time},v1={mac}"),
        )]))
    }

    fn sample(&self, event_type: &str, id: &str, time: Timestamp) -> Sample {
        stripe_sample::event(event_type, id, time)
    }
}
