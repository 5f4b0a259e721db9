//! `auditline check` on input that exceeds each limit, with its address space and processor time capped.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use flate2::{Compression, write::GzEncoder};

use crate::bench::Bench;
use crate::measure::read_json_output;
use crate::table::{Table, format_duration, format_megabytes};

/// Limits the address space to 1 GiB and CPU time to 10 seconds.
const ULIMIT_SCRIPT: &str = r#"ulimit -v 1048576 && ulimit -t 10 && exec "$@""#;

pub fn measure_limits(bench: &Bench) -> Result<()> {
    let mebibyte = |byte| vec![byte; 1 << 20];
    let mut blanks = GzEncoder::new(Vec::new(), Compression::best());
    blanks.write_all(&[mebibyte(b' '), b"\n".into()].concat())?;
    let table = Table::new(&["Input", "Finding", "Time", "Memory"]);
    for (name, chunk, chunk_count, rule) in [
        ("A line of 1 GiB", mebibyte(b'x'), 1024, "over-limit"),
        ("67 million nested lists", mebibyte(b'['), 64, "over-limit"),
        ("gzip that expands to 10 GiB", blanks.finish()?, 10_240, "not-read"),
    ] {
        let path = bench.create_empty_directory("limits")?.join("input.jsonl");
        let mut file = File::create(&path)?;
        (0..chunk_count).try_for_each(|_| file.write_all(&chunk))?;
        file.write_all(if rule == "over-limit" { b"\n" } else { b"" })?;
        let check = || {
            let mut command = Command::new("sh");
            command.args(["-c", ULIMIT_SCRIPT, "sh"]).arg(bench.create_auditline_command().get_program());
            command.args(["check", "--format", "json"]).arg(&path);
            command
        };
        ensure!(read_json_output(check())?["findings"][0]["rule"] == rule, "{name} did not give `{rule}`");
        let [run] = bench.compare_commands(1, [&check])?;
        table.print_row(&[
            name.to_owned(),
            format!("`{rule}`"),
            format_duration(run.seconds),
            format_megabytes(run.peak_bytes),
        ]);
    }
    Ok(())
}
