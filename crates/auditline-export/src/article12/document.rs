//! The document's header and footer.

use auditline_evidence::{Catalog, Filter, Limits};
use schemars::JsonSchema;
use serde::Serialize;

use super::encode::UtcTime;
use super::gaps::Gap;
use super::interaction::Interaction;
use super::options::Article12Options;
use crate::personal::{HashKey, Level, Scrubber, WithheldCounts};

const NOTICE: &str = "Derived from Audit v1 evidence. It can support record-keeping, and is no statement about any \
    legal duty: the regulation prescribes no format.";

/// Tool calls as a log that can support record-keeping under Article 12 of Regulation (EU) 2024/1689.
#[derive(JsonSchema)]
#[schemars(rename = "Article12Export")]
pub struct Document<'a> {
    #[serde(flatten)]
    pub header: Header,
    /// One interaction for each run, sorted by start time.
    pub interactions: Vec<Interaction<'a>>,
    #[serde(flatten)]
    pub footer: Footer,
}

/// The fields before the interactions.
#[derive(Serialize, JsonSchema)]
pub struct Header {
    /// The format version. A minor version adds fields; a major version is incompatible.
    #[schemars(pattern(r"^1[.][0-9]+[.][0-9]+$"))]
    pub log_format_version: &'static str,
    /// The time of the export.
    pub export_timestamp: UtcTime,
    /// The label that the format requires. It claims nothing about the system.
    #[schemars(extend("enum" = [Header::FRAMEWORK]))]
    pub compliance_framework: &'static str,
    /// The name of the AI system, from `--system`.
    pub system_identifier: String,
    /// The program that wrote the document, and its version.
    pub generator: &'static str,
    /// Statements about the scope and limits of the document.
    pub notices: Vec<String>,
    /// The redaction settings of the export.
    pub privacy: Privacy,
    /// The fields for which the operator supplied a fallback value.
    pub supplied_by_operator: Vec<Gap>,
    /// The filter that selected the runs.
    pub filter: Filter,
    /// Counts of the input that was read, and of the input that was unusable. Each part of a split export repeats
    /// them.
    pub limits: Limits,
    /// The number of this part of a split export, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<u64>,
}

/// The redaction settings of the export.
#[derive(Serialize, JsonSchema)]
pub struct Privacy {
    /// Whether personal data, and text that is not known to be operational, were withheld.
    pub level: Level,
    /// The keys that the operator added as personal.
    pub personal_keys: Vec<String>,
    /// The keys that the operator kept.
    pub kept_keys: Vec<String>,
    /// Identifies the HMAC key. Null when markers have no hash.
    pub hash_key_id: Option<String>,
    /// Longer strings are replaced by their metadata. Null when there is no limit.
    pub max_content_bytes: Option<usize>,
}

/// The fields after the interactions.
#[derive(Serialize, JsonSchema)]
pub struct Footer {
    /// The number of interactions in this document.
    pub interaction_count: u64,
    /// The fields that have no value in at least one interaction.
    pub gaps: Vec<GapCount>,
    /// What was replaced by a marker in this document.
    pub withheld: WithheldCounts,
    /// In a split export, whether this is the last part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_last_part: Option<bool>,
}

/// A field that has no value in the evidence.
#[derive(Serialize, JsonSchema)]
pub struct GapCount {
    /// The field.
    pub field: Gap,
    /// The number of interactions in this document in which the field is empty.
    pub interactions: u64,
    /// The reason that the field is empty.
    pub reason: &'static str,
}

impl Header {
    const FRAMEWORK: &str = "EU_AI_ACT_ARTICLE_12";

    pub(super) fn new(catalog: &Catalog<'_>, options: &Article12Options) -> Self {
        let policy = &options.policy;
        let (filter, limits) = Scrubber::new(policy).scrub_scope(catalog);
        let integrity = options.integrity.clone().unwrap_or_else(|| vec![limits.describe_integrity().to_owned()]);
        let limit_notices = integrity.into_iter().chain(limits.statements());
        let supplied = options.supplied.list_fields().into_iter().filter(|(_, value)| value.is_some());
        Self {
            log_format_version: "1.0.0",
            export_timestamp: UtcTime(options.exported_at),
            compliance_framework: Self::FRAMEWORK,
            system_identifier: options.system.clone(),
            generator: concat!("auditline ", env!("CARGO_PKG_VERSION")),
            notices: std::iter::once(NOTICE.to_owned()).chain(limit_notices.map(|notice| notice + ".")).collect(),
            privacy: Privacy {
                level: policy.level,
                personal_keys: policy.personal_keys.clone(),
                kept_keys: policy.kept_keys.clone(),
                hash_key_id: policy.hash_key.as_ref().map(HashKey::id),
                max_content_bytes: policy.max_content,
            },
            supplied_by_operator: supplied.map(|(field, _)| field).collect(),
            filter,
            limits,
            part: None,
        }
    }

    /// Serializes the document up to the first interaction.
    pub(super) fn serialize_prefix(&self) -> String {
        let object = serde_json::to_string(self).expect("a header has only string keys");
        format!("{},\"interactions\":[", &object[..object.len() - 1])
    }
}

impl Footer {
    /// `gaps` has a count for each of [`Gap::ALL`].
    pub(super) fn new(
        interaction_count: u64,
        gaps: &[u64],
        withheld: WithheldCounts,
        is_last_part: Option<bool>,
    ) -> Self {
        let present = Gap::ALL.iter().zip(gaps).filter(|&(_, &count)| count > 0);
        let gaps = present.map(|(&field, &interactions)| GapCount { field, interactions, reason: field.reason() });
        Self { interaction_count, gaps: gaps.collect(), withheld, is_last_part }
    }

    /// Serializes the document after the last interaction.
    pub(super) fn serialize_suffix(&self) -> String {
        format!("\n],{}\n", &serde_json::to_string(self).expect("a footer has only string keys")[1..])
    }
}
