//! Converts an expression's value to whatever type a user's statement expects.

use std::error::Error;
use std::fmt::{self, Write};

use bytes::BytesMut;
use jiff::Timestamp;
use serde_json::Value;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

/// A bound value. It travels as text, so Postgres itself reads it as any type, enums and domains included.
pub struct Param(pub Value);

impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Param(..)")
    }
}

impl ToSql for Param {
    fn to_sql(
        &self,
        ty: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        if self.0.is_null() {
            return Ok(IsNull::Yes);
        }
        out.write_str(&text(&self.0, ty))?;
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn text(value: &Value, ty: &Type) -> String {
    match (value, ty.kind()) {
        (_, Kind::Domain(base)) => text(value, base),
        _ if matches!(*ty, Type::JSON | Type::JSONB) => value.to_string(),
        (Value::Array(items), Kind::Array(element)) => {
            let items = items.iter().map(|item| match item {
                Value::Null => "NULL".to_owned(),
                item => format!(
                    "\"{}\"",
                    text(item, element)
                        .replace('\\', "\\\\")
                        .replace('"', "\\\"")
                ),
            });
            format!("{{{}}}", items.collect::<Vec<_>>().join(","))
        }
        (Value::String(string), _) if *ty == Type::BYTEA => format!("\\x{}", hex::encode(string)),
        (Value::String(string), _) => string.clone(),
        (Value::Number(number), _) => number
            .as_f64()
            .and_then(|n| number_as(n, ty))
            .unwrap_or_else(|| number.to_string()),
        _ => value.to_string(),
    }
}

/// Providers give times as Unix seconds, and division in an expression gives a float even when it is whole.
fn number_as(number: f64, ty: &Type) -> Option<String> {
    match *ty {
        Type::TIMESTAMPTZ | Type::TIMESTAMP | Type::DATE => {
            Timestamp::from_microsecond((number * 1e6).round() as i64)
                .ok()
                .map(|time| time.to_string())
        }
        Type::INT2 | Type::INT4 | Type::INT8 if number.fract() == 0.0 && number.abs() < 1e15 => {
            Some(format!("{number:.0}"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_take_the_form_that_the_type_reads() {
        for (value, ty, expected) in [
            (json!("a'b"), Type::TEXT, "a'b"),
            (json!("a"), Type::JSONB, "\"a\""),
            (json!(12.0), Type::INT4, "12"),
            (json!(9007199254740993_i64), Type::INT8, "9007199254740993"),
            (json!(1790000000), Type::TIMESTAMPTZ, "2026-09-21T14:13:20Z"),
            (
                json!(["a\",\"b", null, "c\\"]),
                Type::TEXT_ARRAY,
                r#"{"a\",\"b",NULL,"c\\"}"#,
            ),
            (json!("\\x00"), Type::BYTEA, "\\x5c783030"),
        ] {
            assert_eq!(text(&value, &ty), expected);
        }
    }
}
