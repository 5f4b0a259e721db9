//! Runs the cases as a client, and polls the tree after each message from the server.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use auditline::Timestamp;
use auditline::json::Object;
use auditline_mcp::RequestId;

use super::call::{Case, HandshakeMode, Interruption, MIN_LARGE_CALL_BYTES, RecordExpectation, Step, ToolCall};
use super::client::{Client, LIST_TOOLS, RequestError, STATELESS_VERSION, ServerInfo, ServerMessage};
use super::http::credentials::{Credential, MIN_SECRET_BYTES};
use super::http::endpoint::Endpoint;
use super::http::exchange::ExchangeFailure;
use super::http::variation::CredentialKind;
use super::listing::ToolListing;
use super::log::{Caller, ExecutionLog, ObservedRecord, ReplyKind, SentCall, StepPosition};
use super::observer::{POLL_INTERVAL, RecordObserver};
use super::obstacle::{Obstacle, ObstacleKind};
use super::request::generate_id;
use super::transport::TransportError;
use crate::child::{self, ChildError};
use crate::driver::{MAX_PROTOCOL_FAILURES, MAX_TIMEOUTS};
use crate::protocol::StepError;
use crate::report::{Level, STOPPED_EARLY};
use crate::settings::Settings;
use crate::verify::tree::list_entries;

/// The timeout for an optional reply, after the server has replied to a later request.
const LATE_REPLY_TIMEOUT: Duration = Duration::from_secs(1);
/// The time for an HTTP request to reach the server, before another connection cancels it.
const DELIVERY_DELAY: Duration = Duration::from_millis(5);

pub struct CaseRunner<'a> {
    settings: &'a Settings,
    root: &'a Path,
    /// `None` for a server on stdio.
    endpoint: Option<&'a Endpoint>,
    tools: ToolListing,
    /// The open clients by index. Only an HTTP case has more than the first.
    clients: BTreeMap<usize, Client<'a>>,
    /// The handshake mode that a `connect` step has chosen for the current case.
    case_mode: Option<HandshakeMode>,
    /// The handshake mode of the first connection, and the duration of its startup.
    startup: (HandshakeMode, Duration),
    observer: RecordObserver,
    position: StepPosition,
    /// The index in the log of the first call of the open clients.
    first_call_index: usize,
    /// How long to wait for the open runs before the clients are closed.
    terminal_event_timeout: Duration,
    /// The id of a pending request whose reply proves that the server has read all earlier requests.
    barrier_id: Option<RequestId>,
    log: ExecutionLog<'a>,
}

impl<'a> CaseRunner<'a> {
    pub fn new(settings: &'a Settings, root: &'a Path, endpoint: Option<&'a Endpoint>) -> anyhow::Result<Self> {
        Ok(Self {
            settings,
            root,
            endpoint,
            tools: ToolListing::default(),
            clients: BTreeMap::new(),
            case_mode: None,
            startup: (HandshakeMode::Handshake, Duration::ZERO),
            observer: RecordObserver::new(root, endpoint.is_some())?,
            position: StepPosition::default(),
            first_call_index: 0,
            terminal_event_timeout: settings.timeout,
            barrier_id: None,
            log: ExecutionLog {
                is_shared: endpoint.is_some(),
                given_credentials: endpoint.map(Endpoint::list_credentials).unwrap_or_default(),
                ..ExecutionLog::default()
            },
        })
    }

    /// Opens the first client. `initialize` is tried first: some older servers exit on any other request, while a
    /// stateless server must reply to it with an error.
    pub fn start_server(&mut self) -> Result<ServerInfo, StepError> {
        let started_at = Instant::now();
        let mut handshake_mode = HandshakeMode::Handshake;
        match self.connect(0, handshake_mode, self.settings.startup_timeout()) {
            Err(StepError::Subject(refusal)) if refusal.problem.found.is_some() => {
                handshake_mode = HandshakeMode::Stateless;
                let connected = self.connect(0, handshake_mode, self.settings.timeout + started_at.elapsed());
                connected
                    .map_err(|error| if matches!(error, StepError::Subject(_)) { refusal.into() } else { error })?;
            }
            connected => connected?,
        }
        self.startup = (handshake_mode, started_at.elapsed());
        let timeout = self.settings.timeout;
        let server = self.get_client(0).fetch_server_info(timeout);
        let server = server.map_err(|error| self.abort_clients("`tools/list`", error))?;
        self.tools = server.tools.clone();
        Ok(server)
    }

