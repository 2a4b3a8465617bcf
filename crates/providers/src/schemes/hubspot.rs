//! HubSpot, signature v3: batches, whose event ids are not unique.

use jiff::Timestamp;

use crate::preset::Preset;
use crate::recipe::Recipe;
use crate::sample::Template;
use crate::scheme::Scheme;
use crate::shape::At::Body;
use crate::shape::Shape;
use crate::verify::Check;
use crate::{
    Defaults, Encoding, Event, Headers, Json, Key, KeyError, Rejection, Request, Unreadable,
    digest, safe_text,
};

/// HubSpot decodes just these in the URL before it signs.
const DECODED: &[u8] = b":/?@!$'()*,;";

const PRESET: Preset = Preset {
    name: "hubspot",
    defaults: Defaults {
        signs_url: true,
        ..Defaults::usual("contact.creation")
    },
    signature: Recipe {
        encoding: Encoding::Base64,
        signed: "{method}{url}{body}{timestamp}",
        timestamp_header: Some("x-hubspot-request-timestamp"),
        milliseconds: true,
        ..Recipe::usual("x-hubspot-signature-v3")
    },
    shape: Shape {
        batch: true,
        id: &[Body(&["eventId"])],
        r#type: &[Body(&["subscriptionType"]), Body(&["eventType"])],
        object_id: &[Body(&["objectId"])],
        account: &[Body(&["portalId"])],
        time: &[Body(&["occurredAt"])],
        ..Shape::BARE
    },
    forwards: &[],
    sample: Template {
        body: r#"[{"eventId": $SECONDS, "subscriptionId": 11, "portalId": 22, "appId": 33, "occurredAt": $MILLIS,
  "subscriptionType": "$TYPE", "attemptNumber": 0, "objectId": 44, "changeSource": "CRM_UI", "sourceId": "$ID"}]"#,
        ..Template::PLAIN
    },
};

pub(crate) struct HubSpot;

impl Scheme for HubSpot {
    fn preset(&self) -> &Preset {
        &PRESET
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection> {
        PRESET.signature.verify(
            &Request {
                url: Some(&signed_url(request)),
                query: "",
                ..*request
            },
            check,
        )
    }

    fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        PRESET.shape.each(request, |body| {
            let event = PRESET.shape.event(request.headers, body)?;
            // A retry differs only in this field.
            let mut element = Json::parse(body)?.to_value();
            element
                .as_object_mut()
                .map(|fields| fields.remove("attemptNumber"));
            element.sort_all_objects();
            let id = format!(
                "{}:{}",
                event.id,
                &digest(element.to_string().as_bytes())[..32]
            );
            Ok(Event {
                id: safe_text(id.as_bytes()),
                ..event
            })
        })
    }

    fn property_field(&self) -> Option<&'static str> {
        Some("propertyName")
    }

    fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        _: &str,
        time: Timestamp,
    ) -> Result<Headers, KeyError> {
        PRESET.signature.sign(
            key,
            &Request {
                url: Some(&signed_url(request)),
                query: "",
                ..*request
            },
            time,
        )
    }
}

fn signed_url(request: &Request<'_>) -> String {
    let decode = |url: String, byte: &u8| {
        url.replace(&format!("%{byte:02X}"), &char::from(*byte).to_string())
    };
    DECODED.iter().fold(request.full_url(), decode)
}
