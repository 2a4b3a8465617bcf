//! What a source can say for itself: a `custom` provider's `signature`, and any source's `event`.

use bytes::Bytes;
use hookwell_providers::{
    Algorithm, CustomSignature, Encoding, Event, Headers, Lifecycle, Unreadable, parse_time,
    safe_text,
};
use http::HeaderName;

use crate::node::Node;
use crate::{Error, EventFields, Expression, Scope, Source};

/// Expressions that take the place of what the provider's preset reads.
#[derive(Clone, Debug)]
pub(crate) struct Overrides {
    pub id: Option<Expression>,
    pub r#type: Option<Expression>,
    pub object_id: Option<Expression>,
    pub time: Option<Expression>,
}

impl Overrides {
    pub fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [id, kind, object_id, time] = node.fields(["id", "type", "object_id", "time"])?;
        let read = |node: &Node<'_>| node.optional(Expression::read);
        if read(&id)?.is_some_and(|id| id.is_constant()) {
            return Err(id.error(
                "is the same for every event, so all but the first would be taken for duplicates",
            ));
        }
        Ok(Self {
            id: read(&id)?,
            r#type: read(&kind)?,
            object_id: read(&object_id)?,
            time: read(&time)?,
        })
    }

    /// The expressions see `event` as the preset read it.
    pub fn apply(
        &self,
        source: &Source,
        event: &mut Event,
        headers: &Headers,
        body: &[u8],
    ) -> Result<(), Unreadable> {
        let fields = EventFields {
            id: event.id.clone(),
            r#type: event.r#type.clone(),
            source: source.name.clone(),
            object_id: event.object_id.clone(),
            account: event.account.clone(),
            time: event.time.map(|time| time.to_string()),
            origin: "webhook".to_owned(),
        };
        let scope = Scope::new(
            fields,
            headers.clone(),
            source.provider,
            Bytes::copy_from_slice(body),
        );
        let failed = |name: &str, cause: &dyn std::fmt::Display| {
            Unreadable::Expression(format!("event.{name}: {cause}"))
        };
        let text = |name, expression: &Expression| {
            let parts = expression
                .eval_optional_key(&scope)
                .map_err(|cause| failed(name, &cause))?;
            // Joined as JSON, so that ["a:b", "c"] and ["a", "b:c"] stay apart.
            Ok::<_, Unreadable>(parts.map(|parts| match &parts[..] {
                [only] => only.clone(),
                _ => safe_text(serde_json::Value::from(parts).to_string().as_bytes()),
            }))
        };
        if let Some(id) = &self.id {
            event.id = text("id", id)?.ok_or_else(|| failed("id", &"is none"))?;
            event.unreadable = None;
        }
        if let Some(kind) = &self.r#type {
            event.r#type = text("type", kind)?.unwrap_or_else(|| Event::UNKNOWN_TYPE.to_owned());
            event.lifecycle = Lifecycle::of_type(&event.r#type);
        }
        if let Some(object_id) = &self.object_id {
            event.object_id = text("object_id", object_id)?;
        }
        if let Some(time) = &self.time {
            let parse = |text: String| {
                parse_time(&text)
                    .ok_or_else(|| failed("time", &"is neither Unix time nor RFC 3339"))
            };
            event.time = text("time", time)?.map(parse).transpose()?;
        }
        Ok(())
    }
}

pub(crate) fn read_signature(node: &Node<'_>) -> Result<CustomSignature, Error> {
    let [
        header,
        prefix,
        algorithm,
        encoding,
        secret_encoding,
        signed,
        timestamp_header,
    ] = node.fields([
        "header",
        "prefix",
        "algorithm",
        "encoding",
        "secret_encoding",
        "signed",
        "timestamp_header",
    ])?;
    let algorithm = algorithm.or(Algorithm::HmacSha256, |node| {
        node.choice(&[
            ("hmac-sha1", Algorithm::HmacSha1),
            ("hmac-sha256", Algorithm::HmacSha256),
            ("hmac-sha384", Algorithm::HmacSha384),
            ("hmac-sha512", Algorithm::HmacSha512),
            ("ed25519", Algorithm::Ed25519),
            ("token", Algorithm::Token),
            ("basic", Algorithm::Basic),
        ])
    })?;
    let encodings = [
        ("text", Encoding::Text),
        ("hex", Encoding::Hex),
        ("base64", Encoding::Base64),
        ("base64url", Encoding::Base64Url),
    ];
    let (usual_prefix, usual_encoding) = match algorithm {
        Algorithm::Basic => ("Basic ", Encoding::Base64),
        Algorithm::Token => ("", Encoding::Text),
        _ => ("", Encoding::Hex),
    };
    if matches!(algorithm, Algorithm::Basic | Algorithm::Token)
        && let Some(key) = [&secret_encoding, &signed, &timestamp_header]
            .into_iter()
            .find(|key| key.is_set())
    {
        return Err(key.error("this algorithm sends the secret itself, and signs nothing"));
    }
    let encoding = encoding.or(usual_encoding, |node| node.choice(&encodings[1..]))?;
    let name = |node: &Node<'_>| {
        node.parse(|text| HeaderName::try_from(text).map(|name| name.to_string()))
    };
    let text = |node: &Node<'_>| {
        node.as_str()
            .ok_or_else(|| node.expected("a string"))
            .map(str::to_owned)
    };
    let signature = CustomSignature {
        header: match algorithm {
            Algorithm::Basic => header.or("authorization".to_owned(), name)?,
            _ => name(&header)?,
        },
        prefix: prefix.or(usual_prefix.to_owned(), text)?,
        algorithm,
        encoding,
        // A public key is never plain text.
        secret_encoding: secret_encoding.or(
            if algorithm == Algorithm::Ed25519 {
                encoding
            } else {
                Encoding::Text
            },
            |node| node.choice(&encodings),
        )?,
        signed: signed.or("{body}".to_owned(), text)?,
        timestamp_header: timestamp_header.optional(name)?,
    };
    let problem = |name: &str| match name {
        "timestamp" if signature.timestamp_header.is_none() => {
            Some("`{timestamp}` needs a `timestamp_header`")
        }
        "body" | "timestamp" | "url" | "method" => None,
        _ if name
            .strip_prefix("header:")
            .is_some_and(|name| HeaderName::try_from(name).is_ok()) =>
        {
            None
        }
        _ => Some("the placeholders are {body}, {timestamp}, {url}, {method} and {header:NAME}"),
    };
    if let Some(problem) = signature.placeholders().find_map(problem) {
        return Err(signed.error(problem));
    }
    if signature.placeholders().next().is_none() {
        return Err(signed.error("signs nothing of the request; use {body}"));
    }
    Ok(signature)
}
