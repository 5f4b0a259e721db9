//! One client's session, and its open exchanges. No call blocks for longer than the timeout, and dropping an
//! [`HttpTransport`] closes its connections.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use auditline_mcp::RequestId;
use ureq::Agent;
use ureq::http::Method;

use super::endpoint::Endpoint;
use super::exchange::{ByteBudget, Exchange, ExchangeEvent, SESSION_HEADER, send_request};
use super::request::HttpRequest;

/// Further requests are queued, because each open one has a thread and a file descriptor.
const MAX_OPEN_EXCHANGES: usize = 100;

pub struct HttpTransport<'a> {
    pub endpoint: &'a Endpoint,
    timeout: Duration,
    /// Whether the protocol version has sessions and resumable streams.
    has_sessions: bool,
    /// `None` until the handshake has ended.
    pub protocol_version: Option<String>,
    pub session_id: Option<String>,
    exchange_count: u64,
    open_exchanges: BTreeMap<u64, (Option<RequestId>, Agent)>,
    queued_exchanges: VecDeque<Exchange>,
    response_bytes: Arc<AtomicUsize>,
    sender: SyncSender<(u64, ExchangeEvent)>,
    receiver: Receiver<(u64, ExchangeEvent)>,
}

impl<'a> HttpTransport<'a> {
    /// `stateless_version` is the protocol version if it has no handshake.
    pub fn new(endpoint: &'a Endpoint, timeout: Duration, stateless_version: Option<&str>) -> Self {
        // The channel has no buffer, so a message stays in its exchange's byte budget until it is received.
        let (sender, receiver) = mpsc::sync_channel(0);
        Self {
            endpoint,
            timeout,
            has_sessions: stateless_version.is_none(),
            protocol_version: stateless_version.map(str::to_owned),
            session_id: None,
            exchange_count: 0,
            open_exchanges: BTreeMap::new(),
            queued_exchanges: VecDeque::new(),
            response_bytes: Arc::default(),
            sender,
            receiver,
        }
    }

    pub fn create_post(&self, body: String) -> HttpRequest {
        let mut request = HttpRequest { body: body.into(), ..self.create_request(Method::POST) };
        request.set_header("content-type", "application/json");
        request
    }

    fn create_request(&self, method: Method) -> HttpRequest {
        let mut request = HttpRequest { method, ..self.endpoint.create_request() };
        request.set_header("accept", "application/json, text/event-stream");
        for (name, value) in [("mcp-protocol-version", &self.protocol_version), (SESSION_HEADER, &self.session_id)] {
            value.iter().for_each(|value| request.set_header(name, value));
        }
        request
    }

    /// Never blocks. `id` is that of the JSON-RPC request in the body.
    pub fn start_exchange(&mut self, request: HttpRequest, id: Option<RequestId>) {
        self.exchange_count += 1;
        self.queued_exchanges.push_back(Exchange {
            number: self.exchange_count,
            agent: self.endpoint.create_agent(self.timeout, None),
            request,
            resumption: (self.has_sessions && id.is_some()).then(|| self.create_request(Method::GET)),
            id,
            events: self.sender.clone(),
            byte_budget: ByteBudget::new(&self.response_bytes),
        });
        self.start_queued_exchanges();
    }

    fn start_queued_exchanges(&mut self) {
        while self.open_exchanges.len() < MAX_OPEN_EXCHANGES
            && let Some(exchange) = self.queued_exchanges.pop_front()
        {
            self.open_exchanges.insert(exchange.number, (exchange.id.clone(), exchange.agent.clone()));
            thread::spawn(|| exchange.run());
        }
    }

    /// Waits for the head of the response, and returns whether its status is 2xx.
    pub fn await_success(&self, request: &HttpRequest) -> bool {
        let agent = self.endpoint.create_agent(self.timeout, Some(self.timeout));
        send_request(&agent, request).is_ok_and(|response| response.status().is_success())
    }

    /// Returns the next event within `timeout`, with the id of its exchange's JSON-RPC request.
    pub fn receive_event(&mut self, timeout: Duration) -> Option<(Option<RequestId>, ExchangeEvent)> {
        let (number, event) = self.receiver.recv_timeout(timeout).ok()?;
        let id = self.open_exchanges.get(&number)?.0.clone();
        match &event {
            ExchangeEvent::Head { session_id: Some(session_id), .. } if self.protocol_version.is_none() => {
                self.endpoint.get_mask().add_secret(session_id);
                self.session_id = Some(session_id.clone());
            }
            ExchangeEvent::End(_) => {
                self.open_exchanges.remove(&number);
                self.start_queued_exchanges();
            }
            _ => {}
        }
        Some((id, event))
    }

    /// Closes the connection of the request `id`.
    pub fn disconnect(&mut self, id: &RequestId) {
        let closed = self.open_exchanges.extract_if(.., |_, (other, _)| other.as_ref() == Some(id));
        closed.for_each(|(_, (_, agent))| agent.shutdown());
    }

    /// Returns whether there was a session and the server has deleted it. Later requests still have its id.
    pub fn delete_session(&self) -> bool {
        self.session_id.is_some() && self.await_success(&self.create_request(Method::DELETE))
    }
}

impl Drop for HttpTransport<'_> {
    fn drop(&mut self) {
        std::mem::take(&mut self.open_exchanges).into_values().for_each(|(_, agent)| agent.shutdown());
    }
}