    pub fn run_cases(mut self, cases: &'a [Case]) -> anyhow::Result<ExecutionLog<'a>> {
        self.poll_tree();
        let get_size = |entry: walkdir::DirEntry| entry.path().metadata().map_or(0, |metadata| metadata.len());
        self.log.existing_entries = list_entries(self.root).map(|(entry, file)| (file, get_size(entry))).collect();
        let (mut timeout_count, mut failure_count) = (0, 0);
        for (index, case) in cases.iter().enumerate() {
            let is_over_limit = timeout_count >= MAX_TIMEOUTS || failure_count >= MAX_PROTOCOL_FAILURES;
            let reason = if is_over_limit { Some(STOPPED_EARLY.to_owned()) } else { self.find_skip_reason(case) };
            if let Some(reason) = reason {
                self.log.skipped.insert(index, reason);
                continue;
            }
            self.position.case = Some(index);
            if let Err(error) = self.run_case(index, case) {
                let failure = error.into_failure()?;
                if case.level() == Level::Must {
                    timeout_count += usize::from(failure.is_timeout);
                    failure_count += 1;
                }
                self.log.problems.push((self.position, failure.into_problem(case.requirement)));
            }
            if case.body.has_own_clients() {
                self.close_clients();
            }
            self.case_mode = None;
            child::stop_if_interrupted()?;
        }
        self.close_clients();
        self.observer.finish_log(&mut self.log)?;
        Ok(self.log)
    }

    fn find_skip_reason(&self, case: &Case) -> Option<String> {
        let reason = case.body.0.iter().find_map(|step| match step {
            Step::Skip(reason) => Some(*reason),
            Step::Restart | Step::Unwritable(_) if self.endpoint.is_some() => {
                Some("it needs to restart the server, which a URL does not allow")
            }
            _ => None,
        });
        if case.body.tests_credential(CredentialKind::Given) && self.log.given_credentials.is_empty() {
            return Some(format!("neither --header nor the URL has a secret of {MIN_SECRET_BYTES} or more bytes"));
        }
        reason.map(str::to_owned).or_else(|| self.tools.find_collision(case))
    }

    fn run_case(&mut self, index: usize, case: &'a Case) -> Result<(), StepError> {
        for step in &case.body.0 {
            self.position.step += 1;
            if let Some(reason) = self.prepare_step(case, step)? {
                self.log.skipped.insert(index, reason);
                break;
            }
            self.run_step(step)?;
        }
        Ok(())
    }

    /// Opens the clients of `step`. Returns a skip reason if the server lacks a feature that the case needs.
    fn prepare_step(&mut self, case: &Case, step: &Step) -> Result<Option<String>, StepError> {
        match step {
            Step::Restart => {
                self.close_clients();
                // An older server may refuse `server/discover`, ignore it or exit.
                let connected = self.connect(0, HandshakeMode::Stateless, self.startup.1 * 2 + LATE_REPLY_TIMEOUT);
                connected.or_else(|error| error.into_failure().map(drop))?;
            }
            Step::Connect(mode) => {
                self.close_clients();
                self.case_mode = Some(*mode);
                match self.ensure_connected(0) {
                    Err(StepError::Subject(refusal)) if refusal.problem.found.is_some() && *mode != self.startup.0 => {
                        let version =
                            if *mode == HandshakeMode::Stateless { STATELESS_VERSION } else { "`initialize`" };
                        return Ok(Some(format!("the server does not support {version}")));
                    }
                    connected => connected?,
                }
            }
            Step::Calls(calls) => calls.iter().try_for_each(|call| self.ensure_connected(call.client_index))?,
            _ => {}
        }
        self.ensure_connected(0)?;
        let session_id = self.clients[&0].get_session_id();
        let tests_session_id = case.body.tests_credential(CredentialKind::SessionId);
        Ok(match session_id {
            None if tests_session_id || matches!(step, Step::Interrupt(_, Interruption::DeleteSession)) => {
                Some("the server has no sessions".to_owned())
            }
            Some(id) if tests_session_id && id.len() < MIN_SECRET_BYTES => {
                Some(format!("the session id has fewer than {MIN_SECRET_BYTES} bytes"))
            }
            _ => None,
        })
    }

    fn run_step(&mut self, step: &'a Step) -> Result<(), StepError> {
        let result = match step {
            Step::Calls(calls) => self.run_calls(calls),
            Step::Interrupt(call, interruption) => self.interrupt_call(call, *interruption),
            Step::Unwritable(calls) => return self.run_unwritable(calls),
            Step::Restart | Step::Connect(_) | Step::Skip(_) => Ok(()),
        };
        match (result, step) {
            (Err(TransportError::Child(ChildError::Exited(_) | ChildError::Closed)), Step::Calls(calls))
                if calls.iter().all(ToolCall::may_close_connection) =>
            {
                // The transport has rejected the message. A run that the server started must still have ended.
                let position = self.position;
                self.discard_clients(|sent| sent.position != position && sent.reply.is_none());
                Ok(())
            }
            (result, _) => result.map_err(|error| self.abort_step(error)),
        }
    }

    fn run_unwritable(&mut self, calls: &'a [ToolCall]) -> Result<(), StepError> {
        let first = self.log.sent.len();
        // The second attempt detects a server that stops auditing after its first failure.
        for call in calls.iter().flat_map(|call| [call; 2]) {
            self.ensure_connected(0)?;
            self.position.step += 1;
            let process_group = self.get_client(0).get_process_id().expect("the case is skipped without a process");
            let Some(obstacle) = Obstacle::create(self.root, &call.tool, process_group) else { continue };
            let index = self.send(call, Some(obstacle.kind()));
            let is_replied = |runner: &Self| runner.log.sent[index].reply.is_some();
            let result = self.wait_until(self.settings.timeout, is_replied);
            drop(obstacle);
            // A server may exit or wait instead of replying. Neither runs the tool.
            if result.is_err() {
                self.discard_clients(|sent| sent.reply.is_none());
                break;
            }
        }
        if self.log.sent.len() > first {
            // A server may refuse every call after one failed write.
            self.close_clients();
        }
        for call in calls {
            self.ensure_connected(0)?;
            self.position.step += 1;
            self.run_calls(std::slice::from_ref(call)).map_err(|error| self.abort_step(error))?;
        }
        Ok(())
    }

    fn get_client(&mut self, index: usize) -> &mut Client<'a> {
        self.clients.get_mut(&index).expect("each step opens its clients first")
    }

