//! The `auditline` command: arguments, terminal output and exit codes.

mod commands;
mod render;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use auditline_util::is_broken_pipe;
use clap::{CommandFactory, Parser};
use commands::{check, derive, prove, prune, record, rules, schema, seal, sessions};

/// Test, check, record and export Audit v1 trails of MCP tool calls.
///
/// Exit status: 0 passed, 1 failed, 2 could not run.
#[derive(Parser)]
#[command(
    name = "auditline",
    version,
    after_help = "Examples:
  auditline conformance --writer 'python3 writer.py'
  auditline record --dir trail -- my-mcp-server
  auditline check trail"
)]
enum Command {
    /// Test a writer against the golden corpus
    #[command(after_help = "Examples:
  auditline conformance --template > writer.py
  auditline conformance --writer 'python3 writer.py' --strict
  auditline conformance --server 'python3 server.py' --root trail")]
    Conformance(Box<auditline_conformance::ConformanceArgs>),
    /// Check evidence for format and consistency errors
    #[command(after_help = "Examples:
  auditline check trail --strict
  auditline check trail --verifier-key audit.pub --checkpoint checkpoints.txt")]
    Check(check::Args),
    /// List the rules of `check`, or explain one
    Rules(rules::Args),
    /// Print or write the JSON Schemas, or compare two versions
    #[command(after_help = "Examples:\n  auditline schema tool-event\n  auditline schema --output schemas")]
    Schema(schema::Args),
    /// Run an MCP server behind a proxy that records its tool calls
    Record(record::Args),
    /// Create a key for `seal`, and print its verifier key
    Keygen(seal::KeygenArgs),
    /// Seal what is new in a tree against tampering, and print a signed checkpoint
    Seal(seal::Args),
    /// Write one run's lines, with proofs that the seal covers them
    Prove(prove::Args),
    /// Verify the output of `prove` with the verifier key alone
    VerifyProof(prove::VerifyArgs),
    /// Remove whole runs, for retention or an erasure request, and record the removal
    Prune(prune::Args),
    #[command(flatten)]
    Derived(derive::Command),
    /// List the periods in which the recorder was running
    Sessions(sessions::SessionsArgs),
    /// List the changes in the definitions of tools and prompts
    Definitions(sessions::DefinitionsArgs),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  auditline completions bash > auditline.bash")]
    Completions { shell: clap_complete::Shell },
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Check(args) => check::run(&args),
        Command::Rules(args) => rules::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Conformance(args) => auditline_conformance::run(&args, &["auditline"]),
        Command::Schema(args) => schema::run(&args),
        Command::Record(args) => record::run(args),
        Command::Keygen(args) => seal::run_keygen(&args).map(|()| ExitCode::SUCCESS),
        Command::Seal(args) => seal::run(&args),
        Command::Prove(args) => prove::run(&args),
        Command::VerifyProof(args) => prove::run_verification(&args),
        Command::Prune(args) => prune::run(&args),
        Command::Derived(command) => derive::run(command).map(|()| ExitCode::SUCCESS),
        Command::Sessions(args) => sessions::run_sessions(args).map(|()| ExitCode::SUCCESS),
        Command::Definitions(args) => sessions::run_definitions(args).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            // The generator panics if its own write fails.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "auditline", &mut script);
            io::stdout().write_all(&script).context("cannot write to stdout").map(|()| ExitCode::SUCCESS)
        }
    }
}

fn main() -> ExitCode {
    let result = match Command::try_parse() {
        Ok(command) => run(command),
        Err(usage) => usage.print().map(|()| ExitCode::from(usage.exit_code() as u8)).map_err(Into::into),
    };
    result.unwrap_or_else(|error| {
        // The reader closed the pipe, as `head` does, which is not an error.
        if error.chain().filter_map(|cause| cause.downcast_ref()).any(is_broken_pipe) {
            return ExitCode::SUCCESS;
        }
        render::print_diagnostic("error", format_args!("{error:#}"));
        ExitCode::from(2)
    })
}
