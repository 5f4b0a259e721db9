//! How the calls of an exchange end if its response has no reply.

use std::time::Duration;

use http::StatusCode;

use super::{Exchange, ExchangeEnd};
use crate::tracker::{Exception, ExchangeOutcome};

const NO_REPLY_REASON: &str = "the server's response ended with no reply to the call";

impl Exchange {
    pub(super) fn decide_outcome(&self, end: ExchangeEnd<'_>) -> ExchangeOutcome {
        let options = &self.router.auditor.get_options().tracker;
        let create_interruption = |reason, session_timeout| {
            let timeout = if self.session.is_some() { session_timeout } else { Duration::ZERO };
            ExchangeOutcome::Interrupted(reason, if self.is_resumable() { options.resume_timeout } else { timeout })
        };
        let status = self.response.as_ref().map(|response| response.status);
        match (end, status) {
            _ if !self.is_forwarded => {
                let kind = if self.is_disconnect_cancellation { "CancelledError" } else { "ConnectionClosed" };
                ExchangeOutcome::NotSent(create_exception(
                    kind,
                    "the call was not made: the client disconnected".into(),
                ))
            }
            (ExchangeEnd::Unreachable(cause), _) => ExchangeOutcome::NotSent(create_exception(
                "UpstreamUnreachable",
                format!("the call was not made: {cause}"),
            )),
            (_, Some(StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT)) => ExchangeOutcome::Interrupted(
                "a gateway in front of the server got no reply to the call",
                Duration::ZERO,
            ),
            (_, Some(status)) if !status.is_success() => ExchangeOutcome::Refused(self.describe_refusal(status)),
            (ExchangeEnd::Disconnected, _) if self.is_disconnect_cancellation && !self.is_resumable() => {
                ExchangeOutcome::Cancelled
            }
            // A client that cancels may close the response before it sends its notification.
            (ExchangeEnd::Disconnected, _) => create_interruption(
                "the client disconnected before the reply, and did not resume the stream",
                options.late_reply_timeout,
            ),
            (ExchangeEnd::Unreadable(reason), _) => ExchangeOutcome::Interrupted(reason, Duration::ZERO),
            _ if self.is_session_ending() => ExchangeOutcome::Closing(NO_REPLY_REASON, options.resume_timeout),
            (ExchangeEnd::Broken, _) => {
                create_interruption("the connection to the server failed before the reply", Duration::ZERO)
            }
            // The reply may come on the session's GET stream.
            (ExchangeEnd::Complete, Some(StatusCode::ACCEPTED)) => {
                create_interruption("the server accepted the call, and sent no reply", options.resume_timeout)
            }
            (ExchangeEnd::Complete, _) => create_interruption(NO_REPLY_REASON, Duration::ZERO),
        }
    }

    fn describe_refusal(&self, status: StatusCode) -> Exception {
        let code = status.as_u16();
        if status.is_redirection() {
            let message = format!("the server redirected the call with the status {code}; the client may repeat it");
            return create_exception("HttpRedirect", message);
        }
        let cause = self.response.as_ref().and_then(|response| response.error_message.as_ref());
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        create_exception(
            "HttpError",
            format!("the server responded with the status {status} and no reply to the call{cause}"),
        )
    }
}

fn create_exception(kind: &'static str, message: String) -> Exception {
    Exception { kind: kind.into(), message: message.into(), is_interrupt: false }
}
