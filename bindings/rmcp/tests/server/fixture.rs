//! The server under test, its requests, and the reader of its trail.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use auditline_rmcp::{Decision, ToolRun, Verdict};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CreateTaskResult, GetTaskParams,
    GetTaskResult, Implementation, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::task_manager::{TaskManager, TaskOptions};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(60);
pub const SESSION_VERSION: &str = "2025-11-25";
pub const STATELESS_VERSION: &str = "2026-07-28";

#[derive(Clone)]
pub struct TestServer {
    /// The tools `wait` and `task` each take one permit before they continue.
    pub permits: Arc<Semaphore>,
    call_count: Arc<AtomicUsize>,
    tasks: TaskManager,
}

impl TestServer {
    pub fn new() -> Self {
        Self { permits: Arc::new(Semaphore::new(0)), call_count: Arc::default(), tasks: TaskManager::new() }
    }

    pub fn get_call_count(&self) -> usize {
        self.call_count.load(Ordering::SeqCst)
    }

    /// Returns the run's id after a permit was added and a warning was recorded.
    async fn wait_and_warn(self, run: ToolRun) -> Result<CallToolResult, ErrorData> {
        self.permits.acquire().await.unwrap().forget();
        run.security(Verdict::new(Decision::Warning, "guard", "slow_call")).await?;
        Ok(CallToolResult::success(vec![ContentBlock::text(run.id().to_string())]))
    }
}

impl ServerHandler for TestServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("test-server", "1"))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.call_count.fetch_add(1, Ordering::SeqCst);
        let run = ToolRun::from_context(&context).unwrap();
        let text = request.arguments.as_ref().and_then(|arguments| arguments.get("text")?.as_str()).unwrap_or("");
        match &*request.name {
            "echo" => {}
            "fail" => return Ok(CallToolResult::error(vec![ContentBlock::text(text)]).into()),
            "panic" => panic!("the tool panics on purpose"),
            "block" => drop(run.security(Verdict::new(Decision::Blocked, "guard", "forbidden")).await?),
            "snapshot" => drop(run.snapshot(text).await?),
            "wait" => tokio::select! {
                result = self.clone().wait_and_warn(run) => return result.map(Into::into),
                () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
            },
            "ask" if request.input_responses.is_none() => {
                let question = json!({"method": "elicitation/create", "params": {
                    "message": "Continue?", "requestedSchema": {"type": "object", "properties": {}},
                }});
                let mut result = json!({"resultType": "input_required", "inputRequests": {"confirm": question}});
                if !text.is_empty() {
                    result["requestState"] = text.into();
                }
                return Ok(CallToolResponse::InputRequired(serde_json::from_value(result).unwrap()));
            }
            "ask" => {}
            "task" => {
                let waiting = self.clone().wait_and_warn(run);
                let task = self.tasks.spawn(TaskOptions::new(), |_| Box::pin(async { Ok(waiting.await?) }));
                return Ok(CreateTaskResult::new(task).into());
            }
            _ => return Err(ErrorData::invalid_params("unknown tool", None)),
        }
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }

    async fn get_task(&self, params: GetTaskParams, _: RequestContext<RoleServer>) -> Result<GetTaskResult, ErrorData> {
        self.tasks.get_task(&params.task_id).map(GetTaskResult::new)
    }
}

pub fn create_request(id: i32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn create_call(id: i32, tool: &str, text: &str) -> Value {
    create_request(id, "tools/call", json!({"name": tool, "arguments": {"text": text}}))
}

pub fn create_initialize(client_name: &str) -> Value {
    let client = json!({"name": client_name, "version": "1"});
    create_request(
        0,
        "initialize",
        json!({"protocolVersion": SESSION_VERSION, "capabilities": {}, "clientInfo": client}),
    )
}

pub fn create_cancellation(id: i32) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

/// Converts `request` to the protocol version without a handshake.
pub fn add_metadata(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
        "io.modelcontextprotocol/clientInfo": {"name": "stateless-client", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}},
    });
    request
}

pub async fn apply_timeout<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, future).await.expect("the test timed out")
}

pub async fn wait_until(mut condition: impl FnMut() -> bool) {
    apply_timeout(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

pub struct TestTrail(tempfile::TempDir);

impl TestTrail {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn get_ledger_path(&self, tool: &str) -> PathBuf {
        self.root().join(format!("audit/{tool}.jsonl"))
    }

    pub fn read_events(&self, tool: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.get_ledger_path(tool)).unwrap_or_default();
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the `started` and terminal events of the only run of `tool`.
    #[track_caller]
    pub fn read_run(&self, tool: &str) -> [Value; 2] {
        self.read_events(tool).try_into().unwrap()
    }

    /// Asserts that the trail passes `check --strict`, has no open run, and has `expected_run_count` runs.
    #[track_caller]
    pub fn assert_valid(&self, expected_run_count: u64) {
        let options = auditline_check::Options { at_rest: true, ..Default::default() };
        let report = auditline_check::check(&[self.root()], &options).unwrap();
        let findings: Vec<_> = report.findings.iter().map(|finding| &finding.message).collect();
        assert!(report.passes(true), "{findings:?}");
        assert_eq!(report.summary.runs, expected_run_count);
    }
}
