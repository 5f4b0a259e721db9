//! The tower service, which assigns each request to a connection and decides whether rmcp gets it.

use std::convert::Infallible;
use std::fmt::Display;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use auditline_mcp::embedded::AuditError;
use auditline_mcp::streamable_http::{BufferLimits, Exchange, Router};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use rmcp::ServerHandler;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpService;
use rmcp::transport::common::http_header::JSON_MIME_TYPE;
use rmcp::transport::streamable_http_server::SessionManager;

use super::body::{ResponseBody, read_body};
use super::relay::{Relay, ServiceState};
use crate::call_info::CallInfo;
use crate::dispatch::Dispatch;
use crate::trail::IntoAuditTrail;

/// Records the tool calls of `service`, with or without sessions, in `trail`.
///
/// A call reaches the service only after its `started` event is synced, and is refused if that fails. A reply is sent
/// after its terminal event is written.
pub fn audit_http<S, M>(
    service: StreamableHttpService<S, M>,
    trail: impl IntoAuditTrail,
) -> Result<AuditedHttpService<S, M>, AuditError> {
    let trail = trail.into_audit_trail()?;
    // A reply comes from this process, which already holds all of it.
    let router = Router::new(trail.get_auditor().clone(), BufferLimits::new(usize::MAX, usize::MAX));
    let state = ServiceState { router: Arc::new(router.with_sessions(service.config.legacy_session_mode)), trail };
    Ok(AuditedHttpService { inner: Arc::new(service), state: Arc::new(state) })
}

/// The tower service that [`audit_http`] returns. It replaces the `StreamableHttpService` in a router.
pub struct AuditedHttpService<S, M> {
    inner: Arc<StreamableHttpService<S, M>>,
    state: Arc<ServiceState>,
}

impl<S, M> Clone for AuditedHttpService<S, M> {
    fn clone(&self) -> Self {
        Self { inner: Arc::clone(&self.inner), state: Arc::clone(&self.state) }
    }
}

impl<S: ServerHandler, M: SessionManager> AuditedHttpService<S, M> {
    /// Handles one request, like `StreamableHttpService::handle`.
    pub async fn handle<B>(&self, request: Request<B>) -> Response<ResponseBody>
    where
        B: Body<Error: Display> + Send + 'static,
    {
        let (mut parts, body) = request.into_parts();
        let max_bytes = self.inner.config.max_request_body_bytes;
        let body = match parts.method {
            Method::POST => match read_body(body, max_bytes).await {
                Ok(body) => body,
                Err(error) => return create_error_response(format!("Failed to read request body: {error}")),
            },
            _ => Bytes::new(),
        };
        if body.len() > max_bytes {
            // rmcp discards the body unparsed.
            return self.inner.handle(Request::from_parts(parts, Full::new(body))).await;
        }

        let mut exchange = Exchange::new(Arc::clone(&self.state.router), &parts, &body);
        exchange.cancel_on_stateless_disconnect();
        match self.record_request(&mut exchange, &parts, &body).await {
            Dispatch::Forward(Some(run)) => drop(parts.extensions.insert(run)),
            Dispatch::Forward(None) => {}
            Dispatch::Reject(reply) => return create_rejection_response(reply),
        }
        let response = self.inner.handle(Request::from_parts(parts, Full::new(body))).await;
        Relay { exchange, _state: Arc::clone(&self.state) }.record_response(response).await
    }

    async fn record_request(&self, exchange: &mut Exchange, parts: &Parts, body: &Bytes) -> Dispatch {
        // This is rmcp's own parser, so that the server's functions see every call that can run.
        let parse_message = || serde_json::from_slice::<ClientJsonRpcMessage>(body).ok();
        let message = self.state.trail.has_context_functions().then(parse_message).flatten();
        let call = message.as_ref().and_then(|message| CallInfo::from_message(message, Some(parts)));
        let context = self.state.trail.create_context(call);
        let request_id = match message {
            Some(JsonRpcMessage::Request(request)) => Some(request.id),
            _ => None,
        };
        Dispatch::from_delivery(exchange.record_request(parts, body, context).await, request_id)
    }
}

impl<B, S, M> tower_service::Service<Request<B>> for AuditedHttpService<S, M>
where
    B: Body<Data: Send, Error: Display> + Send + 'static,
    S: ServerHandler,
    M: SessionManager,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move { Ok(service.handle(request).await) })
    }
}

fn create_rejection_response(reply: Option<Box<ServerJsonRpcMessage>>) -> Response<ResponseBody> {
    let Some(json) = reply.and_then(|reply| serde_json::to_vec(&reply).ok()) else {
        return create_error_response("The message could not be recorded".to_owned());
    };
    let mut response = Response::new(Full::from(json).boxed());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON_MIME_TYPE));
    response
}

fn create_error_response(text: String) -> Response<ResponseBody> {
    let mut response = Response::new(Full::from(text).boxed());
    *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    response
}