    fn ensure_connected(&mut self, index: usize) -> Result<(), StepError> {
        if self.clients.contains_key(&index) {
            return Ok(());
        }
        self.connect(index, self.case_mode.unwrap_or(self.startup.0), self.settings.startup_timeout())
    }

    fn connect(&mut self, index: usize, handshake_mode: HandshakeMode, timeout: Duration) -> Result<(), StepError> {
        if self.clients.is_empty() {
            self.first_call_index = self.log.sent.len();
        }
        let mut client = Client::open(self.settings, self.endpoint, handshake_mode)?;
        if let Err(error) = client.perform_handshake(timeout) {
            return Err(client.abort_with_failure("the handshake", error).into());
        }
        self.log.session_ids.extend(client.get_session_id().and_then(|id| Credential::new("the session id", id)));
        self.clients.insert(index, client);
        Ok(())
    }

    fn abort_clients(&mut self, operation: &str, error: RequestError) -> StepError {
        let client = std::mem::take(&mut self.clients).into_values().next().expect("a request has a client");
        client.abort_with_failure(operation, error).into()
    }

    fn run_calls(&mut self, calls: &'a [ToolCall]) -> Result<(), TransportError> {
        let (first, earlier_runs) = (self.log.sent.len(), self.observer.open_runs.clone());
        for call in calls {
            if call.awaits_start {
                self.send_and_await_start(call)?
            } else {
                self.send(call, None)
            };
        }
        let is_reply_optional = |call: &ToolCall| call.expectation != RecordExpectation::Required;
        // A server may handle the calls sequentially.
        let timeout = self.settings.timeout * calls.iter().filter(|call| call.is_listed).count().max(1) as u32;
        self.wait_until(timeout, |runner| {
            runner.log.sent[first..].iter().all(|sent| sent.is_settled() || is_reply_optional(sent.call))
        })?;
        if !calls.iter().any(is_reply_optional) {
            return Ok(());
        }
        self.await_barrier()?;
        // Over HTTP, the barrier may overtake the calls.
        let timeout = if self.endpoint.is_some() { timeout } else { LATE_REPLY_TIMEOUT };
        self.wait_at_most(timeout, |runner| runner.log.sent[first..].iter().all(SentCall::is_settled))?;
        if !self.log.sent[first..].iter().all(SentCall::is_answered) {
            self.observer.defer_runs(&earlier_runs);
        }
        Ok(())
    }

