//! When an exchange starts, continues or ends a session.

use auditline::Digest;
use http::{HeaderMap, StatusCode};

use super::Exchange;
use crate::bounded_map::Fingerprint;
use crate::embedded::AuditError;
use crate::session::EndReason;
use crate::streamable_http::headers;
use crate::streamable_http::router::SessionRoute;

impl Exchange {
    pub(super) fn mark_session_ending(&self, is_ending: bool) {
        if let Some(key) = self.session.filter(|_| self.is_delete)
            && let Some(route) = self.router.lock_routes().sessions.get_mut(key).filter(|it| it.caller == self.caller)
        {
            route.is_ending = is_ending;
        }
    }

    pub(super) fn is_session_ending(&self) -> bool {
        self.session.is_some_and(|key| self.router.lock_routes().sessions.get_mut(key).is_some_and(|it| it.is_ending))
    }

    /// If the client has ended the session, returns the operation that ends its calls.
    pub(super) fn update_session(
        &mut self,
        status: StatusCode,
        headers: &HeaderMap,
    ) -> Option<impl Future<Output = Result<(), AuditError>> + use<>> {
        let is_accepted = status.is_success() && self.is_forwarded;
        if is_accepted && self.router.has_sessions && !self.is_stateless_version {
            self.session = self.session.or(headers::get_session_id(headers).map(Fingerprint::new));
        }
        let key = self.session?;
        let sessions = &mut self.router.lock_routes().sessions;
        match sessions.get_mut(key).filter(|_| !self.outline.has_initialize) {
            Some(route) if self.is_delete && status.is_success() && route.caller.path == self.caller.path => {
                return Some(
                    sessions.remove(key)?.connection.close_with_reason(EndReason::ClientClosed).submit_async(),
                );
            }
            // Another path, or another user, gets 404 from a session that still exists.
            Some(route) if status == StatusCode::NOT_FOUND && route.caller == self.caller => drop(sessions.remove(key)),
            Some(route) if is_accepted && !self.outline.request_ids.is_empty() => route.caller = self.caller,
            None if is_accepted => {
                let id = headers::get_session_id(headers).filter(|_| self.outline.has_initialize);
                self.connection.open_http_session(id.map(|id| Digest::from_bytes(id).to_string().into()));
                sessions.insert(
                    key,
                    SessionRoute { connection: self.connection.clone(), caller: self.caller, is_ending: false },
                );
            }
            _ => {}
        }
        None
    }
}
