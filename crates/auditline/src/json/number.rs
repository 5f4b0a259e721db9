//! JSON numbers.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

/// A JSON number of any size or precision, stored as its source text.
///
/// Two numbers are equal when their exact decimal values are: `1e3` equals `1000.0`, and
/// `9007199254740993` differs from `9007199254740992`.
#[derive(Clone, Debug)]
pub struct Number<'a>(Cow<'a, str>);

/// The value `digits` × 10^`exponent`, where `digits` has no leading or trailing zero.
#[derive(Default, PartialEq)]
struct Decimal {
    is_negative: bool,
    digits: String,
    exponent: i128,
}

impl<'a> Number<'a> {
    #[inline]
    pub(crate) fn from_valid(text: impl Into<Cow<'a, str>>) -> Self {
        Self(text.into())
    }

    /// The shortest number that parses to `value`; `None` for NaN and the infinities.
    pub fn from_f64(value: f64) -> Option<Self> {
        serde_json::Number::from_f64(value).map(|number| Self::from_valid(number.to_string()))
    }

    /// The number's source text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The nearest double, which is infinite for a number such as `1e999`.
    #[inline]
    pub fn to_f64(&self) -> f64 {
        self.0.parse().expect("every JSON number parses as `f64`")
    }

    /// The exact value, if it is an integer in the range of `i128`.
    #[inline]
    pub fn to_i128(&self) -> Option<i128> {
        self.0.parse().ok().or_else(|| {
            let Decimal { is_negative, digits, exponent } = self.to_decimal();
            let scale = 10_i128.checked_pow(exponent.try_into().ok()?)?;
            let digits = if digits.is_empty() { 0 } else { digits.parse::<i128>().ok()? };
            digits.checked_mul(if is_negative { -scale } else { scale })
        })
    }

    /// Whether the value is an integer. As in JSON Schema, `1.0` is.
    #[inline]
    pub fn is_integer(&self) -> bool {
        self.0.bytes().all(|byte| byte.is_ascii_digit()) || self.to_decimal().exponent >= 0
    }

    /// Copies all borrowed data.
    pub fn into_owned(self) -> Number<'static> {
        Number(Cow::Owned(self.0.into_owned()))
    }

    fn to_decimal(&self) -> Decimal {
        let (mantissa, exponent) = self.0.split_once(['e', 'E']).unwrap_or((&self.0, "0"));
        let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = [integer_part.trim_start_matches('-'), fraction].concat();
        let significant = all_digits.trim_end_matches('0');
        if significant.is_empty() {
            return Decimal::default();
        }
        let saturated_exponent = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let shift = (all_digits.len() - significant.len()) as i128 - fraction.len() as i128;
        Decimal {
            is_negative: integer_part.starts_with('-'),
            digits: significant.trim_start_matches('0').to_owned(),
            exponent: i128::from(exponent.parse().unwrap_or(saturated_exponent)) + shift,
        }
    }
}

impl PartialEq<Number<'_>> for Number<'_> {
    fn eq(&self, other: &Number<'_>) -> bool {
        self.0 == other.0 || self.to_decimal() == other.to_decimal()
    }
}

impl Eq for Number<'_> {}

impl fmt::Display for Number<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A [`Number`] whose value is an integer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Integer<'a>(Number<'a>);

impl<'a> Integer<'a> {
    /// `None` when `number` has a fraction.
    #[inline]
    pub fn new(number: Number<'a>) -> Option<Self> {
        number.is_integer().then_some(Self(number))
    }

    /// Copies all borrowed data.
    pub fn into_owned(self) -> Integer<'static> {
        Integer(self.0.into_owned())
    }
}

impl<'a> Deref for Integer<'a> {
    type Target = Number<'a>;

    fn deref(&self) -> &Number<'a> {
        &self.0
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number<'_> {
            fn from(value: $integer) -> Self {
                Self::from_valid(value.to_string())
            }
        }

        impl From<$integer> for Integer<'_> {
            fn from(value: $integer) -> Self {
                Self(value.into())
            }
        }
    )*};
}

from_integers!(i32, u32, i64, u64, i128, usize);
