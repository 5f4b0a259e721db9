//! Builds the server cases from a calls file and from probe files. See `docs/server.md`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use auditline_check::requirement::{REDACT_KEYS, RUN_PAIR};
use serde::Deserialize;

use super::call::{Case, Interruption, Step, Steps, ToolCall};
use super::calls_file::CallsFile;
use super::step_parser::{CaseScope, StepParser};
use crate::case::files::{embed_files, parse_files};

pub type Corpus = crate::case::Corpus<Steps>;

/// The cases of the second file run last. The third file is omitted for a server on stdio.
pub(super) const BUILT_IN: &[(&str, &str)] = embed_files!("server-cases", ".jsonl": "probes" "last" "http");

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Prerequisite {
    /// The calls file has a call without `once`.
    ListedCalls,
    /// The server is tested over HTTP.
    Http,
}

impl Corpus {
    /// Parses the probes in `files`, given as name and text, and adds the cases of `calls`.
    pub(super) fn parse(
        name: &str,
        files: &[(String, String)],
        calls: &CallsFile,
        root: &Path,
        is_http: bool,
    ) -> Result<Self> {
        // The version of the corpus for stdio does not depend on the probes for HTTP.
        let files = &Vec::from_iter(files.iter().filter(|(file, _)| is_http || file != BUILT_IN[2].0).cloned());
        let (listed, cancellations) = build_listed_cases(calls);
        // A ledger that does not exist yet is the easiest to make unwritable, so those probes precede the listed calls.
        let (first_probes, probes): (Vec<_>, Vec<_>) =
            parse_probes(files, calls, root, is_http)?.into_iter().partition(|case| case.body.has_unwritable_step());
        // A cancelled tool may keep the server busy, so the cancellations follow the ordinary probes.
        let is_last = |case: &Case| case.location.as_ref().is_some_and(|location| location.file == BUILT_IN[1].0);
        let (last_probes, probes) = probes.into_iter().partition(is_last);
        let mut cases: Vec<_> =
            [first_probes, listed, probes, cancellations, last_probes].into_iter().flatten().collect();
        for (number, call) in (1..).zip(cases.iter_mut().flat_map(|case| case.body.calls_mut())) {
            call.set_marker(number);
        }
        let name = if calls.calls.is_empty() { name.to_owned() } else { format!("{name} + listed calls") };
        Self::new(&name, &describe_sources(files, calls, &cases), cases).validate("jsonl")
    }
}

/// Returns the cases that cancel a listed call separately.
fn build_listed_cases(calls: &CallsFile) -> (Vec<Case>, Vec<Case>) {
    let (mut cases, mut cancellations) = (Vec::new(), Vec::new());
    for listed in &calls.calls {
        let build_case = |prefix: &str, requirement, about: &str, step| {
            Case::new(&format!("{prefix}/{}", listed.name()), requirement, about, Steps(vec![step]))
        };
        let call = ToolCall::from_listed(listed);
        let step = Step::Calls(vec![ToolCall { is_unmodified: true, ..call.clone() }]);
        cases.push(build_case("listed", RUN_PAIR, &format!("The listed call to `{}`", listed.tool), step));
        if !listed.once {
            let about = "The listed call, with secrets in one more argument";
            cases.push(build_case("secrets", REDACT_KEYS, about, Step::Calls(vec![call.clone().with_secrets()])));
            let step = Step::Interrupt(call.into(), Interruption::Cancel);
            cancellations.push(build_case("cancel", RUN_PAIR, "The listed call is cancelled", step));
        }
    }
    (cases, cancellations)
}

fn parse_probes(files: &[(String, String)], calls: &CallsFile, root: &Path, is_http: bool) -> Result<Vec<Case>> {
    let root = std::path::absolute(root).with_context(|| format!("cannot resolve the root {root:?}"))?;
    let mut parser = StepParser::new(calls, &root.to_string_lossy());
    let has_repeatable_call = calls.calls.iter().any(|listed| !listed.once);
    let mut cases = Vec::new();
    for case in parse_files(files)? {
        let (file, header) = (&case.body.file, case.location.as_ref().expect("a parsed case has a location"));
        ensure!(!case.body.advisory, "{header}: `advisory` does not apply to a probe");
        ensure!(!case.body.lines.is_empty(), "{header}: the case `{}` has no step", case.id);
        // The name in a built-in probe, such as `security`, is never meant as one of the user's tools.
        let is_built_in = BUILT_IN.iter().any(|(name, _)| name == file);
        let needs_http = case.body.needs.contains(&Prerequisite::Http);
        let scope = CaseScope { may_name_listed_tool: !is_built_in, may_use_http: needs_http };
        let mut steps = Vec::new();
        for (number, line) in &case.body.lines {
            parser.append_step(line, scope, &mut steps).with_context(|| format!("{file}:{number}"))?;
        }
        let needs_calls = case.body.needs.contains(&Prerequisite::ListedCalls);
        if (has_repeatable_call || !needs_calls) && (is_http || !needs_http) {
            cases.push(case.with_body(Steps(steps)));
        }
    }
    Ok(cases)
}

/// Returns everything that determines the cases, but not the files' names or line endings, nor any random value.
fn describe_sources(files: &[(String, String)], calls: &CallsFile, cases: &[Case]) -> String {
    let lines = files.iter().flat_map(|(_, text)| text.lines()).map(str::trim).filter(|line| !line.is_empty());
    let calls = calls.calls.iter().map(|call| {
        let (name, arguments) = (call.name(), call.build_arguments());
        format!("{name:?} {:?} {} {:?} {} {}", call.tool, arguments.as_str(), call.ends, call.slow, call.once)
    });
    let headers = cases.iter().map(|case| format!("{} {} {}", case.id, case.requirement.id, case.about));
    lines.map(str::to_owned).chain(calls).chain(headers).collect::<Vec<_>>().join("\n")
}
