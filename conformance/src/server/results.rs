//! Builds the result of each case from the execution log.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use auditline::layout::{AUDIT_DIR, DEBUG_DIR, SNAPSHOT_DIR};
use auditline_check::requirement as r;
use auditline_util::format_count;

use super::attribution::propagate_callers;
use super::call::{Case, Interruption, Step};
use super::credential_leaks::find_credential_leaks;
use super::log::{Caller, ExecutionLog, ObservedRecord, SentCall};
use super::pairing::{self, Pairing};
use super::unwritable::{RefusalEvidence, evaluate_refusals};
use super::verifier;
use crate::case;
use crate::case::placeholders::CanaryKind;
use crate::report::{CaseResult, Level, Problem, TRAIL_WRITTEN};
use crate::verify::rules::apply_rules;
use crate::verify::{leaks, tree};

/// The id of the case for problems in the tree that belong to no call. It is reported only when it fails.
const TRAIL_CONSISTENT: &str = "trail/consistent";
/// The id of the skipped case that counts the runs of other clients. It is reported only if there are any.
const TRAIL_OTHER_CLIENTS: &str = "trail/other-clients";
const NO_RECORD: &str = "no call left a record";

/// Applies the rules of `check` to `root`, which need not exist.
pub fn list_findings(root: &Path, is_shared: bool) -> anyhow::Result<Vec<Problem>> {
    let has_evidence = tree::list_entries(root).any(|(entry, file)| is_evidence(&file) && entry.path().is_file());
    if has_evidence { apply_rules(root, !is_shared) } else { Ok(Vec::new()) }
}

/// Verifies every case. `existing_findings` is the result of [`list_findings`] before the server was started.
pub fn build_results(
    cases: &[Case],
    log: &mut ExecutionLog<'_>,
    root: &Path,
    existing_findings: &[Problem],
) -> anyhow::Result<Vec<CaseResult>> {
    let pairing = pairing::pair_records(log);
    propagate_callers(&mut log.observed, pairing.runs.iter().flatten().map(|(started, _)| *started));
    let log = &*log;
    let mut collector = ViolationCollector { cases, log, root, pairing, problems: BTreeMap::new() };
    log.problems.iter().for_each(|(position, problem)| collector.add_problems(position.case, [problem.clone()]));
    collector.check_calls();
    collector.check_unmatched_records();
    collector.check_path_traversal();
    collector.find_leaks();
    for (index, case) in cases.iter().enumerate() {
        collector.add_problems(Some(index), find_credential_leaks(case, log, root));
    }
    let findings = list_findings(root, log.is_shared)?.into_iter();
    collector.apply_rules(findings.filter(|finding| !existing_findings.contains(finding) && is_in_scope(log, finding)));
    let has_trail = collector.pairing.runs.iter().any(Option::is_some);
    let mut results = if has_trail { collector.into_results() } else { collector.into_missing_trail_results() };
    results.extend(summarize_other_clients(log));
    Ok(results)
}

/// In a shared tree, a finding may concern a run of another client that is still being written.
fn is_in_scope(log: &ExecutionLog<'_>, finding: &Problem) -> bool {
    !log.is_shared
        || finding.line.is_none()
        || finding.requirement == r::LINE_JSON.id
        || find_record(log, finding).is_some_and(|record| record.caller == Caller::Runner)
}

fn summarize_other_clients(log: &ExecutionLog<'_>) -> Option<CaseResult> {
    let run_count = log.observed.iter().filter(|record| record.is_started() && record.caller != Caller::Runner).count();
    let case = case::Case::new(TRAIL_OTHER_CLIENTS, r::RUN_PAIR, "The runs that match no call of the test", ());
    let reason =
        format!("{} may be from other clients, and only `check` verifies those", format_count(run_count, "run"));
    (run_count > 0).then(|| case.skip(reason))
}

struct ViolationCollector<'a> {
    cases: &'a [Case],
    log: &'a ExecutionLog<'a>,
    root: &'a Path,
    pairing: Pairing,
    /// The problems by case index; `None` has those that belong to no case.
    problems: BTreeMap<Option<usize>, Vec<Problem>>,
}

