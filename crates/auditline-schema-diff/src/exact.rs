//! Exact numbers and canonical text for JSON values.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::ToPrimitive;
use serde_json::{Number, Value};

/// Returns the exact value of the decimal text of `number`, so that 0.3 is a multiple of 0.1.
pub fn to_rational(number: &Number) -> BigRational {
    let text = number.to_string();
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits: BigInt = [integer, fraction].concat().parse().expect("a JSON number has digits");
    let exponent = exponent.parse::<i32>().expect("a double has a small exponent") - fraction.len() as i32;
    BigRational::from(digits) * BigRational::from(BigInt::from(10)).pow(exponent)
}

/// Converts `value` to a 64-bit integer or a double. Returns `None` if that changes its decimal value.
pub fn to_json_number(value: &BigRational) -> Option<Number> {
    let integer = value.is_integer().then(|| value.numer().to_i128()).flatten().and_then(Number::from_i128);
    integer.or_else(|| Number::from_f64(value.to_f64()?)).filter(|number| to_rational(number) == *value)
}

/// Returns JSON text that is equal for two values if and only if JSON Schema defines them as equal.
pub fn to_canonical_json(value: &Value) -> String {
    normalize(value).to_string()
}

fn normalize(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => {
            to_json_number(&to_rational(number)).map_or(value.clone(), Value::Number)
        }
        Value::Array(items) => items.iter().map(normalize).collect(),
        Value::Object(members) => {
            let sorted: BTreeMap<_, _> = members.iter().collect();
            sorted.into_iter().map(|(name, value)| (name, normalize(value))).collect()
        }
        _ => value.clone(),
    }
}
