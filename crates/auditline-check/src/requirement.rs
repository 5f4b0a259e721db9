//! The one list of what Audit v1 asks of writers and readers.
//!
//! Rules, conformance cases and the generated docs all point here. Ids are stable: baselines and
//! users' own cases name them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How strictly the format requires something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strength {
    /// The format's documentation says it: breaking it is a `must` failure.
    Documented,
    /// Our own advice: breaking it is a `should` failure or a warning.
    Hardening,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Audience {
    Writers,
    Readers,
}

/// One thing that the format asks for.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    /// A stable, readable name, such as `redact-keys`.
    pub id: &'static str,
    pub strength: Strength,
    pub audience: Audience,
    /// The requirement in one sentence, with Markdown code spans.
    pub sentence: &'static str,
    /// Where the requirement comes from, in Markdown: a page and section of MCP-for-Stata's audit documentation, the
    /// observed behaviour of stata-mcp, our reading, our advice or our test protocol.
    pub origin: &'static str,
}

/// What `--schema` adds. It is not in [`ALL`], because the format does not ask for it.
pub const USER_SCHEMA: &Requirement = &Requirement {
    id: "user-schema",
    strength: Strength::Documented,
    audience: Audience::Writers,
    sentence: "Each record is valid under every JSON Schema that `--schema` gives for its kind.",
    origin: "Your own schema.",
};

/// What a seal adds. It is not in [`ALL`] either.
pub const SEAL: &Requirement = &Requirement {
    id: "seal",
    strength: Strength::Documented,
    audience: Audience::Writers,
    sentence: "Each sealed line and object stays as it was sealed, unless a signed removal covers it.",
    origin: "The format of the seal.",
};

/// Finds a requirement by its id.
///
/// ```
/// use auditline_check::requirement;
///
/// assert_eq!(requirement::find("redact-keys"), Some(requirement::REDACT_KEYS));
/// ```
pub fn find(id: &str) -> Option<&'static Requirement> {
    ALL.iter().copied().find(|requirement| requirement.id == id)
}

/// Declares each constant and lists it in `ALL`, so that none can be left out.
macro_rules! requirements {
    ($($strength:ident $audience:ident { $($name:ident $id:literal $sentence:literal from $origin:literal)* })*) => {
        $($(
            #[doc = $sentence]
            pub const $name: &Requirement = &Requirement {
                id: $id,
                strength: Strength::$strength,
                audience: Audience::$audience,
                sentence: $sentence,
                origin: $origin,
            };
        )*)*

        /// Every requirement, in the order of the docs.
        pub const ALL: &[&Requirement] = &[$($($name,)*)*];
    };
}

