//! Audits a transport. Unlike a `Service`, it also sees the calls that rmcp rejects before any handler runs.

use std::collections::VecDeque;
use std::pin::Pin;

use auditline_mcp::embedded::{AuditError, Connection};
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::{IntoTransport, Transport};
use tokio::task::JoinHandle;

use crate::call_info::CallInfo;
use crate::dispatch::Dispatch;
use crate::trail::{AuditTrail, IntoAuditTrail};

/// Reading pauses while this many messages wait for the audit worker. Their calls can share one sync.
const MAX_PENDING_MESSAGES: usize = 256;
/// Reading also pauses while the JSON text of the waiting messages has this many bytes.
const MAX_PENDING_BYTES: usize = 16 << 20;

/// Records the tool calls on `transport`, which is anything that `ServiceExt::serve` accepts, in `trail`.
///
/// A call reaches the server only after its `started` event is synced, and is refused if that fails. A reply is sent
/// after its terminal event is written, provided that the transport's `send` future does nothing until it is polled,
/// as is true of rmcp's own transports.
pub fn audit_transport<T, E, A>(
    transport: T,
    trail: impl IntoAuditTrail,
) -> Result<impl Transport<RoleServer, Error = E> + 'static, AuditError>
where
    T: IntoTransport<RoleServer, E, A>,
    E: std::error::Error + Send + Sync + 'static,
{
    let trail = trail.into_audit_trail()?;
    let connection = trail.connect();
    connection.open_session();
    Ok(AuditedTransport {
        inner: transport.into_transport(),
        pending: VecDeque::new(),
        pending_bytes: 0,
        has_input_ended: false,
        rejection_task: None,
        connection,
        trail,
    })
}

/// rmcp drops the future of `receive` whenever it has other work, so all progress is stored here.
struct AuditedTransport<T> {
    inner: T,
    pending: VecDeque<PendingMessage>,
    pending_bytes: usize,
    has_input_ended: bool,
    /// Sends the reply to a rejected message. It is a task because it may hold the lock of the inner transport.
    rejection_task: Option<JoinHandle<()>>,
    connection: Connection,
    trail: AuditTrail,
}

struct PendingMessage {
    message: ClientJsonRpcMessage,
    size_bytes: usize,
    dispatch: Pin<Box<dyn Future<Output = Dispatch> + Send>>,
}

impl<T: Transport<RoleServer>> AuditedTransport<T> {
    fn submit_message(&mut self, message: ClientJsonRpcMessage) {
        let json = serde_json::to_vec(&message).expect("a message that was parsed from JSON is serializable");
        let size_bytes = json.len();
        let request_id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let context = self.trail.create_context(CallInfo::from_message(&message, None));
        let delivery = self.connection.receive(json, context).submit_async();
        let dispatch = Box::pin(async { Dispatch::from_delivery(delivery.await, request_id) });
        self.pending_bytes += size_bytes;
        self.pending.push_back(PendingMessage { message, size_bytes, dispatch });
    }

    /// Removes the oldest pending message, and returns it unless `dispatch` rejects it.
    fn apply_dispatch(&mut self, dispatch: Dispatch) -> Option<ClientJsonRpcMessage> {
        let PendingMessage { mut message, size_bytes, .. } = self.pending.pop_front()?;
        self.pending_bytes -= size_bytes;
        match dispatch {
            Dispatch::Forward(run) => {
                run.into_iter().for_each(|run| message.insert_extension(run));
                Some(message)
            }
            Dispatch::Reject(reply) => {
                let sending = self.inner.send(*reply?);
                self.rejection_task = Some(tokio::spawn(async { drop(sending.await) }));
                None
            }
        }
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for AuditedTransport<T> {
    type Error = T::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        // The inner transport reports a message that cannot be serialized.
        let recording = serde_json::to_vec(&message).ok().map(|json| self.connection.send(json).submit_async());
        let sending = self.inner.send(message);
        async move {
            // The tool has run, so its reply is sent even if the write failed. The core retries the write.
            if let Some(recording) = recording {
                recording.await.ok();
            }
            sending.await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(task) = &mut self.rejection_task {
                task.await.ok();
                self.rejection_task = None;
            }
            let has_capacity = self.pending.len() < MAX_PENDING_MESSAGES && self.pending_bytes < MAX_PENDING_BYTES;
            let oldest = self.pending.front_mut();
            tokio::select! {
                biased;
                Some(dispatch) = async { Some(oldest?.dispatch.as_mut().await) } => {
                    if let Some(message) = self.apply_dispatch(dispatch) {
                        return Some(message);
                    }
                }
                message = self.inner.receive(), if has_capacity && !self.has_input_ended => match message {
                    Some(message) => self.submit_message(message),
                    None => self.has_input_ended = true,
                },
                else => return None,
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.rejection_task.take().into_iter().for_each(|task| task.abort());
        self.connection.close().submit_async().await.ok();
        self.trail.prepare_drop().await;
        self.inner.close().await
    }
}
