//! The decision whether a client message reaches the server.

use auditline_mcp::embedded::{AuditError, Delivery};
use rmcp::ErrorData;
use rmcp::model::{RequestId, ServerJsonRpcMessage};

use crate::tool_run::ToolRun;

pub(crate) enum Dispatch {
    /// Pass the message to the server, with its run if it is a tool call.
    Forward(Option<ToolRun>),
    /// Drop the message, and send this reply if there is one.
    Reject(Option<Box<ServerJsonRpcMessage>>),
}

impl Dispatch {
    pub fn from_delivery(delivery: Result<Delivery, AuditError>, request_id: Option<RequestId>) -> Self {
        let reply = match delivery {
            Ok(Delivery::Forward(run)) => return Self::Forward(run.map(ToolRun::new)),
            Ok(Delivery::Refuse(lines)) => lines.lines().next().and_then(|line| serde_json::from_str(line).ok()),
            Err(_) => request_id
                .map(|id| ServerJsonRpcMessage::error(ErrorData::internal_error("Internal error", None), Some(id))),
        };
        Self::Reject(reply.map(Box::new))
    }
}
