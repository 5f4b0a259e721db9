//! Faults in timestamps and durations.

use std::ops::RangeInclusive;

use auditline::Timestamp;

const MILLISECOND_US: i64 = 1000;
const SECOND_US: i64 = 1000 * MILLISECOND_US;
const MINUTE_US: i64 = 60 * SECOND_US;
const HOUR_US: i64 = 60 * MINUTE_US;

/// `text` does not parse as a timestamp.
pub fn describe_timestamp(text: &str) -> &'static str {
    let Some(rest) = strip_shape(text, "0000-00-00") else { return "does not start with a date as `YYYY-MM-DD`" };
    let Some(rest) = rest.strip_prefix(['T', 't']) else { return "has no `T` between its date and its time" };
    let Some(rest) = strip_shape(rest, "00:00") else { return "does not have its time as `HH:MM:SS`" };
    let Some(rest) = strip_shape(rest, ":00") else {
        return if rest.starts_with(':') { "does not have its time as `HH:MM:SS`" } else { "has no seconds" };
    };
    let zone = match rest.strip_prefix(['.', ',']) {
        Some(fraction) if !fraction.starts_with(|c: char| c.is_ascii_digit()) => {
            return "has a decimal point without digits";
        }
        Some(fraction) => fraction.trim_start_matches(|c: char| c.is_ascii_digit()),
        None => rest,
    };
    let is_offset = |offset| ["00:00", "0000", "00"].iter().any(|shape| strip_shape(offset, shape) == Some(""));
    if zone.is_empty() {
        "has no time zone; expected `Z` or `+00:00`"
    } else if format!("1970-01-01T00:00:00{zone}").parse::<Timestamp>().is_ok() {
        "has a date or time that does not exist"
    } else if zone.strip_prefix(['+', '-']).is_some_and(is_offset) {
        "has the offset of a local time zone; expected UTC"
    } else {
        "has a malformed time zone; expected `Z` or `+00:00`"
    }
}

/// Removes a prefix that matches `shape`, in which `0` stands for any digit.
fn strip_shape<'a>(text: &'a str, shape: &str) -> Option<&'a str> {
    let (prefix, rest) = text.split_at_checked(shape.len())?;
    let matches = |(byte, expected): (u8, u8)| byte == expected || expected == b'0' && byte.is_ascii_digit();
    prefix.bytes().zip(shape.bytes()).all(matches).then_some(rest)
}

/// `found` is outside `window_us`, which is one instant for a writer with `clock`. Returns `None` if the difference
/// suggests no cause.
pub fn describe_instant(found: Timestamp, window_us: &RangeInclusive<i64>) -> Option<&'static str> {
    let (found_us, expected_us) = (found.unix_micros(), *window_us.start());
    let has_clock = window_us.start() == window_us.end();
    let is_within = |unit_us| has_clock && (found_us - expected_us).abs() < unit_us;
    // Time zones are multiples of 15 minutes from UTC, up to 14 hours.
    let mut zone_offsets_us = (-56..=56).map(|quarters| quarters * HOUR_US / 4);
    Some(if [-12, 12].iter().any(|hours| window_us.contains(&(found_us + hours * HOUR_US))) {
        "is off by 12 hours, as with a 12-hour clock"
    } else if zone_offsets_us.any(|offset_us| window_us.contains(&(found_us - offset_us))) {
        "is off by a time zone's offset, as with local time; expected UTC"
    } else if is_within(MILLISECOND_US) && found_us % MILLISECOND_US == 0 {
        "has only milliseconds; a writer with `clock` must keep microseconds"
    } else if is_within(MILLISECOND_US) {
        "is off by less than 1 ms; a writer with `clock` must be exact"
    } else if found_us % SECOND_US == 0 && (expected_us - SECOND_US..expected_us).contains(&found_us) {
        "has only whole seconds"
    } else if has_clock && found_us.div_euclid(SECOND_US) == expected_us.div_euclid(SECOND_US) {
        "has the wrong fraction of a second"
    } else if has_clock && (found_us - Timestamp::now().unix_micros()).abs() < MINUTE_US {
        "is from the system clock; a writer with `clock` must use `now_us`"
    } else {
        return None;
    })
}

/// `found_ms` is outside `expected_ms`.
pub fn describe_duration(found_ms: f64, expected_ms: &RangeInclusive<f64>) -> &'static str {
    let is_in_unit = |unit_ms: f64| found_ms != 0.0 && expected_ms.contains(&(found_ms * unit_ms));
    if found_ms < 0.0 {
        "is negative"
    } else if is_in_unit(1e3) {
        "is in seconds; expected milliseconds"
    } else if is_in_unit(1e-3) {
        "is in microseconds; expected milliseconds"
    } else if is_in_unit(1e-6) {
        "is in nanoseconds; expected milliseconds"
    } else {
        "is not the time from the start of its run to its terminal event"
    }
}
