//! Parses the dates, times and ages of `--since` and `--until`.

use auditline::Timestamp;
use jiff::Span;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Disambiguation, Offset};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTime {
    #[error("expected a date (2026-08-30), a time (2026-08-30T08:30:00Z) or an age (90min, 24h, 7d, 6mo)")]
    Syntax,
    /// The zone is unknown, the offset is not the zone's, or a daylight-saving change repeats or skips the time.
    #[error("{0}")]
    TimeZone(String),
}

/// Parses a date, a time, or an age relative to `now`. The default offset is UTC. Months and years are those of
/// the calendar.
pub fn parse_time(text: &str, now: Timestamp) -> Result<Timestamp, InvalidTime> {
    let parse_age = || {
        let now = Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(now.unix_micros()).ok()?);
        let start = now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?;
        Timestamp::from_unix_micros(Offset::UTC.to_timestamp(start).ok()?.as_microsecond())
    };
    parse_absolute_time(text).or_else(|error| parse_age().ok_or(error))
}

/// Parses ISO 8601 with an offset, a time zone in brackets, or neither for UTC.
pub fn parse_absolute_time(text: &str) -> Result<Timestamp, InvalidTime> {
    let pieces = Pieces::parse(text).map_err(|_| InvalidTime::Syntax)?;
    let time = if pieces.time_zone_annotation().is_some() {
        let zoned = DateTimeParser::new().disambiguation(Disambiguation::Reject).parse_zoned_datetime(text);
        zoned.map_err(|error| InvalidTime::TimeZone(error.to_string()))?.timestamp()
    } else {
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(local).map_err(|_| InvalidTime::Syntax)?
    };
    Timestamp::from_unix_micros(time.as_microsecond()).ok_or(InvalidTime::Syntax)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_zone_gives_the_offset_of_its_date() {
        for (zoned, utc) in [
            ("2027-01-07T12:00[Europe/Berlin]", "2027-01-07T11:00Z"),
            ("2027-07-07T12:00[Europe/Berlin]", "2027-07-07T10:00Z"),
            ("2027-07-07[America/New_York]", "2027-07-07T04:00Z"),
            ("2026-10-25T02:30+01:00[Europe/Berlin]", "2026-10-25T01:30Z"),
        ] {
            assert_eq!(parse_absolute_time(zoned).unwrap(), parse_absolute_time(utc).unwrap());
        }
        for text in
            ["2027-01-07T12:00[Mars/Base]", "2026-10-25T02:30[Europe/Berlin]", "2027-01-07T12:00+05:00[Europe/Berlin]"]
        {
            assert!(matches!(parse_absolute_time(text), Err(InvalidTime::TimeZone(_))), "{text}");
        }
    }

    #[test]
    fn months_are_calendar_months() {
        for (now, age, expected) in [
            ("2027-01-08T11:00Z", "6mo", "2026-07-08T11:00Z"),
            ("2026-08-31T10:00Z", "6mo", "2026-02-28T10:00Z"),
            ("2028-02-29T00:00Z", "1y", "2027-02-28T00:00Z"),
            ("2027-01-08T11:00Z", "6m", "2027-01-08T10:54Z"),
        ] {
            assert_eq!(parse_time(age, parse_absolute_time(now).unwrap()), parse_absolute_time(expected));
        }
    }

    #[test]
    fn age_is_relative_to_now() {
        let now = "2026-08-30T08:30:00Z".parse().unwrap();
        assert_eq!(parse_time("2026-08-29T10:30+02:00", now).unwrap(), parse_time("1d", now).unwrap());
        assert_eq!(parse_time("2026-08-30", now).unwrap(), parse_time("8h 30m", now).unwrap());
    }
}
