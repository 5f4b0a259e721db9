//! Random scenarios: generated from a seed, verified against a model of the format, and shrunk while they keep failing
//! with the same cause.

mod edge_cases;
mod generator;

use std::collections::HashMap;

use anyhow::Result;
use fastrand::Rng;

use super::corpus::Corpus;
use super::protocol::Capability;
use super::scenario::events::Scenario;
use super::scenario::model::build_case;
use super::target::{WriterSuite, WriterTarget};
use crate::child;
use crate::report::{CaseResult, ConformanceReport, CorpusInfo};
use crate::settings::Settings;
use crate::terminal::group_by_cause;

const MAX_CAUSES_SHRUNK: usize = 20;

/// Runs `count` scenarios. Returns the report, in which a shrunk case replaces its original scenario, and the file text
/// of each shrunk case by id. For the same capabilities, `seed` determines the scenarios, and `count` changes none.
pub fn run_scenarios(
    count: u32,
    seed: u64,
    target: &WriterTarget,
    settings: &Settings,
) -> Result<(ConformanceReport, HashMap<String, String>)> {
    let suite = WriterSuite::start(settings)?;
    let mut capabilities = vec![Capability::Security, Capability::Snapshot];
    capabilities.retain(|&capability| suite.context.has_capability(capability));
    let mut rng = Rng::with_seed(seed);
    let seeds: Vec<_> = (0..count).map(|_| rng.u64(..)).collect();
    let scenario = |index: usize| generator::generate_scenario(Rng::with_seed(seeds[index]), &capabilities);
    let ids: Vec<_> = (1..=count).map(|number| format!("generated/{seed}-{number}")).collect();

    let mut cases = Vec::new();
    for (index, id) in ids.iter().enumerate() {
        cases.extend(build_case(&scenario(index), id, "A random scenario")?.map(|(case, _)| case));
    }
    let info = CorpusInfo { name: "generated".to_owned(), version: format!("seed {seed}") };
    let mut report = suite.run(target, &Corpus { info, cases })?;

    let first_failures = group_by_cause(report.failures()).into_iter().map(|group| group[0].clone());
    let first_failures: Vec<_> =
        first_failures.filter_map(|first| Some((ids.iter().position(|id| *id == first.id)?, first))).collect();
    let shrink_settings = Settings { keep: None, trace: false, ..settings.clone() };
    let mut shrunk_texts = HashMap::new();
    for (index, failure) in first_failures.into_iter().take(MAX_CAUSES_SHRUNK) {
        let (result, text) = shrink_scenario(&shrink_settings, failure, scenario(index))?;
        shrunk_texts.insert(result.id.clone(), text);
        if let Some(case) = report.cases.iter_mut().find(|case| case.id == result.id) {
            *case = result;
        }
    }
    Ok((report, shrunk_texts))
}

const ABOUT: &str = "A random scenario, shrunk";
/// Shrinking stops when the total cost of its attempts reaches this value. An ordinary attempt costs 1.
const MAX_TOTAL_COST: u32 = 1000;
const CRASH_COST: u32 = 20;
const TIMEOUT_COST: u32 = 400;

struct Shrinker<'a> {
    suite: WriterSuite<'a>,
    failure: CaseResult,
    attempt_count: usize,
    total_cost: u32,
}

/// Returns the result and text of the smallest case that also fails in a new process, or else those of `original`.
fn shrink_scenario(settings: &Settings, failure: CaseResult, original: Scenario) -> Result<(CaseResult, String)> {
    let mut shrinker = Shrinker { suite: WriterSuite::start(settings)?, failure, attempt_count: 0, total_cost: 0 };
    let mut smallest = original.clone();
    let mut candidates = smallest.list_shrink_candidates().into_iter();
    while shrinker.total_cost < MAX_TOTAL_COST
        && let Some(candidate) = candidates.next()
    {
        if shrinker.run_candidate(&candidate)?.is_some() {
            candidates = candidate.list_shrink_candidates().into_iter();
            smallest = candidate;
        }
    }
    shrinker.suite.first_runner.close_session();
    let confirmed = shrinker.run_candidate(&smallest)?;
    shrinker.suite.first_runner.close_session();
    if let Some(confirmed) = confirmed {
        return Ok(confirmed);
    }
    let about = "A random scenario that may fail only by chance, or after earlier ones";
    let text = build_case(&original, &shrinker.failure.id, about)?.map(|(_, text)| text).unwrap_or_default();
    Ok((CaseResult { about: about.to_owned(), ..shrinker.failure }, text))
}

impl Shrinker<'_> {
    /// Runs `scenario`, and returns its result and case text if it fails with the same cause.
    fn run_candidate(&mut self, scenario: &Scenario) -> Result<Option<(CaseResult, String)>> {
        let Some((case, text)) = build_case(scenario, &self.failure.id, ABOUT)? else { return Ok(None) };
        self.attempt_count += 1;
        let execution =
            self.suite.first_runner.run_case(&case, &self.suite.context.compile_case(&case, self.attempt_count)?)?;
        child::stop_if_interrupted()?;
        self.total_cost += match (execution.has_timeout, execution.has_protocol_failure) {
            (true, _) => TIMEOUT_COST,
            (_, true) => CRASH_COST,
            _ => 1,
        };
        Ok((execution.result.cause() == self.failure.cause()).then_some((execution.result, text)))
    }
}
