//! What the targets' protocols share: the reply, and the violations after which the program under test is killed.

use auditline_check::requirement::{PROTOCOL, Requirement};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::child::Child;
use crate::command_line::CommandLine;
use crate::report::{Level, Problem, Subject};

/// One line from the writer to the runner, sent after the step's records are written to their files.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// The `id` of the request. It may be absent only in the refusal of a request that could not be parsed.
    pub id: Option<u64>,
    /// True if the step succeeded, false for a refusal.
    pub ok: bool,
    /// The reason for the refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// In the reply to `open`: the name of the writer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// In the reply to `open`: the version of the writer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// In the reply to `open`: any of `clock`, `security`, `snapshot` and `threads`. The runner
    /// ignores others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<String>>,
}

impl Reply {
    pub(crate) fn into_subject(self, command: &CommandLine) -> Subject {
        Subject {
            command: command.to_string(),
            name: self.name.unwrap_or_else(|| command.to_string()),
            version: self.version.unwrap_or_default(),
            capabilities: self.capabilities.unwrap_or_default(),
        }
    }
}

/// The schema transform for a union of requests, whose variants exclude each other.
pub(crate) fn any_of_to_one_of(schema: &mut Schema) {
    if let Some(variants) = schema.remove("anyOf") {
        schema.insert("oneOf".to_owned(), variants);
    }
}

/// The program crashed, timed out or sent an invalid reply, and has been killed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", problem.message)]
pub struct ProtocolFailure {
    pub problem: Box<Problem>,
    pub is_timeout: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum StepError {
    Subject(#[from] ProtocolFailure),
    Runner(#[from] anyhow::Error),
}

impl StepError {
    /// Returns the failure of the program under test, and propagates an error of the runner.
    pub fn into_failure(self) -> anyhow::Result<ProtocolFailure> {
        match self {
            Self::Subject(failure) => Ok(failure),
            Self::Runner(error) => Err(error),
        }
    }
}

impl ProtocolFailure {
    /// Kills `child`, and adds the tail of its stderr to the problem.
    pub fn kill_child(child: Option<Child>, message: String, is_timeout: bool) -> Self {
        let stderr = child.map(Child::kill).filter(|stderr| !stderr.is_empty());
        let detail = stderr.map(|stderr| format!("its stderr ends with:\n{stderr}"));
        Self { problem: Box::new(Problem { detail, ..Problem::new(PROTOCOL, message) }), is_timeout }
    }

    /// The problem of a case that tests `requirement`. A crash on the input of a `should` case is a `should` failure.
    pub fn into_problem(self, requirement: &Requirement) -> Problem {
        match Level::from_requirement(requirement) {
            Level::Must => *self.problem,
            Level::Should => self.problem.with_requirement(requirement),
        }
    }
}

/// Declares a request with `id` and `op`, and with `call` and `now_us` if it is about a call.
macro_rules! request {
    ($(#[$doc:meta])* $name:ident $op:literal about a call { $($fields:tt)* }) => {
        request!($(#[$doc])* $name $op {
            /// The runner's handle for the call.
            pub call: String,
            /// The time of the step in microseconds since the Unix epoch, for a writer with `clock`.
            pub now_us: i64,
            $($fields)*
        });
    };
    ($(#[$doc:meta])* $name:ident $op:literal { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        pub struct $name {
            /// The sequence number of the request, which the reply repeats.
            pub id: u64,
            /// The operation.
            #[schemars(extend("enum" = [$op]))]
            pub op: String,
            $($fields)*
        }
    };
}
pub(crate) use request;
