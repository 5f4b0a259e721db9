use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use auditline::{RunId, Timestamp};

/// The length of the time at the start of an id's text.
const TIME_LENGTH: usize = "YYYYMMDDTHHMMSSffffff".len();

/// A run id, a prefix or suffix of one, or a prefix of its hex digits, in any case.
///
/// ```
/// use auditline_evidence::lookup::Query;
///
/// let id = "20260830T083015123456Z_2ce5d65f457ce14a".parse()?;
/// let matches = |text: &str| text.parse::<Query>().unwrap().matches(id);
/// assert!(matches("20260830T08") && matches("E14A") && matches("6Z_2ce5d65f457ce14a"));
/// assert!(matches("2ce5") && !matches("ce5d") && !matches("20260831"));
/// # Ok::<(), auditline::InvalidValue>(())
/// ```
#[derive(Clone, Debug)]
pub struct Query {
    text: String,
    /// The start times, in microseconds, of the ids that can begin with the text.
    times: Range<i64>,
    /// A mask and the bits under it, in the suffix of each id that ends with the text.
    suffix_bits: Option<(u64, u64)>,
    /// The value of the text, if it is at most 16 hex digits.
    hex_prefix: Option<u64>,
}

/// Text that cannot be part of a run id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a run id such as 20260830T083015123456Z_2ce5d65f457ce14a, or its start or end")]
pub struct InvalidQuery;

impl FromStr for Query {
    type Err = InvalidQuery;

    fn from_str(text: &str) -> Result<Self, InvalidQuery> {
        let text = text.trim().to_ascii_lowercase().replace('t', "T").replace('z', "Z");
        let is_valid = text.bytes().all(|byte| byte.is_ascii_hexdigit() || b"TZ_".contains(&byte));
        if !is_valid || !(1..=RunId::LEN).contains(&text.len()) {
            return Err(InvalidQuery);
        }
        let start = &text[..text.len().min(TIME_LENGTH)];
        let times =
            find_first_time(start.len(), |time| time >= start)..find_first_time(start.len(), |time| time > start);
        let end = &text[text.len().saturating_sub(16)..];
        let suffix_bits = u64::from_str_radix(end, 16).ok().map(|bits| (u64::MAX >> (64 - 4 * end.len()), bits));
        let hex_prefix = u64::from_str_radix(&text, 16).ok().filter(|_| text.len() <= 16);
        Ok(Self { text, times, suffix_bits, hex_prefix })
    }
}

/// The first microsecond for which the first `length` characters of an id satisfy `predicate`. Ids sort by time.
fn find_first_time(length: usize, predicate: impl Fn(&str) -> bool) -> i64 {
    let (mut low, mut high) = (Timestamp::MIN.unix_micros(), Timestamp::MAX.unix_micros() + 1);
    while low < high {
        let middle = low + (high - low) / 2;
        let id = RunId::new(Timestamp::from_unix_micros(middle).expect("`middle` is within the bounds"), 0);
        if predicate(&id.to_string()[..length]) { high = middle } else { low = middle + 1 }
    }
    low
}

impl Query {
    /// Whether `id` or its hex digits begin with the text, or end with it. Nearly all other ids are rejected without formatting them.
    pub fn matches(&self, id: RunId) -> bool {
        let may_end = self.suffix_bits.is_some_and(|(mask, bits)| id.suffix() & mask == bits);
        self.hex_prefix.is_some_and(|bits| id.suffix() >> (64 - 4 * self.text.len()) == bits)
            || (may_end && id.to_string().ends_with(&self.text))
            || (self.times.contains(&id.started_at().unix_micros()) && id.to_string().starts_with(&self.text))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.text)
    }
}
