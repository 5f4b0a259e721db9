//! The outcome of a run as the page shows it.

use std::fmt;

use auditline_evidence::{LoadedRun, Status};

/// A [`Status`], with the failures that are refusals set apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Outcome {
    Status(Status),
    /// The server denied access. A run that a guard stopped keeps [`Status::Blocked`].
    Refused,
}

impl Outcome {
    pub(super) const COUNT: usize = Status::ALL.len() + 1;

    pub(super) fn from_run(run: &LoadedRun<'_>) -> Self {
        if run.status != Status::Blocked && run.is_refused() { Self::Refused } else { Self::Status(run.status) }
    }

    /// Returns every outcome, in the order of [`to_index`](Self::to_index).
    pub(super) fn list_all() -> impl Iterator<Item = Self> {
        Status::ALL.iter().copied().map(Self::Status).chain([Self::Refused])
    }

    pub(super) fn to_index(self) -> usize {
        match self {
            Self::Status(status) => status as usize,
            Self::Refused => Status::ALL.len(),
        }
    }

    pub(super) fn is_refusal(self) -> bool {
        matches!(self, Self::Refused | Self::Status(Status::Blocked))
    }

    /// Whether it is a failure other than a refusal.
    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Status(status) if status.is_failure()) && !self.is_refusal()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if let Self::Status(status) = self { status.as_str() } else { "refused" })
    }
}
