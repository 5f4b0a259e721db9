//! One row for each run, safe to open in a spreadsheet.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::Write;

use auditline::json::Text;
use auditline_evidence::{Catalog, LoadedRun, RunContext};
use auditline_util::escape_control_characters;
use wide::u8x16;

use super::byte_search::{contains_class, visit_class};
use super::rows::write_rows;
use super::run_fields::decode_text;
use crate::Error;
use crate::personal::{Policy, Scrubber, TextKind, WithheldCounts};
use crate::reason::find_reason;
use crate::trace_context::TraceParent;

/// The maximum cell length in UTF-16 code units. Excel's limit is 32,767, and it moves the excess to other rows.
const MAX_CELL_UNITS: usize = 32_000;

type Column = (&'static str, fn(&mut CsvRow<'_, '_>));

/// Scripts address columns by position, so a new one goes last.
const COLUMNS: [Column; 29] = [
    ("run_id", |row| row.push_plain(Some(row.run.id))),
    ("started_at", |row| row.push_plain(Some(row.run.time))),
    ("ended_at", |row| row.push_plain(row.run.terminal().map(|end| end.timestamp))),
    ("tool", |row| row.push_text(Some(row.run.tool().borrowed()), TextKind::Name)),
    ("outcome", |row| row.out.push_str(row.run.status.as_str())),
    ("duration_ms", |row| row.out.push_str(row.run.terminal().map_or("", |end| end.duration_ms.as_str()))),
    ("error_type", |row| row.push_text(row.run.error_type(), TextKind::Name)),
    ("error_message", |row| row.push_text(find_reason(row.run), TextKind::Message)),
    ("interface", |row| row.push_text(row.run.started().map(|start| start.interface.borrowed()), TextKind::Name)),
    ("client", |row| row.push_scrubbed(decode_text(&row.context.client))),
    ("request_id", |row| {
        let id = row.run.started().and_then(|start| Some(start.request_id.as_ref()?.borrowed()));
        row.push_text(id, TextKind::RecordField("request_id"));
    }),
    ("source_reference", |row| {
        let reference = row.run.started().map(|start| start.source_reference.borrowed());
        row.push_text(reference, TextKind::RecordField("source_reference"));
    }),
    ("input", |row| {
        let input = row.run.started().map(|start| row.scrubber.scrub_json(&start.input));
        row.push_scrubbed(input);
    }),
    ("security_decisions", |row| row.push_text(format_decisions(row.run), TextKind::Name)),
    ("snapshot_sha256", |row| row.push_plain(row.run.snapshot().map(|snapshot| snapshot.sha256))),
    ("file", |row| {
        let path = row.scrubber.scrub_text(row.run.location().path(), TextKind::Name);
        row.push_scrubbed(Some(path));
    }),
    ("line", |row| row.push_plain(row.run.location().line)),
    ("evidence_limits", |row| row.out.push_str(row.limits)),
    ("actor", |row| row.push_scrubbed(decode_text(&row.context.actor))),
    ("server", |row| row.push_scrubbed(decode_text(&row.context.server))),
    ("session_id", |row| row.push_scrubbed(decode_text(&row.context.session_id))),
    ("subject", |row| row.push_scrubbed(decode_text(&row.context.subject))),
    ("refused", |row| row.out.push_str(if row.run.is_refused() { "true" } else { "false" })),
    ("user_intent", |row| row.push_scrubbed(decode_text(&row.context.user_intent))),
    ("reason", |row| row.push_scrubbed(decode_text(&row.context.reason))),
    ("model", |row| row.push_scrubbed(decode_text(&row.context.model))),
    ("turn_id", |row| row.push_scrubbed(decode_text(&row.context.turn_id))),
    ("trace_id", |row| {
        let traceparent = decode_text(&row.context.traceparent);
        row.push_plain(traceparent.as_deref().and_then(TraceParent::parse).map(|parent| parent.trace_id));
    }),
    ("definition_sha256", |row| row.push_plain(row.context.definition_sha256)),
];

/// Writes a header and the catalog's runs, as RFC 4180 describes. The column `evidence_limits` is the same in
/// every row: it counts the [defects](auditline_evidence::Limits::defect_counts) of the evidence.
pub fn write(catalog: &Catalog<'_>, policy: &Policy, out: &mut (dyn Write + Send)) -> Result<WithheldCounts, Error> {
    write!(out, "{}\r\n", COLUMNS.map(|(name, _)| name).join(","))?;
    let gaps = catalog.limits().defect_counts().filter(|&(_, count)| count > 0);
    let limits = &gaps.map(|(name, count)| format!("{name}={count}")).collect::<Vec<_>>().join(" ");
    let render_row = |run: &LoadedRun<'_>, scrubber: &mut Scrubber<'_>, out: &mut String| {
        let context = &scrubber.scrub_context(run);
        let mut row = CsvRow { run, context, limits, scrubber, out };
        for (_, push_cell) in COLUMNS {
            push_cell(&mut row);
            row.out.push(',');
        }
        out.pop();
        out.push_str("\r\n");
    };
    write_rows(catalog, policy, render_row, |row| out.write_all(row.as_bytes()))
}

struct CsvRow<'a, 'p> {
    run: &'a LoadedRun<'a>,
    /// Already scrubbed.
    context: &'a RunContext<'a>,
    limits: &'a str,
    scrubber: &'a mut Scrubber<'p>,
    out: &'a mut String,
}

impl CsvRow<'_, '_> {
    /// Appends an id, a timestamp, a number or an enum name, which needs no quoting.
    fn push_plain(&mut self, value: Option<impl Display>) {
        if let Some(value) = value {
            let _ = write!(self.out, "{value}");
        }
    }

    /// Scrubs and appends untrusted text from evidence.
    #[inline]
    fn push_text(&mut self, text: Option<Text<'_>>, kind: TextKind<'_>) {
        let scrubbed = text.map(|text| self.scrubber.scrub_text(text.into_decoded(), kind));
        self.push_scrubbed(scrubbed);
    }

    #[inline]
    fn push_scrubbed(&mut self, text: Option<Cow<'_, str>>) {
        if let Some(text) = text {
            push_quoted(self.out, &text);
        }
    }
}

fn format_decisions(run: &LoadedRun<'_>) -> Option<Text<'static>> {
    run.decisions().next()?;
    let descriptions: Vec<_> =
        run.decisions().map(|event| format!("{} {} {}", event.decision, event.stage, event.risk_type)).collect();
    Some(descriptions.join(", ").into())
}

/// Appends `text` in quotes, with an apostrophe before anything that a spreadsheet would evaluate as a formula. That
/// includes text after a semicolon, which many locales treat as a separator despite the quotes.
fn push_quoted(row: &mut String, text: &str) {
    let find_delimiters = |bytes: u8x16| bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b';'));
    let find_unprintable = |bytes: u8x16| !bytes.max(u8x16::splat(b' ')).min(u8x16::splat(b'~')).simd_eq(bytes);
    row.push('"');
    let start = row.len();
    let is_plain = !contains_class(text.as_bytes(), |bytes| find_delimiters(bytes) | find_unprintable(bytes));
    let text = if is_plain { text.into() } else { escape_control_characters(text) };
    if is_formula(&text) {
        row.push('\'');
    }
    let mut copied = 0;
    if !is_plain {
        visit_class(text.as_bytes(), find_delimiters, |offset| {
            let is_quote = text.as_bytes()[offset] == b'"';
            if is_quote || is_formula(&text[offset + 1..]) {
                row.push_str(&text[std::mem::replace(&mut copied, offset + 1)..offset + 1]);
                row.push(if is_quote { '"' } else { '\'' });
            }
        });
    }
    row.push_str(&text[copied..]);
    if row.len() - start > MAX_CELL_UNITS {
        truncate_cell(row, start);
    }
    row.push('"');
}

/// Shortens the cell that starts at offset `start` and ends `row` to [`MAX_CELL_UNITS`]. A doubled quote is one unit.
#[cold]
fn truncate_cell(row: &mut String, start: usize) {
    let (mut characters, mut units) = (row[start..].char_indices(), 0);
    while let Some((offset, character)) = characters.next() {
        units += character.len_utf16();
        if units > MAX_CELL_UNITS {
            return row.replace_range(start + offset.., "…");
        } else if character == '"' {
            characters.next();
        }
    }
}

#[inline]
fn is_formula(cell: &str) -> bool {
    let is_ignored = |character: char| character.is_whitespace() || matches!(character, '"' | '\u{feff}');
    !matches!(cell.as_bytes(), [b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'/' | b'{', ..])
        && cell.trim_start_matches(is_ignored).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}
