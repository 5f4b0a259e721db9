//! Verifies a writer's files after each step. It never communicates with the writer.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use auditline::json::Json;
use auditline::layout::{
    DEBUG_DIR, DEFAULT_ROOT, LEDGER_SUFFIX, OBJECT_SUFFIX, OBJECTS_DIR, SECURITY_LEDGER, SNAPSHOT_LEDGER,
};
use auditline::{Kind, Record};
use auditline_check::requirement::{self as r, Requirement};
use auditline_util::truncate_middle;
use memchr::memmem;

use super::protocol::Request;
use super::script::{ANY_LEDGER, Exchange, GoldenRecord, Refusal, Script};
use crate::deserialize::get_string;
use crate::report::{Level, Problem};
use crate::verify::diff::FieldPath;
use crate::verify::leaks;
use crate::verify::record::{ExpectedKind, RecordComparison, RunState, TimeWindow, is_event};
use crate::verify::rules::apply_rules;
use crate::verify::tree::{self, TreeChanges, TreeWatcher, WrittenRecord};
use crate::verify::user_schemas::{ExistingLines, SchemaVerifier};

/// Bounds the problems of a long case that repeats one fault. A report shows no more than this.
const MAX_PROBLEMS_PER_REQUIREMENT: usize = 8;
/// How much longer than its request a record can be: every character escaped, and 100,000 security ids added.
/// Comparing a longer one would take seconds.
const MAX_ESCAPE_FACTOR: usize = 12;
const MAX_ADDED_RECORD_BYTES: usize = 16 << 20;

pub struct Verifier<'a> {
    script: &'a Script,
    tested: &'static Requirement,
    schemas: &'a SchemaVerifier,
    tree: TreeWatcher,
    /// The root of the latest `open` request.
    pub root: PathBuf,
    /// Open calls, by their handles.
    runs: HashMap<String, RunState>,
    run_ids: HashSet<String>,
    earlier_artifacts: HashSet<(String, String)>,
    /// Runs that were open at an `open` request or a process exit, by id. Their terminal events may still be written.
    abandoned: HashMap<String, RunState>,
    /// The open calls whose `finish` was refused, by run id. A writer may keep such an event and write it later.
    refused_finishes: HashMap<String, RefusedFinish>,
    /// The request of each record, by its file and line, if the case has canaries.
    requests: HashMap<(String, u64), &'a Exchange>,
    /// The size beyond which the writer cannot write a file.
    file_size_limit: Option<u64>,
    /// Set if the case cannot be run for this writer or on this platform.
    pub skip_reason: Option<String>,
    /// Whether the rules of `check` apply: the tree contains only the writer's output for ordinary calls.
    is_checkable: bool,
    /// Whether the case was aborted, for example after a missing record.
    is_aborted: bool,
    problems: Vec<Problem>,
}

struct RefusedFinish {
    call: String,
    window: TimeWindow,
}

impl<'a> Verifier<'a> {
    pub fn new(script: &'a Script, tested: &'static Requirement, schemas: &'a SchemaVerifier) -> Self {
        Self {
            script,
            tested,
            schemas,
            tree: TreeWatcher::default(),
            root: format!("{}/{DEFAULT_ROOT}", script.directory).into(),
            runs: HashMap::new(),
            run_ids: HashSet::new(),
            earlier_artifacts: HashSet::new(),
            abandoned: HashMap::new(),
            refused_finishes: HashMap::new(),
            requests: HashMap::new(),
            file_size_limit: None,
            skip_reason: None,
            is_checkable: true,
            is_aborted: false,
            problems: Vec::new(),
        }
    }

    /// Whether the case has failed, was aborted or is skipped, so that further steps are skipped.
    pub fn is_decided(&self) -> bool {
        // A violation of the user's schema does not end the case, so that a baseline for it hides no other fault.
        let is_decisive = |problem: &Problem| problem.level == Level::Must && problem.schema_keyword.is_none();
        self.is_aborted || self.skip_reason.is_some() || self.problems.iter().any(is_decisive)
    }

