//! Runs reader cases, one at a time.

use std::fs;

use anyhow::Context;
use auditline_check::requirement::READ_ONLY;
use auditline_util::truncate_middle;
use serde_json::json;

use super::corpus::{BUILT_IN, Case, Corpus, InputFile};
use super::{protocol, verifier};
use crate::deserialize::{from_json, parse_object};
use crate::driver::{AbortPolicy, CaseExecution, Target, build_report, fail_handshake};
use crate::protocol::{ProtocolFailure, Reply};
use crate::report::{ConformanceReport, Problem};
use crate::session::Session;
use crate::settings::{ScratchDirectory, Settings};

#[derive(Clone, Copy, Debug)]
pub struct ReaderTarget;

impl Target for ReaderTarget {
    type Body = InputFile;

    const CASE_EXTENSION: &str = "txt";
    const BUILT_IN_FILES: &[(&str, &str)] = BUILT_IN;

    fn parse_corpus(&self, name: &str, files: &[(String, String)]) -> anyhow::Result<Corpus> {
        Corpus::parse(name, files)
    }

    fn run(&self, settings: &Settings, corpus: &Corpus) -> anyhow::Result<ConformanceReport> {
        let scratch = ScratchDirectory::create(settings)?;
        let (reply, results) = match start_reader(settings)? {
            Ok((session, reply)) => {
                let mut session = Some(session);
                let results = AbortPolicy::new(settings).run_cases(
                    (1..).zip(&corpus.cases),
                    // The file name omits the case id, so that a reader cannot depend on it.
                    |_, number| Ok(Ok(format!("{}/{number}.jsonl", scratch.path))),
                    |case, path| run_case(settings, &mut session, case, path),
                )?;
                session.into_iter().for_each(Session::shut_down);
                (reply, results)
            }
            Err(failure) => (Reply::default(), fail_handshake("The reader answers `hello`", failure)),
        };
        build_report(reply.into_subject(&settings.command), &corpus.info, results)
    }
}

fn start_reader(settings: &Settings) -> anyhow::Result<Result<(Session<'_>, Reply), ProtocolFailure>> {
    let mut session = Session::start(settings, "reader", &[])?;
    let hello = parse_object(json!({"op": "hello", "protocol": protocol::VERSION}).to_string());
    Ok(session.request_success(&hello).map(|reply| (session, reply)))
}

/// A protocol failure leaves `session` empty, and the next case starts a new process.
fn run_case<'a>(
    settings: &'a Settings,
    session: &mut Option<Session<'a>>,
    case: &Case,
    path: &str,
) -> anyhow::Result<CaseExecution> {
    let bytes = case.encode_file();
    fs::write(path, &bytes).with_context(|| format!("cannot write {path}"))?;
    let running = match session.take() {
        Some(running) => Ok(running),
        None => start_reader(settings)?.map(|(started, _)| started),
    };
    let outcome = running.and_then(|mut running| {
        let problems = request_read(&mut running, case, path)?;
        *session = Some(running);
        Ok(problems)
    });
    let (has_protocol_failure, has_timeout) = (outcome.is_err(), matches!(&outcome, Err(error) if error.is_timeout));
    let mut problems = outcome.unwrap_or_else(|failure| vec![*failure.problem]);
    if !fs::read(path).is_ok_and(|current| current == bytes) {
        problems.push(Problem::new(READ_ONLY, "the reader changed the file"));
    }
    Ok(CaseExecution { result: case.evaluate(problems), has_protocol_failure, has_timeout })
}

fn request_read(session: &mut Session<'_>, case: &Case, path: &str) -> Result<Vec<Problem>, ProtocolFailure> {
    let kind = case.body.kind;
    let request = json!({"op": "read", "path": path, "kind": kind, "set": {protocol::get_edited_field(kind): verifier::EDITED_VALUE}});
    let (reply, reply_json) = session.send_request(&parse_object(request.to_string()))?;
    if !reply.ok {
        let problem = Problem::new(case.requirement, "the reader refused the whole file");
        return Ok(vec![problem.with_detail(truncate_middle(&reply.error.unwrap_or_default()))]);
    }
    let lines = reply_json.get("lines").ok_or_else(|| "`lines` is missing".to_owned());
    match lines.and_then(|lines| from_json::<Vec<_>>(&lines).map_err(|error| error.to_string())) {
        Ok(lines) => Ok(verifier::find_problems(case, &lines)),
        Err(error) => {
            let predicate = format!("gave an invalid reply: {}", truncate_middle(&error));
            Err(session.kill_with_failure(&predicate, Some(reply_json.as_str()), false))
        }
    }
}
