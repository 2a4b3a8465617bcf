//! A serde deserializer over the parsed file. toml's own quotes values in its errors, and any value may be a secret.
//!
//! It also applies two rules to every key: a string is not blank, and a single value is a list of one.

use std::fmt::Display;
use std::path::PathBuf;
use std::vec;

use serde::de::value::StrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Expected, Unexpected, Visitor};
use toml::de::DeValue;

use super::current::{self, Kind};
use super::node::Node;
use crate::error::suggest;
use crate::{Error, Place};

const MISSING: &str = "missing";

/// Reads the whole file. Also returns the other files that it names.
pub(crate) fn deserialize<'a, T: Deserialize<'a>>(
    root: &Node<'a>,
) -> Result<(T, Vec<PathBuf>), Error> {
    let read = |missing: Option<&str>| {
        T::deserialize(Reader {
            node: root.clone(),
            missing,
        })
    };
    let result = match read(None) {
        // serde does not say what a missing key should hold. Its type does, when it is asked to read the absent value.
        Err(Error::Invalid { place, cause }) if cause == MISSING => read(Some(&place.key)),
        result => result,
    };
    let files = current::take_files();
    Ok((result?, files))
}

impl de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        current::place().error(cause)
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        current::expected(expected)
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!("expected {expected}"))
    }

    fn unknown_variant(_: &str, choices: &[&str]) -> Self {
        Self::custom(format!(r#"expected one of "{}""#, choices.join(r#"", ""#)))
    }

    fn unknown_field(name: &str, known: &[&str]) -> Self {
        current::place()
            .child(name)
            .error(format!("unknown key; {}", suggest(name, known)))
    }

    fn missing_field(name: &str) -> Self {
        current::place().child(name).error(MISSING)
    }
}

struct Reader<'a, 'm> {
    node: Node<'a>,
    /// A key that an earlier pass found missing.
    missing: Option<&'m str>,
}

impl<'a> Reader<'a, '_> {
    fn read<S: DeserializeSeed<'a>>(&self, node: Node<'a>, seed: S) -> Result<S::Value, Error> {
        current::enter(node.place.clone(), node.kind(), || {
            seed.deserialize(Reader {
                node,
                missing: self.missing,
            })
        })
    }

    fn text(&self) -> Result<&'a str, Error> {
        match self.node.as_str() {
            Some(text) if text.trim().is_empty() => Err(self.node.error("must not be empty")),
            Some(text) => Ok(text),
            None => Err(self.node.expected("a string")),
        }
    }
}

impl<'a> de::Deserializer<'a> for Reader<'a, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.value {
            Some(DeValue::String(text)) => visitor.visit_borrowed_str(text),
            Some(DeValue::Datetime(time)) => visitor.visit_string(time.to_string()),
            Some(DeValue::Boolean(flag)) => visitor.visit_bool(*flag),
            Some(DeValue::Integer(_)) => self.deserialize_i64(visitor),
            Some(DeValue::Float(_)) => self.deserialize_f64(visitor),
            Some(DeValue::Array(_)) => self.deserialize_seq(visitor),
            Some(DeValue::Table(_)) => self.deserialize_map(visitor),
            None => Err(current::expected(&visitor as &dyn Expected)),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.text()?)
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(DeValue::Integer(integer)) = self.node.value else {
            return Err(self.node.expected("a whole number"));
        };
        let number = i64::from_str_radix(integer.as_str(), integer.radix());
        visitor.visit_i64(number.map_err(|cause| self.node.error(cause))?)
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = match self.node.value {
            Some(DeValue::Float(float)) => float.as_str(),
            Some(DeValue::Integer(integer)) if integer.radix() == 10 => integer.as_str(),
            _ => return Err(self.node.expected("a number")),
        };
        visitor.visit_f64(text.parse().map_err(|cause| self.node.error(cause))?)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(StrDeserializer::new(self.text()?))
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Items(self.node.items().into_iter(), self))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !matches!(self.node.kind(), Kind::Table | Kind::Missing) {
            return Err(self.node.expected("a table"));
        }
        let mut entries = self.node.entries();
        // A top-level table that the file leaves out is read as an empty one, which gives each of its keys its default.
        let is_root = self.node.place.key.is_empty();
        let absent = fields
            .iter()
            .map(|name| (*name, self.node.get(name)))
            .filter(|(_, node)| node.value.is_none());
        entries.extend(absent.filter(|(_, node)| is_root || self.missing == Some(&node.place.key)));
        entries.reverse();
        visitor.visit_map(Entries(entries, self))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 u8 u16 u32 u64 f32 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Items<'a, 'm>(vec::IntoIter<Node<'a>>, Reader<'a, 'm>);

impl<'a> de::SeqAccess<'a> for Items<'a, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.0
            .next()
            .map(|item| self.1.read(item, seed))
            .transpose()
    }
}

/// The entries that are still to be read, with the next one last.
struct Entries<'a, 'm>(Vec<(&'a str, Node<'a>)>, Reader<'a, 'm>);

impl<'a> de::MapAccess<'a> for Entries<'a, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((name, node)) = self.0.last() else {
            return Ok(None);
        };
        // An error in a key names the table, since a key such as "Authorization: Bearer …" must not be shown.
        let place = Place {
            line: node.place.line,
            ..self.1.node.place.clone()
        };
        current::enter(place, Kind::String, || {
            seed.deserialize(StrDeserializer::new(name)).map(Some)
        })
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (_, node) = self.0.pop().ok_or_else(|| self.1.node.error(MISSING))?;
        self.1.read(node, seed)
    }
}
