//! States the result of `check` in plain words.

use super::check_result::{CheckResult, SealCoverage, SealState};
use super::text::{format_long_time, format_total};

pub(super) struct Verdict {
    /// The CSS class.
    pub severity: &'static str,
    pub heading: String,
    /// What the check and the seals show.
    pub results: Vec<String>,
    /// What they cannot show.
    pub limits: Vec<String>,
}

impl Verdict {
    /// `paths` is parallel to the seals of `check`. All text must be sanitized.
    pub(super) fn new(check: &CheckResult, paths: &[String], has_sessions: bool) -> Self {
        let (severity, heading) = create_heading(check);
        let mut verdict = Self { severity, heading, results: Vec::new(), limits: Vec::new() };
        if check.errors == 0 && check.runs > 0 {
            let result = "No error was found in the format of the records, in the pairing of each call's start and \
                          end, or in their references and hashes.";
            verdict.results.push(result.to_owned());
        }
        let descriptions: Vec<_> = check.seals.iter().map(describe_seal).collect();
        let are_equal = descriptions.windows(2).all(|pair| pair[0] == pair[1]) && !check.seals.iter().any(is_intact);
        for ((results, limits), path) in
            descriptions.into_iter().zip(paths).take(if are_equal { 1 } else { usize::MAX })
        {
            let add_path =
                |sentence| if are_equal || paths.len() == 1 { sentence } else { format!("{path}: {sentence}") };
            verdict.results.extend(results.into_iter().map(add_path));
            verdict.limits.extend(limits.into_iter().map(add_path));
        }
        verdict.limits.extend(check.limits.iter().map(|limit| limit.replace("terminal event", "recorded end")));
        let general_limits = [
            (!has_sessions).then_some("No session is recorded, so nothing shows when the recorder was running."),
            Some("A call that did not pass through the recorder leaves no record."),
            Some(
                "The verdict is about the records, not about whether the calls were proper. It is no statement about \
                 any legal duty.",
            ),
        ];
        verdict.limits.extend(general_limits.into_iter().flatten().map(str::to_owned));
        verdict
    }
}

fn is_intact(seal: &SealState) -> bool {
    matches!(seal, SealState::Intact(_))
}

fn create_heading(check: &CheckResult) -> (&'static str, String) {
    if !check.is_complete {
        return ("error", "No verdict: some of the evidence cannot be read".to_owned());
    } else if check.seals.iter().any(|seal| matches!(seal, SealState::Violated | SealState::Unusable)) {
        return ("error", "Failed: the seal does not verify, so the records may have been altered".to_owned());
    } else if check.errors > 0 {
        return ("error", "Failed: the records have errors".to_owned());
    } else if check.runs == 0 {
        return ("warning", "No verdict: there is no run to check".to_owned());
    }
    let is_verified = |seal: &SealState| matches!(seal, SealState::Intact(seal) if seal.trusted_key.is_some());
    let is_partial = |seal: &SealState| matches!(seal, SealState::Intact(seal) if seal.unsealed_lines > 0);
    let seal_clause = match &check.seals {
        seals if !seals.iter().any(is_intact) => "but not sealed",
        seals if !seals.iter().all(is_intact) => "but only partly sealed",
        seals if !seals.iter().all(is_verified) => "but their seal was not verified with a key",
        seals if seals.iter().any(is_partial) => "and those that are sealed are unchanged",
        _ => "and unchanged since they were sealed",
    };
    let (severity, warnings) = match check.warnings {
        0 => ("success", String::new()),
        count => ("warning", format!(" with {}", format_total(count, "warning"))),
    };
    (severity, format!("Passed{warnings}: the records are consistent, {seal_clause}"))
}

/// Returns what `seal` shows, and what it does not.
fn describe_seal(seal: &SealState) -> (Vec<String>, Vec<String>) {
    let (result, limit) = match seal {
        SealState::Intact(coverage) => return describe_coverage(coverage),
        SealState::Absent => (
            None,
            "No seal was found, and the records have no hash chain of their own. Whoever can write to the files could \
             delete or rewrite a whole call without a trace.",
        ),
        SealState::Unusable => {
            (Some("The seal is damaged or cannot be read."), "No record was verified against the seal.")
        }
        SealState::Violated => (
            Some("The seal did not verify, so the evidence may have been tampered with."),
            "The sections below show the records as they are now, which may not be what was recorded.",
        ),
    };
    (result.into_iter().map(str::to_owned).collect(), vec![limit.to_owned()])
}

fn describe_coverage(seal: &SealCoverage) -> (Vec<String>, Vec<String>) {
    let time = seal.sealed_at.map(|time| format!(", up to {}", format_long_time(time))).unwrap_or_default();
    let scope = format!("The seal covers {}{time}.", format_total(seal.sealed_lines, "line"));
    let (mut results, mut limits) = (Vec::new(), Vec::new());
    if seal.unsealed_lines > 0 {
        let lines = format_total(seal.unsealed_lines, "later line");
        limits.push(format!("Not sealed yet: {lines}, in which a change would not show."));
    }
    if let Some(key) = &seal.trusted_key {
        results.push(format!("{scope} No sealed line has been changed since. The seal is signed with the key {key}."));
        match seal.anchored_at {
            Some(time) => results.push(format!(
                "A checkpoint that was kept separately rules out a rollback or a new seal for what was sealed up to {}.",
                format_long_time(time)
            )),
            None => limits.push(
                "No separately kept checkpoint was given, so a rollback to an earlier seal, or a new seal by whoever \
                 holds the key, would not show."
                    .to_owned(),
            ),
        }
    } else {
        results.push(format!("{scope} The records match it."));
        limits.push(
            "No verifier key was given, so the seal proves nothing: whoever can edit the records can also replace it."
                .to_owned(),
        );
    }
    if seal.removals > 0 {
        results.push(format!("The seal records {} of runs.", format_total(seal.removals, "deliberate removal")));
    }
    limits.push("A seal cannot show that a record was true, or what happened to it before it was sealed.".to_owned());
    (results, limits)
}
