//! The steps of one request: check, read, record, forward, relay.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use auditline::record::extra::HttpRequest;
use auditline_mcp::embedded::{Auditor, CallContext, Delivery};
use auditline_mcp::streamable_http::{BufferLimits, Exchange, ExchangeEnd, LAST_EVENT_ID, Router};
use auditline_util::lock;
use http::{Method, Request, Response, StatusCode, Version};
use http_body_util::Full;
use hyper::body::Incoming;

use crate::actor::ActorReader;
use crate::guard::Guard;
use crate::headers::{prevent_smuggling, rewrite_request_headers, rewrite_response_headers};
use crate::options::ProxyOptions;
use crate::refusal::{Refusal, ResponseBody, create_json_response};
use crate::relay::{Relay, create_gateway_error, format_failure};
use crate::request_body::BodyReader;
use crate::upstream::{UpstreamClient, create_client, describe_cause};

/// A client can cause a warning with each request, so they are limited to one in this time.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Handler {
    pub options: ProxyOptions,
    guard: Guard,
    actor_reader: ActorReader,
    body_reader: BodyReader,
    router: Arc<Router>,
    client: UpstreamClient,
    last_warning_time: Mutex<Option<Instant>>,
}

impl Handler {
    pub fn new(options: ProxyOptions, auditor: Auditor) -> io::Result<Self> {
        let reply_limits = BufferLimits::new(options.limits.max_message_bytes, options.limits.max_total_bytes);
        Ok(Self {
            guard: Guard::new(&options)?,
            actor_reader: ActorReader::new(&options)?,
            body_reader: BodyReader::new(&options.limits),
            router: Arc::new(Router::new(auditor, reply_limits).with_blocking()),
            client: create_client(&options)?,
            last_warning_time: Mutex::default(),
            options,
        })
    }

    /// Dropping the future, or the response's body, closes the upstream's connection too.
    pub async fn handle_request(
        &self,
        request: Request<Incoming>,
        peer_address: IpAddr,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let (mut head, body) = request.into_parts();
        let upstream = &self.options.upstream;
        self.guard.check_request(&head)?;
        let body = self.body_reader.read_body(&mut head.headers, body).await?;
        let mut context = CallContext::default();
        context.actor = self.actor_reader.read_actor(&head.headers);
        context.http = Some(
            HttpRequest::new()
                .with_endpoint(Some(upstream.format_with_path(head.uri.path()).into()))
                .with_peer_address(Some(peer_address.to_string().into())),
        );
        // The record must describe the request as the server gets it.
        head.version = Version::HTTP_11;
        rewrite_request_headers(&mut head.headers, peer_address);
        prevent_smuggling(&mut head.headers, &body);
        upstream
            .address_request(&mut head)
            .map_err(|_| Refusal::new(StatusCode::URI_TOO_LONG, "its target is too long"))?;

        let mut exchange = Exchange::new(Arc::clone(&self.router), &head, &body);
        match exchange.record_request(&head, &body, context).await {
            Ok(Delivery::Forward(_)) => {}
            // Clients report a JSON-RPC error to their caller only if the status is a success.
            Ok(Delivery::Refuse(errors)) if errors.lines().count() == 1 => {
                return Ok(create_json_response(StatusCode::OK, errors));
            }
            _ => return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "its audit record could not be written")),
        }

        let may_be_legacy =
            head.method == Method::GET && !exchange.is_in_session() && !head.headers.contains_key(LAST_EVENT_ID);
        let (mut head, body) = match self.client.request(Request::from_parts(head, Full::new(body))).await {
            Ok(response) if response.status() != StatusCode::SWITCHING_PROTOCOLS => response.into_parts(),
            Ok(_) => return Ok(self.report_failure(exchange, "the server switched protocols").await),
            Err(error) if error.is_connect() => {
                return Ok(self.report_unreachable(exchange, &describe_cause(&error)).await);
            }
            Err(error) => return Ok(self.report_failure(exchange, &describe_cause(&error)).await),
        };
        head.version = Version::HTTP_11;
        rewrite_response_headers(&mut head.headers, upstream);
        Ok(Relay::start(exchange, head, body, may_be_legacy, self.options.limits.max_message_bytes).await)
    }

    pub fn emit_warning(&self, message: &str) {
        let mut last_time = lock(&self.last_warning_time);
        if last_time.is_none_or(|time| time.elapsed() >= WARNING_INTERVAL) {
            *last_time = Some(Instant::now());
            (self.options.record.warn)(message);
        }
    }

    async fn report_unreachable(&self, mut exchange: Exchange, cause: &str) -> Response<ResponseBody> {
        self.emit_warning(&format!("cannot connect to {}: {cause}", self.options.upstream));
        exchange.finish(ExchangeEnd::Unreachable(&format!("cannot connect to the server: {cause}"))).await;
        let message = format!("auditline cannot connect to the server, so the request was not sent: {cause}");
        create_gateway_error(&exchange, &message)
    }

    async fn report_failure(&self, mut exchange: Exchange, cause: &str) -> Response<ResponseBody> {
        self.emit_warning(&format!("a request to {} got no response: {cause}", self.options.upstream));
        exchange.finish(ExchangeEnd::Broken).await;
        create_gateway_error(&exchange, &format_failure(cause))
    }
}
