//! What a provider's file implements: its [`Preset`], and only those methods for which data is not enough.
//! [`Provider`](crate::Provider) documents each.

use jiff::Timestamp;

use crate::preset::Preset;
use crate::shape::{At, is_array};
use crate::verify::Check;
use crate::{
    Answer, ApiPreset, Event, Headers, Identity, Json, Key, KeyError, KeyOptions, Rejection,
    Request, Sample, Signed, Unreadable, body,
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

    fn identity(&self, _: &Headers, _body: &[u8]) -> Identity {
        Identity::default()
    }

    fn has_actions(&self) -> bool {
        !self.preset().shape.action.is_empty()
    }

    fn property_field(&self) -> Option<&'static str> {
        None
    }

    fn acknowledgement(&self, _: &Request<'_>) -> Answer {
        Answer::ok(Headers::new())
    }

    fn payload(&self, headers: &Headers, body: &[u8]) -> Result<Json, Unreadable> {
        if headers.is_form() {
            body::form(headers, body)
        } else {
            body::json(headers, body)
        }
    }

    fn object_pointer(&self, _: &Headers, payload: &Json) -> &'static str {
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

    fn object_path(&self, _payload: &Json) -> Option<String> {
        None
    }

    fn account_headers(&self, _payload: &Json, _account: Option<&str>) -> Headers {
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

impl Scheme for Preset {
    fn preset(&self) -> &Preset {
        self
    }
}
