//! Compares one written record with its golden record, field by field.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use auditline::json::{Json, Text, Type};
use auditline::{RunId, SecurityId, Timestamp};
use auditline_check::requirement::{self as r, Requirement};

use super::diff::{Difference, FieldPath, to_double};
use super::fault;
use super::text::matches_pattern;
use super::tree::WrittenRecord;
use super::value::{FieldComparison, build_problem};
use crate::deserialize::{get_string, is_text, parse_object};
use crate::report::Problem;

/// The allowed range of a record's timestamp, in microseconds since the epoch.
pub type TimeWindow = RangeInclusive<i64>;

/// The allowed offset between the real clock of the program under test and that of the runner.
pub const CLOCK_TOLERANCE_US: i64 = 100_000;
pub const SNAPSHOT_KEYS: [&str; 3] = ["snapshot_path", "snapshot_sha256", "snapshot_reused"];
const FINDING_KEYS: [&str; 3] = ["line", "type", "rule_id"];
const TERMINAL_EVENTS: [&str; 5] = ["completed", "failed", "interrupted", "blocked", "timeout"];
const ONE_MS_IN_US: i64 = 1000;

/// The values that the writer chose for a call, which its later records must repeat.
pub struct RunState {
    pub id: String,
    pub tool: String,
    pub root: PathBuf,
    pub file: String,
    pub window: TimeWindow,
    pub started_at: Option<Timestamp>,
    pub security_ids: BTreeSet<String>,
}

impl RunState {
    pub fn new(tool: &str, started: &WrittenRecord, window: TimeWindow) -> Self {
        let WrittenRecord { root, file, record, .. } = started;
        let (id, started_at) = (get_string(record, "run_id").unwrap_or_default(), get_timestamp(record, "timestamp"));
        let (tool, root, file) = (tool.to_owned(), root.clone(), file.clone());
        Self { id, tool, root, file, window, started_at, security_ids: BTreeSet::new() }
    }

    /// The allowed range for the run's start time. Without `clock`, that is within 1 ms of its `started` timestamp.
    fn start_window(&self) -> TimeWindow {
        let is_exact = self.window.start() == self.window.end();
        match self.started_at.map(Timestamp::unix_micros) {
            Some(start) if !is_exact && self.window.contains(&start) => start - ONE_MS_IN_US..=start + ONE_MS_IN_US,
            _ => self.window.clone(),
        }
    }
}

pub struct RecordComparison<'a> {
    golden: &'a Json<'a>,
    found: &'a Json<'a>,
    window: &'a TimeWindow,
    /// The `artifacts` that the case's earlier calls were given, each as its key and the JSON text of its value.
    pub earlier_artifacts: Option<&'a HashSet<(String, String)>>,
    problems: Vec<Problem>,
    /// The fields that a specific check has already compared.
    checked_keys: Vec<&'static str>,
}

/// The kind of record that a step must produce.
#[derive(Clone, Copy)]
pub enum ExpectedKind {
    Started,
    Security,
    Snapshot,
    Terminal { is_timeout: bool },
}

impl<'a> RecordComparison<'a> {
    pub fn new(golden: &'a Json<'a>, found: &'a Json<'a>, window: &'a TimeWindow) -> Self {
        let mut comparison =
            Self { golden, found, window, earlier_artifacts: None, problems: Vec::new(), checked_keys: Vec::new() };
        comparison.check_equal("schema_version", &Json::from_serialize(&1).expect("1 is JSON"), r::RECORD_SHAPE);
        comparison
    }

    /// Checks the fields that have their own rules, then every other field of the golden record.
    pub fn compare(mut self, kind: ExpectedKind, run: &mut RunState) -> Vec<Problem> {
        // The writer chooses these ids, so their values in the golden record are placeholders.
        self.checked_keys.extend(["run_id", "security_event_id"]);
        let default_requirement = match kind {
            ExpectedKind::Started => self.check_started(run),
            ExpectedKind::Security => self.check_security(run),
            ExpectedKind::Snapshot => self.check_snapshot(run),
            ExpectedKind::Terminal { is_timeout } => self.check_terminal(is_timeout, run),
        };
        for (key, golden) in self.golden.members() {
            let key = key.decode();
            if !self.checked_keys.contains(&&*key) {
                self.compare_field(&key, &golden, FieldComparison::for_field(default_requirement));
            }
        }
        self.problems
    }