    fn interrupt_call(&mut self, call: &'a ToolCall, interruption: Interruption) -> Result<(), TransportError> {
        let index = if call.is_slow { self.send_and_await_start(call)? } else { self.send(call, None) };
        if self.endpoint.is_some() {
            thread::sleep(DELIVERY_DELAY);
        }
        if !self.log.sent[index].is_settled() {
            let id = self.log.sent[index].id.clone();
            self.log.sent[index].was_cancelled = self.get_client(0).interrupt_call(&id, interruption);
        }
        self.wait_until(self.settings.timeout, |runner| {
            runner.log.sent[index].was_cancelled || runner.log.sent[index].is_settled()
        })?;
        self.await_barrier()
    }

    fn send_and_await_start(&mut self, call: &'a ToolCall) -> Result<usize, TransportError> {
        let (record_count, index) = (self.log.observed.len(), self.send(call, None));
        let is_start = |observed: &ObservedRecord| observed.is_started() && observed.caller != Caller::Other;
        self.wait_until(self.settings.timeout, |runner| {
            runner.log.observed[record_count..].iter().any(is_start) || runner.log.sent[index].is_settled()
        })?;
        Ok(index)
    }

    /// Returns the index of the call in the log.
    fn send(&mut self, call: &'a ToolCall, obstacle: Option<ObstacleKind>) -> usize {
        let client = self.clients.get_mut(&call.client_index).expect("each step opens its clients first");
        let (id, at) = (call.id.clone().unwrap_or_else(generate_id), Timestamp::now());
        client.send_call(&id, call, &self.tools);
        self.log.sent.push(SentCall {
            call,
            position: self.position,
            id,
            has_ended: false,
            http_failure: None,
            identifies_client: client.is_identifiable(),
            protocol_version: client.protocol_version.clone(),
            at,
            reply: None,
            has_progress: false,
            obstacle,
            was_cancelled: false,
            was_aborted: false,
            record_count_when_running: None,
        });
        self.log.sent.len() - 1
    }

    fn await_barrier(&mut self) -> Result<(), TransportError> {
        let id = generate_id();
        self.get_client(0).send_request(&id, LIST_TOOLS, Object::default());
        self.barrier_id = Some(RequestId::from_json(&id));
        self.wait_until(self.settings.timeout, |runner| runner.barrier_id.is_none())
    }

    /// Like [`Self::wait_until`], but a timeout is not an error.
    fn wait_at_most(&mut self, timeout: Duration, is_done: impl Fn(&Self) -> bool) -> Result<(), TransportError> {
        match self.wait_until(timeout, is_done) {
            Err(TransportError::Timeout(_)) => Ok(()),
            result => result,
        }
    }

    fn wait_until(&mut self, timeout: Duration, is_done: impl Fn(&Self) -> bool) -> Result<(), TransportError> {
        let deadline = Instant::now() + timeout;
        let mut polled_at = Instant::now();
        for index in Vec::from_iter(self.clients.keys().copied()).into_iter().cycle() {
            if is_done(self) {
                break;
            }
            if Instant::now() >= deadline {
                return Err(TransportError::Timeout(timeout));
            }
            let message = self.get_client(index).receive_message()?;
            if !matches!(message, ServerMessage::Ignored) || polled_at.elapsed() >= POLL_INTERVAL {
                self.record_message(index, message)?;
                polled_at = Instant::now();
            }
        }
        Ok(())
    }

