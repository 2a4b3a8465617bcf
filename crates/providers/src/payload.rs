//! Bodies parsed in full, for expressions.

use serde_json::{Map, Value};

use crate::Unreadable;

/// Where lone surrogates go: the end of the last private use plane. U+FFFD for all of them would
/// make different business keys equal.
const SURROGATE_STAND_INS: u32 = 0x10_F000;

/// Parses JSON to serde_json's depth limit.
pub fn json(body: &[u8]) -> Result<Value, Unreadable> {
    let text = String::from_utf8_lossy(body);
    let value = serde_json::from_str(&text)
        .or_else(|_| serde_json::from_str(&replace_lone_surrogates(&text)));
    Ok(value?)
}

/// The JSON in a form's `payload` field, if it has one.
pub(crate) fn in_form(body: &[u8]) -> Option<Vec<u8>> {
    let mut fields = form_urlencoded::parse(body);
    fields
        .find(|(name, _)| name == "payload")
        .map(|(_, json)| json.into_owned().into_bytes())
}

/// Parses a form into an object of strings. A repeated name gives a list.
pub(crate) fn form(body: &[u8]) -> Value {
    let mut fields = Map::new();
    for (name, value) in form_urlencoded::parse(body) {
        let value = Value::from(value);
        match fields.get_mut(&*name) {
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = Value::Array(vec![first.take(), value]),
            None => _ = fields.insert(name.into_owned(), value),
        }
    }
    Value::Object(fields)
}

/// JSON's grammar allows half a surrogate pair, as when a sender cuts an emoji in two. Rust's
/// strings do not.
fn replace_lone_surrogates(json: &str) -> String {
    let mut repaired = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(backslash) = rest.find('\\') {
        let (before, escape) = rest.split_at(backslash);
        repaired.push_str(before);
        let length = match (code_unit(escape), escape.get(6..).and_then(code_unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
            (Some(lone @ 0xD800..=0xDFFF), _) => {
                repaired.extend(char::from_u32(SURROGATE_STAND_INS + lone - 0xD800));
                rest = &escape[6..];
                continue;
            }
            _ => escape.ceil_char_boundary(2),
        };
        repaired.push_str(&escape[..length]);
        rest = &escape[length..];
    }
    repaired + rest
}

fn code_unit(escape: &str) -> Option<u32> {
    u32::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok()
}
