//! Meta and WhatsApp: nested batches with no event ids.

use serde_json::Value;

use crate::event::MAX_BATCH;
use crate::preset::Preset;
use crate::recipe::Recipe;
use crate::samples::Template;
use crate::scheme::Scheme;
use crate::shape::Shape;
use crate::verify::{Check, same};
use crate::{
    Answer, Defaults, Event, Rejection, Request, Unreadable, digest, parse_time, payload, safe_text,
};

/// Each event repeats its envelope. Past this, the delivery is kept whole as unreadable.
const MAX_SPLIT_BYTES: usize = 8 << 20;

const PRESET: Preset = Preset {
    name: "meta",
    defaults: Defaults::untimed("messages").redelivers_for(7),
    signature: Recipe {
        prefix: "sha256=",
        ..Recipe::usual("x-hub-signature-256")
    },
    shape: Shape {
        object: &[
            "/entry/0/changes/0/value",
            "/entry/0/messaging/0",
            "/entry/0",
        ],
        ..Shape::BARE
    },
    forwards: &[],
    sample: Template {
        event_id: "wamid.$ID",
        headers: &[],
        body: r#"{"object": "whatsapp_business_account", "entry": [{"id": "1001", "changes": [{"field": "$TYPE", "value": {
 "messaging_product": "whatsapp", "metadata": {"phone_number_id": "2002"}, "messages": [
  {"from": "15005550001", "id": "wamid.$ID", "timestamp": "$SECONDS", "type": "text", "text": {"body": "Hello"}}]}}]}]}"#,
    },
};

/// The lists of a payload, outermost first. Each is the place of an object, and its fields that hold lists.
const LEVELS: [(&str, &[&str]); 3] = [
    ("", &["entry"]),
    ("/entry/0", &["changes", "messaging"]),
    ("/entry/0/changes/0/value", &["messages", "statuses"]),
];

pub(crate) struct Meta;

impl Scheme for Meta {
    fn preset(&self) -> &Preset {
        &PRESET
    }

    fn methods(&self) -> &'static [&'static str] {
        &["POST", "GET"]
    }

    fn handshake(
        &self,
        request: &Request<'_>,
        check: &Check<'_>,
    ) -> Option<Result<Answer, Rejection>> {
        if request.method != "GET" {
            return None;
        }
        let query = payload::form(request.query.as_bytes());
        let field = |name| query[name].as_str().unwrap_or_default();
        let mut tokens = check
            .keys
            .iter()
            .filter_map(|key| key.options.verify_token.as_ref());
        let known =
            tokens.any(|token| same(token.as_bytes(), field("hub.verify_token").as_bytes()));
        Some(match known && field("hub.mode") == "subscribe" {
            true => Ok(Answer::with("text/plain", field("hub.challenge"))),
            false => Err(Rejection::VerifyToken),
        })
    }

    fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        let payload = payload::json(request.body)?;
        payload
            .pointer("/entry/0")
            .ok_or(Unreadable::MissingField("entry"))?;
        let mut split = Split::default();
        split.descend(payload, &LEVELS)?;
        if let [only] = &mut split.events[..] {
            only.body = None;
        }
        Ok(split.events)
    }

    fn gives_time(&self) -> bool {
        true
    }

    fn gives_object_id(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct Split {
    events: Vec<Event>,
    bytes: usize,
}

impl Split {
    /// Makes one payload of the same shape for each element of each list.
    fn descend(
        &mut self,
        mut payload: Value,
        levels: &[(&str, &[&str])],
    ) -> Result<(), Unreadable> {
        let Some(((place, names), inner)) = levels.split_first() else {
            return self.add(&payload);
        };
        let mut elements = Vec::new();
        if let Some(Value::Object(fields)) = payload.pointer_mut(place) {
            for name in *names {
                if fields.get(*name).is_some_and(|list| list.get(0).is_some())
                    && let Some(Value::Array(list)) = fields.shift_remove(*name)
                {
                    elements.extend(list.into_iter().map(|element| (name, element)));
                }
            }
        }
        if elements.is_empty() {
            return self.add(&payload);
        }
        elements.into_iter().try_for_each(|(name, element)| {
            let mut alone = payload.clone();
            if let Some(Value::Object(fields)) = alone.pointer_mut(place) {
                fields.insert((*name).to_owned(), Value::Array(vec![element]));
            }
            self.descend(alone, inner)
        })
    }

    fn add(&mut self, payload: &Value) -> Result<(), Unreadable> {
        let body = payload.to_string().into_bytes();
        self.bytes += body.len();
        if self.events.len() == MAX_BATCH || self.bytes > MAX_SPLIT_BYTES {
            return Err(Unreadable::TooMany);
        }
        self.events
            .push(Event::element(body, |body| Ok(event(payload, body))));
        Ok(())
    }
}

fn event(payload: &Value, body: &[u8]) -> Event {
    let text = |value: &Value| match value {
        Value::String(text) if !text.is_empty() => Some(safe_text(text.as_bytes())),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let entry = &payload["entry"][0];
    let (change, messaging) = (&entry["changes"][0], &entry["messaging"][0]);
    let (message, status) = (
        &change["value"]["messages"][0],
        &change["value"]["statuses"][0],
    );
    // A status has its message's id, for each step and each member of a group.
    let of_status = text(&status["id"]).map(|_| {
        let parts = ["id", "status", "recipient_participant_id"].map(|name| text(&status[name]));
        safe_text(
            parts
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(":")
                .as_bytes(),
        )
    });
    let of_messaging = messaging
        .is_object()
        .then(|| digest(format!("{}{messaging}", entry["id"]).as_bytes()));
    let time = [
        &message["timestamp"],
        &status["timestamp"],
        &messaging["timestamp"],
        &entry["time"],
    ];
    Event {
        id: text(&message["id"])
            .or(of_status)
            .or(of_messaging)
            .unwrap_or_else(|| digest(body)),
        r#type: text(&change["field"])
            .or_else(|| messaging.is_object().then(|| "messaging".to_owned()))
            .or_else(|| text(&payload["object"]))
            .unwrap_or_else(|| Event::UNKNOWN_TYPE.to_owned()),
        object_id: [&message["id"], &status["id"], &messaging["message"]["mid"]]
            .into_iter()
            .find_map(text),
        account: text(&entry["id"]),
        time: time
            .into_iter()
            .find_map(text)
            .as_deref()
            .and_then(parse_time),
        ..Event::default()
    }
}
