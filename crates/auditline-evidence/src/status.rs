use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The outcome of a run, derived from all of its records. Only `completed` is a success. `input_required` and
/// `unknown` are neither a success nor a failure.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Completed,
    Failed,
    Interrupted,
    Blocked,
    Timeout,
    Unfinished,
    InputRequired,
    Unknown,
}

impl Status {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The name of the status in all output.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_failure(self) -> bool {
        self.default_error_type().is_some()
    }

    /// The error type of a run with this status that recorded none. `None` unless it is a failure.
    pub fn default_error_type(self) -> Option<&'static str> {
        match self {
            Self::Completed | Self::InputRequired | Self::Unknown => None,
            Self::Failed => Some("ToolError"),
            Self::Interrupted => Some("Interrupted"),
            Self::Blocked => Some("Blocked"),
            Self::Timeout => Some("Timeout"),
            Self::Unfinished => Some("Unfinished"),
        }
    }
}
