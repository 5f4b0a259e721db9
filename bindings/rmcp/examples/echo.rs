//! The stdio server of `cargo xtask bench middleware`. It is audited only if its argument gives a root.

use auditline_rmcp::audit_transport;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServiceExt, schemars, tool, tool_router, transport::stdio};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct EchoArguments {
    text: String,
}

struct Echo;

#[tool_router(server_handler)]
impl Echo {
    #[tool(description = "Returns its argument")]
    fn echo(&self, Parameters(arguments): Parameters<EchoArguments>) -> String {
        arguments.text
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    match std::env::args_os().nth(1) {
        Some(root) => Echo.serve(audit_transport(stdio(), root)?).await?.waiting().await?,
        None => Echo.serve(stdio()).await?.waiting().await?,
    };
    Ok(())
}
