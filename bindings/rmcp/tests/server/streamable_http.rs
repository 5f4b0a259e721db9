//! `audit_http`, called through its tower interface.

use std::sync::Arc;

use auditline_rmcp::{Actor, AuditedHttpService, IntoAuditTrail, audit_http};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use tower_service::Service;

use crate::fixture::*;

type HttpRequest = Request<Full<Bytes>>;
type HttpResponse = Response<BoxBody<Bytes, std::convert::Infallible>>;

struct Endpoint {
    service: AuditedHttpService<TestServer, LocalSessionManager>,
    server: TestServer,
}

impl Endpoint {
    fn new(trail: impl IntoAuditTrail, config: StreamableHttpServerConfig) -> Self {
        let server = TestServer::new();
        let shared_server = server.clone();
        let service = StreamableHttpService::new(move || Ok(shared_server.clone()), Arc::default(), config);
        Self { service: audit_http(service, trail).unwrap(), server }
    }

    fn send(&self, request: HttpRequest) -> impl Future<Output = HttpResponse> + use<> {
        let response = self.service.clone().call(request);
        async { apply_timeout(response).await.unwrap() }
    }

    async fn request(&self, request: HttpRequest) -> Value {
        read_reply(self.send(request).await).await
    }

    /// Returns the id of a new session.
    async fn initialize(&self, client_name: &str) -> String {
        let response = self.send(create_post(create_initialize(client_name))).await;
        let session_id = response.headers()["mcp-session-id"].to_str().unwrap().to_owned();
        read_reply(response).await;
        session_id
    }
}

fn create_post(body: impl ToString) -> HttpRequest {
    Request::post("/mcp")
        .header("host", "localhost")
        .header("accept", "application/json, text/event-stream")
        .header("content-type", "application/json")
        .header("mcp-protocol-version", SESSION_VERSION)
        .body(body.to_string().into())
        .unwrap()
}

fn set_header(mut request: HttpRequest, name: &'static str, value: &str) -> HttpRequest {
    request.headers_mut().insert(name, HeaderValue::from_str(value).unwrap());
    request
}

fn create_session_request(method: Method, session_id: &str, body: impl ToString) -> HttpRequest {
    let mut request = set_header(create_post(body), "mcp-session-id", session_id);
    *request.method_mut() = method;
    request
}

fn create_stateless_post(message: Value) -> HttpRequest {
    let message = add_metadata(message);
    let request = set_header(create_post(&message), "mcp-protocol-version", STATELESS_VERSION);
    let request = set_header(request, "mcp-method", message["method"].as_str().unwrap());
    match message["params"]["name"].as_str().or(message["params"]["taskId"].as_str()) {
        Some(name) => set_header(request, "mcp-name", name),
        None => request,
    }
}

/// Returns the message of a JSON response, or the last message of an event stream.
async fn read_reply(response: HttpResponse) -> Value {
    let body = apply_timeout(response.into_body().collect()).await.unwrap().to_bytes();
    let text = str::from_utf8(&body).unwrap();
    let json = text.lines().rev().find_map(|line| line.strip_prefix("data:")).unwrap_or(text);
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[tokio::test]
async fn sessions_with_equal_request_ids_get_their_own_runs() {
    let trail = TestTrail::new();
    let endpoint = Endpoint::new(trail.root(), Default::default());
    let mut responses = Vec::new();
    for client_name in ["first", "second", "third"] {
        let session_id = endpoint.initialize(client_name).await;
        let request = create_session_request(Method::POST, &session_id, create_call(1, "wait", ""));
        responses.push((client_name, endpoint.send(request).await));
    }
    let started_events = trail.read_events("wait");
    endpoint.server.permits.add_permits(3);
    for ((client_name, response), started) in responses.into_iter().zip(started_events) {
        assert_eq!(read_reply(response).await["result"]["content"][0]["text"], started["run_id"]);
        assert_eq!(started["client"]["name"], client_name);
        assert_eq!(started["server"]["name"], "test-server");
    }
    assert!(
        trail.read_events("wait")[3..].iter().all(|event| event["event"] == "completed" && event["doubt"].is_null())
    );
    trail.assert_valid(3);
}

#[tokio::test]
async fn stateless_calls_are_written_before_their_replies() {
    for json_response in [false, true] {
        let trail = TestTrail::new();
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false);
        let endpoint = Endpoint::new(trail.root(), config.with_json_response(json_response));
        endpoint.request(create_stateless_post(create_request(1, "server/discover", json!({})))).await;
        for (tool, expected_version, expected_event, request) in [
            ("echo", STATELESS_VERSION, "completed", create_stateless_post(create_call(1, "echo", ""))),
            ("panic", STATELESS_VERSION, "failed", create_stateless_post(create_call(1, "panic", ""))),
            ("block", SESSION_VERSION, "blocked", create_post(create_call(1, "block", ""))),
        ] {
            assert_eq!(endpoint.request(request).await["id"], 1);
            let [started, terminal] = trail.read_run(tool);
            assert_eq!(started["protocol_version"], expected_version);
            assert_eq!(started["server"]["name"], "test-server");
            assert_eq!(terminal["event"], expected_event);
        }
        trail.assert_valid(3);
    }
}

