//! Runs one case: sends its requests, performs its actions, and passes each step to the verifier.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, iter, thread};

use anyhow::Context;
use auditline::Timestamp;
use auditline::json::{Json, Object, Text};

use super::action::Action;
use super::corpus::Case;
use super::protocol::{self, Reply, Request};
use super::script::{Concurrency, Exchange, Script, Step};
use super::verifier::Verifier;
use crate::deserialize::parse_object;
use crate::driver::CaseExecution;
use crate::protocol::{ProtocolFailure, StepError};
use crate::report::{Level, Problem};
use crate::resource_limits::ResourceLimits;
use crate::session::{Session, format_request};
use crate::settings::Settings;
use crate::verify::record::{CLOCK_TOLERANCE_US, TimeWindow};

/// Runs cases sequentially, and reuses the writer process between them.
pub struct CaseRunner<'a> {
    settings: &'a Settings,
    has_clock: bool,
    session: Option<Session<'a>>,
    /// The other processes of races. They are kept, because a writer may take seconds to start.
    peers: Vec<Session<'a>>,
    /// Whether the current case has set resource limits on the writer.
    has_limits: bool,
    /// The variables that the current case added to the writer's environment.
    environment: Vec<(String, String)>,
    /// Whether this process has received `open` for the current case's root.
    has_root: bool,
}

impl<'a> CaseRunner<'a> {
    pub fn new(settings: &'a Settings, has_clock: bool, session: Option<Session<'a>>) -> Self {
        Self {
            settings,
            has_clock,
            session,
            peers: Vec::new(),
            has_limits: false,
            environment: Vec::new(),
            has_root: false,
        }
    }

    pub fn run_case(&mut self, case: &Case, script: &Script) -> anyhow::Result<CaseExecution> {
        fs::create_dir_all(&script.directory).with_context(|| format!("cannot create {}", script.directory))?;
        let mut verifier = Verifier::new(script, case.requirement, &self.settings.schemas);
        let (mut has_protocol_failure, mut has_timeout) = (false, false);
        self.has_root = false;
        for step in &script.steps {
            let (outcome, exchange) = match step {
                Step::Action(action) => (self.run_action(action, Path::new(&script.directory), &mut verifier), None),
                Step::Request(exchange) => (self.send_request(exchange, &mut verifier), Some(&**exchange)),
                Step::Race(across, lanes) => (self.run_race(*across, lanes, &mut verifier), None),
            };
            if let Err(error) = outcome {
                let failure = error.into_failure().with_context(|| format!("cannot run the case `{}`", case.id))?;
                (self.session, self.peers) = (None, Vec::new());
                (has_protocol_failure, has_timeout) = (true, failure.is_timeout);
                verifier.abort_case(failure.into_problem(case.requirement), exchange);
            }
            // A flood counts as a crash, so that a writer that floods every tree aborts the suite before it fills the disk.
            if verifier.is_flooded() {
                (self.session, self.peers, has_protocol_failure) = (None, Vec::new(), true);
            }
            if verifier.is_decided() {
                break;
            }
        }
        let has_environment = !std::mem::take(&mut self.environment).is_empty();
        if !self.lift_limits(script) || has_environment {
            self.close_session();
        }
        if let Some(reason) = verifier.skip_reason {
            return Ok(CaseExecution { result: case.skip(reason), has_protocol_failure, has_timeout });
        }
        let mut problems = verifier.finish()?;
        let may_be_must = |problem: &Problem| problem.level == Level::Must || problem.otherwise_violated.is_some();
        for problem in problems.iter_mut().filter(|problem| case.body.advisory && may_be_must(problem)) {
            *problem = problem.clone().with_requirement(case.requirement);
        }
        let mut result = case.evaluate(problems);
        normalize_problems(&mut result.problems, &script.directory);
        Ok(CaseExecution { result, has_protocol_failure, has_timeout })
    }

    pub fn close_session(&mut self) {
        self.session.take().into_iter().chain(self.peers.drain(..)).for_each(Session::shut_down);
    }

    /// Returns false if the writer may still be limited.
    fn lift_limits(&mut self, script: &Script) -> bool {
        let lift = |session: &Session<'_>| session.apply_limits(ResourceLimits::default(), script.directory.as_ref());
        !std::mem::take(&mut self.has_limits) || self.session.iter().try_for_each(lift).is_ok()
    }