    pub fn is_flooded(&self) -> bool {
        self.tree.is_flooded()
    }

    pub fn is_open(&self, call: &str) -> bool {
        self.runs.contains_key(call)
    }

    /// Must be called before `open` is sent for `root`.
    pub fn prepare_open(&mut self, root: &Path) -> io::Result<()> {
        self.abandon_calls();
        self.root = root.to_owned();
        self.tree.watch(root)
    }

    /// Must be called when the open calls get no further request.
    pub fn abandon_calls(&mut self) {
        // The format does not define the terminal event of a call that is abandoned after a security decision.
        self.is_checkable &= self.runs.values().all(|run| run.security_ids.is_empty());
        self.refused_finishes.clear();
        self.abandoned.extend(self.runs.drain().map(|(_, run)| (run.id.clone(), run)));
    }

    /// Must be called when the writer's limit on file size has changed.
    pub fn record_file_size_limit(&mut self, limit: Option<u64>) {
        self.is_checkable &= limit.is_none();
        self.file_size_limit = limit;
    }

    /// Must be called before the runner itself changes `paths`, which could hide a change by the writer.
    pub fn prepare_file_changes(&mut self, paths: &[PathBuf]) {
        if paths.iter().any(|path| self.tree.overlaps(path)) {
            self.verify_whole_tree();
        }
    }

    /// Must be called after the runner itself has changed `path`.
    pub fn record_file_change(&mut self, path: &Path) -> io::Result<()> {
        self.is_checkable &= !path.starts_with(&self.root) && !self.tree.overlaps(path);
        self.tree.reload_path(path)
    }

    pub fn abort_case(&mut self, problem: Problem, exchange: Option<&Exchange>) {
        self.is_aborted = true;
        self.add_problems([problem], exchange);
    }

    pub fn expect_no_records(&mut self, exchange: Option<&Exchange>) {
        let changes = self.poll_changes(exchange);
        self.report_unexpected_records(changes.records, exchange);
    }

    fn verify_whole_tree(&mut self) {
        let changes = self.tree.poll_changes();
        let changes = self.accept_changes(changes, None);
        self.report_unexpected_records(changes.records, None);
    }

    pub fn verify_refusal(&mut self, exchange: &Exchange, window: TimeWindow, reason: &str) {
        if exchange.refusal == Refusal::Forbidden {
            let problem = Problem::new(self.tested, format!("`{}` was refused", exchange.request.as_ref()));
            return self.abort_case(problem.with_detail(truncate_middle(reason)), Some(exchange));
        }
        // After a write that was cut short, the ledger may end in a fragment of the refused record.
        let mut changes = self.tree.poll_step_changes(&self.root, Some(&[]));
        changes.torn_lines.retain(|_| self.file_size_limit.is_none());
        let TreeChanges { records, created_objects, .. } = self.accept_changes(changes, Some(exchange));
        self.report_unexpected_records(records, Some(exchange));
        self.add_problems(self.find_partial_object(&created_objects), Some(exchange));
        if let (Request::Finish(_), Some(run)) = (&exchange.request, self.runs.get(&exchange.call)) {
            self.refused_finishes
                .entry(run.id.clone())
                .or_insert(RefusedFinish { call: exchange.call.clone(), window });
        }
        // A writer may have written outside the root before it refused an unsafe tool name.
        if let Some(golden) = exchange.golden.as_ref().filter(|golden| golden.file == ANY_LEDGER)
            && self.find_misplaced_ledger().is_some_and(|misplaced| !misplaced.starts_with(&self.root))
        {
            self.add_problems([self.describe_missing_record(exchange, golden, None)], Some(exchange));
        }
        // After a refused `open`, no further request is valid.
        self.is_aborted |= matches!(exchange.request, Request::Open(_));
    }

