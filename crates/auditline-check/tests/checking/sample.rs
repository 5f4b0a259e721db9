//! A valid tree with one record of each kind, written from the format.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use auditline::Digest;
use auditline_check::{Options, Report};
use tempfile::TempDir;

pub const HELP: &str = "audit/help.jsonl";
pub const STATA: &str = "audit/stata_do.jsonl";
pub const SECURITY: &str = "audit/security.jsonl";
pub const METADATA: &str = "snapshot/metadata.jsonl";
pub const LEDGERS: [&str; 4] = [HELP, STATA, SECURITY, METADATA];
pub const SOURCE: &str = "display 1+1\n";
pub const NO_FINDINGS: [&str; 0] = [];

/// `$A`, `$B` and `$C` are a failed, a completed and a blocked run.
#[rustfmt::skip]
const FILES: [(&str, &[&str]); 6] = [
    (HELP, &[
        r#""run_id":"$A","tool":"help","event":"started","timestamp":"$T1.000100Z","interface":"mcp","source_reference":"help","input":{"lines":20,"api_key":"[REDACTED]"}"#,
        r#""run_id":"$A","tool":"help","event":"failed","timestamp":"$T1.004600Z","duration_ms":4.5,"output":{"is_error":true},"executed":true"#,
    ]),
    (STATA, &[
        r#""run_id":"$B","tool":"stata_do","event":"started","timestamp":"$T2.000200Z","interface":"mcp","source_reference":"é.do","input":{"dofile_path":"é.do"}"#,
        r#""run_id":"$B","tool":"stata_do","event":"completed","timestamp":"$T2.500200Z","duration_ms":500,"artifacts":{"snapshot_path":"/p/objects/$SHA.do","snapshot_sha256":"$SHA","snapshot_reused":false},"security_event_ids":["sec_$B_01"],"executed":true"#,
        r#""run_id":"$C","tool":"stata_do","event":"started","timestamp":"$T3.000300Z","interface":"mcp","source_reference":"b.do","input":{"dofile_path":"b.do"}"#,
        r#""run_id":"$C","tool":"stata_do","event":"blocked","timestamp":"$T3.002300Z","duration_ms":2,"security_event_ids":["sec_$C_01"],"executed":false"#,
    ]),
    (SECURITY, &[
        r#""security_event_id":"sec_$B_01","run_id":"$B","timestamp":"$T2.001Z","tool":"stata_do","decision":"warning","stage":"guard","risk_type":"risky","executed":true,"findings":[{"line":3}]"#,
        r#""security_event_id":"sec_$C_01","run_id":"$C","timestamp":"$T3.001Z","tool":"stata_do","decision":"blocked","stage":"guard","risk_type":"risky","executed":false,"findings":[]"#,
    ]),
    (METADATA, &[
        r#""run_id":"$B","tool":"stata_do","created_at":"$T2.000200Z","original_path":"/p/é.do","original_name":"é.do","snapshot_path":"/p/objects/$SHA.do","sha256":"$SHA","sha256_prefix":"$PREFIX","size_bytes":12,"reused":false"#,
    ]),
    ("debug/checkpoints.jsonl", &[
        r#""timestamp":"$T2.002Z","step":"stata_do.execution","event":"completed","duration_ms":400,"run_id":"$B","trace_id":"$TRACE","span_id":"00000000000000b1""#,
    ]),
    ("debug/traces.jsonl", &[
        r#""name":"tools/call help","process_id":7,"trace_id":"$TRACE","span_id":"00000000000000a1","parent_span_id":null,"kind":"SERVER",$SPAN,"attributes":{"mcp.method.name":"tools/call","statamcp.run_id":"$A"}"#,
        r#""name":"stata_do.execution","process_id":7,"trace_id":"$TRACE","span_id":"00000000000000b1","parent_span_id":null,"kind":"INTERNAL",$SPAN,"attributes":{"statamcp.run_id":"$B"}"#,
    ]),
];

pub struct Tree(TempDir);

impl Tree {
    pub fn create_empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn create_valid() -> Self {
        let digest = Digest::from_bytes(SOURCE.as_bytes()).to_string();
        let values = [
            ("$A", "20260830T083001000100Z_aaaaaaaaaaaaaaaa"),
            ("$B", "20260830T083002000200Z_bbbbbbbbbbbbbbbb"),
            ("$C", "20260830T083003000300Z_cccccccccccccccc"),
            ("$TRACE", "0123456789abcdef0123456789abcdef"),
            ("$T", "2026-08-30T08:30:0"),
            ("$SHA", &digest),
            ("$PREFIX", &digest[..8]),
            (
                "$SPAN",
                r#""status":"UNSET","start_time_unix_nano":1788078601000100000,"end_time_unix_nano":1788078601004100000,"duration_ms":4"#,
            ),
        ];
        let tree = Self::create_empty();
        for (file, records) in FILES {
            let text: String = records.iter().map(|record| format!("{{\"schema_version\":1,{record}}}\n")).collect();
            tree.write(file, values.iter().fold(text, |text, (name, value)| text.replace(name, value)));
        }
        tree.write(&get_object_name(SOURCE), SOURCE);
        tree
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), bytes).unwrap();
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }

    #[track_caller]
    pub fn replace(&self, file: &str, old: &str, new: &str) {
        assert!(self.read(file).contains(old), "{file} has no {old}");
        self.write(file, self.read(file).replacen(old, new, 1));
    }

    /// With their line feeds.
    pub fn lines(&self, file: &str) -> Vec<String> {
        self.read(file).split_inclusive('\n').map(str::to_owned).collect()
    }

    pub fn check(&self) -> Report {
        check(&[self.root()])
    }

    pub fn findings(&self) -> Vec<String> {
        format_findings(&self.check())
    }
}

pub fn get_object_name(source: &str) -> String {
    format!("snapshot/objects/{}.do", Digest::from_bytes(source.as_bytes()))
}

pub fn check(paths: &[impl AsRef<Path>]) -> Report {
    auditline_check::check(paths, &Options { at_rest: true, ..Options::default() }).unwrap()
}

/// Each as `rule file:line`.
pub fn format_findings(report: &Report) -> Vec<String> {
    let line = |line: Option<u64>| line.map(|line| format!(":{line}")).unwrap_or_default();
    report.findings.iter().map(|found| format!("{} {}{}", found.rule.id, found.file, line(found.line))).collect()
}

/// `count` failed runs of `help`, each with its own id, in the two lines of each.
pub fn generate_help_runs(count: usize) -> Vec<String> {
    let lines = Tree::create_valid().lines(HELP);
    let run = |number: usize| lines.iter().map(move |line| line.replace("aaaaaaaaaaaaaaaa", &format!("{number:016x}")));
    (0..count).flat_map(run).collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
