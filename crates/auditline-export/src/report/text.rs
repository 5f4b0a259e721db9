//! Formats numbers and times for a reader who is not a programmer.

use auditline::Timestamp;
use auditline_util::format_count;

use crate::format::format_date_time;

/// Formats `20014` as `20,014`.
pub(super) fn format_number(number: impl ToString) -> String {
    let mut digits = number.to_string();
    (1..digits.len()).rev().skip(2).step_by(3).for_each(|index| digits.insert(index, ','));
    digits
}

/// Formats `1 run` or `20,014 runs`.
pub(super) fn format_total(count: impl std::fmt::Display + TryInto<u8> + Copy, noun: &str) -> String {
    format_count(count, noun).replacen(&count.to_string(), &format_number(count), 1)
}

/// Formats `time` in UTC with a `strftime` pattern.
pub(super) fn format_time(time: Timestamp, pattern: &str) -> String {
    jiff::Timestamp::from_microsecond(time.unix_micros())
        .map_or_else(|_| format_date_time(time), |time| time.strftime(pattern).to_string())
}

/// Formats `Friday 8 January 2027, 15:13 UTC`.
pub(super) fn format_long_time(time: Timestamp) -> String {
    format_time(time, "%A %-d %B %Y, %H:%M UTC")
}

/// Formats a period, with the date once if it is within one day.
pub(super) fn format_period(first: Timestamp, last: Timestamp) -> String {
    match format_time(first, "%F") == format_time(last, "%F") {
        true => format_time(first, "%A %-d %B %Y, %H:%M:%S to ") + &format_time(last, "%H:%M:%S UTC"),
        false => format_time(first, "%A %-d %B %Y, %H:%M to ") + &format_long_time(last),
    }
}

/// Formats each RFC 3339 time in `sentence` as `YYYY-MM-DD HH:MM:SS UTC`.
pub(super) fn reformat_times(sentence: &str) -> String {
    let reformat_word = |word: &str| {
        let (time, punctuation) = word.split_at(word.trim_end_matches([',', '.', ')', ':']).len());
        time.parse().map_or(word.to_owned(), |time| format!("{} UTC{punctuation}", format_date_time(time)))
    };
    sentence.split(' ').map(reformat_word).collect::<Vec<_>>().join(" ")
}

/// Converts `input_required` to `Input required`.
pub(super) fn format_keyword(keyword: &str) -> String {
    let (first, rest) = keyword.split_at(keyword.ceil_char_boundary(1));
    first.to_uppercase() + &rest.replace('_', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_in_threes() {
        let expected = ["0", "999", "1,000", "20,014", "500,000", "1,234,567"];
        assert_eq!([0, 999, 1000, 20_014, 500_000, 1_234_567].map(format_number), expected);
    }
}
