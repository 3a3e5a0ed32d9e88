//! Comparing JSON values as JSON Schema does, for which `1` and `1.0` are the same.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde_json::{Number, Value};

/// A total order, in which values are equal if JSON Schema says so.
pub(super) fn of_values(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
        (Value::Number(left), Value::Number(right)) => of_numbers(left, right),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Array(left), Value::Array(right)) => {
            let items = left.iter().zip(right).map(|(left, right)| of_values(left, right));
            first_difference(items).then(left.len().cmp(&right.len()))
        }
        (Value::Object(left), Value::Object(right)) => {
            // A feature of serde_json can leave the keys in the order in which they were written.
            let left = BTreeMap::from_iter(left);
            let right = BTreeMap::from_iter(right);
            let fields = left.iter().zip(&right);
            let fields = fields.map(|(l, r)| l.0.cmp(r.0).then_with(|| of_values(l.1, r.1)));
            first_difference(fields).then(left.len().cmp(&right.len()))
        }
        _ => rank(left).cmp(&rank(right)),
    }
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn rank(value: &Value) -> u8 {
    match value {
        Value::Null => 0,
        Value::Bool(_) => 1,
        Value::Number(_) => 2,
        Value::String(_) => 3,
        Value::Array(_) => 4,
        Value::Object(_) => 5,
    }
}

/// It is exact, also for integers that no float can hold.
pub(super) fn of_numbers(left: &Number, right: &Number) -> Ordering {
    match (whole(left), whole(right)) {
        (Some(left), Some(right)) => left.cmp(&right),
        // One is small with a fraction, or far beyond every integer, so rounding changes nothing.
        _ => float(left).total_cmp(&float(right)),
    }
}

pub(super) fn is_whole(number: &Number) -> bool {
    !number.is_f64() || float(number).fract() == 0.0
}

pub(super) fn is_huge(number: &Number) -> bool {
    float(number).abs() >= i64::MAX as f64
}

pub(super) fn is_multiple(number: &Number, divisor: &Number) -> bool {
    if let (Some(number), Some(divisor)) = (whole(number), whole(divisor)) {
        return number.checked_rem(divisor) == Some(0);
    }
    if is_whole(number) && is_whole(divisor) {
        return float(number) % float(divisor) == 0.0;
    }
    // Whoever writes 0.1 means a tenth, which no float is. So this works on the decimal digits.
    let (Some((digits, exponent)), Some((unit, unit_exponent))) =
        (decimal(number), decimal(divisor))
    else {
        return false;
    };
    let shift = exponent.abs_diff(unit_exponent);
    if exponent < unit_exponent {
        let unit = 10_u128.checked_pow(shift).and_then(|power| power.checked_mul(unit));
        return digits == 0 || unit.and_then(|unit| digits.checked_rem(unit)) == Some(0);
    }
    let Some(mut remainder) = digits.checked_rem(unit) else { return false };
    for _ in 0..shift {
        remainder = remainder * 10 % unit;
    }
    remainder == 0
}

fn whole(number: &Number) -> Option<i128> {
    if let Some(integer) = number.as_i128() {
        return Some(integer);
    }
    let float = float(number);
    (float.fract() == 0.0 && float.abs() < 1e38).then_some(float as i128)
}

fn float(number: &Number) -> f64 {
    number.as_f64().unwrap_or(f64::INFINITY)
}

/// The number without its sign, as digits and a power of ten.
fn decimal(number: &Number) -> Option<(u128, i32)> {
    if let Some(integer) = number.as_i128() {
        return Some((integer.unsigned_abs(), 0));
    }
    let text = format!("{:e}", float(number).abs());
    let (mantissa, exponent) = text.split_once('e')?;
    let (first, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{first}{fraction}").parse().ok()?;
    Some((digits, exponent.parse::<i32>().ok()? - fraction.len() as i32))
}
