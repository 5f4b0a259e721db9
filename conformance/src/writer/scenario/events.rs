//! A scenario is a list of events. Any subsequence is also a valid scenario, which simplifies shrinking.

use auditline_check::requirement::Requirement;

use super::value::{Member, Value, apply_edits, shrink_list, shrink_members};

#[derive(Clone, Debug)]
pub struct Scenario {
    /// The requirement that the scenario's edge cases exercise. There is only one, so that a writer's known
    /// defect does not mask other failures.
    pub focus: &'static Requirement,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A request for the call with this number. Without `now_us`, the case's default clock advances.
    Call {
        call: usize,
        now_us: Option<i64>,
        step: Step,
        /// Whether the format lets a writer refuse the values of the request.
        may_be_refused: bool,
    },
    /// Opens the root with this number.
    Open(usize),
    Restart,
    Kill,
    /// Appends a partial line to this ledger, as a crash of another process would.
    TornWrite(String),
}

#[derive(Clone, Debug, PartialEq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum Step {
    Start { tool: String, arguments: Vec<Member>, metadata: Vec<Member> },
    Security { blocks: bool, executed: bool, findings: Vec<GuardFinding>, metadata: Vec<Member> },
    Snapshot { name: String, bytes: Vec<u8> },
    Finish { call_outcome: CallOutcome, artifacts: Vec<Member> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct GuardFinding {
    pub retained: Vec<Member>,
    pub source_text: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CallOutcome {
    Returned { is_error: bool },
    Thrown { is_interrupt: bool, kind: String, message: Value },
}

/// The tool name used when the name is irrelevant to the scenario.
pub const DEFAULT_TOOL: &str = "echo";

impl Scenario {
    /// Returns the scenarios that are one shrink step smaller, largest reduction first.
    pub fn list_shrink_candidates(&self) -> Vec<Self> {
        let candidates = shrink_list(&self.events, Event::list_shrink_candidates);
        candidates.into_iter().map(|events| Self { focus: self.focus, events }).collect()
    }
}

impl Event {
    fn list_shrink_candidates(&self) -> Vec<Self> {
        let Self::Call { call, now_us, ref step, may_be_refused } = *self else { return Vec::new() };
        let untimed = now_us.map(|_| Self::Call { call, now_us: None, step: step.clone(), may_be_refused });
        let with_step = |step| Self::Call { call, now_us, step, may_be_refused };
        untimed.into_iter().chain(step.list_shrink_candidates().into_iter().map(with_step)).collect()
    }
}

impl Step {
    fn list_shrink_candidates(&self) -> Vec<Self> {
        let mut candidates = apply_edits(self, [Self::reset_to_defaults as fn(&mut Self), Self::clear_metadata]);
        match self.clone() {
            Self::Start { tool, arguments, metadata } => {
                let start = |arguments, metadata| Self::Start { tool: tool.clone(), arguments, metadata };
                candidates
                    .extend(shrink_members(&arguments).into_iter().map(|arguments| start(arguments, metadata.clone())));
                candidates.extend(list_sublists(&metadata).map(|metadata| start(arguments.clone(), metadata)));
            }
            Self::Security { blocks, executed, findings, metadata } => {
                let security = |findings| Self::Security { blocks, executed, findings, metadata: metadata.clone() };
                candidates.extend(list_sublists(&findings).map(security));
            }
            Self::Snapshot { name, bytes } => {
                candidates.extend(list_sublists(&bytes).map(|bytes| Self::Snapshot { name: name.clone(), bytes }))
            }
            Self::Finish { call_outcome, artifacts } => {
                let finish = |artifacts| Self::Finish { call_outcome: call_outcome.clone(), artifacts };
                candidates.extend(list_sublists(&artifacts).map(finish));
            }
        }
        candidates
    }

    fn reset_to_defaults(&mut self) {
        match self {
            Self::Start { tool, .. } => *tool = DEFAULT_TOOL.to_owned(),
            Self::Security { blocks, executed, .. } => (*blocks, *executed) = (false, true),
            Self::Snapshot { name, .. } => *name = "a.do".to_owned(),
            Self::Finish { call_outcome, .. } => *call_outcome = CallOutcome::Returned { is_error: false },
        }
    }

    fn clear_metadata(&mut self) {
        match self {
            Self::Start { metadata, .. } | Self::Security { metadata, .. } => metadata.clear(),
            Self::Finish { artifacts, .. } => artifacts.clear(),
            Self::Snapshot { .. } => {}
        }
    }
}

/// Removes items without shrinking them, since a shrunk item might no longer have the required type.
fn list_sublists<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    shrink_list(items, |_| Vec::new()).into_iter()
}
