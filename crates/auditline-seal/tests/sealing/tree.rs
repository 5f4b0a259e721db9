//! A tree of numbered runs, written from the format, and the key that seals it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use auditline::Digest;
use auditline_check::{Options, Report};
use auditline_evidence::Filter;
use auditline_seal::prune::{PruneOptions, PruneReport, prune};
use auditline_seal::{Checkpoint, Error, Sealer, SigningKey, Trust};
use tempfile::TempDir;

pub const READ: &str = "audit/read.jsonl";
pub const RUN: &str = "audit/run.jsonl";
pub const SECURITY: &str = "audit/security.jsonl";
pub const METADATA: &str = "snapshot/metadata.jsonl";
pub const TRACES: &str = "debug/traces.jsonl";
pub const NO_FINDINGS: [&str; 0] = [];
pub const REMOVED: &str = "removed removal/removals.jsonl:1";

pub fn format_run_id(number: usize) -> String {
    format!("20250101T000000{number:06}Z_{:016x}", (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// The `started` and terminal lines of a run whose actor is `user<number>`.
pub fn format_events(number: usize, tool: &str, terminal_fields: &str) -> [String; 2] {
    let common = format!(
        r#""schema_version":1,"run_id":"{}","tool":"{tool}","timestamp":"2025-01-01T00:00:00.{number:06}Z""#,
        format_run_id(number)
    );
    [
        format!(
            r#"{{{common},"event":"started","interface":"mcp","source_reference":"{tool}","input":{{"path":"file{number}.txt"}},"actor":{{"id":"user{number}"}}}}"#
        ) + "\n",
        format!(r#"{{{common},"event":"completed","duration_ms":0{terminal_fields}}}"#) + "\n",
    ]
}

pub fn get_object_name(source: &str) -> String {
    format!("snapshot/objects/{}.do", Digest::from_bytes(source.as_bytes()))
}

pub fn select_actor(number: usize) -> Filter {
    Filter { actors: vec![format!("user{number}")], ..Filter::default() }
}

pub struct Tree {
    directory: TempDir,
    pub key: SigningKey,
}

impl Tree {
    /// Has the runs `1..=run_count` in `READ`. Run `n` has the lines `2n - 1` and `2n`.
    pub fn new(run_count: usize) -> Self {
        let tree = Self { directory: TempDir::new().unwrap(), key: SigningKey::generate("test").unwrap() };
        (1..=run_count).for_each(|number| tree.add_run(number));
        tree
    }

    pub fn create_sealed(run_count: usize) -> Self {
        let tree = Self::new(run_count);
        tree.seal();
        tree
    }

    pub fn add_run(&self, number: usize) {
        self.append(READ, format_events(number, "read", "").concat());
    }

    /// Adds a run to `RUN` with a decision, a snapshot of `source`, a span, and a child span that has no run id.
    pub fn add_full_run(&self, number: usize, source: &str) {
        let (id, digest) = (format_run_id(number), Digest::from_bytes(source.as_bytes()).to_string());
        let (time, object) = (format!("2025-01-01T00:00:00.{number:06}Z"), get_object_name(source));
        let common = format!(r#""schema_version":1,"run_id":"{id}","tool":"run""#);
        let terminal_fields = format!(
            r#","security_event_ids":["sec_{id}_01"],"artifacts":{{"snapshot_path":"{object}","snapshot_sha256":"{digest}","snapshot_reused":false}}"#
        );
        self.append(RUN, format_events(number, "run", &terminal_fields).concat());
        self.append(SECURITY, format!(
            r#"{{{common},"security_event_id":"sec_{id}_01","timestamp":"{time}","decision":"warning","stage":"guard","risk_type":"r","executed":true,"findings":[]}}"#
        ) + "\n");
        self.append(METADATA, format!(
            r#"{{{common},"created_at":"{time}","original_path":"/a.do","original_name":"a.do","snapshot_path":"{object}","sha256":"{digest}","sha256_prefix":"{digest:.8}","size_bytes":{},"reused":false}}"#,
            source.len()
        ) + "\n");
        self.write(&object, source);
        let span = |span_id: usize, parent: &str, attributes: &str| {
            format!(
                r#"{{"schema_version":1,"name":"s","process_id":1,"trace_id":"{:032x}","span_id":"{span_id:016x}","parent_span_id":{parent},"kind":"INTERNAL","status":"UNSET","start_time_unix_nano":1,"end_time_unix_nano":1,"duration_ms":0,"attributes":{{{attributes}}}}}"#,
                1
            ) + "\n"
        };
        self.append(TRACES, span(2 * number + 1, &format!("\"{:016x}\"", 2 * number), ""));
        self.append(TRACES, span(2 * number, "null", &format!(r#""statamcp.run_id":"{id}""#)));
    }

    pub fn root(&self) -> &Path {
        self.directory.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), bytes).unwrap();
    }

    pub fn append(&self, file: &str, bytes: impl AsRef<[u8]>) {
        self.open_for_appending(file).write_all(bytes.as_ref()).unwrap();
    }

    pub fn open_for_appending(&self, file: &str) -> fs::File {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::File::options().create(true).append(true).open(self.path(file)).unwrap()
    }

    pub fn rename(&self, file: &str, new_name: &str) {
        fs::create_dir_all(self.path(new_name).parent().unwrap()).unwrap();
        fs::rename(self.path(file), self.path(new_name)).unwrap();
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }

    /// Writes `file.gz`, and keeps `file`.
    pub fn compress(&self, file: &str) {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(self.read(file).as_bytes()).unwrap();
        self.write(&format!("{file}.gz"), encoder.finish().unwrap());
    }

    /// The lines have their line feeds.
    pub fn edit_lines(&self, file: &str, edit: impl FnOnce(&mut Vec<String>)) {
        let mut lines = self.read(file).split_inclusive('\n').map(str::to_owned).collect();
        edit(&mut lines);
        self.write(file, lines.concat());
    }

    #[track_caller]
    pub fn replace(&self, file: &str, old: &str, new: &str) {
        assert!(self.read(file).contains(old), "{file} has no {old}");
        self.write(file, self.read(file).replacen(old, new, 1));
    }

    /// The bytes of every file, by its path from the root.
    pub fn read_all_files(&self) -> BTreeMap<String, Vec<u8>> {
        let (mut files, mut paths) = (BTreeMap::new(), vec![self.root().to_owned()]);
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let name = path.strip_prefix(self.root()).unwrap().to_str().unwrap().replace('\\', "/");
                files.insert(name, fs::read(&path).unwrap());
            }
        }
        files
    }

    /// The names of the files that contain `bytes`.
    pub fn find_bytes(&self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        let has_bytes = |content: &[u8]| content.windows(bytes.as_ref().len()).any(|window| window == bytes.as_ref());
        self.read_all_files().into_iter().filter(|(_, content)| has_bytes(content)).map(|(name, _)| name).collect()
    }

    pub fn create_sealer(&self) -> Sealer<'_> {
        Sealer::new(self.root(), &self.key)
    }

    #[track_caller]
    pub fn seal(&self) -> Checkpoint {
        self.create_sealer().seal().unwrap().checkpoint
    }

    /// Prunes with the key.
    pub fn prune(&self, filter: &Filter) -> Result<PruneReport, Error> {
        prune(self.root(), &PruneOptions { key: Some(&self.key), ..PruneOptions::new(filter, "test") })
    }

    pub fn trust(&self, checkpoints: &[Checkpoint]) -> Trust {
        Trust { keys: vec![self.key.verifier_key()], checkpoints: checkpoints.to_vec() }
    }

    pub fn check_with(&self, trust: &Trust) -> Report {
        check(self.root(), trust)
    }

    /// The findings of `check` with the key.
    pub fn list_findings(&self) -> Vec<String> {
        format_findings(&self.check_with(&self.trust(&[])))
    }
}

pub fn check(root: &Path, trust: &Trust) -> Report {
    auditline_check::check(&[root], &Options { at_rest: true, trust: Some(trust), ..Options::default() }).unwrap()
}

/// Each as `rule file:line`.
pub fn format_findings(report: &Report) -> Vec<String> {
    let format_line = |line: Option<u64>| line.map(|line| format!(":{line}")).unwrap_or_default();
    report.findings.iter().map(|it| format!("{} {}{}", it.rule.id, it.file, format_line(it.line))).collect()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, expected_text: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected_text), "{message}");
}
