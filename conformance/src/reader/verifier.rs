//! Verifies a reader's results for one file. It never communicates with the reader.

use auditline::Timestamp;
use auditline::json::{Json, Object, Text};
use auditline_check::requirement::{READ_EXACT, Requirement};
use auditline_util::truncate_middle;

use super::corpus::{Case, ExpectedLine};
use super::protocol::{Class, LineResult, get_edited_field};
use crate::deserialize::{from_json, is_text};
use crate::report::Problem;
use crate::verify::diff::{Difference, FieldPath, diff_members};

/// The value that each `read` sets a field to, which detects a reader that only echoes its input.
pub const EDITED_VALUE: &str = "edited by the runner";
const MAX_PROBLEMS: usize = 5;

/// Returns the first [`MAX_PROBLEMS`] differences between `results` and the expectations of `case`.
pub fn find_problems(case: &Case, results: &[LineResult]) -> Vec<Problem> {
    let lines: Vec<_> = (1..).zip(&case.body.lines).filter(|(_, line)| !line.classes.is_empty()).collect();
    let expected: Vec<u64> = lines.iter().map(|&(number, _)| number).collect();
    let found: Vec<u64> = results.iter().map(|result| result.line).collect();
    if expected != found {
        let problem =
            Problem::new(case.requirement, "the reader does not report each line once, in order, under its number");
        return vec![problem.with_expected(&format!("lines {expected:?}")).with_found(&format!("lines {found:?}"))];
    }
    let check_line = |(&(number, line), result)| {
        check_line(case, line, result).into_iter().map(move |problem| Problem { line: Some(number), ..problem })
    };
    // Filter before the limit, so that `should` problems such as rounding cannot displace those that decide the case.
    let is_tested = |problem: &Problem| problem.requirement == case.requirement.id;
    lines.iter().zip(results).flat_map(check_line).filter(is_tested).take(MAX_PROBLEMS).collect()
}

fn check_line(case: &Case, line: &ExpectedLine, result: &LineResult) -> Vec<Problem> {
    let (expected, class) = (line.classes[0], result.class);
    if !line.classes.contains(&class) {
        let message = match (expected, class) {
            (Class::Record, _) => "a valid record is rejected".to_owned(),
            (_, Class::Record) => format!("a line of the class `{expected}` is read as a record"),
            _ => format!("a line of the class `{expected}` is rejected for the wrong reason"),
        };
        let reason =
            result.message.as_deref().map(|reason| format!(": {}", truncate_middle(reason))).unwrap_or_default();
        let detail = format!("the line: {}", truncate_middle(&String::from_utf8_lossy(&line.bytes)));
        let expected = Some(line.classes.iter().map(Class::to_string).collect::<Vec<_>>().join(" or "));
        let problem = Problem::new(case.requirement, message).with_detail(detail);
        return vec![Problem { expected, found: Some(format!("{class}{reason}")), ..problem }];
    }
    let Some(mut golden) = line.record() else { return Vec::new() };
    golden.set(get_edited_field(case.body.kind), Some(&Text::from(EDITED_VALUE).into()));
    let written = result.json.as_deref().ok_or("`json` is missing".to_owned());
    let written = written.and_then(|json| Json::parse(json).map_err(|error| error.to_string()));
    match written.and_then(|json| Object::new(json).ok_or("it is not an object".to_owned())) {
        Ok(written) => {
            let mut problems = Vec::new();
            diff_members(None, &golden, &written, &mut |difference| {
                problems.extend(classify_difference(&difference, case.requirement))
            });
            problems
        }
        Err(reason) => {
            let problem = Problem::new(case.requirement, "the record is not written back as JSON");
            let found = result.json.as_deref().map(|json| truncate_middle(json).into());
            vec![Problem { found, ..problem }.with_detail(reason)]
        }
    }
}

/// Returns `None` for another notation of the record's timestamp, which is allowed.
fn classify_difference(difference: &Difference<'_>, tested: &'static Requirement) -> Option<Problem> {
    let is_timestamp = matches!(difference.field_path, FieldPath::Field("timestamp" | "created_at"));
    let (violated, message) = match (difference.expected, difference.found) {
        _ if is_timestamp && difference.is_equal_by(|value| from_json::<Timestamp>(value).ok()) => return None,
        _ if difference.is_rounding() => (READ_EXACT, "a number is rounded to a double"),
        (Some(expected), _) if is_text(expected, EDITED_VALUE) => (tested, "the edit in `set` is not applied"),
        (None, _) => (tested, "a field is added"),
        (_, None) => (tested, "a field is missing from the rewritten record"),
        _ => (tested, "a value is written back wrong"),
    };
    Some(Problem { message: message.to_owned(), ..difference.to_problem(violated, message) })
}
