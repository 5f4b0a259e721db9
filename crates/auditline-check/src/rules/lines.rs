//! Lines that give no record.

use auditline::json::SyntaxKind;
use auditline::read::{Cause, Entry, Fault, LineEnd, RawLine};
use auditline_evidence::scan::explain_session_record;
use auditline_evidence::summary::CorruptLine;

use crate::engine::{LineContext, Violation};
use crate::rule::{Rule, rules};

rules! {
    TORN_LINE: Error "torn-line", LINE_JSON,
        "A write was cut short, as by a full disk or a crash, and the record is lost. So is any \
         record that was appended to the same line.",
        Append("audit/help.jsonl", r#"{"schema_version":1,"event":"sta"#);
    NOT_JSON: Error "not-json", LINE_JSON,
        "Each line is one JSON object in UTF-8. No reader can use a line that is anything else.",
        Replace("audit/help.jsonl", r#""lines":20"#, r#""lines":Infinity"#);
    REPEATED_KEY: Error "repeated-key", LINE_JSON,
        "Readers disagree on which value of a repeated key counts, so the line is ambiguous.",
        Replace("audit/help.jsonl", r#""event":"failed""#, r#""event":"failed","event":"completed""#);
    OVER_LIMIT: Error "over-limit", READ_LIMITS.operators_only(),
        "The line is longer than 128 MiB or nests deeper than 1,024 levels, so it was not checked.",
        Prose("An argument is a list inside 2,000 other lists.");
    UNSUPPORTED_VERSION: Error "unsupported-version", RECORD_SHAPE,
        "Only the integer 1 marks an Audit v1 record. The fields of any other version may mean something else.",
        Replace("audit/help.jsonl", r#""schema_version":1"#, r#""schema_version":2"#);
    RECORD_SHAPE: Error "record-shape", RECORD_SHAPE,
        "A field that the format requires is missing, or a field has a value that the format does not allow.",
        Replace("audit/help.jsonl", r#""duration_ms":4.5"#, r#""duration_ms":"4.5""#);
    DEBUG_SHAPE: Warning "debug-shape", RECORD_SHAPE.operators_only(),
        "This debug record differs in shape from those of MCP-for-Stata, so it is joined to no run. No document specifies their shape.",
        Replace("debug/traces.jsonl", r#""process_id":7,"#, "");
    WRONG_FILE: Error "wrong-file", TOOL_NAME_CONTAINED,
        "Each kind of record has its own files, and readers look for it nowhere else.",
        Prose("A tool is named `security`, and its events are written to `audit/security.jsonl`.");
}

#[cold]
pub(crate) fn check_line(context: &mut LineContext<'_>, corrupt: &CorruptLine) {
    match (context.line.entry, corrupt.misplaced_kind.zip(context.file.kind)) {
        (Entry::Record(_), _) => {}
        (Entry::Unsupported(unsupported), _) => {
            let range = unsupported.version.as_ref().map(|version| context.get_range(version.as_str()));
            let cause = if range.is_none() { "missing" } else { "" };
            context.report_with(&UNSUPPORTED_VERSION, range.unwrap_or_default(), || {
                Violation::new(unsupported).with_cause(cause)
            });
        }
        (Entry::Fault(_), Some((actual, expected))) => {
            context.report(&WRONG_FILE, 0..0, format_args!("a {actual} record is among the {expected} records"));
        }
        (Entry::Fault(fault), None) => {
            if let Some(explanation) = explain_session_record(context.raw, fault) {
                return context
                    .report_with(&WRONG_FILE, 0..0, || Violation::new(explanation).with_cause("session-record"));
            }
            let (rule, line) = (find_fault_rule(&fault.cause).0, context.raw);
            context.report_with(rule, fault.offset..fault.offset, || describe_fault(line, fault));
        }
    }
}

/// Returns the rule, and the cause for the fingerprint.
pub(super) fn find_fault_rule(cause: &Cause) -> (&'static Rule, &'static str) {
    match *cause {
        Cause::Torn => (&TORN_LINE, ""),
        Cause::AppendedToTornLine => (&TORN_LINE, "appended"),
        Cause::NulBytes => (&TORN_LINE, "nul-bytes"),
        Cause::TooLong => (&OVER_LIMIT, "size"),
        Cause::Syntax(SyntaxKind::TooDeep) => (&OVER_LIMIT, "depth"),
        Cause::Syntax(SyntaxKind::RepeatedKey) => (&REPEATED_KEY, ""),
        Cause::Shape(kind, _) if kind.is_debug() => (&DEBUG_SHAPE, ""),
        Cause::Shape(..) => (&RECORD_SHAPE, ""),
        Cause::MissingNewline => (&NOT_JSON, "missing-newline"),
        Cause::NotUtf8 | Cause::Utf16WithoutBom => (&NOT_JSON, "encoding"),
        Cause::NotAnObject(_) => (&NOT_JSON, "not-an-object"),
        Cause::Syntax(SyntaxKind::NonFinite) => (&NOT_JSON, "non-finite"),
        _ => (&NOT_JSON, ""),
    }
}

pub(super) fn describe_fault(line: RawLine<'_>, fault: &Fault) -> Violation {
    let field = if let Cause::Shape(_, error) = &fault.cause { error.path.as_str() } else { "" };
    let is_pretty_printed = line.end == LineEnd::Newline && matches!(line.bytes.trim_ascii_end(), [b'{'] | [.., b'[']);
    let hint =
        if is_pretty_printed { "; the JSON may be pretty-printed, and Audit v1 has one record a line" } else { "" };
    Violation::new(format_args!("{fault}{hint}")).with_cause(find_fault_rule(&fault.cause).1).with_extent(field)
}
