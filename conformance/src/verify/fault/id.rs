//! Faults in the syntax of run ids and security ids.

use auditline::RunId;
use auditline_util::format_count;

const SUFFIX_DIGITS: usize = 16;
const FRACTION_DIGITS: usize = 6;

/// `id` does not parse as a run id.
pub fn describe_run_id(id: &str) -> String {
    let Some((time, suffix)) = id.split_once('_') else {
        return "has no `_` between its time and its hex digits".into();
    };
    if format!("{time}_{:0SUFFIX_DIGITS$}", 0).parse::<RunId>().is_err() {
        describe_id_time(time)
    } else if !suffix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        "has characters other than hex digits after `_`".into()
    } else if suffix.len() != SUFFIX_DIGITS {
        format!("has {} after `_`; expected {SUFFIX_DIGITS}", format_count(suffix.len(), "hex digit"))
    } else {
        "has upper-case hex digits; expected lower case".into()
    }
}

fn describe_id_time(time: &str) -> String {
    let Some(time) = time.strip_suffix('Z') else { return "has no `Z` before `_`".into() };
    let Some((date, time)) = time.split_once('T') else { return "has no `T` between its date and its time".into() };
    if !date.bytes().chain(time.bytes()).all(|byte| byte.is_ascii_digit()) {
        "has characters other than digits in its date or time; expected `YYYYMMDDTHHMMSSffffffZ`".into()
    } else if date.len() != "YYYYMMDD".len() {
        "does not have 8 digits before `T`; expected `YYYYMMDD`, padded with zeros".into()
    } else if time.len() != "HHMMSS".len() + FRACTION_DIGITS {
        "does not have 12 digits after `T`; expected `HHMMSS` and 6 digits of microseconds, padded with zeros".into()
    } else {
        "has a date or time that does not exist".into()
    }
}

/// `id` is not a security id of the run `run_id`.
pub fn describe_security_id(id: &str, run_id: &str) -> &'static str {
    let Some(rest) = id.strip_prefix("sec_") else { return "does not start with `sec_`" };
    match rest.strip_prefix(run_id) {
        None => "does not have its own run's `run_id` after `sec_`",
        Some("" | "_") => "has no sequence after the run id",
        Some(sequence) if !sequence.starts_with('_') => "has no `_` between the run id and the sequence",
        Some(_) if run_id.parse::<RunId>().is_err() => "contains a malformed run id",
        Some(_) => "has a sequence that is not decimal digits",
    }
}

/// `found` and `expected` are different sorted lists of security ids.
pub fn describe_security_links(expected: &[String], found: &[String]) -> &'static str {
    if found.iter().any(|id| expected.binary_search(id).is_err()) {
        "lists an id that none of the run's security records has"
    } else if found.windows(2).any(|pair| pair[0] == pair[1]) {
        "lists an id twice"
    } else {
        "lacks the id of one of the run's security records"
    }
}