    /// Checks only the fields that link a terminal event to its run and its step.
    pub fn compare_terminal_identity(mut self, run: &RunState) -> Vec<Problem> {
        self.check_run_link(run, r::RUN_PAIR, r::TOOL_LEDGER);
        self.check_timestamp(run.started_at);
        self.problems
    }

    fn compare_field(&mut self, key: &str, golden: &Json<'_>, comparison: FieldComparison) {
        self.problems.extend(comparison.find_problems(&FieldPath::Field(key), golden, self.found.get(key).as_ref()));
    }

    fn check_started(&mut self, run: &RunState) -> &'static Requirement {
        self.check_run_id(run);
        self.check_equal("tool", &Text::from(run.tool.as_str()).into(), r::TOOL_LEDGER);
        self.check_timestamp(None);
        self.check_required("event", FieldComparison::for_field(r::RUN_PAIR));
        self.check_required("interface", FieldComparison::for_field(r::INTERFACE));
        self.check_required("source_reference", FieldComparison::for_arguments(r::SOURCE_REFERENCE));
        self.check_required("input", FieldComparison::for_arguments(r::INPUT));
        ["client", "protocol_version", "request_id"].into_iter().for_each(|key| self.check_optional(key));
        r::RECORD_SHAPE
    }

    fn check_run_id(&mut self, run: &RunState) {
        let window = run.start_window();
        let (fault, expected) = match run.id.parse::<RunId>().map(RunId::started_at) {
            Ok(start) if window.contains(&start.unix_micros()) => return,
            Ok(start) => (
                fault::time::describe_instant(start, &window).unwrap_or("does not have the time of `started`").into(),
                format!("an id for {}", format_window(&window)),
            ),
            Err(_) => {
                (fault::id::describe_run_id(&run.id), "YYYYMMDDTHHMMSSffffffZ_ and 16 lowercase hex digits".into())
            }
        };
        self.report_fault("run_id", Type::String, r::RUN_ID_TIME, &fault, &expected);
    }

    fn check_terminal(&mut self, is_timeout: bool, run: &RunState) -> &'static Requirement {
        self.check_run_link(run, r::RUN_PAIR, r::TOOL_LEDGER);
        self.check_timestamp(run.started_at);
        self.check_duration(run);
        self.check_event(is_timeout);
        self.check_security_ids(run);
        self.check_artifacts();
        let has_failed = !is_event(self.golden, "completed");
        let claims_success =
            self.found.get("output").is_some_and(|output| output.get("is_error") == Some(false.into()));
        let contradicts_failure = claims_success && is_event(self.golden, "failed");
        // A writer may add `error` or `output` to a failure, but not `is_error: false`.
        let is_unconstrained = [("error", has_failed), ("output", has_failed && !contradicts_failure)];
        for (key, is_unconstrained) in is_unconstrained {
            if !is_unconstrained || self.golden.get(key).is_some() {
                self.check_optional(key);
            }
        }
        if is_event(self.golden, "blocked") {
            self.check_required("executed", FieldComparison::for_field(r::OUTCOME_BLOCKED));
        } else if self.found.get("executed").is_some() {
            self.check_equal("executed", &true.into(), r::OPTIONAL_VALUES);
        }
        self.checked_keys.push("executed");
        r::RECORD_SHAPE
    }

    fn check_security(&mut self, run: &mut RunState) -> &'static Requirement {
        self.check_run_link(run, r::SECURITY_RECORD, r::SECURITY_RECORD);
        self.check_timestamp(run.started_at);
        let id = get_string(self.found, "security_event_id").unwrap_or_default();
        if !id.parse::<SecurityId>().is_ok_and(|id| id.run_id().to_string() == run.id) {
            let (fault, expected) = (fault::id::describe_security_id(&id, &run.id), format!("sec_{}_<digits>", run.id));
            self.report_fault("security_event_id", Type::String, r::SECURITY_ID, fault, &expected);
        } else if run.security_ids.contains(&id) {
            let fault = "repeats the id of an earlier decision";
            self.report_fault("security_event_id", Type::String, r::SECURITY_ID, fault, "an id that is not yet in use");
        }
        run.security_ids.insert(id);
        self.check_findings();
        ["source_path", "source_sha256"].into_iter().for_each(|key| self.check_optional(key));
        r::SECURITY_RECORD
    }

    fn check_snapshot(&mut self, run: &RunState) -> &'static Requirement {
        self.check_run_link(run, r::SNAPSHOT_RECORD, r::SNAPSHOT_RECORD);
        self.check_time("created_at", &run.start_window(), r::SNAPSHOT_RECORD, |_| "is not the start time of its run");
        self.check_required("reused", FieldComparison::for_field(r::SNAPSHOT_REUSE));
        for key in ["snapshot_path", "original_path"] {
            if is_same_path(self.golden, self.found, key) {
                self.checked_keys.push(key);
            }
        }
        r::SNAPSHOT_RECORD
    }

    fn check_run_link(
        &mut self,
        run: &RunState,
        id_requirement: &'static Requirement,
        tool_requirement: &'static Requirement,
    ) {
        if get_string(self.found, "run_id").as_ref() != Some(&run.id) {
            let fault = "differs from the id in the call's `started` event";
            self.report_fault("run_id", Type::String, id_requirement, fault, &format!("{:?}", run.id));
        }
        self.check_equal("tool", &Text::from(run.tool.as_str()).into(), tool_requirement);
    }

    fn check_event(&mut self, is_timeout: bool) {
        let either_has_event = |event| is_event(self.golden, event) || is_event(self.found, event);
        let requirement = if either_has_event("blocked") { r::OUTCOME_BLOCKED } else { r::OUTCOME };
        let is_allowed_timeout = is_timeout && either_has_event("failed") && either_has_event("timeout");
        self.checked_keys.push("event");
        let Some(golden) = self.golden.get("event").filter(|_| !is_allowed_timeout) else { return };
        if self
            .found
            .get("event")
            .is_some_and(|found| found.as_text() == golden.as_text() || matches_pattern(&golden, &found))
        {
            return;
        }
        let fault = if !TERMINAL_EVENTS.iter().any(|event| is_event(self.found, event)) {
            "is not a terminal event of the format".to_owned()
        } else if is_event(self.found, "blocked") {
            "is `blocked`, but no decision blocked the run".to_owned()
        } else {
            format!("is not `{}`", golden.as_text().unwrap_or_default().decode())
        };
        self.report_fault("event", Type::String, requirement, &fault, golden.as_str());
    }

    fn check_duration(&mut self, run: &RunState) {
        self.checked_keys.push("duration_ms");
        let to_millis = |us: i64| us as f64 / 1000.0;
        let (mut min_ms, mut max_ms) =
            (to_millis(self.window.start() - run.window.end()), to_millis(self.window.end() - run.window.start()));
        let is_clock_reversed = max_ms < 0.0;
        let has_clock = min_ms == max_ms;
        let found = self.found.get("duration_ms").as_ref().and_then(to_double);
        let is_within_tolerance =
            |min_ms: f64, max_ms: f64| found.is_some_and(|found| (min_ms - 1.0..=max_ms + 1.0).contains(&found));
        if is_clock_reversed && is_within_tolerance(min_ms, max_ms) && found.is_some_and(|found| found < 0.0) {
            return self.report_fault("duration_ms", Type::Number, r::DURATION_NOT_NEGATIVE, "is negative", "0");
        }
        (min_ms, max_ms) = (min_ms.max(0.0), max_ms.max(0.0));
        if let Some(golden) = self.golden.get("duration_ms").filter(|_| has_clock) {
            min_ms = to_double(&golden).unwrap_or(min_ms);
            max_ms = min_ms;
        }
        if !is_within_tolerance(min_ms, max_ms) {
            let expected =
                if has_clock { format!("{min_ms}, within 1 ms") } else { format!("from {min_ms} to {max_ms}") };
            let fault = fault::time::describe_duration(found.unwrap_or_default(), &(min_ms - 1.0..=max_ms + 1.0));
            self.report_fault("duration_ms", Type::Number, r::DURATION, fault, &expected);
        }
    }

    fn check_security_ids(&mut self, run: &RunState) {
        const KEY: &str = "security_event_ids";
        self.checked_keys.push(KEY);
        let is_expected = self.golden.get(KEY).is_some_and(|golden| !is_empty_collection(&golden));
        let expected: Vec<String> = run.security_ids.iter().filter(|_| is_expected).cloned().collect();
        let expected_json = serde_json::json!(expected).to_string();
        let mut found = self.found.get(KEY).map_or(Ok(Vec::<String>::new()), |ids| serde_json::from_str(ids.as_str()));
        found.iter_mut().for_each(|found| found.sort());
        let fault = match found {
            Ok(found) if found == expected => return,
            Ok(found) => fault::id::describe_security_links(&expected, &found),
            Err(_) => "has an item that is not a string",
        };
        self.report_fault(KEY, Type::Array, r::SECURITY_LINKS, fault, &expected_json);
    }

    /// A writer may add artifacts of its own, but none that belong to another call.
    fn check_artifacts(&mut self) {
        const KEY: &str = "artifacts";
        self.checked_keys.push(KEY);
        let empty = || parse_object("{}").into();
        let (golden, found) = (self.golden.get(KEY).unwrap_or_else(empty), self.found.get(KEY).unwrap_or_else(empty));
        if found.kind() != Type::Object {
            return self.report_difference(&FieldPath::Field(KEY), r::OPTIONAL_VALUES, Some(&golden), Some(&found));
        }
        let field = FieldPath::Field(KEY);
        for (key, value) in golden.members() {
            let (name, field_path) = (key.decode(), FieldPath::Member(&field, &key));
            let written = found.get(&name);
            let requirement = match (SNAPSHOT_KEYS.contains(&&*name), &written) {
                (true, _) => r::SNAPSHOT_ARTIFACTS,
                (false, Some(_)) => r::OPTIONAL_VALUES,
                (false, None) if is_empty_collection(&value) => continue,
                (false, None) => r::OPTIONAL_WRITTEN,
            };
            if name != "snapshot_path" || !is_same_path(&golden, &found, &name) {
                let comparison = FieldComparison::for_field(requirement);
                self.problems.extend(comparison.find_problems(&field_path, &value, written.as_ref()));
            }
        }
        for (key, value) in list_added_members(&golden, &found, &SNAPSHOT_KEYS) {
            self.report_added(&FieldPath::Member(&field, &key), r::SNAPSHOT_ARTIFACTS, &value);
        }
        for (key, value) in found.members().filter(|(key, _)| golden.get(&key.decode()).is_none()) {
            let member = (key.decode().into_owned(), value.as_str().to_owned());
            if self.earlier_artifacts.is_some_and(|earlier| earlier.contains(&member)) {
                self.report_added(&FieldPath::Member(&field, &key), r::OPTIONAL_VALUES, &value);
            }
        }
    }

    fn check_findings(&mut self) {
        const KEY: &str = "findings";
        self.check_required(KEY, FieldComparison::for_field(r::SECURITY_FINDINGS));
        if let (Some(golden), Some(found)) = (self.golden.get(KEY), self.found.get(KEY)) {
            for (index, (golden, found)) in golden.items().zip(found.items()).enumerate() {
                let field_path = FieldPath::Item(&FieldPath::Field(KEY), index);
                for (key, value) in list_added_members(&golden, &found, &FINDING_KEYS) {
                    self.report_added(&FieldPath::Member(&field_path, &key), r::SECURITY_FINDINGS, &value);
                }
            }
        }
    }

    /// An empty collection equals an absent one. Omitting a supplied value violates only a `should` requirement.
    fn check_optional(&mut self, key: &'static str) {
        self.checked_keys.push(key);
        let field_path = FieldPath::Field(key);
        let is_collection = ["client", "output", "error"].contains(&key);
        let is_present = |value: &Json<'_>| !(is_collection && is_empty_collection(value));
        match (self.golden.get(key).filter(is_present), self.found.get(key).filter(is_present)) {
            (Some(golden), Some(_)) => self.compare_field(key, &golden, FieldComparison::for_field(r::OPTIONAL_VALUES)),
            (Some(golden), None) => self.report_difference(&field_path, r::OPTIONAL_WRITTEN, Some(&golden), None),
            (None, Some(found)) => self.report_added(&field_path, r::OPTIONAL_VALUES, &found),
            (None, None) => {}
        }
    }

    fn check_required(&mut self, key: &'static str, comparison: FieldComparison) {
        self.checked_keys.push(key);
        if let Some(golden) = self.golden.get(key) {
            self.compare_field(key, &golden, comparison);
        }
    }

    /// Compares with the golden record's value, or with `implied` if it has none.
    fn check_equal(&mut self, key: &'static str, implied: &Json<'_>, requirement: &'static Requirement) {
        self.checked_keys.push(key);
        let golden = self.golden.get(key).unwrap_or_else(|| implied.borrowed());
        self.compare_field(key, &golden, FieldComparison::for_field(requirement));
    }

    fn check_timestamp(&mut self, run_start: Option<Timestamp>) {
        self.check_time("timestamp", self.window, r::TIMESTAMP, |found| match run_start == Some(found) {
            true => "is the start time of its run; expected the time of its own step",
            false => "is not the time of its step",
        });
    }

    /// A timestamp in the golden record applies only to a writer with `clock`. `describe` names the fault in a valid
    /// time whose difference suggests no cause.
    fn check_time(
        &mut self,
        key: &'static str,
        window: &TimeWindow,
        requirement: &'static Requirement,
        describe: impl Fn(Timestamp) -> &'static str,
    ) {
        self.checked_keys.push(key);
        let golden_time = get_timestamp(self.golden, key).filter(|_| window.start() == window.end());
        let window = golden_time.map_or_else(|| window.clone(), |time| time.unix_micros()..=time.unix_micros());
        let fault = match get_timestamp(self.found, key) {
            Some(time) if window.contains(&time.unix_micros()) => return,
            Some(time) => fault::time::describe_instant(time, &window).unwrap_or_else(|| describe(time)),
            None => fault::time::describe_timestamp(&get_string(self.found, key).unwrap_or_default()),
        };
        self.report_fault(key, Type::String, requirement, fault, &format_window(&window));
    }

    fn report_added(&mut self, field_path: &FieldPath<'_>, violated: &Requirement, value: &Json<'_>) {
        self.report_difference(field_path, violated, None, Some(value));
    }

    fn report_difference(
        &mut self,
        field_path: &FieldPath<'_>,
        violated: &Requirement,
        expected: Option<&Json<'_>>,
        found: Option<&Json<'_>>,
    ) {
        self.problems.push(build_problem(&Difference { field_path, expected, found, may_be_renamed: false }, violated));
    }

    /// Reports `fault`, unless the field is missing or is not of `expected_type`.
    fn report_fault(&mut self, key: &str, expected_type: Type, violated: &Requirement, fault: &str, expected: &str) {
        let found = self.found.get(key);
        let mistyped = found.as_ref().filter(|found| found.kind() != expected_type);
        let fault =
            mistyped.map_or_else(|| fault.to_owned(), |found| fault::value::describe_type(expected_type, found));
        self.problems.push(FieldPath::Field(key).describe_fault(violated, &fault, Some(expected), found.as_ref()));
    }
}

