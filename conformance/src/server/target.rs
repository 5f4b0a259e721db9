//! Runs server cases: handshake, execution, then verification.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use auditline_util::escape_control_characters;

use super::call::Steps;
use super::calls_file::CallsFile;
use super::corpus::{BUILT_IN, Corpus};
use super::http::credentials::SecretMask;
use super::http::endpoint::Endpoint;
use super::results;
use super::runner::CaseRunner;
use crate::driver::{Target, build_report, fail_handshake};
use crate::report::{ConformanceReport, Problem, Subject};
use crate::settings::Settings;

#[derive(Clone, Debug)]
pub struct ServerTarget {
    /// The server's evidence root. Its existing content is neither changed nor verified.
    pub root: PathBuf,
    /// The calls to real tools, whose cases are added to the probes.
    pub calls: CallsFile,
    /// The server's URL. With it, [`Settings::command`] is not started.
    pub endpoint: Option<Endpoint>,
}

impl Target for ServerTarget {
    type Body = Steps;

    const CASE_EXTENSION: &str = "jsonl";
    const BUILT_IN_FILES: &[(&str, &str)] = BUILT_IN;

    fn parse_corpus(&self, name: &str, files: &[(String, String)]) -> anyhow::Result<Corpus> {
        Corpus::parse(name, files, &self.calls, &self.root, self.endpoint.is_some())
    }

    fn run(&self, settings: &Settings, corpus: &Corpus) -> anyhow::Result<ConformanceReport> {
        let result = self.run_unmasked(settings, corpus);
        let Some(mask) = self.endpoint.as_ref().map(Endpoint::get_mask) else { return result };
        result.map(|report| mask_report(report, mask)).map_err(|error| anyhow!(mask.mask_text(&format!("{error:#}"))))
    }
}

impl ServerTarget {
    fn run_unmasked(&self, settings: &Settings, corpus: &Corpus) -> anyhow::Result<ConformanceReport> {
        let endpoint = self.endpoint.as_ref();
        ensure!(self.root.is_dir() || !self.root.exists(), "the root {} is not a directory", self.root.display());
        let command = endpoint.map_or_else(|| settings.command.to_string(), Endpoint::to_string);
        let mut subject = Subject { name: command.clone(), command, ..Subject::default() };
        let existing_findings = results::list_findings(&self.root, endpoint.is_some())?;
        let existing_lines = settings.schemas.list_existing_lines(&self.root);
        let mut runner = CaseRunner::new(settings, &self.root, endpoint)?;
        let results = match runner.start_server() {
            Ok(server) => {
                subject.name = server.name.clone().unwrap_or(subject.name);
                subject.version = server.version.clone().unwrap_or_default();
                server.tools.check_listed_tools(&corpus.cases)?;
                let cases = server.tools.adapt_cases(&corpus.cases);
                let mut log = runner.run_cases(&cases)?;
                let mut results = results::build_results(&cases, &mut log, &self.root, &existing_findings)?;
                let records = log.observed.iter().map(|observed| &observed.written);
                results.extend(settings.schemas.evaluate_trail(records, &self.root, &existing_lines));
                results
            }
            Err(error) => {
                let failure = error.into_failure()?;
                crate::child::stop_if_interrupted()?;
                ensure!(endpoint.is_none(), describe_unusable_url(&subject.command, &failure.problem));
                fail_handshake("The server answers the handshake and lists its tools", failure)
            }
        };
        build_report(subject, &corpus.info, results)
    }
}

fn describe_unusable_url(url: &str, Problem { message, found, .. }: &Problem) -> String {
    let body =
        found.as_ref().filter(|body| !body.is_empty()).map(|body| format!(": {}", escape_control_characters(body)));
    format!(
        "cannot test {url}: {}{}. \
         --server takes the Streamable HTTP endpoint of a running MCP server, such as http://127.0.0.1:8000/mcp. \
         Redirects are not followed, and --header gives credentials.",
        escape_control_characters(message),
        body.unwrap_or_default(),
    )
}

/// Masks each text that may come from the server or its tree.
fn mask_report(mut report: ConformanceReport, mask: &SecretMask) -> ConformanceReport {
    let mut texts = vec![&mut report.subject.name, &mut report.subject.version];
    for problem in report.cases.iter_mut().flat_map(|case| &mut case.problems) {
        let Problem { message, request, file, field, expected, found, detail, .. } = problem;
        texts.extend([request, file, field, expected, found, detail].into_iter().flatten().chain([message]));
    }
    texts.into_iter().for_each(|text| *text = mask.mask_text(text));
    report
}