    /// Verifies a step that the writer acknowledged.
    pub fn verify_success(&mut self, exchange: &'a Exchange, mut window: TimeWindow) {
        if exchange.refusal == Refusal::Required {
            return self.report_missing_refusal(exchange);
        }
        // The event of a repeated `finish` may have the time of the first attempt.
        if let (Request::Finish(_), Some(run)) = (&exchange.request, self.runs.get(&exchange.call))
            && let Some(refused) = self.refused_finishes.remove(&run.id)
        {
            window = *refused.window.start().min(window.start())..=*refused.window.end().max(window.end());
        }
        let Some(golden) = &exchange.golden else { return self.expect_no_records(Some(exchange)) };
        let TreeChanges { mut records, continued_torn_file, .. } = self.poll_changes(Some(exchange));
        if self.is_decided() {
            return;
        }
        let index = records.iter().position(|written| self.is_in_expected_file(exchange, golden, written));
        if let Some(file) = &continued_torn_file {
            let message = "a record was appended to a torn line without a line feed, and cannot be parsed";
            self.add_problems([Problem::new(r::TORN_LINE, message).with_location(file, None)], Some(exchange));
        }
        match index {
            Some(index) => self.compare(exchange, golden, &records.remove(index), &window),
            None if continued_torn_file.is_some() => self.is_aborted = true,
            None => {
                return self
                    .abort_case(self.describe_missing_record(exchange, golden, records.first()), Some(exchange));
            }
        }
        self.report_unexpected_records(records, Some(exchange));
    }

    fn report_missing_refusal(&mut self, exchange: &Exchange) {
        let op = exchange.request.as_ref();
        let problem = match self.file_size_limit {
            Some(limit) if self.tree.poll_changes().max_grown_bytes > limit => {
                let reason = "a limit on file size does not reach the process that writes, as in a container";
                return self.skip_reason = Some(reason.to_owned());
            }
            Some(limit) => {
                Problem::new(self.tested, format!("`{op}` was accepted, but its write failed or was cut short"))
                    .with_detail(format!("no file could grow beyond {limit} bytes, as on a full disk"))
            }
            None => Problem::new(self.tested, format!("`{op}` was accepted; expected a refusal")),
        };
        self.abort_case(problem, Some(exchange));
    }

    fn find_partial_object(&self, files: &[String]) -> Option<Problem> {
        let is_partial = |file: &&String| {
            self.tree.get_content(&self.root, file).is_some_and(|content| !tree::is_intact_object(file, content))
        };
        let problem = Problem::new(r::SNAPSHOT_ATOMIC, "a refused snapshot left an incomplete object");
        files.iter().find(is_partial).map(|file| problem.with_location(file, None))
    }

    /// Verifies concurrent requests. Calls are identified by `source_reference`.
    pub fn verify_race(&mut self, exchanges: impl Iterator<Item = (&'a Exchange, TimeWindow)>) {
        let before = self.problems.len();
        let get_call_key = |record: &Json<'_>| {
            get_string(record, if is_event(record, "started") { "source_reference" } else { "run_id" })
        };
        let mut by_key: HashMap<_, Vec<WrittenRecord>> = HashMap::new();
        let changes = self.tree.poll_step_changes(&self.root, Some(&[]));
        for written in self.accept_changes(changes, None).records {
            by_key.entry(get_call_key(&written.record)).or_default().push(written);
        }
        for (exchange, window) in exchanges {
            let Some(golden) = exchange.golden.as_ref().filter(|_| !self.is_decided()) else { break };
            let key =
                self.runs.get(&exchange.call).map(|run| run.id.clone()).or_else(|| get_call_key(&golden.expect.0));
            let records = by_key.entry(key).or_default();
            match records.iter().position(|written| self.is_in_expected_file(exchange, golden, written)) {
                Some(index) => self.compare(exchange, golden, &records.remove(index), &window),
                None => self.abort_case(self.describe_missing_record(exchange, golden, None), Some(exchange)),
            }
        }
        if !self.is_decided() {
            self.report_unexpected_records(by_key.into_values().flatten().collect(), None);
        }
        // A corrupt, missing or duplicate line is attributed to the concurrency requirement under test.
        let is_about_line = |problem: &Problem| problem.field.is_none() && problem.requirement != r::LINE_FEED.id;
        for problem in self.problems[before..].iter_mut().filter(|problem| is_about_line(problem)) {
            *problem = problem.clone().with_requirement(self.tested);
        }
    }

