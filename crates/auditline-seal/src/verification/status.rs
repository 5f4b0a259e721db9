//! What a verification established.

use auditline::Timestamp;
use auditline_util::format_count_with;
use schemars::JsonSchema;
use serde::Serialize;

/// The state of one root's seal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SealStatus {
    /// The first line of the seal's checkpoints.
    pub origin: String,
    /// The number of leaves in the latest checkpoint.
    pub tree_size: u64,
    /// The verifier key of the latest checkpoint, as the seal itself states it.
    pub key: String,
    /// The name and id of the supplied key that signed the seal, or handed it over to `key`. Null if there is none.
    pub trusted_key: Option<String>,
    /// Whether the evidence matches the seal, and the seal every supplied key and checkpoint.
    pub is_intact: bool,
    /// The sealer's clock at the latest checkpoint.
    pub sealed_at: Option<Timestamp>,
    /// The sealer's clock at the latest supplied checkpoint, if the seal continues them all.
    pub anchored_at: Option<Timestamp>,
    /// The lines that the seal covers, without those that were removed.
    pub sealed_lines: u64,
    /// The lines that were appended after the latest checkpoint.
    pub unsealed_lines: u64,
    /// The number of signed removals.
    pub removals: u64,
}

impl SealStatus {
    pub(super) fn describe(&self) -> Vec<String> {
        let lines = format_count_with(self.sealed_lines, "line", "lines");
        let scope = self.sealed_at.map_or(lines.clone(), |time| format!("{lines}, sealed up to {time}"));
        let verdict = match (&self.trusted_key, self.anchored_at) {
            _ if !self.is_intact => {
                vec![format!("The seal did not verify ({scope}), so the evidence may have been tampered with")]
            }
            (None, _) => vec![format!(
                "The evidence is consistent with its own seal ({scope}), but no verifier key was given, so that shows \
                 little: whoever can edit the evidence can also replace the seal"
            )],
            (Some(key), anchored_at) => vec![
                format!("The seal verified with the key {key}: {scope}, and none was changed since"),
                match anchored_at {
                    Some(time) => {
                        format!("The supplied checkpoint anchors what was sealed up to {time} against a rollback")
                    }
                    None => "No checkpoint from elsewhere was given, so a rollback to an earlier checkpoint, or a new \
                             seal by whoever holds the key, would not show"
                        .to_owned(),
                },
            ],
        };
        let counts = [
            (self.unsealed_lines, "later line is not sealed yet", "later lines are not sealed yet"),
            (self.removals, "removal of runs is signed in the seal", "removals of runs are signed in the seal"),
        ];
        let counts = counts
            .into_iter()
            .filter(|&(count, ..)| count > 0)
            .map(|(count, one, many)| format_count_with(count, one, many));
        let limit =
            "A seal cannot show that the writer told the truth, or what happened to a line before it was sealed";
        verdict.into_iter().chain(counts).chain([limit.to_owned()]).collect()
    }
}