    fn send_request<'s>(&mut self, exchange: &'s Exchange, verifier: &mut Verifier<'s>) -> Result<(), StepError> {
        match &exchange.request {
            Request::Open(open) => {
                verifier.prepare_open(Path::new(&open.root)).context("cannot read the root")?;
                self.has_root = true;
            }
            Request::Start(_) => self.ensure_root(verifier)?,
            // Its `start` was refused, or the writer has ended it after a refused `finish`.
            _ if !verifier.is_open(&exchange.call) => return Ok(()),
            _ => {}
        }
        let before = Timestamp::now();
        let (reply, _) = self.get_session()?.send_request(&exchange.request_json)?;
        let window = self.get_time_window(exchange, before, Timestamp::now());
        if reply.ok {
            verifier.verify_success(exchange, window);
        } else {
            verifier.verify_refusal(exchange, window, &reply.error.unwrap_or_default());
        }
        Ok(())
    }

    fn run_race<'s>(
        &mut self,
        across: Concurrency,
        lanes: &'s [Vec<Exchange>],
        verifier: &mut Verifier<'s>,
    ) -> Result<(), StepError> {
        self.ensure_root(verifier)?;
        let before = Timestamp::now();
        match across {
            Concurrency::Threads => drop(self.get_session()?.request_success(&build_parallel_request(lanes))?),
            Concurrency::Processes => self.run_process_race(lanes, &verifier.root)?,
        }
        let after = Timestamp::now();
        let windows = lanes.iter().flatten().map(|exchange| (exchange, self.get_time_window(exchange, before, after)));
        verifier.verify_race(windows);
        Ok(())
    }

    /// Runs the lanes in lockstep: each process gets its next request at the same moment, once all have replied.
    fn run_process_race(&mut self, lanes: &[Vec<Exchange>], root: &Path) -> Result<(), StepError> {
        let pinned_count = self.peers.len();
        while self.peers.len() < lanes.len() - 1 {
            self.peers.push(Session::start(self.settings, "writer", &self.environment)?);
        }
        self.get_session()?;
        let peers = &mut self.peers[..lanes.len() - 1];
        request_in_lockstep(peers.iter_mut().zip(iter::repeat(&build_open_request(root))))?;
        // The scheduler tends to run the receiver of a request on the sender's CPU, so that the lanes would take turns.
        peers.iter().enumerate().skip(pinned_count).for_each(|(index, peer)| peer.pin_to_cpu(index));
        for index in 0..lanes.iter().map(Vec::len).max().unwrap_or(0) {
            let mut sessions: Vec<_> = self.session.iter_mut().chain(&mut *peers).zip(lanes).collect();
            // Each order gives the lanes other offsets.
            sessions.rotate_left(index / 2 % lanes.len());
            request_in_lockstep(
                sessions.into_iter().filter_map(|(session, lane)| Some((session, &lane.get(index)?.request_json))),
            )?;
        }
        Ok(())
    }

    fn run_action(&mut self, action: &Action, directory: &Path, verifier: &mut Verifier<'_>) -> Result<(), StepError> {
        match action {
            // A writer with `clock` gets the time from `now_us` instead.
            Action::Wait { .. } if self.has_clock => {}
            Action::Wait { ms } => thread::sleep(Duration::from_millis((*ms).into())),
            Action::Kill => {
                self.session = None;
                self.handle_process_exit(verifier);
            }
            Action::Restart { env } => {
                self.session.take().map_or(Ok(()), Session::close)?;
                self.close_session();
                self.environment.extend(env.clone());
                self.handle_process_exit(verifier);
            }
            Action::Limit { file_bytes, beyond, more_open_files } => {
                self.ensure_root(verifier)?;
                let base = beyond.as_ref().and_then(|path| directory.join(path).metadata().ok());
                let file_bytes = file_bytes.map(|bytes| bytes.saturating_add(base.map_or(0, |base| base.len())));
                let limits = ResourceLimits { file_bytes, more_open_files: *more_open_files };
                // The directories of all cases share this ancestor.
                let scratch = directory.ancestors().nth(2).unwrap_or(directory);
                self.has_limits = true;
                verifier.skip_reason = self.get_session()?.apply_limits(limits, scratch).err();
                verifier.record_file_size_limit(file_bytes);
            }
            _ => change_files(action, directory, verifier)?,
        }
        Ok(())
    }

    fn handle_process_exit(&mut self, verifier: &mut Verifier<'_>) {
        self.has_root = false;
        verifier.abandon_calls();
        verifier.expect_no_records(None);
        verifier.record_file_size_limit(None);
    }

    /// Sends `open` for the current root, unless this process has already received it.
    fn ensure_root(&mut self, verifier: &mut Verifier<'_>) -> Result<(), StepError> {
        if !std::mem::replace(&mut self.has_root, true) {
            let root = verifier.root.clone();
            verifier.prepare_open(&root).context("cannot read the root")?;
            open_root(self.get_session()?, &root)?;
            verifier.expect_no_records(None);
        }
        Ok(())
    }

    fn get_session(&mut self) -> anyhow::Result<&mut Session<'a>> {
        let session =
            self.session.take().map_or_else(|| Session::start(self.settings, "writer", &self.environment), Ok)?;
        Ok(self.session.insert(session))
    }

    fn get_time_window(&self, exchange: &Exchange, before: Timestamp, after: Timestamp) -> TimeWindow {
        if self.has_clock {
            exchange.now_us..=exchange.now_us
        } else {
            before.unix_micros() - CLOCK_TOLERANCE_US..=after.unix_micros() + CLOCK_TOLERANCE_US
        }
    }
}

