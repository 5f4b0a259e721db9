//! The case header, and the selection of cases.

use std::collections::{HashMap, HashSet};

use anyhow::{bail, ensure};
use auditline::Digest;
use auditline_check::requirement::Requirement;

use super::requirements::is_declared;
use crate::report::{CaseLocation, CaseResult, CaseStatus, CorpusInfo, Level, Problem};

/// The runner derives these fields, so a wrong value never violates a declared requirement.
const DERIVED_FIELDS: [&str; 7] =
    ["schema_version", "run_id", "timestamp", "created_at", "duration_ms", "security_event_id", "security_event_ids"];

/// One test case. `Body` depends on the [`Target`](crate::Target).
#[derive(Clone, Debug)]
pub struct Case<Body> {
    /// A stable name, such as `redact/in-array`.
    pub id: String,
    pub requirement: &'static Requirement,
    /// Further `should` requirements that count in this case.
    pub also_tested: Vec<&'static Requirement>,
    pub about: String,
    /// The header line, if the case is from a file.
    pub location: Option<CaseLocation>,
    /// An estimate of the effort to read the case.
    pub(crate) complexity: usize,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub struct Corpus<Body> {
    pub info: CorpusInfo,
    pub cases: Vec<Case<Body>>,
}

impl<Body> Case<Body> {
    pub(crate) fn new(id: &str, requirement: &'static Requirement, about: &str, body: Body) -> Self {
        let (id, about) = (id.to_owned(), about.to_owned());
        Self { id, requirement, also_tested: Vec::new(), about, location: None, complexity: 0, body }
    }

    /// Keeps the header, and replaces the body.
    pub(crate) fn with_body<Other>(self, body: Other) -> Case<Other> {
        let Self { id, requirement, also_tested, about, location, complexity, .. } = self;
        Case { id, requirement, also_tested, about, location, complexity, body }
    }

    pub(crate) fn level(&self) -> Level {
        Level::from_requirement(self.requirement)
    }

    /// Builds the result from the problems seen during the case. A violated `must` requirement always
    /// counts; a `should` requirement counts only in the cases that test it.
    pub(crate) fn evaluate(&self, mut problems: Vec<Problem>) -> CaseResult {
        if is_declared(self.requirement) {
            for problem in problems.iter_mut().filter(|problem| is_content_mismatch(problem)) {
                *problem = std::mem::take(problem).with_requirement(self.requirement);
            }
        }
        self.evaluate_as_attributed(problems)
    }

    /// Like [`Self::evaluate`], but a wrong value in a record never violates a declared requirement.
    pub(crate) fn evaluate_as_attributed(&self, mut problems: Vec<Problem>) -> CaseResult {
        const MAX_PROBLEMS: usize = 8;
        let tested = [&[self.requirement], &self.also_tested[..]].concat();
        let is_tested = |id: &str| tested.iter().any(|tested| tested.id == id);
        for problem in problems.iter_mut().filter(|problem| !is_tested(&problem.requirement)) {
            if let Some(violated) = problem.otherwise_violated {
                *problem = std::mem::take(problem).with_requirement(violated);
            }
        }
        problems.retain(|problem| problem.level == Level::Must || is_tested(&problem.requirement));
        // Each record of a case may repeat one violation of the user's schema.
        let mut keywords = HashSet::new();
        problems.retain(|problem| problem.schema_keyword.is_none() || keywords.insert(problem.message.clone()));
        problems.sort_by_key(|problem| (problem.level, problem.schema_keyword.is_some()));
        problems.truncate(MAX_PROBLEMS);
        let failed_line = problems.first().and_then(|problem| problem.case_line);
        CaseResult {
            id: self.id.clone(),
            level: problems.first().map_or(self.level(), |problem| problem.level),
            status: if problems.is_empty() { CaseStatus::Passed } else { CaseStatus::Failed },
            requirement: self.requirement.id.to_owned(),
            requirement_level: self.level(),
            about: self.about.clone(),
            location: self
                .location
                .clone()
                .map(|header| CaseLocation { line: failed_line.unwrap_or(header.line), ..header }),
            complexity: self.complexity,
            problems,
            rerun: None,
            skipped_because: None,
        }
    }

    pub(crate) fn skip(&self, reason: impl Into<String>) -> CaseResult {
        CaseResult { status: CaseStatus::Skipped, skipped_because: Some(reason.into()), ..self.evaluate(Vec::new()) }
    }
}

/// Whether `problem` is a difference from a golden record, or a leaked canary.
fn is_content_mismatch(problem: &Problem) -> bool {
    match &problem.field {
        Some(field) => !DERIVED_FIELDS.contains(&field.as_str()),
        None => problem.requirement.starts_with("redact-"),
    }
}

impl<Body> Corpus<Body> {
    /// Fails if there is no case, or if two cases have one id.
    pub(crate) fn validate(self, extension: &str) -> anyhow::Result<Self> {
        let name = &self.info.name;
        ensure!(!self.cases.is_empty(), "{name} holds no case; cases are in files that end in .{extension}");
        let describe = |case: &Case<Body>| case.location.as_ref().map_or("the calls file".into(), ToString::to_string);
        let mut cases_by_id = HashMap::new();
        for case in &self.cases {
            if let Some(first) = cases_by_id.insert(&case.id, case) {
                bail!("{}: there is already a case `{}`, in {}", describe(case), case.id, describe(first));
            }
        }
        Ok(self)
    }

    /// The version is a digest of `content`.
    pub(crate) fn new(name: &str, content: &str, cases: Vec<Case<Body>>) -> Self {
        let version = Digest::from_bytes(content.as_bytes()).prefix().to_string();
        Self { info: CorpusInfo { name: name.to_owned(), version }, cases }
    }

    /// Keeps the cases that match any of `filters`, and returns the ids of the others. A filter matches the
    /// case with that id if there is one, and otherwise a substring of an id or the id of a requirement.
    pub(crate) fn select_cases(&mut self, filters: &[String]) -> anyhow::Result<HashSet<String>> {
        let ids: HashSet<_> = self.cases.iter().map(|case| case.id.clone()).collect();
        let matches = |case: &Case<Body>, filter: &String| match ids.contains(filter) {
            true => case.id == *filter,
            false => case.id.contains(filter) || case.requirement.id == filter,
        };
        if let Some(filter) = filters.iter().find(|filter| !self.cases.iter().any(|case| matches(case, filter))) {
            bail!("no case matches {filter:?}; --list shows them all");
        }
        let is_selected = |case: &Case<Body>| filters.is_empty() || filters.iter().any(|filter| matches(case, filter));
        Ok(self.cases.extract_if(.., |case| !is_selected(case)).map(|case| case.id).collect())
    }
}
