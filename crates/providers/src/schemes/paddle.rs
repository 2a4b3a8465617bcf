//! Paddle Billing.

use jiff::Timestamp;

use crate::preset::Preset;
use crate::sample::Template;
use crate::scheme::Scheme;
use crate::shape::At::Body;
use crate::shape::Shape;
use crate::verify::{Check, any_hex_mac, required, unix_seconds};
use crate::{Defaults, Headers, Key, KeyError, Rejection, Request};

const SIGNATURE: &str = "paddle-signature";

const PRESET: Preset = Preset {
    shape: Shape {
        id: &[Body(&["event_id"])],
        r#type: &[Body(&["event_type"])],
        object_id: &[Body(&["data", "id"])],
        time: &[Body(&["occurred_at"])],
        object: &["/data"],
        ..Shape::BARE
    },
    sample: Template {
        event_id: "evt_$ID",
        headers: &[],
        body: r#"{"event_id": "evt_$ID", "event_type": "$TYPE", "occurred_at": "$TIME", "notification_id": "ntf_$ID",
 "data": {"id": "txn_$ID", "status": "completed", "customer_id": "ctm_sample", "currency_code": "USD"}}"#,
    },
    // Its libraries allow 5 s, which a little clock drift would exceed.
    ..Preset::new(
        "paddle",
        Defaults::usual("transaction.completed").redelivers_for(3),
    )
};

pub(crate) struct Paddle;

impl Scheme for Paddle {
    fn preset(&self) -> &Preset {
        &PRESET
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection> {
        let header = required(request.headers, SIGNATURE)?;
        let items = |name: &'static [u8]| {
            header
                .split(|&byte| byte == b';')
                .filter_map(move |item| item.strip_prefix(name))
        };
        let time = items(b"ts=").next().unwrap_or_default();
        let signed_at = unix_seconds(time)
            .ok_or_else(|| Rejection::malformed(SIGNATURE, "has no timestamp"))?;
        let index =
            check.signer(|key| any_hex_mac(key, &[time, b":", request.body], items(b"h1=")))?;
        check.recent(signed_at)?;
        Ok(index)
    }

    fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        _: &str,
        time: Timestamp,
    ) -> Result<Headers, KeyError> {
        let time = time.as_second().to_string();
        let mac = hex::encode(key.mac(&[time.as_bytes(), b":", request.body])?);
        Ok(Headers::from_iter([(
            SIGNATURE,
            format!("ts={time};h1={mac}"),
        )]))
    }
}
