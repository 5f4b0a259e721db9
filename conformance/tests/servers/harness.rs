//! Runs the server target on a variant of the mock server, in a temporary directory.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use auditline_conformance::report::CaseResult;
use auditline_conformance::server::{CallsFile, Corpus, Endpoint, ServerTarget};
use auditline_conformance::{CommandLine, ConformanceReport, Settings, Target};
use tempfile::TempDir;

use crate::mock;

/// `servers serve VARIANT ROOT` runs the test program as that server.
pub const SERVE: &str = "serve";
/// The name of a variant on HTTP starts with this.
pub const HTTP_PREFIX: &str = "http-";
/// The URL of each server on HTTP has this in its query.
pub const QUERY_SECRET: &str = "Yk3-query-secret-81d0";
/// The runner waits a full timeout for a terminal event that it cannot read from these variants.
const OMITS_TERMINAL: [&str; 6] = [
    "omits-cancelled-terminal",
    "omits-terminal-on-exception",
    "terminal-has-new-run-id",
    "buffers-terminals",
    "writes-in-pieces",
    "rewrites-started",
];

pub struct Project {
    directory: TempDir,
    pub calls: String,
    pub sources: Vec<PathBuf>,
}

impl Project {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), calls: mock::CALLS.to_owned(), sources: Vec::new() }
    }

    /// A project whose corpus is one file, with these lines after the format line.
    pub fn with_probes(lines: &str) -> Self {
        let project = Self::new();
        let path = project.directory.path().join("own.jsonl");
        fs::write(&path, format!("{{\"corpus_format\":1}}\n{lines}")).unwrap();
        Self { sources: vec![path], ..project }
    }

    pub fn root(&self) -> PathBuf {
        self.directory.path().join("root")
    }

    pub fn load_corpus(&self) -> anyhow::Result<Corpus> {
        build_target(&self.root(), &self.calls)?.load_corpus(&self.sources)
    }

    /// The URL is never dialled.
    pub fn load_http_corpus(&self) -> anyhow::Result<Corpus> {
        let endpoint = Some(Endpoint::new("http://127.0.0.1:0/mcp", &[])?);
        ServerTarget { endpoint, ..build_target(&self.root(), &self.calls)? }.load_corpus(&self.sources)
    }

    pub fn run(&self, variant: &str, is_selected: impl Fn(&str) -> bool) -> anyhow::Result<ConformanceReport> {
        let server = variant.starts_with(HTTP_PREFIX).then(|| HttpServer::start(variant, &self.root())).transpose()?;
        let headers = [("Authorization".to_owned(), format!("Bearer {}", mock::TOKEN))];
        let endpoint = server.as_ref().map(|server| Endpoint::new(&server.url, &headers)).transpose()?;
        let target = ServerTarget { endpoint, ..build_target(&self.root(), &self.calls)? };
        let mut corpus = target.load_corpus(&self.sources)?;
        corpus.cases.retain(|case| is_selected(&case.id));
        let report = target.run(&build_settings(variant, &self.root())?, &corpus)?;
        assert!(!self.directory.path().join(mock::SIDE_EFFECT_FILE).exists(), "a tool that is not listed was run");
        Ok(report)
    }
}

/// A process that serves a variant until it is dropped.
pub struct HttpServer {
    process: Child,
    pub url: String,
}

impl HttpServer {
    pub fn start(variant: &str, root: &Path) -> anyhow::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut process =
            command.args([SERVE, variant]).arg(root).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut port = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut port)?;
        Ok(Self { process, url: format!("http://127.0.0.1:{}/mcp?key={QUERY_SECRET}", port.trim()) })
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

pub fn build_target(root: &Path, calls: &str) -> anyhow::Result<ServerTarget> {
    Ok(ServerTarget { root: root.to_owned(), calls: CallsFile::parse(calls)?, endpoint: None })
}

pub fn build_settings(variant: &str, root: &Path) -> anyhow::Result<Settings> {
    let command = CommandLine::new(std::env::current_exe()?, [SERVE.as_ref(), variant.as_ref(), root.as_os_str()]);
    let omits_terminal = OMITS_TERMINAL.contains(&variant) || variant.starts_with("http-abandons-");
    let timeout = Duration::from_secs(if omits_terminal { 5 } else { 60 });
    Ok(Settings { timeout, ..Settings::new(command) })
}

pub fn get_case<'a>(report: &'a ConformanceReport, id: &str) -> &'a CaseResult {
    report.cases.iter().find(|case| case.id == id).unwrap_or_else(|| panic!("no case `{id}` in {report:#?}"))
}