pub fn is_event(record: &Json<'_>, event: &str) -> bool {
    record.get("event").is_some_and(|value| is_text(&value, event))
}

pub fn get_timestamp(record: &Json<'_>, key: &str) -> Option<Timestamp> {
    get_string(record, key)?.parse().ok()
}

fn format_window(window: &TimeWindow) -> String {
    let format_time =
        |us: &i64| Timestamp::from_unix_micros(*us).map_or_else(|| us.to_string(), |time| time.to_string());
    if window.start() == window.end() {
        format_time(window.start())
    } else {
        format!("a time from {} to {}", format_time(window.start()), format_time(window.end()))
    }
}

/// Whether the paths are equal, with either kind of slash. For `snapshot_path`, only the last two components count.
fn is_same_path(golden: &Json<'_>, found: &Json<'_>, key: &str) -> bool {
    get_string(golden, key).zip(get_string(found, key)).is_some_and(|(golden, found)| {
        let (golden, found) = (golden.replace('\\', "/"), found.replace('\\', "/"));
        let parts = if key == "snapshot_path" { 2 } else { usize::MAX };
        found.rsplit('/').take(parts).eq(golden.rsplit('/').take(parts))
    })
}

fn is_empty_collection(value: &Json<'_>) -> bool {
    matches!(value.kind(), Type::Object | Type::Array) && value.tokens().nth(2).is_none()
}

/// Returns the members of `found` that are named in `keys` and that `golden` lacks.
fn list_added_members<'a>(golden: &Json<'_>, found: &'a Json<'_>, keys: &[&'a str]) -> Vec<(Text<'a>, Json<'a>)> {
    keys.iter().filter(|key| golden.get(key).is_none()).filter_map(|&key| Some((key.into(), found.get(key)?))).collect()
}
