//! The baseline file, which lists the known failures.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{BufReader, Read};

use anyhow::{bail, ensure};
use auditline_util::decode_text;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::test_run::{FailureSeverity, GateMode, TestCoverage, TestFailure, TestRun};

pub const FIRST_VERSION: u32 = 1;
/// The version in which each fault of a `check` baseline is a fingerprint instead of a message.
pub const FINGERPRINT_VERSION: u32 = 2;

/// The failures that a project has accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a baseline")]
pub struct Baseline {
    /// The URI of this file's schema, for editors.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The version of this format: 1 or 2. The faults of a `check` baseline are messages in version 1, and
    /// fingerprints in version 2.
    #[serde(deserialize_with = "deserialize_version")]
    #[schemars(range(min = FIRST_VERSION, max = FINGERPRINT_VERSION))]
    pub baseline_version: u32,
    /// The command that the baseline is for.
    pub mode: GateMode,
    /// Whether a new `should` failure or warning fails the run, as a new `must` failure or error does.
    pub strict: bool,
    /// The capabilities that the subject must still declare.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub capabilities: BTreeSet<String>,
    /// The known failures.
    pub known: Vec<KnownFailure>,
}

/// One known failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a known failure, with `id` and `reason`")]
pub struct KnownFailure {
    /// The id of the case or finding.
    pub id: String,
    /// Why the failure is accepted.
    #[schemars(length(min = 1))]
    pub reason: String,
    /// The accepted faults. If absent, any fault is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub faults: Option<Vec<String>>,
    /// Whether the case may also pass, for example because it tests a race condition.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
}

impl Baseline {
    pub fn empty(mode: GateMode) -> Self {
        let (capabilities, known) = Default::default();
        // The other modes have one format, so earlier releases can read their baselines.
        let baseline_version = if mode == GateMode::Check { FINGERPRINT_VERSION } else { FIRST_VERSION };
        Self { schema: None, baseline_version, mode, strict: true, capabilities, known }
    }

    /// Reads a baseline in UTF-8, or in UTF-16 with a byte-order mark.
    pub fn read(source: impl Read) -> anyhow::Result<Self> {
        let baseline: Self = serde_json::from_reader(BufReader::new(decode_text(source)))?;
        let mut ids = HashSet::new();
        for KnownFailure { id, reason, .. } in &baseline.known {
            ensure!(ids.insert(id), "`{id}` is listed twice");
            ensure!(!reason.trim().is_empty(), "`{id}` has an empty `reason`");
        }
        Ok(baseline)
    }

    /// Creates the baseline against which `run` passes. Keeps the reasons and settings of `previous`. A new entry
    /// gets `reason`, or the summary of its failure if `reason` is `None`.
    pub fn from_run(run: &TestRun, previous: Option<&Self>, reason: Option<&str>) -> anyhow::Result<Self> {
        let excluded_ids = match &run.coverage {
            TestCoverage::Complete(excluded_ids) => excluded_ids,
            TestCoverage::Aborted(cause) | TestCoverage::Inconclusive(cause) => {
                bail!("cannot create a baseline from this run: {cause}")
            }
        };
        let strict = run.strict || previous.is_none_or(|previous| previous.strict);
        let mut previous_entries = previous.map(Self::index_by_id).unwrap_or_default();
        let mut known = Vec::new();
        for (id, failure) in run.items.iter().filter_map(|item| Some((&item.id, item.failure()?))) {
            let entry = previous_entries.remove(id.as_str());
            if entry.is_some() || strict || failure.severity == FailureSeverity::Error {
                known.push(KnownFailure::from_failure(id, failure, entry, reason));
            }
        }
        let retained = previous_entries.into_values().filter(|entry| entry.flaky || excluded_ids.contains(&entry.id));
        let ids: HashSet<_> = run.items.iter().map(|item| &item.id).chain(excluded_ids).collect();
        known.extend(retained.filter(|entry| ids.contains(&entry.id)).cloned());
        known.sort_by(|left, right| left.id.cmp(&right.id));
        Ok(Self {
            schema: previous.and_then(|previous| previous.schema.clone()),
            strict,
            capabilities: run.capabilities.iter().cloned().collect(),
            known,
            ..Self::empty(run.mode)
        })
    }

    pub(crate) fn index_by_id(&self) -> HashMap<&str, &KnownFailure> {
        self.known.iter().map(|entry| (entry.id.as_str(), entry)).collect()
    }
}

impl KnownFailure {
    /// Whether `self.faults` lists every fault of `failure` at least as many times as it occurs.
    pub(crate) fn covers(&self, failure: &TestFailure) -> bool {
        let Some(listed) = &self.faults else { return true };
        let mut remaining_counts: HashMap<&str, isize> = HashMap::new();
        listed.iter().for_each(|fault| *remaining_counts.entry(fault).or_default() += 1);
        failure.faults.iter().for_each(|fault| *remaining_counts.entry(fault).or_default() -= 1);
        remaining_counts.into_values().all(|count| count >= 0)
    }

    fn from_failure(id: &str, failure: &TestFailure, previous: Option<&Self>, reason: Option<&str>) -> Self {
        let create_entry = || {
            let reason = reason.unwrap_or(&failure.summary).to_owned();
            Self { id: id.to_owned(), reason, faults: Some(Vec::new()), flaky: false }
        };
        let mut entry = previous.map_or_else(create_entry, Self::clone);
        if entry.faults.is_some() && !(entry.flaky && entry.covers(failure)) {
            entry.faults = Some(failure.faults.clone());
        }
        entry
    }
}

fn deserialize_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        version @ FIRST_VERSION..=FINGERPRINT_VERSION => Ok(version),
        other => Err(de::Error::custom(format!(
            "`baseline_version` is {other}; expected {FIRST_VERSION} or {FINGERPRINT_VERSION}"
        ))),
    }
}