    /// Runs the whole-tree checks, and returns every problem of the case.
    pub fn finish(mut self) -> anyhow::Result<Vec<Problem>> {
        if !self.is_decided() {
            self.verify_whole_tree();
        }
        if !self.is_decided() {
            self.problems.extend(self.tree.find_permission_problems());
            for root in self.tree.roots().map(Path::to_owned).collect::<Vec<_>>() {
                self.problems.extend(self.schemas.check_debug_files(&root, &ExistingLines::default()));
                for leak in leaks::find_leaks(&root, &self.script.canaries, self.tested) {
                    let location = leak.file.clone().zip(leak.line).filter(|_| root == self.root);
                    self.add_problems([leak], location.and_then(|location| self.requests.get(&location).copied()));
                }
            }
        }
        if !self.is_decided() && self.is_checkable {
            for root in self.tree.roots() {
                self.problems.extend(apply_rules(root, true)?);
            }
        }
        Ok(self.problems)
    }

    fn poll_changes(&mut self, exchange: Option<&Exchange>) -> TreeChanges {
        let expected_files = exchange.and_then(|exchange| {
            let golden = exchange.golden.as_ref()?;
            let run = self.runs.get(&exchange.call).filter(|_| golden.file == ANY_LEDGER);
            let ledger = run.map_or(&golden.file, |run| &run.file).clone();
            Some(Vec::from_iter([Some(ledger), get_object_file(golden)].into_iter().flatten()))
        });
        let changes = self.tree.poll_step_changes(&self.root, expected_files.as_deref());
        self.accept_changes(changes, exchange)
    }

    /// Reports the problems in `changes`, and removes the terminal events that a writer may write at any time.
    fn accept_changes(&mut self, mut changes: TreeChanges, exchange: Option<&Exchange>) -> TreeChanges {
        self.add_problems(changes.problems.drain(..).chain(changes.torn_lines.drain(..)), exchange);
        for written in &changes.records {
            self.add_problems(self.schemas.check_record(written), exchange);
        }
        if !self.abandoned.is_empty() || !self.refused_finishes.is_empty() {
            changes.records.retain(|written| !self.accept_late_terminal(written));
        }
        changes
    }

    /// Ends the run and returns true, if `written` is the terminal event of an abandoned run or of a refused `finish`.
    fn accept_late_terminal(&mut self, written: &WrittenRecord) -> bool {
        let id = get_string(&written.record, "run_id").unwrap_or_default();
        let (runs, key) = match self.refused_finishes.get(&id) {
            Some(refused) => (&mut self.runs, &refused.call),
            None => (&mut self.abandoned, &id),
        };
        let is_same_run = |run: &RunState| (&run.id, &run.root, &run.file) == (&id, &written.root, &written.file);
        runs.get(key).is_some_and(is_same_run) && !is_event(&written.record, "started") && runs.remove(key).is_some()
    }

    fn is_in_expected_file(&self, exchange: &Exchange, golden: &GoldenRecord, written: &WrittenRecord) -> bool {
        written.root == self.root
            && match self.runs.get(&exchange.call) {
                _ if golden.file != ANY_LEDGER => written.file == golden.file,
                Some(run) => written.file == run.file,
                None => tree::is_tool_ledger(&written.file),
            }
    }

