//! A request-reply session with one writer or reader process.

use std::path::Path;
use std::time::Duration;

use auditline::json::{Json, Object, Text, Type};
use auditline_util::truncate_middle;

use crate::child::{Child, ChildError};
use crate::deserialize::from_json;
use crate::protocol::{ProtocolFailure, Reply};
use crate::resource_limits::{self, ResourceLimits};
use crate::settings::Settings;

pub struct Session<'a> {
    settings: &'a Settings,
    child: Option<Child>,
    last_id: u64,
    /// `writer` or `reader`, for messages.
    role: &'static str,
}

impl<'a> Session<'a> {
    pub fn start(settings: &'a Settings, role: &'static str, environment: &[(String, String)]) -> anyhow::Result<Self> {
        let child = Child::spawn(&settings.command, environment, settings.trace)?;
        Ok(Self { settings, child: Some(child), last_id: 0, role })
    }

    /// Like [`Self::send_request`], but a refusal is a protocol failure.
    pub fn request_success(&mut self, request: &Object<'_>) -> Result<Reply, ProtocolFailure> {
        self.post_request(request);
        self.receive_success(request)
    }

    /// Receives the reply to `request`, which was posted last. A refusal is a protocol failure.
    pub fn receive_success(&mut self, request: &Object<'_>) -> Result<Reply, ProtocolFailure> {
        let (reply, _) = self.receive_reply()?;
        if reply.ok {
            return Ok(reply);
        }
        let op = request.get("op").and_then(Json::into_text).unwrap_or_default();
        let mut failure = self.kill_with_failure(&format!("refused `{op}`"), None, false);
        failure.problem.detail = reply.error.map(|error| truncate_middle(&error).into()).or(failure.problem.detail);
        Err(failure)
    }

    /// Sends `request` with the next id, and returns its reply, both typed and as JSON.
    pub fn send_request(&mut self, request: &Object<'_>) -> Result<(Reply, Object<'static>), ProtocolFailure> {
        self.post_request(request);
        self.receive_reply()
    }

    /// Sends `request` with the next id, and does not wait for its reply.
    pub fn post_request(&mut self, request: &Object<'_>) {
        self.last_id += 1;
        let line = format_request(self.last_id, request);
        self.settings.trace_line('>', &line);
        self.child.iter().for_each(|child| child.send(&line));
    }

    fn receive_reply(&mut self) -> Result<(Reply, Object<'static>), ProtocolFailure> {
        let timeout = if self.last_id == 1 { self.settings.startup_timeout() } else { self.settings.timeout };
        let received = self.child.as_mut().ok_or(ChildError::Closed).and_then(|child| child.receive(timeout));
        let line = received.map_err(|error| {
            self.kill_with_failure(&error.to_string(), None, matches!(error, ChildError::Timeout(_)))
        })?;
        let line = String::from_utf8_lossy(&line);
        self.settings.trace_line('<', &line);
        // A process that could not parse the request does not know its id.
        let has_valid_id = |reply: &Reply| reply.id == Some(self.last_id) || !reply.ok && reply.id.unwrap_or(0) == 0;
        match parse_reply(&line) {
            Ok((reply, reply_json)) if has_valid_id(&reply) => Ok((reply, reply_json)),
            Ok(_) => Err(self.kill_with_failure("replied with the wrong `id`", Some(&line), false)),
            Err(predicate) => Err(self.kill_with_failure(&predicate, Some(&line), false)),
        }
    }

    /// Limits the process and its descendants. The error is a reason to skip the case.
    pub fn apply_limits(&self, limits: ResourceLimits, scratch: &Path) -> Result<(), String> {
        self.child.iter().try_for_each(|child| resource_limits::apply_limits(child.id(), limits, scratch))
    }

    /// See [`resource_limits::pin_to_cpu`].
    pub fn pin_to_cpu(&self, index: usize) {
        self.child.iter().for_each(|child| resource_limits::pin_to_cpu(child.id(), index));
    }

    /// Closes the process's stdin, and waits for it to exit.
    pub fn close(mut self) -> Result<(), ProtocolFailure> {
        match self.child.as_mut().map(|child| child.close(self.settings.timeout)) {
            Some(None) => Err(self.kill_with_failure("did not exit when its stdin closed", None, true)),
            _ => Ok(()),
        }
    }

    /// Closes stdin and waits up to a second before the kill, so that coverage tools can write their data.
    pub fn shut_down(mut self) {
        if let Some(child) = &mut self.child {
            child.close(Duration::from_secs(1));
        }
    }

    /// Kills the process. `predicate` follows "the writer" or "the reader" in the message; `line` is the invalid reply.
    pub fn kill_with_failure(&mut self, predicate: &str, line: Option<&str>, is_timeout: bool) -> ProtocolFailure {
        let mut failure =
            ProtocolFailure::kill_child(self.child.take(), format!("the {} {predicate}", self.role), is_timeout);
        if let Some(line) = line {
            let expected = format!(r#"{{"id":{},"ok":true,…}}"#, self.last_id);
            let found = if line.trim().is_empty() { "(a blank line)" } else { line };
            *failure.problem = failure.problem.with_expected(&expected).with_found(found);
        }
        failure
    }
}

/// Inserts `id` as the first member of `request`, which must not be empty.
pub fn format_request(id: u64, request: &Object<'_>) -> String {
    format!(r#"{{"id":{id},{}"#, &request.as_str()[1..])
}

/// The error is a predicate for [`Session::kill_with_failure`].
fn parse_reply(line: &str) -> Result<(Reply, Object<'static>), String> {
    let reply = Json::parse(line).ok().and_then(Object::new).filter(|reply| reply.get("ok").is_some());
    let mut reply = reply.ok_or("printed a line that is not a reply")?;
    // These fields are only displayed, so any JSON type is accepted.
    for key in ["error", "version"] {
        let other = reply.get(key).filter(|value| !matches!(value.kind(), Type::String | Type::Null));
        if let Some(text) = other.map(|value| Json::from(Text::from(value.as_str().to_owned()))) {
            reply.set(key, Some(&text));
        }
    }
    let invalid = |error: serde_json::Error| format!("gave an invalid reply: {}", truncate_middle(&error.to_string()));
    Ok((from_json(&reply).map_err(invalid)?, reply.into_owned()))
}
