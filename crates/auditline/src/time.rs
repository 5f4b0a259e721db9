//! UTC timestamps.

use std::fmt;
use std::time::SystemTime;

use jiff::SignedDuration;
use jiff::civil;

/// The last two decimal digits of each byte.
static DIGIT_PAIRS: [[u8; 2]; 256] = {
    let (mut pairs, mut number) = ([[0; 2]; 256], 0);
    while number < pairs.len() {
        pairs[number] = [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8];
        number += 1;
    }
    pairs
};

/// A UTC time to the microsecond, in the years 0 to 9999.
///
/// It is parsed from ISO 8601, with any number of fractional digits and any form of a zero offset.
///
/// ```
/// use auditline::Timestamp;
///
/// let time: Timestamp = "2026-08-30T08:30:15.5Z".parse()?;
/// assert_eq!(time.to_string(), "2026-08-30T08:30:15.500000+00:00");
/// assert!("2026-02-30T08:30:15Z".parse::<Timestamp>().is_err());
/// assert!("2026-08-30T08:30:15+02:00".parse::<Timestamp>().is_err());
/// # Ok::<(), auditline::InvalidValue>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The first microsecond of the year 0.
    pub const MIN: Self = Self(-62_167_219_200_000_000);
    /// The last microsecond of the year 9999.
    pub const MAX: Self = Self(253_402_300_799_999_999);

    pub(crate) const EXPECTED: &str = "a UTC time such as 2026-08-30T08:30:15.123456+00:00";

    /// The system clock's time.
    pub fn now() -> Self {
        let micros = SignedDuration::system_until(SystemTime::UNIX_EPOCH, SystemTime::now()).unwrap_or_default();
        Self(micros.as_micros().clamp(Self::MIN.0.into(), Self::MAX.0.into()) as i64)
    }

    /// The time `micros` microseconds after the Unix epoch; `None` outside [`MIN`](Self::MIN) to
    /// [`MAX`](Self::MAX).
    pub fn from_unix_micros(micros: i64) -> Option<Self> {
        (Self::MIN.0..=Self::MAX.0).contains(&micros).then_some(Self(micros))
    }

    /// Microseconds since the Unix epoch.
    #[inline]
    pub fn unix_micros(self) -> i64 {
        self.0
    }

    /// Writes the ten pairs of digits, from the century to the microsecond, at `offsets` of `template`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn format_digits(self, template: &mut [u8], offsets: [usize; 10]) {
        let micros_since_min = self.0.abs_diff(Self::MIN.0);
        let (seconds, micros) = (micros_since_min / 1_000_000, (micros_since_min % 1_000_000) as u32);
        let ([year, month, day], seconds) = (compute_date((seconds / 86_400) as u32), (seconds % 86_400) as u32);
        let [hour, minute, second] = [seconds / 3600, seconds / 60 % 60, seconds % 60];
        let [high, middle, low] = [micros / 10_000, micros / 100 % 100, micros % 100];
        let pairs = [year / 100, year % 100, month, day, hour, minute, second, high, middle, low];
        for (offset, pair) in offsets.into_iter().zip(pairs) {
            template[offset..offset + 2].copy_from_slice(&DIGIT_PAIRS[usize::from(pair as u8)]);
        }
    }

    /// Parses the little-endian words `YYYYMMDD`, `HHMMSSxx` and `xxffffff`, where `x` is any digit. This runs twice
    /// per line, and jiff's subtraction is too slow for that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn from_digits(date: u64, time: u64, micros: u64) -> Option<Self> {
        let [century, year, month, day] = parse_digit_pairs(date)?;
        let [hour, minute, second, _] = parse_digit_pairs(time)?;
        let [_, high, middle, low] = parse_digit_pairs(micros)?;
        let year = century * 100 + year;
        let is_valid_day = (1..=if month == 2 { 28 } else { 30 }).contains(&day) || is_valid_date(year, month, day);
        if !(is_valid_day && (1..=12).contains(&month) && hour < 24 && minute < 60 && second < 60) {
            return None;
        }
        let seconds = days_since_epoch(year, month, day) * 86_400 + i64::from((hour * 60 + minute) * 60 + second);
        Some(Self(seconds * 1_000_000 + i64::from((high * 100 + middle) * 100 + low)))
    }

    #[inline]
    pub(crate) fn parse_text(text: &str) -> Option<Self> {
        let text = text.as_bytes();
        let (date, time) = (read_word(text, 0)?, read_word(text, 11)?);
        let has_separators = date & 0xff00_00ff << 32 == u64::from_le_bytes(*b"\0\0\0\0-\0\0-")
            && time & 0xff00_00ff << 16 == u64::from_le_bytes(*b"\0\0:\0\0:\0\0")
            && matches!(text[10], b'T' | b't');
        let micros = match text[19..].split_first_chunk() {
            // Fast path for six fractional digits. `from_digits` rejects non-digits.
            Some((&[b'.', _, _, _, _, _, b'0'..=b'9'], offset)) if offset == b"+00:00" || offset == b"Z" => {
                read_word(text, 18)? & !0xffff | 0x3030
            }
            _ => parse_fraction(&text[19..])?,
        };
        let date = date & 0xffff_ffff | date >> 8 & 0xffff << 32 | read_word(text, 8)? << 48;
        let time = time & 0xffff | time >> 8 & 0xffff << 16 | time >> 48 << 32 | 0x3030 << 48;
        Self::from_digits(date, time, micros).filter(|_| has_separators)
    }
}

