//! Numbers, as the decimals that they were written as.

use bigdecimal::BigDecimal;

/// The most digits that can be calculated with. Longer numbers are still passed on whole.
pub const MAX_DIGITS: u64 = 100;

/// None if it is no number, or would take more than [`MAX_DIGITS`] to write out.
pub fn decimal(text: &str) -> Option<BigDecimal> {
    let number: BigDecimal = Some(text).filter(|text| text.len() <= 400)?.parse().ok()?;
    let scale = number.fractional_digit_count();
    let zeros = if scale < 0 { scale.unsigned_abs() } else { 0 };
    (number
        .digits()
        .saturating_add(zeros)
        .max(scale.unsigned_abs())
        <= MAX_DIGITS)
        .then_some(number)
}

/// The float that prints as this very number, if there is one.
pub fn exact_float(text: &str) -> Option<f64> {
    let float: f64 = text.parse().ok()?;
    // A float holds any 15 digits.
    let short = text.len() <= 15 && !text.contains(['e', 'E']);
    (short || decimal(text)? == decimal(&float.to_string())?).then_some(float)
}
