//! The arguments of the `conformance` command.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use auditline_check::SchemaArgument;
use auditline_gate::ReportFormat;

use crate::command_line::{CommandLine, join_words};
use crate::driver::BUILT_IN;
use crate::server::Endpoint;
use crate::settings::{DEFAULT_TIMEOUT, Settings};
use crate::verify::user_schemas::SchemaVerifier;
use crate::verify::value::REDACTED;
use crate::writer::protocol::Capability;

const MAX_SCENARIOS: i64 = 100_000;

/// The arguments of the command. A program mounts them as its subcommand `conformance`, which is
/// how the runner starts the built-in writer.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct ConformanceArgs {
    /// Run only the case with this id, or else those whose id contains this text or that test this requirement
    #[arg(value_name = "FILTER")]
    pub(crate) filters: Vec<String>,
    /// The writer to test: a path, or a command line that is run without a shell. Repeat it to compare writers
    /// [default: built-in]
    #[arg(long, value_name = "CMD")]
    pub(crate) writer: Vec<OsString>,
    /// Test this reader instead of a writer
    #[arg(long, value_name = "CMD", conflicts_with_all = ["writer", "server", "require", "jobs", "generate"])]
    pub(crate) reader: Option<OsString>,
    /// Test this self-auditing MCP server as its client: a command for stdio, or the URL of a Streamable HTTP endpoint
    #[arg(long, value_name = "CMD|URL", requires = "root")]
    #[arg(conflicts_with_all = ["writer", "require", "keep", "fail_fast", "jobs", "generate"])]
    pub(crate) server: Option<OsString>,
    /// The server's evidence root
    #[arg(long, value_name = "DIR", requires = "server")]
    pub(crate) root: Option<PathBuf>,
    /// The calls that are safe to make to the server's real tools [default: none]
    #[arg(long, value_name = "FILE", requires = "server")]
    pub(crate) calls: Option<PathBuf>,
    /// Send this secret header to the server's URL; may be repeated
    #[arg(long = "header", value_name = "NAME:VALUE", requires = "server")]
    pub(crate) headers: Vec<String>,
    /// Like --header, with the value of this environment variable
    #[arg(long = "header-from-env", value_name = "NAME:VARIABLE", requires = "server")]
    pub(crate) environment_headers: Vec<String>,
    /// Run the cases in this file or directory; repeat it to run several, with `built-in` for ours [default: built-in]
    #[arg(long, value_name = "DIR")]
    pub(crate) corpus: Vec<PathBuf>,
    /// Replay the runs of this evidence tree instead of the corpus; may be repeated
    #[arg(long, value_name = "PATH", group = "derived_cases", conflicts_with_all = ["reader", "server", "corpus", "list"])]
    pub(crate) replay: Vec<PathBuf>,
    /// Also validate each written record of a kind against this JSON Schema; may be repeated
    #[arg(long = "schema", value_name = "KIND=FILE", conflicts_with = "reader")]
    pub(crate) schemas: Vec<SchemaArgument>,
    /// Fail if the writer lacks one of these capabilities
    #[arg(long, value_name = "CAP", value_delimiter = ',')]
    pub(crate) require: Vec<Capability>,
    /// Exit with status 1 for `should` failures too
    #[arg(long)]
    pub(crate) strict: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: ReportFormat,
    /// List the cases without running them
    #[arg(long)]
    pub(crate) list: bool,
    /// Keep each case's tree in this new or empty directory
    #[arg(long, value_name = "DIR")]
    pub(crate) keep: Option<PathBuf>,
    /// Print the protocol messages and the stderr of the program under test
    #[arg(long)]
    pub(crate) trace: bool,
    /// Stop after the first failure
    #[arg(long, conflicts_with = "baseline")]
    pub(crate) fail_fast: bool,
    /// The timeout for one reply; doubled for the first reply of a process
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    pub(crate) timeout: Duration,
    /// The number of writer processes [default: the number of cores, at most 4]
    #[arg(long, short, value_name = "N")]
    pub(crate) jobs: Option<NonZeroUsize>,
    /// Run N random scenarios instead of the corpus, and shrink and save those that fail
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_SCENARIOS))]
    #[arg(group = "derived_cases", conflicts_with_all = ["filters", "corpus", "list", "baseline"])]
    pub(crate) generate: Option<u32>,
    /// The seed of the scenarios [default: random, and printed in the summary]
    #[arg(long, value_name = "S", requires = "generate")]
    pub(crate) seed: Option<u64>,
    /// Save the replayed cases, or the shrunk scenarios, in this directory [default for --generate: auditline-failures]
    #[arg(long, value_name = "DIR", requires = "derived_cases")]
    pub(crate) save: Option<PathBuf>,
    /// Print a minimal writer in Python
    #[arg(long, exclusive = true)]
    pub(crate) template: bool,
    /// Run the built-in writer on stdin and stdout
    #[arg(long, exclusive = true)]
    pub(crate) be_writer: bool,
    /// Run the built-in reader on stdin and stdout
    #[arg(long, exclusive = true)]
    pub(crate) be_reader: bool,
    #[command(flatten)]
    pub(crate) gate: auditline_gate::GateOptions,
}

