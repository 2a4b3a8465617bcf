//! What a provider's file implements: its [`Preset`], and only those methods for which data is not enough.
//! [`Provider`](crate::Provider) documents each.

use jiff::Timestamp;
use serde_json::Value;

use crate::preset::Preset;
use crate::shape::{At, is_array};
use crate::verify::Check;
use crate::{
    Answer, ApiPreset, Event, Headers, Key, KeyError, KeyOptions, Rejection, Request, Sample,
    Signed, Unreadable, payload,
};

pub(crate) trait Scheme: Sync {
    fn preset(&self) -> &Preset;

    fn key(&self, secret: &str, _: &KeyOptions) -> Result<Key, KeyError> {
        self.preset().signature.key(secret)
    }

    fn methods(&self) -> &'static [&'static str] {
        &["POST"]
    }

    fn handshake(&self, _: &Request<'_>, _: &Check<'_>) -> Option<Result<Answer, Rejection>> {
        None
    }

    fn verify(&self, request: &Request<'_>, check: &Check<'_>) -> Result<usize, Rejection> {
        self.preset().signature.verify(request, check)
    }

    fn identify(&self, request: &Request<'_>) -> Result<Vec<Event>, Unreadable> {
        self.preset().shape.events(request)
    }

    fn acknowledgement(&self, _: &Request<'_>) -> Answer {
        Answer::ok(Headers::new())
    }

    fn payload(&self, headers: &Headers, body: &[u8]) -> Result<Value, Unreadable> {
        if headers.is_form() {
            Ok(payload::form(body))
        } else {
            payload::json(body)
        }
    }

    fn object_pointer(&self, _: &Headers, payload: &Value) -> &'static str {
        self.preset().shape.object_pointer(payload)
    }

    fn gives_time(&self) -> bool {
        !self.preset().shape.time.is_empty()
    }

    fn gives_object_id(&self) -> bool {
        !self.preset().shape.object_id.is_empty()
    }

    fn api(&self) -> Option<ApiPreset> {
        None
    }

    fn object_path(&self, _payload: &Value) -> Option<String> {
        None
    }

    fn account_headers(&self, _payload: &Value, _account: Option<&str>) -> Headers {
        Headers::new()
    }

    fn id_header(&self) -> Option<&'static str> {
        match self.preset().shape.id {
            [At::Header(name), ..] => Some(name),
            _ => None,
        }
    }

    fn forwards(&self, name: &str) -> bool {
        self.preset()
            .forwards
            .iter()
            .any(|start| name.starts_with(start))
    }

    /// What must change in a request before the provider would sign it.
    fn prepare(&self, _: &Key, request: &Request<'_>, _: Timestamp) -> Result<Signed, KeyError> {
        // A handler written for the provider expects an array, even of one.
        let wrap = self.preset().shape.batch && !is_array(request.body);
        Ok(Signed {
            body: wrap.then(|| [b"[", request.body, b"]"].concat()),
            ..Signed::default()
        })
    }

    fn sign(
        &self,
        key: &Key,
        request: &Request<'_>,
        event_id: &str,
        time: Timestamp,
    ) -> Result<Headers, KeyError> {
        let mut headers = self.preset().signature.sign(key, request, time)?;
        headers.extend(self.id_header().map(|name| (name, event_id)));
        Ok(headers)
    }

    fn sample(&self, event_type: &str, id: &str, time: Timestamp) -> Sample {
        self.preset().sample.fill(event_type, id, time)
    }
}
