//! `prove` and `verify-proof`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use auditline_evidence::Evidence;
use auditline_evidence::lookup::Query;
use auditline_seal::proof::{ProofOptions, ProvenRun, RunProof, prove};
use auditline_util::{escape_control_characters, format_count};

use super::arguments::find_default_root;
use super::key_files::{read_saved_text, read_verifier_key};
use super::output::Output;
use super::seal::{find_root, report_violations};

/// A run has two lines of up to 128 MiB, and escaping may double them.
const MAX_PROOF_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  auditline prove 2ce5d65f457ce14a .statamcp --output proof.json")]
pub struct Args {
    /// The run id, or a unique part of it as for `show`
    run_id: Query,
    /// A sealed evidence root, or a project that holds .statamcp [default: $AUDITLINE_DIR, or else .statamcp]
    #[arg(value_name = "ROOT")]
    root: Option<PathBuf>,
    /// Disclose the run's lines even if the writer left a secret in them
    #[arg(long)]
    include_secrets: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  auditline verify-proof proof.json --verifier-key audit.pub")]
pub struct VerifyArgs {
    /// The output of `prove`
    #[arg(value_name = "FILE")]
    proof: PathBuf,
    /// The sealer's key, as `keygen` printed it, or a file that holds it
    #[arg(long, value_name = "KEY")]
    verifier_key: String,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let root = find_root(&args.root.clone().map_or_else(find_default_root, Ok)?)?;
    let destination = args.output.resolve(&Evidence::list_directories(&root, &[], false)?)?;
    let write_proof = || {
        let proof = prove(&root, &args.run_id, ProofOptions { includes_secrets: args.include_secrets })?;
        let text = serde_json::to_string_pretty(&proof)?;
        destination.write(|out| Ok(writeln!(out, "{text}")?))
    };
    report_violations(write_proof())
}

pub fn run_verification(args: &VerifyArgs) -> Result<ExitCode> {
    let key = read_verifier_key(&args.verifier_key)?;
    let proof: RunProof = serde_json::from_slice(&read_saved_text(&args.proof, MAX_PROOF_BYTES)?)
        // The message of a type error would quote the value.
        .map_err(|error| match error.is_data() {
            true => anyhow!(
                "a member is missing or has an invalid value at line {} column {}",
                error.line(),
                error.column()
            ),
            false => error.into(),
        })
        .with_context(|| format!("{} is not a proof from `auditline prove`", args.proof.display()))?;
    let (text, exit_code) = match proof.verify(&key) {
        Ok(ProvenRun { checkpoint, sealed_at, missing_record }) => {
            let (lines, origin) =
                (format_count(proof.lines.len(), "line"), escape_control_characters(&checkpoint.head().origin));
            let proven = format!("the seal {origin} held {lines} of the run {} by {sealed_at}", proof.run_id);
            match missing_record {
                None => (format!("PASSED: {proven}."), ExitCode::SUCCESS),
                Some(record) => (format!("INCOMPLETE: {proven}, but the proof lacks {record}."), ExitCode::FAILURE),
            }
        }
        Err(invalid) => (format!("FAILED: {invalid}."), ExitCode::FAILURE),
    };
    auditline_util::ignore_broken_pipe(writeln!(io::stdout(), "{text}"))?;
    Ok(exit_code)
}
