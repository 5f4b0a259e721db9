//! The reader protocol adapter for [`auditline::Reader`].

use std::fs::File;
use std::io::{BufRead, Write};

use anyhow::{Context, Result};
use auditline::json::SyntaxKind;
use auditline::read::{Cause, Entry, Line};
use auditline::{Reader, Record};

use super::protocol::{Class, LineResult, Read, Reply, Request, get_edited_field};

pub fn serve_built_in_reader(input: impl BufRead, mut output: impl Write) -> Result<()> {
    for request in input.lines() {
        let reply = match serde_json::from_str(&request?).context("this is not a request of the reader protocol")? {
            Request::Hello(hello) => Reply {
                id: hello.id,
                ok: true,
                name: Some("auditline".to_owned()),
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
                ..Reply::default()
            },
            Request::Read(request) => match read_file(&request) {
                Ok(lines) => Reply { id: request.id, ok: true, lines: Some(lines), ..Reply::default() },
                Err(error) => Reply { id: request.id, error: Some(format!("{error:#}")), ..Reply::default() },
            },
        };
        writeln!(output, "{}", serde_json::to_string(&reply)?)?;
        output.flush()?;
    }
    Ok(())
}

fn read_file(request: &Read) -> Result<Vec<LineResult>> {
    let field = get_edited_field(request.kind);
    let value = request.set.get(field).with_context(|| format!("`set` lacks `{field}`"))?;
    let file = File::open(&request.path).with_context(|| format!("cannot read {}", request.path))?;
    let mut reader = Reader::with_kind(file, request.kind);
    let mut results = Vec::new();
    while let Some(Line { number, entry, .. }) = reader.next_line()? {
        let (class, json, message) = match entry {
            Entry::Record(record) => (Class::Record, Some(edit_record(record, value).to_line()), None),
            Entry::Unsupported(version) => (Class::UnsupportedVersion, None, Some(version.to_string())),
            Entry::Fault(fault) => (classify_cause(&fault.cause), None, Some(fault.to_string())),
        };
        results.push(LineResult { line: number, class, json, message });
    }
    Ok(results)
}

fn edit_record<'a>(mut record: Record<'a>, value: &'a str) -> Record<'a> {
    let field = match &mut record {
        Record::Started(started) => &mut started.tool,
        Record::Terminal(terminal) => &mut terminal.tool,
        Record::Security(security) => &mut security.tool,
        Record::Snapshot(snapshot) => &mut snapshot.tool,
        Record::Checkpoint(checkpoint) => &mut checkpoint.step,
        Record::Span(span) => &mut span.name,
    };
    *field = value.into();
    record
}

fn classify_cause(cause: &Cause) -> Class {
    match cause {
        Cause::Torn => Class::Torn,
        Cause::NotUtf8 => Class::NotUtf8,
        Cause::Syntax(SyntaxKind::RepeatedKey) => Class::RepeatedKey,
        Cause::NotAnObject(_) => Class::NotAnObject,
        Cause::Shape(..) => Class::InvalidRecord,
        _ => Class::NotJson,
    }
}
