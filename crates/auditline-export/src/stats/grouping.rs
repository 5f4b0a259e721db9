//! The fields by which runs can be grouped.

use std::borrow::Cow;

use auditline::Timestamp;
use auditline_evidence::Attribution;
use schemars::JsonSchema;
use serde::Serialize;

/// A field that groups runs.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Grouping {
    /// The actor's id.
    Actor,
    /// The server's name.
    Server,
    /// The client's name.
    Client,
    /// The session id.
    Session,
    /// The tool's name, on any server.
    Tool,
    /// The UTC date of the start.
    Day,
}

/// The values of a run that can identify its group.
#[derive(Clone, Copy)]
pub(super) struct RunKeys<'a> {
    pub tool: &'a str,
    pub time: Option<Timestamp>,
    pub attribution: Attribution<'a>,
}

/// Identifies a group without allocating.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum GroupKey<'a> {
    Name(&'a str),
    /// The first instant of a UTC date.
    Day(Timestamp),
}

impl Grouping {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    pub(super) fn get_key<'a>(self, run: &RunKeys<'a>) -> Option<GroupKey<'a>> {
        const MICROS_PER_DAY: i64 = 86_400_000_000;
        let name = match self {
            Self::Actor => run.attribution.actor,
            Self::Server => run.attribution.server,
            Self::Client => run.attribution.client,
            Self::Session => run.attribution.session_id,
            Self::Tool => Some(run.tool),
            Self::Day => {
                let midnight = run.time?.unix_micros().div_euclid(MICROS_PER_DAY) * MICROS_PER_DAY;
                return Timestamp::from_unix_micros(midnight).map(GroupKey::Day);
            }
        };
        name.map(GroupKey::Name)
    }
}

impl<'a> GroupKey<'a> {
    pub(super) fn to_text(self) -> Cow<'a, str> {
        match self {
            Self::Name(name) => name.into(),
            Self::Day(midnight) => midnight.to_string()[.."2026-08-30".len()].to_owned().into(),
        }
    }
}
