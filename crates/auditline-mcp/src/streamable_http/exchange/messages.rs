//! Selects the messages of a response that can affect a run, and the connection that each belongs to.

use auditline::json::Json;

use super::Exchange;
use crate::embedded::ServerMessage;
use crate::message::{Message, get_members};
use crate::protocol::{ToolResult, meta, method};
use crate::streamable_http::outline::get_task_key;
use crate::tracker::visit_messages;

const MAX_ERROR_MESSAGE_BYTES: usize = 64 << 10;

impl Exchange {
    /// Queues `message` if it can affect a run, so that progress and log messages do not wait for the worker.
    pub(super) fn route_message(&mut self, message: ServerMessage) {
        let Some(mut response) = self.response.take() else { return };
        let json = match &message {
            ServerMessage::Complete(bytes) => bytes,
            ServerMessage::Oversized(line) => line.get_outline().unwrap_or_default(),
        };
        let (mut is_relevant, mut task_connection) = (false, None);
        visit_messages(json, |message| match message {
            Message::Response { id, reply } => {
                is_relevant = true;
                self.outline.request_ids.remove(&id);
                match reply {
                    Ok(result) => self.update_routes(&result),
                    Err(error) if !response.status.is_success() => {
                        let text = Some(error.message()).filter(|text| text.escaped().len() <= MAX_ERROR_MESSAGE_BYTES);
                        response.error_message = text.map(|text| text.decode().into_owned());
                    }
                    Err(_) => {}
                }
            }
            Message::Request { method, .. } => is_relevant |= method == method::ELICIT,
            Message::Notification { method, params } => {
                if method::TASK_STATUS_NOTIFICATIONS.iter().any(|name| method == *name) {
                    let key = get_task_key(&params).filter(|_| self.session.is_none());
                    task_connection = key.and_then(|key| self.router.lock_routes().tasks.refresh(key).cloned());
                    is_relevant |= task_connection.is_none();
                }
            }
        });
        match (message, task_connection) {
            (ServerMessage::Complete(bytes), Some(connection)) if !is_relevant => {
                response.task_notifications.push((connection, bytes));
            }
            (message, connection) if is_relevant || connection.is_some() => response.messages.push(message),
            _ => {}
        }
        self.response = Some(response);
    }

    /// Remembers the server and the task that `result` names.
    fn update_routes(&self, result: &Json<'_>) {
        let [metadata, server] = get_members(result, ["_meta", "serverInfo"]);
        let server = metadata.as_ref().and_then(|metadata| metadata.get(meta::SERVER_INFO)).or(server);
        let mut routes = self.router.lock_routes();
        if let Some(server) =
            server.filter(|it| routes.servers.get_mut(self.caller.path).is_none_or(|old| old.as_str() != it.as_str()))
        {
            routes.servers.insert(self.caller.path, server.into_owned());
        }
        if self.session.is_none() {
            let created_task = ToolResult::from_json(result).task.as_ref().and_then(get_task_key);
            let polled_task = self.outline.task_key.filter(|&key| routes.tasks.get_mut(key).is_none());
            created_task.or(polled_task).inspect(|&key| routes.tasks.insert(key, self.connection.clone()));
        }
    }
}