#[tokio::test]
async fn a_stateless_task_is_one_run() {
    let trail = TestTrail::new();
    let endpoint = Endpoint::new(trail.root(), Default::default());
    let task_id = endpoint.request(create_stateless_post(create_call(1, "task", ""))).await["result"]["taskId"].take();
    let poll = || endpoint.request(create_stateless_post(create_request(1, "tasks/get", json!({"taskId": task_id}))));
    assert_eq!(poll().await["result"]["status"], "working");
    endpoint.server.permits.add_permits(1);
    while poll().await["result"]["status"] == "working" {}
    let reply = poll().await;
    let [started, terminal] = trail.read_run("task");
    assert_eq!(reply["result"]["result"]["content"][0]["text"], started["run_id"]);
    assert_eq!(terminal["event"], "completed");
    trail.assert_valid(1);
}

#[tokio::test]
async fn a_stateless_retry_is_linked_only_by_its_request_state() {
    for state in [Some("step-2"), None] {
        let trail = TestTrail::new();
        let endpoint = Endpoint::new(trail.root(), Default::default());
        let mut call = create_call(1, "ask", state.unwrap_or_default());
        let reply = endpoint.request(create_stateless_post(call.clone())).await;
        assert_eq!(reply["result"]["resultType"], "input_required");
        call["params"]["inputResponses"] = json!({"confirm": {"action": "accept", "content": {}}});
        if let Some(state) = state {
            call["params"]["requestState"] = state.into();
        }
        assert_eq!(endpoint.request(create_stateless_post(call)).await["result"]["resultType"], "complete");
        let events = trail.read_events("ask");
        assert_eq!(events[2]["is_retry"], true);
        assert_eq!(events[2].get("retry_of"), state.map(|_| &events[0]["run_id"]));
        trail.assert_valid(2);
    }
}

#[tokio::test]
async fn a_disconnect_cancels_a_stateless_call() {
    // In 2026-07-28 rmcp holds the response's head until the first message. Otherwise the stream is open.
    for create_request in [create_stateless_post, create_post] {
        let trail = TestTrail::new();
        let endpoint =
            Endpoint::new(trail.root(), StreamableHttpServerConfig::default().with_legacy_session_mode(false));
        let client = tokio::spawn(endpoint.send(create_request(create_call(1, "wait", ""))));
        wait_until(|| endpoint.server.get_call_count() == 1).await;
        client.abort();
        drop(client);
        wait_until(|| trail.read_events("wait").len() == 2).await;
        assert_eq!(trail.read_run("wait")[1]["error"]["type"], "CancelledError");
        trail.assert_valid(1);
    }
}

#[tokio::test]
async fn a_call_in_a_session_survives_a_disconnect() {
    for resumes_before_reply in [false, true] {
        let trail = TestTrail::new();
        let endpoint = Endpoint::new(trail.root(), Default::default());
        let session_id = endpoint.initialize("client").await;
        let response =
            endpoint.send(create_session_request(Method::POST, &session_id, create_call(1, "wait", ""))).await;
        let priming_event = response.into_body().frame().await.unwrap().unwrap().into_data().unwrap();
        let event_id = str::from_utf8(&priming_event).unwrap().lines().find_map(|line| line.strip_prefix("id: "));
        let resume =
            set_header(create_session_request(Method::GET, &session_id, ""), "last-event-id", event_id.unwrap());
        if !resumes_before_reply {
            endpoint.server.permits.add_permits(1);
            wait_until(|| trail.read_events("wait").len() == 2).await;
        }
        let response = endpoint.send(resume).await;
        endpoint.server.permits.add_permits(1);
        let reply = read_reply(response).await;
        let [started, terminal] = trail.read_run("wait");
        assert_eq!(reply["result"]["content"][0]["text"], started["run_id"]);
        assert_eq!(terminal["event"], "completed");
        trail.assert_valid(1);
    }
}