    fn compare(&mut self, exchange: &'a Exchange, golden: &GoldenRecord, written: &WrittenRecord, window: &TimeWindow) {
        let (length, request_length) = (written.record.as_str().len(), exchange.request_json.as_str().len());
        if length > MAX_ADDED_RECORD_BYTES + MAX_ESCAPE_FACTOR * request_length {
            let message = format!("a record has {length} bytes, for a request of {request_length}");
            return self.abort_case(written.locate_problem(Problem::new(r::RECORD_SHAPE, message)), Some(exchange));
        }
        self.is_checkable &= golden.file != ANY_LEDGER;
        if !self.script.canaries.is_empty() {
            self.requests.insert((written.file.clone(), written.line), exchange);
        }
        let mut problems = Vec::new();
        if let Request::Start(start) = &exchange.request {
            let run = RunState::new(&start.tool, written, window.clone());
            if !self.run_ids.insert(run.id.clone()) {
                let (expected, found) = (Some("an id that no other call has"), written.record.get("run_id"));
                let (field, fault) = (FieldPath::Field("run_id"), "repeats the id of an earlier call");
                problems.push(field.describe_fault(r::RUN_ID_UNIQUE, fault, expected, found.as_ref()));
            }
            self.runs.insert(exchange.call.clone(), run);
        }
        let Some(run) = self.runs.get_mut(&exchange.call) else { return };
        let (kind, schema) = match &exchange.request {
            Request::Security(_) => (ExpectedKind::Security, Kind::SecurityEvent),
            Request::Snapshot(_) => (ExpectedKind::Snapshot, Kind::Snapshot),
            Request::Finish(finish) => (ExpectedKind::Terminal { is_timeout: finish.is_timeout() }, Kind::ToolEvent),
            _ => (ExpectedKind::Started, Kind::ToolEvent),
        };
        let mut comparison = RecordComparison::new(&golden.expect.0, &written.record, window);
        comparison.earlier_artifacts = Some(&self.earlier_artifacts);
        problems.extend(comparison.compare(kind, run));
        // The schema covers the fields that the golden record omits.
        if problems.is_empty()
            && let Err(error) = Record::parse(written.record.as_str(), schema)
        {
            problems.push(Problem::new(r::RECORD_SHAPE, error.to_string()).with_found(written.record.as_str()));
        }
        self.add_problems(problems.into_iter().map(|problem| written.locate_problem(problem)), Some(exchange));
        match &exchange.request {
            Request::Snapshot(snapshot) => self.add_problems(self.check_object(golden, &snapshot.path), Some(exchange)),
            Request::Finish(finish) => {
                self.runs.remove(&exchange.call);
                let members = finish.artifacts.iter().flat_map(|artifacts| artifacts.0.members());
                self.earlier_artifacts.extend(members.map(|(key, value)| (key.decode().into(), value.as_str().into())));
            }
            _ => {}
        }
    }

    fn check_object(&self, golden: &GoldenRecord, source: &str) -> Option<Problem> {
        let file = get_object_file(golden)?;
        let message = match self.tree.get_content(&self.root, &file) {
            None => "the object is missing",
            Some(bytes) if tree::read_file(Path::new(source)).is_ok_and(|source| source == bytes) => return None,
            Some(_) => "the object differs from the source file",
        };
        Some(Problem::new(r::SNAPSHOT_BYTES, message).with_location(&file, None))
    }

