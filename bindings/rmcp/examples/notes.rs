//! An audited stdio server that reads notes from files. Its argument is the root of the trail.
//!
//! `calls.json` lists calls for `auditline conformance --server`, with paths relative to the repository's root.

use std::path::{Component, PathBuf};
use std::time::Duration;

use auditline_rmcp::{Decision, ToolRun, Verdict, audit_transport};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ErrorData, ServiceExt, schemars, tool, tool_router, transport::stdio};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NoteArguments {
    path: PathBuf,
}

struct Notes;

#[tool_router(server_handler)]
impl Notes {
    #[tool(description = "Returns the server's version")]
    fn get_version(&self) -> String {
        env!("CARGO_PKG_VERSION").to_owned()
    }

    #[tool(description = "Returns a note from below the working directory")]
    async fn read_note(&self, Parameters(note): Parameters<NoteArguments>, run: ToolRun) -> Result<String, ErrorData> {
        if !note.path.components().all(|component| matches!(component, Component::Normal(_))) {
            run.security(Verdict::new(Decision::Blocked, "path_guard", "path_traversal")).await?;
            return Err(ErrorData::invalid_params("`path` must be below the working directory", None));
        }
        // Reading the stored copy guarantees that the snapshot has the returned bytes.
        let snapshot = run.snapshot(note.path).await?;
        std::fs::read_to_string(snapshot.path).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    #[tool(description = "Replies after one second")]
    async fn sleep(&self) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = std::env::args_os().nth(1).ok_or("usage: notes ROOT")?;
    Notes.serve(audit_transport(stdio(), root)?).await?.waiting().await?;
    Ok(())
}
