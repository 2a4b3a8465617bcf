//! Picks a few fields out of JSON in one pass, borrowing them and building no tree. Ingest identifies events this way,
//! several times faster than through a [`Json`](super::Json).
//!
//! Unlike a derived struct it accepts any shape: a field of an unexpected type is merely absent.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::string::StringBytes;
use crate::{Unreadable, parse_time, safe_text};

/// The fields at `paths`, none of which may be the start of another.
pub(crate) fn pick<'a, const N: usize>(
    json: &'a [u8],
    paths: [&[&str]; N],
) -> Result<[Field<'a>; N], Unreadable> {
    let mut found = [Field::default(); N];
    pick_into(json, &paths, &mut found)?;
    Ok(found)
}

/// Like [`pick`]. `found` has a place for each path.
pub(crate) fn pick_into<'a>(
    json: &'a [u8],
    paths: &[&[&str]],
    found: &mut [Field<'a>],
) -> Result<(), Unreadable> {
    let mut parser = serde_json::Deserializer::from_slice(without_bom(json));
    Picker {
        paths,
        here: &[],
        found,
    }
    .deserialize(&mut parser)?;
    Ok(parser.end()?)
}

pub(crate) fn without_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}

/// A field's JSON text, if the field was there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Field<'a>(Option<&'a str>);

impl<'a> Field<'a> {
    /// A string that is not empty, or a number's digits. Lone surrogates come through as WTF-8.
    pub(crate) fn bytes(self) -> Option<Cow<'a, [u8]>> {
        let json = self.0?;
        let bytes = if json.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            Cow::Borrowed(json.as_bytes())
        } else {
            StringBytes
                .deserialize(&mut serde_json::Deserializer::from_str(json))
                .ok()?
        };
        (!bytes.is_empty()).then_some(bytes)
    }

    pub(crate) fn text(self) -> Option<String> {
        self.bytes().map(|bytes| safe_text(&bytes))
    }

    pub(crate) fn is_set(self) -> bool {
        self.0.is_some_and(|json| json != "null")
    }

    pub(crate) fn is(self, text: &str) -> bool {
        self.bytes().as_deref() == Some(text.as_bytes())
    }

    pub(crate) fn flag(self) -> Option<bool> {
        self.0?.parse().ok()
    }

    pub(crate) fn time(self) -> Option<Timestamp> {
        parse_time(str::from_utf8(&self.bytes()?).ok()?)
    }
}

/// Visits the value at the path `here`.
struct Picker<'p, 'a> {
    paths: &'p [&'p [&'p str]],
    here: &'p [&'p str],
    found: &'p mut [Field<'a>],
}

impl<'a> DeserializeSeed<'a> for Picker<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

macro_rules! skip {
    ($($method:ident($($scalar:ty)?))*) => {$(
        fn $method<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'a> Visitor<'a> for Picker<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        let Self { paths, here, found } = self;
        let depth = here.len();
        while let Some(key) = map.next_key_seed(StringBytes)? {
            let wanted = paths.iter().position(|path| {
                path.get(depth).is_some_and(|name| name.as_bytes() == &*key)
                    && path.starts_with(here)
            });
            match wanted {
                Some(index) if paths[index].len() == depth + 1 => {
                    found[index] = Field(Some(map.next_value::<&RawValue>()?.get()));
                }
                Some(index) => {
                    let here = &paths[index][..=depth];
                    map.next_value_seed(Picker { paths, here, found })?;
                }
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'a>>(self, items: S) -> Result<(), S::Error> {
        IgnoredAny.visit_seq(items).map(drop)
    }

    skip!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));
}
