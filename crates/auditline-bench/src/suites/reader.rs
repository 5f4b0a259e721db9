//! The library's reader compared with serde_json, each on one core, over one ledger.

use std::borrow::Cow;
use std::fs::File;
use std::hint::black_box;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use auditline::{Kind, Reader};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::check::MAIN_SHAPES;
use crate::bench::Bench;
use crate::evidence::list_tool_ledgers;
use crate::table::{Table, format_megabytes, format_rate, format_ratio};

pub fn compare_with_serde_json(bench: &Bench) -> Result<()> {
    let table = Table::new(&["Ledger", "Size", "`Reader`", "Borrowed struct", "Ratio", "`Value`", "Ratio"]);
    for (shape, runs) in MAIN_SHAPES {
        let root = bench.get_or_generate_tree(shape, bench.scale_count(runs))?.root;
        let ledgers = list_tool_ledgers(&root).flat_map(|path| path.metadata().map(|file| (file.len(), path)));
        let (bytes, ledger) = &ledgers.max().unwrap_or_default();
        let [ours, typed, untyped] = ["reader", "serde-json-struct", "serde-json-value"].map(|name| {
            move || {
                let mut command = bench.create_peer_command(name);
                command.arg(ledger);
                command
            }
        });
        let [our_rate, typed_rate, untyped_rate] =
            bench.compare_commands(0, [&ours, &typed, &untyped])?.map(|run| *bytes as f64 / run.seconds);
        table.print_row(&[
            format!("{shape:?}"),
            format_megabytes(*bytes),
            format_rate(our_rate),
            format_rate(typed_rate),
            format_ratio(our_rate / typed_rate),
            format_rate(untyped_rate),
            format_ratio(our_rate / untyped_rate),
        ]);
    }
    Ok(())
}

pub fn read_typed_records(arguments: &[String]) -> Result<()> {
    let mut reader = Reader::with_kind(File::open(&arguments[0])?, Kind::ToolEvent);
    while let Some(line) = reader.next_line()? {
        black_box(line.entry.into_record()?);
    }
    Ok(())
}

/// Both kinds of tool event in one struct, since serde would buffer a tagged enum. Ids and times stay unparsed.
#[derive(Deserialize)]
#[expect(dead_code, reason = "only the parsing is timed")]
struct ToolEvent<'a> {
    schema_version: u32,
    run_id: &'a str,
    event: &'a str,
    #[serde(borrow)]
    tool: Cow<'a, str>,
    timestamp: &'a str,
    interface: Option<&'a str>,
    source_reference: Option<Text<'a>>,
    input: Option<&'a RawValue>,
    client: Option<&'a RawValue>,
    protocol_version: Option<&'a str>,
    request_id: Option<&'a str>,
    duration_ms: Option<f64>,
    artifacts: Option<Artifacts<'a>>,
    output: Option<Output>,
    error: Option<ToolError<'a>>,
    security_event_ids: Option<Vec<&'a str>>,
    executed: Option<bool>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the parsing is timed")]
struct Artifacts<'a> {
    snapshot_path: Option<Text<'a>>,
    snapshot_sha256: Option<&'a str>,
    snapshot_reused: Option<bool>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the parsing is timed")]
struct Output {
    is_error: Option<bool>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the parsing is timed")]
struct ToolError<'a> {
    r#type: &'a str,
    message: Text<'a>,
}

/// serde borrows a `Cow` only if it is the type of the field itself, and not inside an `Option`.
#[derive(Deserialize)]
#[expect(dead_code, reason = "only the parsing is timed")]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn read_json_structs(arguments: &[String]) -> Result<()> {
    read_lines(&arguments[0], |line| serde_json::from_str::<ToolEvent<'_>>(line).map(|event| drop(black_box(event))))
}

pub fn read_json_values(arguments: &[String]) -> Result<()> {
    read_lines(&arguments[0], |line| {
        serde_json::from_str::<serde_json::Value>(line).map(|value| drop(black_box(value)))
    })
}

/// Validates UTF-8 once for each line, which is quicker than serde_json's validation of each string.
fn read_lines(path: &str, parse: impl Fn(&str) -> serde_json::Result<()>) -> Result<()> {
    let (mut file, mut line) = (BufReader::with_capacity(128 << 10, File::open(path)?), String::new());
    while file.read_line(&mut line)? > 0 {
        parse(&line)?;
        line.clear();
    }
    Ok(())
}
