//! Decodes a body's bytes as text. Bytes that cannot be decoded are an error, and are never replaced.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::{Headers, Unreadable};

/// A byte order mark overrides `charset`.
pub(crate) fn decode<'a>(
    charset: &'static Encoding,
    bytes: &'a [u8],
) -> Result<Cow<'a, str>, Unreadable> {
    match charset.decode(bytes) {
        (text, _, false) => Ok(text),
        (_, used, true) => Err(Unreadable::Undecodable(used.name())),
    }
}

/// The charset that the content type names, if it names a known one.
pub(crate) fn declared(headers: &Headers) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(
        headers
            .media_type()?
            .get_param(mime::CHARSET)?
            .as_str()
            .as_bytes(),
    )
}

/// JSON is UTF-8 whatever its label says (RFC 8259), and many clients add `charset=ISO-8859-1` unasked. So the label
/// counts only for bytes that cannot be that.
pub(crate) fn json_charset(headers: &Headers, body: &[u8]) -> &'static Encoding {
    declared(headers)
        .filter(|charset| !charset.is_ascii_compatible() || str::from_utf8(body).is_err())
        .unwrap_or(UTF_8)
}
