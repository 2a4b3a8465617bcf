//! JSON's strings may hold half of a surrogate pair, as when a sender cuts an emoji in two. Rust's may not, so each
//! half is carried as a private-use character, its stand-in. A real character of that range is carried as the stand-ins
//! of its two halves. Thus different strings stay different, and each can be written back as it came.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::{DeserializeSeed, Deserializer, Visitor};

const FIRST_SURROGATE: u32 = 0xD800;
const FIRST_STAND_IN: u32 = 0x10_F000;

/// Reads a JSON string, quotes included, that is known to be valid.
pub(super) fn read(raw: &str) -> Cow<'_, str> {
    let bytes = StringBytes.deserialize(&mut serde_json::Deserializer::from_str(raw));
    with_stand_ins(bytes.unwrap_or_default())
}

/// Takes WTF-8, in which a lone surrogate has three bytes as any character would.
pub(super) fn with_stand_ins(bytes: Cow<'_, [u8]>) -> Cow<'_, str> {
    if let Cow::Borrowed(bytes) = bytes
        && let Ok(text) = str::from_utf8(bytes)
        && !has_stand_in(text)
    {
        return text.into();
    }
    let stand_in = |half: u32| char::from_u32(FIRST_STAND_IN + half - FIRST_SURROGATE);
    let (mut text, mut half) = (String::with_capacity(bytes.len()), Vec::new());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match surrogate(c) {
                Some(_) => text.extend(
                    c.encode_utf16(&mut [0; 2])
                        .iter()
                        .filter_map(|half| stand_in((*half).into())),
                ),
                None => text.push(c),
            }
        }
        half.extend_from_slice(chunk.invalid());
        if let [0xED, second, third] = half[..] {
            text.extend(stand_in(
                0xD000 | (u32::from(second) & 0x3F) << 6 | u32::from(third) & 0x3F,
            ));
            half.clear();
        }
    }
    text.into()
}

/// The surrogate that a character stands in for.
fn surrogate(c: char) -> Option<u16> {
    let offset = u32::from(c)
        .checked_sub(FIRST_STAND_IN)
        .filter(|offset| *offset < 0x800)?;
    u16::try_from(FIRST_SURROGATE + offset).ok()
}

fn has_stand_in(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|c| surrogate(c).is_some())
}

/// The JSON string for text that was read from JSON.
pub fn quote(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    if !has_stand_in(text) {
        return quoted;
    }
    quoted.chars().fold(String::new(), |mut out, c| {
        match surrogate(c) {
            Some(half) => _ = write!(out, "\\u{half:04x}"),
            None => out.push(c),
        }
        out
    })
}

/// The text that was sent. None if it holds half of a surrogate pair, which only JSON can carry.
pub fn unicode(text: &str) -> Option<Cow<'_, str>> {
    match has_stand_in(text) {
        true => serde_json::from_str::<String>(&quote(text))
            .ok()
            .map(Cow::Owned),
        false => Some(text.into()),
    }
}

/// Reads a string without insisting that it is Unicode.
pub(super) struct StringBytes;

impl<'a> DeserializeSeed<'a> for StringBytes {
    type Value = Cow<'a, [u8]>;

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_bytes(self)
    }
}

impl<'a> Visitor<'a> for StringBytes {
    type Value = Cow<'a, [u8]>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Self::Value, E> {
        Ok(Cow::Borrowed(bytes))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Cow::Owned(bytes.to_vec()))
    }
}