/// Parses what follows the seconds: an optional fraction, and a UTC offset. Returns eight digits, of which the last six
/// are the microseconds.
#[inline(never)]
fn parse_fraction(text: &[u8]) -> Option<u64> {
    let (digits, offset) = match text {
        [b'.' | b',', b'0'..=b'9', ..] => {
            text[1..].split_at(text[1..].iter().take_while(|it| it.is_ascii_digit()).count())
        }
        _ => (&[][..], text),
    };
    let is_utc = match offset {
        [b'+' | b'-', hours @ ..] => matches!(hours, b"00:00" | b"0000" | b"00"),
        _ => matches!(offset, b"Z" | b"z"),
    };
    let get_digit = |index: usize| digits.get(index.wrapping_sub(2)).copied().unwrap_or(b'0');
    is_utc.then(|| u64::from_le_bytes(std::array::from_fn(get_digit)))
}

/// The eight bytes at `offset`, as a little-endian word.
#[inline]
pub(crate) fn read_word(text: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*text.get(offset..)?.first_chunk()?))
}

#[cold]
fn is_valid_date(year: u32, month: u32, day: u32) -> bool {
    civil::Date::new(year as i16, month as i8, day as i8).is_ok()
}

/// Parses eight decimal digits as four two-digit numbers, with SWAR arithmetic on one `u64`.
#[inline]
fn parse_digit_pairs(digits: u64) -> Option<[u32; 4]> {
    const ONE_PER_BYTE: u64 = 0x0101_0101_0101_0101;
    let values = digits ^ (0x30 * ONE_PER_BYTE);
    let are_digits = (values | values.wrapping_add(6 * ONE_PER_BYTE)) & (0xf0 * ONE_PER_BYTE) == 0;
    let pairs = values.wrapping_mul(10).wrapping_add(values >> 8);
    are_digits.then(|| [0, 16, 32, 48].map(|shift| u32::from((pairs >> shift) as u8)))
}

/// Years start in March, so that the leap day is last, and are offset by 400, so that none is negative.
#[inline]
fn days_since_epoch(year: u32, month: u32, day: u32) -> i64 {
    const EPOCH_DAY: i64 = 865_566;
    const DAYS_SINCE_MARCH: [u32; 13] = [0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    let year = year + 399 + u32::from(month > 2);
    let century = year / 100;
    i64::from(year * 1461 / 4 - century + century / 4 + DAYS_SINCE_MARCH[month as usize] + day) - EPOCH_DAY
}

/// The year, month and day that are `days` after 0000-01-01. It counts years as [`days_since_epoch`] does.
#[inline]
fn compute_date(days: u32) -> [u32; 3] {
    const DAYS_PER_400_YEARS: u32 = 146_097;
    let days = days + DAYS_PER_400_YEARS - (31 + 29);
    let (century, day_of_century) = ((4 * days + 3) / DAYS_PER_400_YEARS, (4 * days + 3) % DAYS_PER_400_YEARS / 4);
    let (year, day_of_year) = (100 * century + (4 * day_of_century + 3) / 1461, (4 * day_of_century + 3) % 1461 / 4);
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5 + 1;
    if month < 10 { [year - 400, month + 3, day] } else { [year - 399, month - 9, day] }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = *b"0000-00-00T00:00:00.000000+00:00";
        self.format_digits(&mut text, [0, 2, 5, 8, 11, 14, 17, 20, 22, 24]);
        formatter.write_str(str::from_utf8(&text).expect("the text is ASCII"))
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::DateTime;

    use super::*;

    const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

    #[test]
    fn dates_agree_with_jiff() {
        for year in [0, 1, 100, 400, 1900, 1969, 1970, 2000, 2026, 2028, 9999] {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let expected = DateTime::new(year, month, day, 23, 59, 58, 9000).ok();
                let text = format!("{year:04}-{month:02}-{day:02}T23:59:58.000009+00:00");
                let parsed = Timestamp::parse_text(&text);
                assert!(parsed.is_none_or(|time| time.to_string() == text), "{text}");
                assert_eq!(
                    parsed.map(|time| time.0.into()),
                    expected.map(|time| time.duration_since(EPOCH).as_micros())
                );
            }
        }
    }

    #[test]
    fn non_digit_bytes_are_rejected() {
        for (index, byte) in (0..8).flat_map(|index| (0..=u8::MAX).map(move |byte| (index, byte))) {
            let mut digits = *b"99999999";
            digits[index] = byte;
            assert_eq!(parse_digit_pairs(u64::from_le_bytes(digits)).is_some(), byte.is_ascii_digit());
        }
    }
}
