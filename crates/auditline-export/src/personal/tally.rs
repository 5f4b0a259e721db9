//! What the scrubber reports about a run, and the state that spans the runs of a document.

use std::borrow::Cow;
use std::sync::LazyLock;

use auditline_util::format_count;
use memchr::memmem::Finder;

static ACTOR_FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("[ACTOR]"));

/// The values that were replaced by a marker. A value counts each time that it occurs in the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct WithheldCounts {
    /// The number of strings, and parts of strings, that were withheld because they are not known to be operational.
    pub strings: u64,
    /// The total size of those strings.
    pub bytes: u64,
    /// The number of values that were removed because their key or form is personal.
    pub personal_values: u64,
}

impl std::ops::AddAssign for WithheldCounts {
    fn add_assign(&mut self, other: Self) {
        self.strings += other.strings;
        self.bytes += other.bytes;
        self.personal_values += other.personal_values;
    }
}

impl std::fmt::Display for WithheldCounts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (strings, bytes) = (format_count(self.strings, "string"), format_count(self.bytes, "byte"));
        write!(formatter, "{strings} ({bytes}) and {}", format_count(self.personal_values, "personal value"))
    }
}

/// The result of scrubbing one run.
#[derive(Default)]
pub struct RunTally {
    pub withheld: WithheldCounts,
    /// The id that the run's `[ACTOR]` markers replace.
    pub(super) actor_id: Option<Box<[u8]>>,
}

/// Numbers actors in order of first appearance. A number reveals nothing about the id, unlike an unkeyed hash.
///
/// Runs are scrubbed on several threads, so numbers are assigned afterwards, in output order.
#[derive(Default)]
pub struct ActorNumbers(foldhash::HashMap<Box<[u8]>, usize>);

impl ActorNumbers {
    /// Replaces each `[ACTOR]` in the scrubbed `run` with `[ACTOR-1]`, `[ACTOR-2]` and so on.
    pub fn number_actor<'t>(&mut self, run: &'t str, tally: RunTally) -> Cow<'t, str> {
        let Some(id) = tally.actor_id else { return run.into() };
        let next = self.0.len() + 1;
        let marker = format!("[ACTOR-{}]", self.0.entry(id).or_insert(next));
        // This is the serial part of an export, and `str::replace` has no vectorized search.
        let (mut numbered, mut copied) = (String::with_capacity(run.len() + marker.len()), 0);
        for start in ACTOR_FINDER.find_iter(run.as_bytes()) {
            numbered.extend([&run[copied..start], &marker]);
            copied = start + ACTOR_FINDER.needle().len();
        }
        (numbered + &run[copied..]).into()
    }
}
