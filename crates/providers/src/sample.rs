//! Invented events, shaped like each provider's, for `hookwell send`.

use jiff::Timestamp;
use serde_json::Value;

use crate::Headers;

/// An unsigned event. Add the headers from [`Provider::sign`](crate::Provider::sign) to send it.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The id in the provider's style, to sign with.
    pub event_id: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Sample {
    pub(crate) fn json(event_id: String, body: &Value) -> Self {
        Self {
            event_id,
            headers: Headers::from_iter([("content-type", "application/json")]),
            body: format!("{body:#}").into_bytes(),
        }
    }
}

/// A sample as text. `$ID`, `$TYPE`, `$TIME`, `$SECONDS` and `$MILLIS` are filled in, as are `$NOUN` and `$VERB`: the
/// type before and after its last dot. A body that is not JSON is a form.
pub(crate) struct Template {
    pub event_id: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    pub body: &'static str,
}

impl Template {
    pub(crate) const PLAIN: Self = Self {
        event_id: "$ID",
        headers: &[],
        body: r#"{"id": "$ID", "type": "$TYPE", "time": "$TIME", "data": {"id": "obj_$ID"}}"#,
    };

    pub(crate) fn fill(&self, event_type: &str, id: &str, time: Timestamp) -> Sample {
        let (noun, verb) = event_type.rsplit_once('.').unwrap_or((event_type, ""));
        let values = [
            ("$ID", id),
            ("$TIME", &time.to_string()),
            ("$SECONDS", &time.as_second().to_string()),
            ("$MILLIS", &time.as_millisecond().to_string()),
            ("$TYPE", event_type),
            ("$NOUN", noun),
            ("$VERB", verb),
        ];
        let fill = |text: &str, escape: fn(&str) -> String| {
            values.iter().fold(text.to_owned(), |text, (name, value)| {
                text.replace(name, &escape(value))
            })
        };
        let (content_type, escape): (_, fn(&str) -> String) = if self.body.starts_with(['{', '[']) {
            ("application/json", |text| {
                let quoted = Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            })
        } else {
            ("application/x-www-form-urlencoded", |text| {
                form_urlencoded::byte_serialize(text.as_bytes()).collect()
            })
        };
        let headers = [("content-type", content_type)]
            .into_iter()
            .chain(self.headers.iter().copied());
        Sample {
            event_id: fill(self.event_id, str::to_owned),
            headers: headers
                .map(|(name, value)| (name, fill(value, str::to_owned)))
                .collect(),
            body: fill(self.body, escape).into_bytes(),
        }
    }
}
