//! Numbers in expressions are decimals. Nearly all fit minijinja's integers and floats exactly; the rest are [`Long`].

use std::fmt;
use std::sync::Arc;

use bigdecimal::BigDecimal;
use hookwell_providers::{MAX_DIGITS, decimal, exact_float};
use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};

use super::error::Problem;

/// A number that a float would round.
#[derive(Debug)]
pub(super) struct Long {
    /// The number as JSON writes it.
    digits: String,
    /// The exact value of a quotient such as 1/3, which further arithmetic uses. `digits` then holds the nearest float.
    fraction: Option<Fraction>,
}

/// A numerator and a denominator.
pub(super) type Fraction = (BigDecimal, BigDecimal);

impl Object for Long {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.digits)
    }
}

/// The value of a JSON number.
pub(super) fn from_digits(digits: &str) -> Value {
    let whole = !digits.contains(['.', 'e', 'E']);
    let fitting = match whole {
        true => (digits.parse::<i64>().map(Value::from))
            .or_else(|_| digits.parse::<i128>().map(Value::from))
            .ok(),
        false => exact_float(digits).map(Value::from),
    };
    fitting.unwrap_or_else(|| {
        Value::from_object(Long {
            digits: digits.to_owned(),
            fraction: None,
        })
    })
}

/// As an integer if `whole` and it has no fraction; otherwise as a float would print, with a point.
pub(super) fn from_decimal(number: &BigDecimal, whole: bool) -> Result<Value, Problem> {
    let digits = number.normalized().to_plain_string();
    decimal(&digits).ok_or(Problem::TooManyDigits)?;
    Ok(match whole || digits.contains('.') {
        true => from_digits(&digits),
        false => from_digits(&format!("{digits}.0")),
    })
}

/// The denominator is not zero.
pub(super) fn from_fraction((above, below): Fraction, whole: bool) -> Result<Value, Problem> {
    let quotient = &above / &below;
    if &quotient * &below == above {
        return from_decimal(&quotient, whole);
    }
    let nearest = quotient
        .to_string()
        .parse::<f64>()
        .ok()
        .and_then(serde_json::Number::from_f64);
    let nearest = nearest
        .filter(|_| above.digits().max(below.digits()) <= MAX_DIGITS)
        .ok_or(Problem::TooManyDigits)?;
    Ok(Value::from_object(Long {
        digits: nearest.to_string(),
        fraction: Some((above, below)),
    }))
}

pub(super) fn to_fraction(value: &Value) -> Result<Fraction, Problem> {
    match value.downcast_object_ref() {
        Some(Long {
            fraction: Some(fraction),
            ..
        }) => Ok(fraction.clone()),
        _ => Ok((to_decimal(value)?, 1.into())),
    }
}

/// For minijinja's own filters: a quotient that never ends as its nearest float, and anything else as it is.
pub(super) fn settle(value: &Value) -> Value {
    match value.downcast_object_ref() {
        Some(Long {
            digits,
            fraction: Some(_),
        }) => from_digits(digits),
        _ => value.clone(),
    }
}

pub(super) fn is_long(value: &Value) -> bool {
    value.downcast_object_ref::<Long>().is_some()
}

pub(super) fn is_number(value: &Value) -> bool {
    value.is_number() || is_long(value)
}

/// Text such as `"9.00"`, which is how many senders write amounts. `1e5` is left out: it is more often part of an id.
pub(super) fn is_number_in_text(value: &Value) -> bool {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    value.as_str().is_some_and(|text| {
        let unsigned = text.trim().strip_prefix(['-', '+']).unwrap_or(text.trim());
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
        digits(whole) && digits(fraction)
    })
}

/// Whether it is a number, in text or not.
pub(super) fn means_number(value: &Value) -> bool {
    is_number(value) || is_number_in_text(value)
}

/// Whether it is written with no point.
pub(super) fn is_whole(value: &Value) -> bool {
    value.is_integer() || !value.is_number() && !value.to_string().contains('.')
}

/// The value of a number, or of text that holds one.
pub(super) fn to_decimal(value: &Value) -> Result<BigDecimal, Problem> {
    match value {
        _ if value.is_none() => Err(Problem::Null),
        _ if !means_number(value) => Err(Problem::NoNumber),
        _ => decimal(value.to_string().trim()).ok_or(Problem::TooManyDigits),
    }
}