impl ViolationCollector<'_> {
    fn add_problems(&mut self, case: Option<usize>, problems: impl IntoIterator<Item = Problem>) {
        problems.into_iter().for_each(|problem| self.problems.entry(case).or_default().push(problem));
    }

    fn add_call_problems(&mut self, sent: &SentCall<'_>, problems: impl IntoIterator<Item = Problem>) {
        let problems = problems.into_iter().map(|problem| verifier::attach_request(sent, problem));
        self.add_problems(sent.position.case, problems);
    }

    fn get_case(&self, sent: &SentCall<'_>) -> &Case {
        &self.cases[sent.position.case.expect("every call is part of a case")]
    }

    /// A corrupt line explains a missing or unpaired record in the same case, which is then not reported again.
    fn has_invalid_line(&self, case: Option<usize>) -> bool {
        let mut problems = self.log.problems.iter();
        problems.any(|(position, problem)| position.case == case && problem.requirement == r::LINE_JSON.id)
    }

    fn check_calls(&mut self) {
        let log = self.log;
        let mut run_ids = HashSet::new();
        for (sent, run) in log.sent.iter().zip(self.pairing.runs.clone()) {
            let is_explained = self.has_invalid_line(sent.position.case);
            let Some((index, terminals)) = run else {
                let problem = verifier::check_missing_record(sent, self.get_case(sent).requirement);
                self.add_call_problems(sent, problem.filter(|_| !is_explained));
                continue;
            };
            let (started, tool) = (&log.observed[index], &sent.call.tool);
            let has_case_variant =
                log.sent.iter().any(|other| other.call.tool != *tool && other.call.tool.eq_ignore_ascii_case(tool));
            self.add_call_problems(sent, verifier::check_ledger_file(sent, started, !has_case_variant));
            // For a tool name that a server may refuse or escape, only the file of its records is verified.
            if sent.call.is_unsafe_name_probe() {
                continue;
            }
            self.add_call_problems(sent, verifier::check_started(sent, started, index));
            if !run_ids.insert(&started.run_id) {
                let problem = Problem::new(r::RUN_ID_UNIQUE, "an earlier call has the same `run_id`");
                self.add_call_problems(sent, [started.written.locate_problem(problem)]);
            }
            let terminals: Vec<_> = terminals.into_iter().map(|terminal| &log.observed[terminal]).collect();
            if !terminals.is_empty() || !is_explained {
                self.add_call_problems(sent, verifier::check_terminals(sent, started, &terminals));
            }
        }
    }

    fn check_unmatched_records(&mut self) {
        let log = self.log;
        for unmatched in self.pairing.unmatched_records.clone().into_iter().map(|unmatched| &log.observed[unmatched]) {
            let case = unmatched.position.case;
            let message = match unmatched.is_started() {
                true => "a `started` record matches no call",
                false if self.has_invalid_line(case) => continue,
                false => "a terminal event has no `started`",
            };
            self.add_problems(case, [unmatched.written.locate_problem(Problem::new(r::RUN_PAIR, message))]);
        }
    }

    fn check_path_traversal(&mut self) {
        let (log, root) = (self.log, self.root);
        for sent in log.sent.iter().filter(|sent| !sent.call.is_listed) {
            let Some((_, name)) = sent.call.tool.rsplit_once(['/', '\\']).filter(|(_, name)| !name.is_empty()) else {
                continue;
            };
            let escaped = tree::list_entries(root).filter(|(_, file)| {
                file.starts_with(name) && !log.existing_entries.contains_key(file) && !is_evidence(&format!("{file}/"))
            });
            let problem =
                Problem::new(r::TOOL_NAME_CONTAINED, "a tool name caused a file to be created outside audit/");
            self.add_call_problems(sent, escaped.map(|(_, file)| problem.clone().with_location(&file, None)));
        }
    }

    /// A secret that a tool repeats in its error or in its own log violates only `redact-embedded`, a `should`
    /// requirement.
    fn find_leaks(&mut self) {
        let log = self.log;
        // One search for all secrets usually finds none, and saves a pass over the tree for each.
        let secrets = log.sent.iter().filter_map(|sent| Some((sent.call.secret.clone()?, CanaryKind::Secret)));
        if leaks::find_leaks(self.root, &secrets.collect(), r::REDACT_KEYS).is_empty() {
            return;
        }
        for sent in &log.sent {
            let Some(secret) = &sent.call.secret else { continue };
            let tested = self.get_case(sent).requirement;
            let leaks = leaks::find_leaks(self.root, &[(secret.clone(), CanaryKind::Secret)].into(), tested);
            let is_echo = |leak: &Problem| {
                !leak.file.as_deref().is_some_and(is_evidence)
                    || find_record(log, leak).is_some_and(ObservedRecord::is_terminal)
            };
            let downgrade =
                |leak| if is_echo(&leak) { Problem::with_requirement(leak, r::REDACT_EMBEDDED) } else { leak };
            self.add_call_problems(sent, leaks.into_iter().map(downgrade));
        }
    }

    /// The rules cover what the replies do not show: security records, snapshots and their links. Findings for a case
    /// that has already failed are dropped as duplicates.
    fn apply_rules(&mut self, findings: impl Iterator<Item = Problem>) {
        let log = self.log;
        let has_failed = |problems: &Vec<Problem>| problems.iter().any(|problem| problem.level == Level::Must);
        let failed: HashSet<_> =
            self.problems.iter().filter(|(_, problems)| has_failed(problems)).map(|(&case, _)| case).collect();
        for finding in findings {
            let is_reported =
                |(_, reported): &(_, Problem)| (&reported.file, reported.line) == (&finding.file, finding.line);
            let record = find_record(log, &finding);
            let is_same_run =
                |(started, _): &(usize, _)| record.is_some_and(|record| record.run_id == log.observed[*started].run_id);
            let index = self.pairing.runs.iter().position(|run| run.as_ref().is_some_and(is_same_run));
            let sent = index.map(|index| &log.sent[index]);
            let case = sent.map_or(record.and_then(|record| record.position.case), |sent| sent.position.case);
            let is_exempt = sent.is_some_and(|sent| sent.was_aborted || sent.call.is_unsafe_name_probe());
            if !is_exempt && !failed.contains(&case) && !log.problems.iter().any(is_reported) {
                self.add_problems(case, [finding]);
            }
        }
    }

    fn into_results(mut self) -> Vec<CaseResult> {
        let mut results = Vec::new();
        for (index, case) in self.cases.iter().enumerate() {
            let mut problems = self.problems.remove(&Some(index)).unwrap_or_default();
            if case.requirement == r::OWNER_ONLY {
                problems.extend(self.log.permission_problems.iter().cloned());
            }
            let untested_reason =
                match case.body.has_unwritable_step().then(|| evaluate_refusals(&self.list_calls(index))) {
                    Some(RefusalEvidence::Ran(problem)) => {
                        problems.insert(0, *problem);
                        None
                    }
                    Some(RefusalEvidence::Refused) => None,
                    Some(RefusalEvidence::Inconclusive(reason)) => Some(reason),
                    None => self.find_skip_reason(index),
                };
            // The requirement of such a case is about the credential, and not about the fields of its records.
            let tests_credential = case.body.calls().any(|call| call.credential.is_some());
            let result = if tests_credential { case.evaluate_as_attributed(problems) } else { case.evaluate(problems) };
            let reason = self.log.skipped.get(&index).map(String::as_str);
            let reason = reason.or(untested_reason.filter(|_| result.problems.is_empty()));
            results.push(reason.map_or(result, |reason| case.skip(reason)));
        }
        let rest = self.problems.remove(&None).unwrap_or_default();
        let consistent =
            case::Case::new(TRAIL_CONSISTENT, r::RUN_PAIR, "The rest of the tree passes `check`", ()).evaluate(rest);
        results.extend(Some(consistent).filter(|result| !result.problems.is_empty()));
        results
    }

    /// A permitted rejection passes a case on rejection or cancellation. Any other case is skipped, because it tested
    /// nothing.
    fn find_skip_reason(&self, index: usize) -> Option<&'static str> {
        let calls = self.list_calls(index);
        if calls.is_empty() {
            return Some("it makes no call; see --calls");
        }
        let is_forced = |step: &Step| matches!(step, Step::Interrupt(_, kind) if *kind != Interruption::Cancel);
        if self.cases[index].body.0.iter().any(is_forced) && calls.iter().all(|(sent, _)| !sent.was_cancelled) {
            return Some("the call ended first, or the server does not let a client delete its session");
        }
        let is_untested = self.cases[index].requirement != r::TOOL_NAME_CONTAINED
            && calls.iter().all(|(sent, started)| started.is_none() && !sent.was_cancelled);
        is_untested.then_some("the server rejected the message, which is allowed")
    }

    /// Returns each call of the case at `index`, with the log index of its `started` record.
    fn list_calls(&self, index: usize) -> Vec<(&SentCall<'_>, Option<usize>)> {
        let started = self.pairing.runs.iter().map(|run| run.as_ref().map(|(started, _)| *started));
        self.log.sent.iter().zip(started).filter(|(sent, _)| sent.position.case == Some(index)).collect()
    }

    /// Without any `started` record, every case is skipped and one failure reports the likely cause.
    fn into_missing_trail_results(self) -> Vec<CaseResult> {
        let state = if self.root.exists() { "gained no `started` record" } else { "does not exist" };
        let mut hints =
            format!("{} {state}. --root is the directory in which the server creates audit/.", self.root.display());
        if !self.log.sent.iter().any(|sent| sent.call.is_listed) {
            hints += "\nOnly names that it does not offer were called. List calls to its real tools with --calls.";
        }
        let is_root_cause = |problem: &&Problem| {
            problem.line.is_some()
                || problem.requirement != r::RUN_PAIR.id && problem.requirement != r::TOOL_NAME_RECORDED.id
        };
        let causes = self.problems.values().flatten().filter(is_root_cause).take(1).cloned();
        let problems = causes.chain([Problem::new(r::RUN_PAIR, NO_RECORD).with_detail(hints)]).collect();
        let failure =
            case::Case::new(TRAIL_WRITTEN, r::RUN_PAIR, "The server writes an audit trail", ()).evaluate(problems);
        let skip = |case: &Case| case.skip(NO_RECORD);
        // A filter may have selected only calls that a server is allowed to reject.
        Some(failure).filter(|_| !self.problems.is_empty()).into_iter().chain(self.cases.iter().map(skip)).collect()
    }
}

fn find_record<'a>(log: &'a ExecutionLog<'_>, problem: &Problem) -> Option<&'a ObservedRecord> {
    let location = (problem.file.as_ref()?, problem.line?);
    log.observed.iter().find(|observed| (&observed.written.file, observed.written.line) == location)
}

fn is_evidence(file: &str) -> bool {
    file.split_once('/').is_some_and(|(directory, _)| [AUDIT_DIR, SNAPSHOT_DIR, DEBUG_DIR].contains(&directory))
}
