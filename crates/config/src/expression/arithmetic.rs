//! Arithmetic on decimals, in which `19.99 * 100` is 1999. Only a quotient or a power that never ends is rounded.

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};
use hookwell_providers::MAX_DIGITS;
use minijinja::Value;

use super::budget;
use super::compare::is_list;
use super::error::Problem;
use super::json::pay;
use super::number::{from_decimal, is_number_in_text, is_whole, to_decimal};

pub(super) fn calculate(operator: &str, a: &Value, b: &Value) -> Result<Value, Problem> {
    let is_text = |value: &Value| value.as_str().is_some();
    match operator {
        "+" if is_number_in_text(a) && is_number_in_text(b) => Err(Problem::JoinOrAdd),
        "+" if is_text(a) && is_text(b) => Ok(Value::from(format!("{a}{b}"))),
        "+" if is_list(a) && is_list(b) => Ok(a.try_iter()?.chain(b.try_iter()?).collect()),
        "*" if is_list(a) || is_text(a) && !is_number_in_text(a) => repeat(a, b),
        "*" if is_list(b) || is_text(b) && !is_number_in_text(b) => repeat(b, a),
        _ => {
            let [a, b] = [a, b].map(|value| match value.kind() {
                minijinja::value::ValueKind::Bool => Value::from(u8::from(value.is_true())),
                _ => value.clone(),
            });
            let whole = is_whole(&a) && is_whole(&b) && operator != "/";
            from_decimal(
                &decimals(operator, to_decimal(&a)?, to_decimal(&b)?)?,
                whole,
            )
        }
    }
}

fn decimals(operator: &str, a: BigDecimal, b: BigDecimal) -> Result<BigDecimal, Problem> {
    // As in Python, it has the divisor's sign.
    let remainder = || match &a % &b {
        rest if !rest.is_zero() && rest.is_negative() != b.is_negative() => rest + &b,
        rest => rest,
    };
    let nearest = |float: Option<f64>| {
        float
            .and_then(|float| float.to_string().parse().ok())
            .ok_or(Problem::TooManyDigits)
    };
    Ok(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "**" => match b.to_u32().filter(|_| b.is_integer()) {
            Some(times) if u64::from(times) <= 4 * MAX_DIGITS => {
                (0..times).fold(BigDecimal::from(1), |power, _| power * &a)
            }
            Some(_) => return Err(Problem::TooManyDigits),
            None => nearest(a.to_f64().zip(b.to_f64()).map(|(a, b)| a.powf(b)))?,
        },
        _ if b.is_zero() => return Err(Problem::DivisionByZero),
        "%" => remainder(),
        "//" => (&a - remainder()) / &b,
        _ => match &a / &b {
            quotient if &quotient * &b == a => quotient,
            endless => nearest(endless.to_string().parse().ok())?,
        },
    })
}

pub(super) fn repeat(what: &Value, times: &Value) -> Result<Value, Problem> {
    let times = to_decimal(times)?;
    let times = Some(times.max(0.into()))
        .filter(BigDecimal::is_integer)
        .ok_or(Problem::NoNumber)?;
    let times = times.to_usize().unwrap_or(usize::MAX);
    if let Some(text) = what.as_str() {
        let fits = text.len().saturating_mul(times) <= budget::result_limit();
        return fits
            .then(|| text.repeat(times).into())
            .ok_or(Problem::TooLarge);
    }
    let items: Vec<_> = what.try_iter()?.collect();
    budget::spend_steps(items.len().saturating_mul(times));
    pay(what)?;
    Ok(items
        .iter()
        .cycle()
        .take(items.len() * times)
        .cloned()
        .collect())
}

/// `method` is as minijinja's `round` names it.
pub(super) fn round(value: &Value, places: i32, method: &str) -> Result<Value, Problem> {
    let mode = match method {
        "common" => RoundingMode::HalfUp,
        "ceil" => RoundingMode::Ceiling,
        "floor" => RoundingMode::Floor,
        _ => return Err(minijinja::Error::from(minijinja::ErrorKind::InvalidOperation).into()),
    };
    let most = MAX_DIGITS as i64;
    let rounded = to_decimal(value)?.with_scale_round(i64::from(places).clamp(-most, most), mode);
    from_decimal(&rounded, is_whole(value))
}
