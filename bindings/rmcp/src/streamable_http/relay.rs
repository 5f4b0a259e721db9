//! Passes a response to the client, each reply after its terminal event.

use std::sync::Arc;

use auditline_mcp::streamable_http::{Exchange, ExchangeEnd, Router};
use bytes::Bytes;
use http::Response;
use http_body_util::{BodyExt, Full};
use tokio::sync::mpsc;

use super::body::{ResponseBody, create_channel_body, read_body};
use crate::trail::AuditTrail;

/// What the exchanges of one service share. The trail is flushed only after the last of them has ended.
pub(super) struct ServiceState {
    pub router: Arc<Router>,
    pub trail: AuditTrail,
}

pub(super) struct Relay {
    pub exchange: Exchange,
    /// Dropped after `exchange`, which may end calls.
    pub _state: Arc<ServiceState>,
}

impl Relay {
    pub async fn record_response(mut self, response: Response<ResponseBody>) -> Response<ResponseBody> {
        let (parts, body) = response.into_parts();
        self.exchange.record_head(parts.status, &parts.headers).await;
        if self.exchange.is_event_stream() {
            let (sender, relayed_body) = create_channel_body();
            self.exchange.record_messages().await;
            tokio::spawn(self.relay_events(body, sender));
            return Response::from_parts(parts, relayed_body);
        }
        let Ok(body) = read_body(body, usize::MAX).await;
        self.record_chunk(&body).await;
        self.exchange.finish(ExchangeEnd::Complete).await;
        Response::from_parts(parts, Full::new(body).boxed())
    }

    /// Relays an event stream. A disconnect cancels a call, unless the client can resume the stream: then the tool
    /// keeps running, so the stream is read until the reply.
    async fn relay_events(mut self, mut body: ResponseBody, client: mpsc::Sender<Bytes>) {
        loop {
            let exchange = &self.exchange;
            let awaits_reply = exchange.is_pending() && (exchange.is_in_session() || exchange.is_resumable());
            let frame = tokio::select! {
                biased;
                () = client.closed(), if !awaits_reply => return,
                frame = body.frame() => frame,
            };
            let Some(Ok(frame)) = frame else { break };
            let chunk = frame.into_data().unwrap_or_default();
            self.record_chunk(&chunk).await;
            client.send(chunk).await.ok();
        }
        self.exchange.finish(ExchangeEnd::Complete).await;
    }

    async fn record_chunk(&mut self, chunk: &[u8]) {
        // rmcp's service has no `endpoint` event.
        self.exchange.parse_body(chunk).ok();
        self.exchange.record_messages().await;
    }
}