impl ConformanceArgs {
    /// Uses the first `--writer`.
    pub(crate) fn build_settings(&self) -> Result<Settings> {
        let server = self.format_server();
        let command = match self.writer.iter().chain(&self.reader).chain(&server).next() {
            Some(command) if command != BUILT_IN || self.writer.is_empty() => CommandLine::parse(command)?,
            _ => {
                let executable = std::env::current_exe().context("cannot find the path of this executable")?;
                CommandLine::new(executable, ["conformance", "--be-writer"])
            }
        };
        let Self { timeout, fail_fast, trace, .. } = *self;
        let schemas = SchemaVerifier::load(&self.schemas)?;
        Ok(Settings { command, timeout, fail_fast, trace, keep: self.keep.clone(), schemas })
    }

    /// Returns `None` unless `--server` is a URL. No error contains a header's value.
    pub(crate) fn build_endpoint(&self) -> Result<Option<Endpoint>> {
        let Some(url) = self.get_server_url() else {
            let has_no_header = self.headers.is_empty() && self.environment_headers.is_empty();
            ensure!(has_no_header, "--header and --header-from-env apply only if --server is a URL");
            return Ok(None);
        };
        let mut headers = Vec::new();
        for header in &self.headers {
            let (name, value) = header.split_once(':').context("--header takes NAME:VALUE")?;
            headers.push((name.to_owned(), value.to_owned()));
        }
        for header in &self.environment_headers {
            let (name, variable) = header.split_once(':').context("--header-from-env takes NAME:VARIABLE")?;
            // `variable` is not shown, because it may be the value by mistake.
            let value = std::env::var(variable.trim()).ok();
            let value =
                value.with_context(|| format!("the environment variable for the header {name:?} is not set"))?;
            headers.push((name.to_owned(), value));
        }
        Endpoint::new(&url, &headers).map(Some)
    }

    fn get_server_url(&self) -> Option<Cow<'_, str>> {
        self.server.as_deref().map(OsStr::to_string_lossy).filter(|server| Endpoint::is_url(server))
    }

    /// Returns `--server` without the secrets of a URL.
    fn format_server(&self) -> Option<OsString> {
        let masked = self.get_server_url().map(|url| Endpoint::format_masked_url(&url).into());
        masked.or_else(|| self.server.clone())
    }

    /// Formats the command that runs only the case `id`, with the same result. It has a placeholder for each secret.
    pub(crate) fn format_rerun_command(&self, program: &[&str], id: &str) -> String {
        let timeout = (self.timeout != DEFAULT_TIMEOUT).then(|| self.timeout.as_secs_f64().to_string());
        let format_schema = |SchemaArgument { kind, path }: &_| format!("{}={}", kind.as_str(), path.display());
        let schemas: Vec<_> = self.schemas.iter().map(format_schema).collect();
        let mask_value = |header: &String| format!("{}:{REDACTED}", header.split(':').next().unwrap_or_default());
        let (server, headers) = (self.format_server(), Vec::from_iter(self.headers.iter().map(mask_value)));
        let options = [
            format_option("--writer", &self.writer),
            format_option("--reader", self.reader.as_slice()),
            format_option("--server", server.as_slice()),
            format_option("--header", &headers),
            format_option("--header-from-env", &self.environment_headers),
            format_option("--root", self.root.as_slice()),
            format_option("--calls", self.calls.as_slice()),
            format_option("--corpus", &self.corpus),
            format_option("--replay", &self.replay),
            format_option("--schema", &schemas),
            format_option("--timeout", timeout.as_slice()),
        ]
        .concat();
        let words = program.iter().copied().chain(["conformance"]).chain(options.iter().map(Cow::as_ref));
        join_words(words.chain(self.strict.then_some("--strict")).chain([id]))
    }
}

fn format_option<'a>(name: &'a str, values: &'a [impl AsRef<OsStr>]) -> Vec<Cow<'a, str>> {
    values.iter().flat_map(|value| [name.into(), value.as_ref().to_string_lossy()]).collect()
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    const ONE_DAY: f64 = 86_400.0;
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= ONE_DAY);
    seconds.map(Duration::from_secs_f64).ok_or("expected a number above 0, and at most 86400")
}
