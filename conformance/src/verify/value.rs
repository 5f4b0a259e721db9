//! Maps each difference between a golden and a written field to the writer requirement that it violates.

use auditline::json::{Json, Number, Text, Type};
use auditline_check::requirement::{self as r, Requirement};

use super::diff::{Difference, FieldPath, diff_values, has_lone_surrogate};
use super::fault::value::describe_difference;
pub use super::text::REDACTED;
use super::text::{HttpUrl, is_pattern, matches_pattern};
use crate::deserialize::is_text;
use crate::report::Problem;

/// The keys that every writer must redact.
pub const REQUIRED_REDACTION_KEYS: [&str; 5] = ["password", "secret", "token", "authorization", "api_key"];
/// The arguments that determine `source_reference`, in order. The library has its own list, which this one tests.
pub const SOURCE_KEYS: [&str; 3] = ["dofile_path", "data_path", "file_path"];

#[derive(Clone, Copy)]
pub struct FieldComparison {
    /// The requirement that a difference violates, unless a more specific one applies.
    pub requirement: &'static Requirement,
    /// Whether the field contains the call's arguments, where redaction is a `must` and no key may be added.
    pub is_arguments: bool,
}

impl FieldComparison {
    pub fn for_field(requirement: &'static Requirement) -> Self {
        Self { requirement, is_arguments: false }
    }

    pub fn for_arguments(requirement: &'static Requirement) -> Self {
        Self { requirement, is_arguments: true }
    }

    pub fn find_problems(self, path: &FieldPath<'_>, golden: &Json<'_>, found: Option<&Json<'_>>) -> Vec<Problem> {
        let mut problems = Vec::new();
        diff_values(path, golden, found, &mut |difference| {
            problems.extend(
                self.classify_difference(&difference).map(|violated| self.build_violation(&difference, violated)),
            );
        });
        problems
    }

    /// Writers differ in what they take for a secret inside text. So a marked removal from text that resembles a
    /// credential violates only `keep-harmless`, in the cases that test it.
    fn build_violation(self, difference: &Difference<'_>, violated: &'static Requirement) -> Problem {
        let golden = difference.expected.and_then(Json::as_text);
        let is_excusable = violated == self.requirement
            && difference.found.is_some_and(has_marker)
            && golden.is_some_and(|text| resembles_credential(&text.decode()));
        match is_excusable {
            true => Problem { otherwise_violated: Some(violated), ..build_problem(difference, r::KEEP_HARMLESS) },
            false => build_problem(difference, violated),
        }
    }

    /// Returns the violated requirement, or `None` if the difference is allowed.
    fn classify_difference(self, difference: &Difference<'_>) -> Option<&'static Requirement> {
        let Some(golden) = difference.expected else {
            let violated = if difference.may_be_renamed { r::EXACT_TEXT } else { self.requirement };
            return self.is_arguments.then_some(violated);
        };
        if difference.found.is_some_and(|found| matches_pattern(golden, found))
            || difference.is_equal_by(HttpUrl::from_json)
        {
            return None;
        }
        let key = if let FieldPath::Member(_, key) = difference.field_path { key.borrowed() } else { Text::default() };
        Some(match difference.found {
            _ if is_text(golden, REDACTED) => match (self.is_arguments, is_required_key(&key.decode())) {
                (true, true) => r::REDACT_KEYS,
                (true, false) => r::REDACT_MORE_KEYS,
                (false, _) => r::REDACT_FIELDS,
            },
            Some(found) if golden.kind() == Type::Array && found.kind() == Type::Array => self.requirement,
            _ if has_lone_surrogate(&key) => r::EXACT_TEXT,
            None => self.requirement,
            Some(found) if is_text(found, REDACTED) && has_credential_word(&key.decode()) => r::KEEP_HARMLESS,
            // A string that contains a secret may lose more than the secret, if the marker shows the removal.
            Some(found) if is_pattern(golden) && has_marker(found) => r::KEEP_HARMLESS,
            _ if golden.as_text().is_some_and(|text| has_lone_surrogate(&text)) => r::EXACT_TEXT,
            _ if HttpUrl::from_json(golden).is_some() && self.is_arguments => r::REDACT_URLS,
            _ if HttpUrl::from_json(golden).is_some() => r::REDACT_FIELDS,
            Some(found) if is_text(found, REDACTED) => self.requirement,
            _ => match golden.as_number() {
                Some(number) if difference.is_rounding() || !fits_double(&number) => r::EXACT_NUMBERS,
                Some(_) if self.is_arguments => r::INPUT_NUMBERS,
                _ => self.requirement,
            },
        })
    }
}

pub fn build_problem(difference: &Difference<'_>, violated: &Requirement) -> Problem {
    difference.to_problem(violated, &describe_difference(difference))
}

fn has_marker(value: &Json<'_>) -> bool {
    value.as_text().is_some_and(|text| text.decode().contains(REDACTED))
}

pub fn is_required_key(key: &str) -> bool {
    REQUIRED_REDACTION_KEYS.iter().any(|required| key.eq_ignore_ascii_case(required))
}

/// Whether `text` may name a credential. Redacting a key that cannot is a `must` failure, because it loses evidence.
pub fn has_credential_word(text: &str) -> bool {
    // The last two are Chinese for password and key.
    const WORDS: &str = "pass pwd secret token auth key cookie cred session private sign bearer 密码 密钥";
    let text = text.to_ascii_lowercase();
    WORDS.split(' ').any(|word| text.contains(word))
}

/// Whether `text` mentions a credential, or has an unbroken run that may be an access token.
pub fn resembles_credential(text: &str) -> bool {
    const MIN_TOKEN_BYTES: usize = 16;
    let mut runs = text.split(|character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character));
    has_credential_word(text) || runs.any(|run| run.len() >= MIN_TOKEN_BYTES)
}

/// Whether `number` is the shortest representation of a double, such as 0.1, or its exact value, such as 2^63.
fn fits_double(number: &Number<'_>) -> bool {
    let double = number.to_f64();
    Number::from_f64(double).is_some_and(|shortest| shortest == *number)
        || number.to_i128().is_some_and(|integer| double as i128 == integer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Case;
    use crate::deserialize::parse_object;

    #[test]
    fn masking_a_possible_credential_is_a_should_only_where_keep_harmless_is_tested() {
        let strict_case = Case::new("a", r::RUN_PAIR, "", ());
        let tolerant_case = Case { also_tested: vec![r::KEEP_HARMLESS], ..strict_case.clone() };
        for (golden, found, requirement) in [
            ("the password is on the desk", "the password is [REDACTED]", "keep-harmless"),
            ("id 0123456789abcdef", "id [REDACTED]", "keep-harmless"),
            ("the password is on the desk", "the password is", "input"),
            ("on the desk", "on the [REDACTED]", "input"),
        ] {
            let [golden, found] = [golden, found].map(|text| parse_object(format!(r#"{{"a":"{text}"}}"#)));
            let comparison = FieldComparison::for_arguments(r::INPUT);
            let problems = comparison.find_problems(&FieldPath::Field("input"), &golden, Some(&found));
            assert_eq!(tolerant_case.evaluate(problems.clone()).problems[0].requirement, requirement);
            assert_eq!(strict_case.evaluate(problems).problems[0].requirement, "input");
        }
    }
}
