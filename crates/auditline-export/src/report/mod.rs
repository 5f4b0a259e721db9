//! A self-contained HTML report for an auditor. Its size is bounded for any input.

mod actors;
mod chart;
mod check_result;
mod definitions;
mod groups;
mod index;
mod latency;
mod list_cell;
mod outcome;
mod run_text;
mod runs;
mod sampling;
mod sanitizer;
mod sessions;
mod subject_list;
mod summaries;
mod table;
mod text;
mod verdict;

use askama::Template;
use auditline::Timestamp;
use auditline_evidence::session::SessionLog;
use auditline_evidence::{Catalog, Evidence, Status};
use base64::prelude::{BASE64_STANDARD, Engine};
use chart::Chart;
pub use check_result::{CheckResult, ListedFinding, RuleFindings, SealCoverage, SealState};
use definitions::DefinitionsSection;
use index::{RunIndex, Totals};
use outcome::Outcome;
use runs::RunsSection;
use sanitizer::TextSanitizer;
use sessions::SessionsSection;
use sha2::{Digest, Sha256};
use summaries::Summarizer;
use table::Table;
use text::{format_keyword, format_number, format_period, format_total, reformat_times};
use verdict::Verdict;

use crate::Error;
use crate::format::{format_date_time, format_percent};
use crate::personal::{Level, Policy, Scrubber, WithheldCounts};
use crate::stats::{Stats, StatsOptions};

const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPT: &str = include_str!("../../templates/report.js");

const MAX_FINDINGS_PER_RULE: usize = 20;

pub struct ReportOptions {
    pub title: String,
    /// The maximum number of runs to list with their timelines. The other sections include every run.
    pub max_runs: usize,
    pub policy: Policy,
    /// Whether to show the id of each actor, although `policy` withholds it.
    pub names_actors: bool,
}

pub struct RenderedReport {
    pub html: String,
    /// What was withheld from the listed runs.
    pub withheld: WithheldCounts,
    /// Whether the id of any actor is replaced by a marker.
    pub has_pseudonyms: bool,
}

#[derive(Template)]
#[template(path = "report.html")]
struct ReportPage<'a> {
    options: &'a ReportOptions,
    generated_at: Timestamp,
    paths: Vec<String>,
    filter: Option<String>,
    check: CheckResult,
    verdict: Verdict,
    /// Its names are not sanitized.
    stats: Stats,
    totals: Totals,
    has_pseudonyms: bool,
    calls: Option<Chart>,
    activity: Table,
    subjects: Table,
    refusals: Table,
    decisions: Table,
    failures: Table,
    definitions: Option<DefinitionsSection>,
    sessions: Option<SessionsSection>,
    runs: RunsSection,
    durations: Option<Chart>,
    tools: Table,
    slowest: Table,
}

/// Reports on the runs of `catalog`, which must have been read from `evidence` with `Detail::Everything`.
pub fn render(
    evidence: &Evidence,
    catalog: &Catalog<'_>,
    mut check: CheckResult,
    options: &ReportOptions,
) -> Result<RenderedReport, Error> {
    let sanitizer = &mut TextSanitizer::new(&options.policy);
    let stats = Stats::from_catalog(catalog, StatsOptions { top: 0, grouping: None });
    let mut index = RunIndex::build(catalog, &options.policy, options.names_actors)?;
    let totals = index.count_totals();
    let log = SessionLog::read(evidence)?;
    let server_sessions = crate::session::find_server_sessions(evidence, &log, &catalog.filter().servers)?;
    let sessions = SessionsSection::new(&log, &server_sessions, &mut index, sanitizer);

    let mut summarizer = Summarizer::new(&index, &options.policy);
    let (activity, subjects) = (summarizer.summarize_activity(), summarizer.summarize_subjects()?);
    let refusals = summarizer.summarize_reasons(Outcome::is_refusal)?;
    let failures = summarizer.summarize_reasons(Outcome::is_failure)?;
    let decisions = summarizer.summarize_decisions(&stats.overall.security);
    let slowest = latency::create_slowest_table(&index, sanitizer);
    let linked_ids = [&refusals, &failures, &slowest, &subjects, &activity].into_iter().flat_map(Table::list_links);
    let mut runs = RunsSection::select(&index, linked_ids, options.max_runs, sanitizer)?;
    runs.add_findings(&check, sanitizer);

    check.limits.extend(log.limits().statements().into_iter().map(|statement| statement + "."));
    sanitize_check(&mut check, sanitizer);
    let paths: Vec<_> = evidence.trees.iter().map(|tree| sanitizer.sanitize_text(tree.path.display())).collect();
    let filter = Scrubber::new(&options.policy).scrub_scope(catalog).0.describe();
    let page = ReportPage {
        options,
        generated_at: Timestamp::now(),
        verdict: Verdict::new(&check, &paths, sessions.is_some()),
        paths,
        filter: filter.map(|description| sanitizer.sanitize_text(reformat_times(&description))),
        check,
        totals,
        has_pseudonyms: index.actors.has_pseudonyms(),
        calls: Chart::from_start_times(&index),
        activity,
        subjects,
        refusals,
        decisions,
        failures,
        definitions: DefinitionsSection::new(&log, &index, sanitizer),
        sessions,
        runs,
        durations: Chart::from_durations(&index),
        tools: latency::create_tools_table(&stats, sanitizer),
        slowest,
        stats,
    };
    let html = page.render().expect("a `String` accepts every write");
    Ok(RenderedReport { html, withheld: page.runs.withheld, has_pseudonyms: page.has_pseudonyms })
}

fn sanitize_check(check: &mut CheckResult, sanitizer: &mut TextSanitizer<'_>) {
    for rule in &mut check.rules {
        rule.listed.truncate(MAX_FINDINGS_PER_RULE);
        for finding in &mut rule.listed {
            finding.file = sanitizer.sanitize_name(&finding.file);
            finding.message = sanitizer.sanitize_text(&finding.message);
        }
    }
    // These name the roots and the keys.
    check.seal_statements.iter_mut().for_each(|text| *text = sanitizer.sanitize_text(reformat_times(text)));
    for seal in &mut check.seals {
        if let SealState::Intact(SealCoverage { trusted_key: Some(key), .. }) = seal {
            *key = sanitizer.sanitize_name(&key);
        }
    }
}

/// Returns the Content Security Policy hash of an inline style or script.
fn compute_csp_hash(source: &str) -> String {
    BASE64_STANDARD.encode(Sha256::digest(source))
}