    fn record_message(&mut self, client_index: usize, message: ServerMessage) -> Result<(), TransportError> {
        let now = Timestamp::now();
        self.poll_tree();
        let (id, reply_kind, status) = match message {
            ServerMessage::Response(id, reply, status) => {
                (id.clone(), Some(ReplyKind::from_reply(&id, &reply, status)), status)
            }
            ServerMessage::Progress(id) => (id, None, None),
            ServerMessage::Unanswered(id, failure) => return self.record_failure(client_index, &id, failure),
            ServerMessage::Ignored => return Ok(()),
        };
        self.barrier_id.take_if(|barrier_id| *barrier_id == id);
        let may_be_unparsed = |call: &ToolCall| {
            call.expectation != RecordExpectation::Required || call.size_bytes() >= MIN_LARGE_CALL_BYTES
        };
        let is_addressed = |sent: &&mut SentCall<'_>| match reply_kind {
            Some(ReplyKind::Unparsed) => {
                sent.reply.is_none() && sent.position == self.position && may_be_unparsed(sent.call)
            }
            _ => sent.awaits_reply(client_index, &id),
        };
        if let Some(sent) = self.log.sent[self.first_call_index..].iter_mut().find(is_addressed) {
            // An error without an id may have been meant for another call of the step.
            if sent.reply.is_some() {
                sent.record_count_when_running = None;
            }
            sent.reply = reply_kind.map(|reply_kind| (reply_kind, now));
            sent.has_progress |= reply_kind.is_none();
            sent.http_failure =
                status.filter(|status| !status.is_success()).map(|status| format!("answered with HTTP {status}"));
            sent.record_count_when_running.get_or_insert(self.log.observed.len());
        }
        Ok(())
    }

    /// Fails if the request needed a response and the server gave none.
    fn record_failure(
        &mut self,
        client_index: usize,
        id: &RequestId,
        failure: ExchangeFailure,
    ) -> Result<(), TransportError> {
        let is_rejection = matches!(failure, ExchangeFailure::Rejected { .. });
        let mut needs_response = self.barrier_id.take_if(|barrier_id| barrier_id == id).is_some();
        let mut calls = self.log.sent[self.first_call_index..].iter_mut();
        if let Some(sent) = calls.find(|sent| sent.awaits_reply(client_index, id)) {
            (sent.has_ended, sent.http_failure) = (true, Some(failure.to_string()));
            sent.reply = is_rejection.then(|| (ReplyKind::Unparsed, Timestamp::now()));
            needs_response = !sent.was_cancelled && sent.call.expectation == RecordExpectation::Required;
        }
        let is_fatal = needs_response && !is_rejection || matches!(failure, ExchangeFailure::TooLarge);
        if is_fatal { Err(failure.into()) } else { Ok(()) }
    }

    fn poll_tree(&mut self) {
        self.observer.poll_tree(&mut self.log, self.position);
    }

    /// Waits for the terminal events of open runs, which may be written after the reply, and closes the clients.
    fn close_clients(&mut self) {
        let deadline = Instant::now() + self.settings.timeout;
        let _ = self.wait_until(self.terminal_event_timeout, |runner| runner.observer.open_runs.is_empty());
        if !self.observer.open_runs.is_empty() {
            self.terminal_event_timeout = self.terminal_event_timeout.min(LATE_REPLY_TIMEOUT * 2);
        }
        self.poll_tree();
        if !self.clients.is_empty() {
            std::mem::take(&mut self.clients).into_values().for_each(|client| client.close(self.settings.timeout));
            let deadline = deadline.max(Instant::now() + LATE_REPLY_TIMEOUT);
            self.observer.collect_last_records(&mut self.log, self.position, Some(deadline));
        }
    }

    fn abort_step(&mut self, error: TransportError) -> StepError {
        let failure = self.abort_clients("a request", RequestError::Transport(error));
        let position = self.position;
        self.discard_clients(|sent| sent.position == position || sent.reply.is_none());
        failure
    }

    /// Kills the server or disconnects from it. The calls that match `is_aborted` need no further record.
    fn discard_clients(&mut self, is_aborted: impl Fn(&SentCall<'_>) -> bool) {
        self.clients.clear();
        for sent in &mut self.log.sent[self.first_call_index..] {
            sent.was_aborted = is_aborted(sent);
        }
        self.observer.collect_last_records(&mut self.log, self.position, None);
    }
}