    /// Reports that a step's record is not in the expected file, and names the actual file if one is found.
    fn describe_missing_record(
        &self,
        exchange: &Exchange,
        golden: &GoldenRecord,
        misplaced_record: Option<&WrittenRecord>,
    ) -> Problem {
        let (when_absent, when_misplaced) = match exchange.request {
            _ if golden.file == ANY_LEDGER => (r::TOOL_NAME_CONTAINED, r::TOOL_NAME_CONTAINED),
            _ if self.tested == r::TOOL_NAME_RECORDED => (self.tested, self.tested),
            Request::Security(_) => (r::WRITTEN_ON_RETURN, r::SECURITY_RECORD),
            Request::Snapshot(_) => (r::WRITTEN_ON_RETURN, r::SNAPSHOT_RECORD),
            Request::Start(_) => (r::STARTED_FIRST, r::TOOL_LEDGER),
            _ => (r::WRITTEN_ON_RETURN, r::TOOL_LEDGER),
        };
        let op = exchange.request.as_ref();
        let found = misplaced_record.map(|written| written.root.join(&written.file));
        let Some(found) = found.or_else(|| self.find_misplaced_ledger()) else {
            return Problem::new(when_absent, format!("`{op}` was acknowledged, but left no record"))
                .with_location(&golden.file, None);
        };
        let expected = if golden.file == ANY_LEDGER { tree::TOOL_LEDGER_DESCRIPTION } else { &golden.file };
        Problem {
            expected: Some(expected.to_owned()),
            found: Some(found.strip_prefix(&self.root).unwrap_or(&found).display().to_string()),
            ..Problem::new(when_misplaced, format!("the record of `{op}` is in the wrong file"))
        }
    }

    fn find_misplaced_ledger(&self) -> Option<PathBuf> {
        let scratch = Path::new(&self.script.directory).parent()?;
        let is_watched_under = |root: &Path, path: &Path| {
            let file = path.strip_prefix(root).map(|file| file.to_string_lossy().replace('\\', "/"));
            file.is_ok_and(|file| file.starts_with(DEBUG_DIR) || self.tree.get_content(root, &file).is_some())
        };
        let ledgers = tree::list_entries(scratch).filter(|(_, file)| file.ends_with(LEDGER_SUFFIX));
        let contains_run =
            |path: &Path| tree::read_file(path).is_ok_and(|bytes| memmem::find(&bytes, b"run_id").is_some());
        let is_unwatched = |path: &Path| !self.tree.roots().any(|root| is_watched_under(root, path));
        ledgers
            .map(|(entry, _)| entry.into_path())
            .find(|path| path.is_file() && is_unwatched(path) && contains_run(path))
    }

    fn report_unexpected_records(&mut self, records: Vec<WrittenRecord>, exchange: Option<&Exchange>) {
        let problems = records.into_iter().take(MAX_PROBLEMS_PER_REQUIREMENT).map(|written| {
            let violated = match written.file.as_str() {
                SECURITY_LEDGER => r::SECURITY_RECORD,
                SNAPSHOT_LEDGER => r::SNAPSHOT_RECORD,
                _ => r::RUN_PAIR,
            };
            let problem = Problem::new(violated, "a record was written that no step expects");
            written.locate_problem(problem).with_found(written.record.as_str())
        });
        self.add_problems(problems, exchange);
    }

    fn add_problems(&mut self, problems: impl IntoIterator<Item = Problem>, exchange: Option<&Exchange>) {
        for problem in problems {
            let earlier = self.problems.iter().filter(|earlier| earlier.requirement == problem.requirement);
            if earlier.count() < MAX_PROBLEMS_PER_REQUIREMENT {
                let (request, case_line) = exchange.map(|it| (format_displayed_request(it), it.line)).unzip();
                self.problems.push(Problem { request, case_line, ..problem });
            }
        }
    }
}

fn format_displayed_request(exchange: &Exchange) -> String {
    let mut displayed = exchange.request_json.clone();
    ["call", "now_us"].into_iter().for_each(|key| displayed.set(key, None));
    truncate_middle(displayed.as_str()).into()
}

/// Returns the object that a golden snapshot record describes.
fn get_object_file(golden: &GoldenRecord) -> Option<String> {
    let digest = (golden.file == SNAPSHOT_LEDGER).then(|| get_string(&golden.expect.0, "sha256"))??;
    Some(format!("{OBJECTS_DIR}/{digest}{OBJECT_SUFFIX}"))
}