#[tokio::test]
async fn deleting_a_session_ends_its_calls() {
    let trail = TestTrail::new();
    let endpoint = Endpoint::new(trail.root(), Default::default());
    let session_id = endpoint.initialize("client").await;
    let post = |message| endpoint.send(create_session_request(Method::POST, &session_id, message));
    let _responses = [post(create_call(1, "wait", "")).await, post(create_call(2, "wait", "")).await];
    assert_eq!(post(create_cancellation(1)).await.status(), StatusCode::ACCEPTED);
    assert!(endpoint.send(create_session_request(Method::DELETE, &session_id, "")).await.status().is_success());
    let error_types: Vec<_> =
        trail.read_events("wait")[2..].iter().map(|event| event["error"]["type"].clone()).collect();
    assert_eq!(error_types, ["CancelledError", "OutcomeUnknown"]);
    trail.assert_valid(2);
}

#[tokio::test]
async fn calls_that_rmcp_rejects_are_recorded() {
    let trail = TestTrail::new();
    let endpoint = Endpoint::new(trail.root(), StreamableHttpServerConfig::default().with_max_request_body_bytes(1000));
    let session_id = endpoint.initialize("client").await;
    let create_post = |body: String| create_session_request(Method::POST, &session_id, body);
    let format_call = |id, tool| create_call(id, tool, "").to_string();
    for (tool, expected_status, request) in [
        ("array", 200, create_post(format_call(1, "array").replace(r#"{"text":""}"#, "[1]"))),
        ("nan", 400, create_post(format_call(2, "nan").replace(r#""""#, "NaN"))),
        ("batch", 400, create_post(format!("[{}]", format_call(3, "batch")))),
        ("host", 403, set_header(create_post(format_call(4, "host")), "host", "example.com")),
        ("session", 404, set_header(create_post(format_call(5, "session")), "mcp-session-id", "unknown")),
    ] {
        let response = endpoint.send(request).await;
        assert_eq!(response.status(), expected_status, "{tool}");
        response.into_body().collect().await.unwrap();
        assert_eq!(trail.read_run(tool)[1]["event"], "failed", "{tool}");
    }
    let oversized = create_post(create_call(6, "echo", &"x".repeat(1000)).to_string());
    assert_eq!(endpoint.send(oversized).await.status(), StatusCode::PAYLOAD_TOO_LARGE);
    assert_eq!(endpoint.server.get_call_count(), 0);
    trail.assert_valid(5);
}

#[tokio::test]
async fn a_call_that_cannot_be_recorded_does_not_run() {
    let trail = TestTrail::new();
    std::fs::create_dir_all(trail.get_ledger_path("echo")).unwrap();
    let endpoint = Endpoint::new(trail.root(), Default::default());
    let reply = endpoint.request(create_stateless_post(create_call(7, "echo", ""))).await;
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(7), &json!(-32603)));
    assert_eq!(endpoint.server.get_call_count(), 0);
}

#[tokio::test]
async fn the_actor_comes_from_the_http_request() {
    let trail = TestTrail::new();
    let audit_trail = trail.root().into_audit_trail().unwrap().with_actor(|call| {
        let user = call.http.unwrap().headers.get("x-user").ok_or("no user")?;
        Ok(Actor::new().with_id(Some(user.to_str()?.to_owned().into())))
    });
    let endpoint = Endpoint::new(audit_trail, Default::default());
    endpoint.request(set_header(create_stateless_post(create_call(1, "echo", "")), "x-user", "ada")).await;
    assert_eq!(trail.read_run("echo")[0]["actor"], json!({"id": "ada"}));

    let reply = endpoint.request(create_stateless_post(create_call(1, "block", ""))).await;
    assert_eq!(reply["error"], json!({"code": -32603, "message": "Internal error"}));
    assert_eq!(trail.read_run("block")[1]["error"], json!({"type": "ContextError", "message": "no user"}));
    assert_eq!(endpoint.server.get_call_count(), 1);
    trail.assert_valid(2);
}

#[tokio::test]
async fn credentials_of_the_http_request_are_redacted() {
    let trail = TestTrail::new();
    let endpoint = Endpoint::new(trail.root(), Default::default());
    let session_id = endpoint.initialize("client").await;
    let secrets = ["Zq81mPx0Ld72kVw9", "Hn53tBy8Rc41sJe6", "Wk27dFu9Xa64gMo3", &session_id];
    let text = format!("visible {}", secrets.join(" and "));
    let request = create_session_request(Method::POST, &session_id, create_call(1, "fail", &text));
    let request = set_header(request, "authorization", &format!("Bearer {}", secrets[0]));
    let mut request = set_header(request, "cookie", &format!("theme=dark; sid={}", secrets[1]));
    *request.uri_mut() = format!("/mcp?access_token={}", secrets[2]).parse().unwrap();
    assert_eq!(endpoint.request(request).await["result"]["content"][0]["text"], text);

    let ledger = std::fs::read_to_string(trail.get_ledger_path("fail")).unwrap();
    assert!(ledger.contains("visible") && !secrets.iter().any(|secret| ledger.contains(secret)), "{ledger}");
    trail.assert_valid(1);
}