/// Sends `open` for a root that no writer may refuse.
pub fn open_root(session: &mut Session<'_>, root: &Path) -> Result<Reply, ProtocolFailure> {
    session.request_success(&build_open_request(root))
}

fn build_open_request(root: &Path) -> Object<'static> {
    let root = Json::from(Text::from(root.to_string_lossy()));
    parse_object(format!(r#"{{"op":"open","protocol":{},"root":{root}}}"#, protocol::VERSION))
}

/// Sends each session its request, and only then waits for the replies.
fn request_in_lockstep<'r, 's: 'r>(
    requests: impl Iterator<Item = (&'r mut Session<'s>, &'r Object<'static>)>,
) -> Result<(), ProtocolFailure> {
    let mut requests: Vec<_> = requests.collect();
    requests.iter_mut().for_each(|(session, request)| session.post_request(request));
    requests.into_iter().try_for_each(|(session, request)| session.receive_success(request).map(drop))
}

/// Replaces the scratch path with `${dir}`, so that reports are reproducible.
fn normalize_problems(problems: &mut [Problem], directory: &str) {
    for Problem { request, expected, found, detail, .. } in problems {
        for text in [request, expected, found, detail].into_iter().flatten() {
            *text = text.replace(directory, "${dir}");
        }
    }
}

fn build_parallel_request(lanes: &[Vec<Exchange>]) -> Object<'static> {
    let format_lane = |lane: &Vec<Exchange>| {
        let requests: Vec<_> =
            (1..).zip(lane).map(|(id, exchange)| format_request(id, &exchange.request_json)).collect();
        format!("[{}]", requests.join(","))
    };
    let lanes: Vec<_> = lanes.iter().map(format_lane).collect();
    parse_object(format!(r#"{{"op":"parallel","lanes":[{}]}}"#, lanes.join(",")))
}

fn change_files(action: &Action, directory: &Path, verifier: &mut Verifier<'_>) -> anyhow::Result<()> {
    let paths: Vec<PathBuf> = action.list_paths().into_iter().map(|path| directory.join(path)).collect();
    verifier.prepare_file_changes(&paths);
    if verifier.is_decided() {
        return Ok(());
    }
    let result = action.change_files(directory);
    if cfg!(windows) && result.is_err() && matches!(action, Action::Remove { .. } | Action::Move { .. }) {
        verifier.skip_reason = Some("Windows cannot delete or move a file that the writer has open".to_owned());
        return Ok(());
    }
    let result = result.and_then(|()| paths.iter().try_for_each(|path| verifier.record_file_change(path)));
    result.with_context(|| format!("cannot change {}", action.list_paths().join(" or ")))
}
