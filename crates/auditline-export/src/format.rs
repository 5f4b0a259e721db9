//! Formats times, durations and rates for display.

use auditline::Timestamp;

/// Formats `time` as `YYYY-MM-DD HH:MM:SS`.
pub fn format_date_time(time: Timestamp) -> String {
    let text = time.to_string();
    [&text[.."YYYY-MM-DD".len()], " ", &text["YYYY-MM-DDT".len()..][.."HH:MM:SS".len()]].concat()
}

/// Formats `time` as `HH:MM:SS.ffffff`.
pub fn format_time_of_day(time: Timestamp) -> String {
    time.to_string()["YYYY-MM-DDT".len()..][.."HH:MM:SS.ffffff".len()].to_owned()
}

/// Formats `value` with two decimals, in scientific notation from 1e12. `None` is `-`.
pub fn format_milliseconds(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| if value.abs() < 1e12 { format!("{value:.2}") } else { format!("{value:.2e}") })
}

/// Formats a `ratio` from 0 to 1. Only exactly 1 is `100.00%`, so that rounding hides no failure.
///
/// ```
/// use auditline_export::format::format_percent;
///
/// assert_eq!([2.0 / 3.0, 0.999999, 1.0].map(|ratio| format_percent(Some(ratio))), ["66.67%", "99.99%", "100.00%"]);
/// ```
pub fn format_percent(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{:.2}%", if ratio < 1.0 { (ratio * 100.0).min(99.99) } else { 100.0 }))
}