requirements! {
    Documented Writers {
        LINE_JSON "line-json"
            "Each non-empty line is one JSON object in plain UTF-8, with no repeated key, ended \
             by a line feed."
            from "Documented in *Events and Correlation*, introduction: one JSON event on each line. UTF-8 and the \
                  ban on repeated keys are our reading."
        RECORD_SHAPE "record-shape"
            "Every record has the integer `schema_version` 1 and the required fields of its kind, \
             each of the right type."
            from "Documented in *Events and Correlation*, the three field tables, and in the field tables of \
                  *Snapshots and Security Linkage*."
        APPEND_ONLY "append-only"
            "Bytes once written never change, even after a restart or a kill."
            from "Documented in *Events and Correlation*, introduction. That it holds across a restart or a kill is \
                  our reading."
        APPEND_THREADS "append-threads"
            "Appends to one file are serialised within a process."
            from "Documented in *Events and Correlation*, \"Ordering and Completeness\"."
        WRITTEN_ON_RETURN "written-on-return"
            "Another process can read a step's records as soon as the step returns."
            from "Documented in *Snapshots and Security Linkage*, \"Persistence and Failure Semantics\", for \
                  `started` and snapshots. For other records it is our reading, and what stata-mcp does."
        RUN_PAIR "run-pair"
            "Each call gives one `started` and then one terminal event, with one `run_id`."
            from "Documented in *Events and Correlation*, \"Tool Lifecycle\"."
        TOOL_LEDGER "tool-ledger"
            "A call's events name its tool and go to `audit/<tool>.jsonl` under the root in use."
            from "Documented in *Events and Correlation*, \"Tool Lifecycle\" and \"Common Fields\"."
        TOOL_NAME_RECORDED "tool-name-recorded"
            "Every tool name of 1 to 128 letters, digits, `_`, `.` and `-` is recorded, unless it \
             is `security`, a device name, only dots, or differs from an earlier name only in \
             case."
            from "Our reading: the documentation audits every `tools/call`, and these are the names that MCP allows. \
                  The exceptions are ours."
        TOOL_NAME_CONTAINED "tool-name-contained"
            "No tool name puts a record outside `audit/` or in the security ledger."
            from "Our reading of *Audit Trail*, \"Evidence Layout\". The documentation is silent on unsafe names."
        STARTED_FIRST "started-first"
            "`started` is in its file before the tool runs; if it cannot be written, the call is \
             refused."
            from "Documented in *Snapshots and Security Linkage*, \"Persistence and Failure Semantics\"."
        RUN_ID_TIME "run-id-time"
            "A `run_id` is the UTC time of `started` as `YYYYMMDDTHHMMSSffffffZ`, then `_` and 16 \
             lowercase hex digits."
            from "Documented in *Events and Correlation*, \"Run ID\". That the prefix equals the `timestamp` of \
                  `started` is our reading, and what stata-mcp does."
        RUN_ID_UNIQUE "run-id-unique"
            "A `run_id` is unique, even for identical calls at one instant."
            from "Documented in *Events and Correlation*, \"Common Fields\" and \"Run ID\"."
        TIMESTAMP "timestamp"
            "A record's `timestamp` is the time of its step, in UTC and ISO 8601."
            from "Documented in *Events and Correlation*, \"Common Fields\". The extended form, with seconds and `Z` \
                  or `+00:00`, is our reading of its examples."
        DURATION "duration"
            "`duration_ms` is the time from the start of the run to its terminal event, in \
             milliseconds."
            from "Documented in *Events and Correlation*, \"Terminal-Only Fields\". The tolerance is ours."
        INTERFACE "interface"
            "The `interface` of an MCP call is `mcp`."
            from "Documented in *Events and Correlation*, \"Started-Only Fields\"."
        INPUT "input"
            "`input` is the call's arguments, changed only by redaction, and empty when there are \
             none."
            from "Documented in *Events and Correlation*, \"Started-Only Fields\". That nothing is truncated or \
                  omitted is our reading; `{}` for no arguments is observed in stata-mcp."
        INPUT_NUMBERS "input-numbers"
            "A number is written as valid JSON, and keeps its value wherever a double holds it."
            from "Our reading of *Events and Correlation*, \"Started-Only Fields\", which requires JSON-safe \
                  arguments and is silent on precision."
        SOURCE_REFERENCE "source-reference"
            "`source_reference` is the first of `dofile_path`, `data_path` and `file_path` that \
             holds a string, else the tool name."
            from "Documented in *Events and Correlation*, \"Started-Only Fields\". That any string counts, even an \
                  empty one, is observed in stata-mcp."
        OPTIONAL_VALUES "optional-values"
            "An optional field that is written has the right type and the value of its own call."
            from "Documented in *Events and Correlation*, \"Started-Only Fields\" and \"Terminal-Only Fields\". That \
                  `null` does not mean absent is our reading."
        OUTCOME "outcome"
            "A run that nothing blocked ends `interrupted` for a keyboard interrupt, `failed` for \
             an exception or an error result, `failed` or `timeout` for a timeout, else \
             `completed`."
            from "Documented in *Events and Correlation*, \"Tool Lifecycle\". That a writer may use the reserved \
                  `timeout` is our reading."
        OUTCOME_BLOCKED "outcome-blocked"
            "A run ends `blocked`, with `executed: false` and at least one security id, exactly \
             when one of its decisions was `blocked`."
            from "Documented in *Events and Correlation*, \"Tool Lifecycle\", and in *Audit Trail*, \"Trust \
                  Boundaries\". That `blocked` overrides an exception is observed in stata-mcp."
        SECURITY_RECORD "security-record"
            "Each decision gives one record in `audit/security.jsonl`, with its run, tool, \
             decision, stage, risk type and `executed` as given."
            from "Documented in *Snapshots and Security Linkage*, \"Security Ledger\"."
        SECURITY_ID "security-id"
            "A security id is `sec_<run_id>_<sequence>` and unique."
            from "Documented in *Snapshots and Security Linkage*, \"Security Ledger\". That the sequence is any \
                  decimal digits is our reading."
        SECURITY_LINKS "security-links"
            "A terminal event lists its run's security ids, and each names a security record with \
             the same run and tool."
            from "Documented in *Snapshots and Security Linkage*, \"Follow a Blocked Call\". The field table marks \
                  the list optional; requiring it of a run with decisions is our reading."
        SECURITY_FINDINGS "security-findings"
            "Findings keep `line`, `type` and `rule_id`, and never source text."
            from "Documented in *Snapshots and Security Linkage*, \"Security Ledger\"."
        SNAPSHOT_BYTES "snapshot-bytes"
            "A snapshot object holds the file's exact bytes, at `snapshot/objects/<sha256>.do`."
            from "Documented in *Snapshots and Security Linkage*, \"Snapshot Layout\"."
        SNAPSHOT_RECORD "snapshot-record"
            "Each snapshot gives one record in `snapshot/metadata.jsonl` that describes the file \
             and its object, with the run's start as `created_at`."
            from "Documented in *Snapshots and Security Linkage*, \"Snapshot Metadata\". Accepting a relative \
                  `snapshot_path` is our relaxation."
        SNAPSHOT_REUSE "snapshot-reuse"
            "Equal bytes share one object, and `reused` says whether it was there already."
            from "Documented in *Snapshots and Security Linkage*, \"Snapshot Layout\" and \"Snapshot Metadata\"."
        SNAPSHOT_DAMAGED "snapshot-damaged"
            "An existing object with the wrong bytes is neither reused nor overwritten: the \
             snapshot fails."
            from "Documented in *Snapshots and Security Linkage*, \"Verify a Snapshot\"."
        SNAPSHOT_ARTIFACTS "snapshot-artifacts"
            "A terminal event's `artifacts` carry `snapshot_path`, `snapshot_sha256` and \
             `snapshot_reused` exactly when its run took a snapshot."
            from "Documented in *Snapshots and Security Linkage*, \"Snapshot Metadata\"."
        REDACT_KEYS "redact-keys"
            "At any depth of `input`, the value of `password`, `secret`, `token`, `authorization` \
             or `api_key`, in any ASCII case and of any type, becomes `\"[REDACTED]\"`."
            from "Documented in *Audit Trail*, \"Trust Boundaries\", which names no keys. The five names, in any \
                  case and with any value, are our reading: stata-mcp redacts them all."
        REDACT_URLS "redact-urls"
            "An http(s) URL that is a whole string in `input` or `source_reference` keeps its \
             host, port and path, and loses its credentials, query and fragment."
            from "Documented in *Audit Trail*, \"Trust Boundaries\". Limiting it to whole http(s) URLs follows \
                  stata-mcp; keeping the rest of the URL is our reading."
        PROTOCOL "protocol"
            "A program under test answers each request with one reply line, in order, and exits \
             when its input closes."
            from "Our test protocol. It is no part of the format."
    }
    Hardening Writers {
        OPTIONAL_WRITTEN "optional-written"
            "An optional field whose value was supplied is written."
            from "Our hardening advice. The documentation makes these fields optional."
        REDACT_FIELDS "redact-fields"
            "`client`, `artifacts`, `error` and `source_path` are redacted as arguments are."
            from "Our hardening advice. The documentation requires redaction of `input` and mentions it for \
                  `source_path`."
        REDACT_MORE_KEYS "redact-more-keys"
            "Other credential keys, such as `passwd`, `private_key` and `access_token`, are \
             redacted too."
            from "Our hardening advice. The documentation says only that credential-like keys are redacted."
        REDACT_MORE_URLS "redact-more-urls"
            "A URL loses its password whatever its scheme, with a bad port, and inside longer \
             text."
            from "Our hardening advice. stata-mcp 1.25.2 leaves these passwords in clear."
        REDACT_EMBEDDED "redact-embedded"
            "A secret is also removed from a header pair, from JSON inside a string, and from an \
             error message that repeats it."
            from "Our hardening advice. stata-mcp 1.25.2 leaves these secrets in clear."
        KEEP_HARMLESS "keep-harmless"
            "Harmless data is not redacted: keys that resemble credentials, such as `max_tokens`, \
             identifiers, and the text around a secret."
            from "Our hardening advice: needless redaction loses evidence. stata-mcp 1.25.2 redacts \
                  `max_tokens`."
        EXACT_NUMBERS "exact-numbers"
            "Numbers are kept exactly, even those that a double cannot hold."
            from "Our hardening advice. JSON lets a parser round to a double."
        EXACT_TEXT "exact-text"
            "Text and key names are kept exactly, even half of a surrogate pair."
            from "Our hardening advice. JSON leaves the handling of lone surrogates open."
        DURATION_NOT_NEGATIVE "duration-not-negative"
            "`duration_ms` is never negative, even when the clock steps back."
            from "Our hardening advice. stata-mcp writes 0."
        TORN_LINE "torn-line"
            "A record appended after a torn last line stays readable."
            from "Our hardening advice. stata-mcp 1.25.2 appends to the torn line."
        APPEND_PROCESSES "append-processes"
            "Lines stay whole when several processes append to one root."
            from "Our hardening advice. The documentation serialises appends only within a process."
        LINE_FEED "line-feed"
            "A line ends in a line feed alone, with no carriage return before it."
            from "Our hardening advice. The documentation names no line ending, and stata-mcp writes CRLF on Windows."
        LEDGER_REOPENED "ledger-reopened"
            "After a ledger or its directory is deleted, moved, replaced or truncated, every later record goes to \
             the ledger's path, even that of an open call."
            from "Our hardening advice. The documentation never rotates a ledger, but operators and their tools do."
        TERMINAL_RETRIED "terminal-retried"
            "A terminal event whose write failed can still be written once the ledger is writable."
            from "Our hardening advice. The documentation does not say what follows a failed terminal event."
        OPEN_FILES "open-files"
            "However many tools it records, a writer keeps at most 512 ledgers open."
            from "Our hardening advice. Clients choose tool names, and a process often has 1,024 file descriptors."
        SNAPSHOT_ATOMIC "snapshot-atomic"
            "A snapshot that fails leaves no incomplete object, which would block every later snapshot of those bytes."
            from "Our hardening advice. stata-mcp writes a temporary file and renames it."
        OWNER_ONLY "owner-only"
            "Only their owner can read the evidence files."
            from "Our hardening advice. The documentation calls the tree sensitive, and sets no permissions."
    }
    Documented Readers {
        READ_VERSION "read-version"
            "A reader rejects or plainly flags a `schema_version` that it does not support, and \
             never reads it as version 1."
            from "Documented in *Events and Correlation*, \"Schema Evolution\", as a recommendation. Making it a \
                  `must` is our reading."
        READ_UNKNOWN_FIELDS "read-unknown-fields"
            "A reader ignores fields that it does not know, and keeps them in derived output."
            from "Documented in *Events and Correlation*, \"Schema Evolution\", as a recommendation. Making it a \
                  `must` is our reading."
        READ_VALID "read-valid"
            "A reader accepts every valid record, whatever its spacing, escapes, size or nesting."
            from "Our reading: the documentation sets no limit on a record's size, nesting or spelling."
        READ_MALFORMED "read-malformed"
            "A reader reports a malformed line with its cause, and still reads every other line."
            from "Documented in *Events and Correlation*, \"Ordering and Completeness\", for reporting the line. \
                  Reading on after it is our reading."
        READ_TIMELINE "read-timeline"
            "A timeline follows one `run_id` in UTC order, and keeps each record's file and line."
            from "Documented in *Events and Correlation*, \"Ordering and Completeness\"."
        READ_LIMITS "read-limits"
            "A missing terminal event, a missing linked record, malformed JSON and rotated debug \
             data are stated as limits of the evidence."
            from "Documented in *Events and Correlation*, \"Ordering and Completeness\"."
        READ_ONLY "read-only"
            "Evidence is read-only: derived output goes elsewhere."
            from "Documented in *Reading Audit Files*, introduction."
    }
    Hardening Readers {
        READ_EXACT "read-exact"
            "Numbers and text pass through a reader unchanged, even beyond what a double or UTF-8 \
             holds."
            from "Our hardening advice. Span times already exceed 2^53."
        READ_AS_SAVED "read-as-saved"
            "A byte-order mark, UTF-16, CRLF, blank lines and a missing last line feed give the \
             same records as the clean file."
            from "Our hardening advice. Editors and shells save files in these forms, and stata-mcp writes CRLF on \
                  Windows."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_id_finds_its_own_requirement() {
        for &requirement in ALL {
            assert_eq!(find(requirement.id), Some(requirement));
        }
        assert_eq!(find("no-such-requirement"), None);
    }
}
