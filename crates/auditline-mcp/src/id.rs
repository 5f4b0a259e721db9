//! The id that pairs a JSON-RPC response with its request.

use auditline::json::{Json, Text};

/// Integers below this magnitude round-trip exactly through an IEEE 754 double.
const MAX_EXACT_IN_DOUBLE: u128 = 1 << 53;

/// A JSON-RPC id, compared by value: `1.0` equals `1` and `"\u0061"` equals `"a"`, but `42` is not `"42"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RequestId {
    Integer(i128),
    Text(Text<'static>),
    /// Any other number, as the bits of the nearest double.
    Double(u64),
    /// A value that MCP forbids as an id, such as `null`, as its source text.
    Invalid(Json<'static>),
}

impl RequestId {
    pub fn from_json(value: &Json<'_>) -> Self {
        match (value.as_number(), value.as_text()) {
            (Some(number), _) => {
                number.to_i128().map_or_else(|| Self::Double(number.to_f64().to_bits()), Self::Integer)
            }
            (_, Some(text)) => Self::Text(text.into_owned()),
            _ => Self::Invalid(value.clone().into_owned()),
        }
    }

    /// Returns the id as Audit v1 writes it, unless MCP forbids it.
    pub(crate) fn to_text(&self) -> Option<Text<'_>> {
        match self {
            Self::Integer(integer) => Some(integer.to_string().into()),
            Self::Text(text) => Some(text.borrowed()),
            Self::Double(_) | Self::Invalid(_) => None,
        }
    }

    /// Returns the id as a JavaScript peer echoes it: integers from 2^53 are rounded to the nearest double.
    pub fn round_to_double(&self) -> Self {
        match *self {
            Self::Integer(large) if large.unsigned_abs() >= MAX_EXACT_IN_DOUBLE => {
                Self::Double((large as f64).to_bits())
            }
            _ => self.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_id(source: &str) -> RequestId {
        RequestId::from_json(&Json::parse(source).unwrap())
    }

    #[test]
    fn ids_compare_by_value() {
        for (a, b) in [("100", "1e2"), ("1", "1.0"), ("0", "-0"), ("1.5", "15e-1"), (r#""a/""#, r#""\u0061\/""#)] {
            assert_eq!(parse_id(a), parse_id(b));
        }
        for (a, b) in [("42", r#""42""#), ("null", r#""null""#), (r#""\ud800""#, r#""\ud801""#)] {
            assert_ne!(parse_id(a).round_to_double(), parse_id(b).round_to_double());
        }
    }

    #[test]
    fn large_ids_differ_until_they_are_rounded() {
        for (sent, echoed) in
            [("9007199254740993", "9007199254740992"), ("12345678901234567890", "12345678901234567000")]
        {
            assert_ne!(parse_id(sent), parse_id(echoed));
            assert_eq!(parse_id(sent).round_to_double(), parse_id(echoed).round_to_double());
        }
    }
}
