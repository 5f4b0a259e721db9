//! `keygen` and `seal`.

mod follow;
mod publisher;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use auditline::layout;
use auditline_conformance::CommandLine;
use auditline_evidence::Evidence;
use auditline_seal::{Checkpoint, PreviousKey, SealResult, Sealer, SigningKey};
use auditline_util::{AtomicFile, Permissions, format_count};

use super::arguments::{find_default_root, read_root_variable};
use super::key_files::{read_checkpoints, read_signing_key, read_verifier_key};
use crate::render::print_diagnostic;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  auditline keygen --output audit.key > audit.pub")]
pub struct KeygenArgs {
    /// The new file for the signing key, which only its owner can read; keep it away from the agent's account
    #[arg(short, long, value_name = "KEY_FILE")]
    output: PathBuf,
    /// The key's name in checkpoints, such as example.org/audit
    #[arg(long, value_name = "NAME", default_value = "auditline")]
    name: String,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  auditline seal .statamcp --key audit.key >> checkpoints.txt")]
pub struct Args {
    /// An evidence root, or a project that holds .statamcp [default: $AUDITLINE_DIR, or else .statamcp]
    #[arg(value_name = "ROOT")]
    root: Option<PathBuf>,
    /// The signing key from `keygen`
    #[arg(long, value_name = "KEY_FILE")]
    key: PathBuf,
    /// Refuse a seal that does not continue the checkpoints in this file; repeatable
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoint_files: Vec<PathBuf>,
    /// Also run this command with each checkpoint on its standard input, to send it off the machine
    #[arg(long, value_name = "CMD")]
    publish: Option<String>,
    #[command(flatten)]
    follow: follow::FollowArgs,
    /// Hand the seal over from this signing key to --key; verifiers can keep the old verifier key
    #[arg(long, value_name = "KEY_FILE", help_heading = "Key rotation")]
    previous_key: Option<PathBuf>,
    /// Take the seal over from a lost signing key; verifiers then need the new verifier key
    #[arg(long, value_name = "KEY", conflicts_with = "previous_key", help_heading = "Key rotation")]
    previous_verifier_key: Option<String>,
}

pub fn run_keygen(KeygenArgs { output, name }: &KeygenArgs) -> Result<()> {
    let key = SigningKey::generate(name).context("invalid --name")?;
    ensure!(output.symlink_metadata().is_err(), "{} exists, and a key is never replaced", output.display());
    let write = || {
        let mut file = AtomicFile::create(&std::path::absolute(output)?, Permissions::OwnerOnly)?;
        writeln!(file, "{}", key.encode_secret())?;
        file.stage()?.commit_new()
    };
    write().with_context(|| format!("cannot write {}", output.display()))?;
    Ok(writeln!(io::stdout(), "{}", key.verifier_key())?)
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let key = read_signing_key(&args.key)?;
    let previous_key = match (&args.previous_key, &args.previous_verifier_key) {
        (Some(path), _) => Some(PreviousKey::Signing(read_signing_key(path)?.into())),
        (_, Some(key)) => Some(PreviousKey::Verifier(read_verifier_key(key)?.into())),
        _ => None,
    };
    let (checkpoints, command) =
        (read_checkpoints(&args.checkpoint_files)?, args.publish.as_ref().map(CommandLine::parse).transpose()?);
    let stop_signal = args.follow.catch_stop_signal()?;
    let root = match (&args.root, &stop_signal) {
        (Some(path), Some(signal)) => follow::wait_for_root(path, signal)?,
        (Some(path), None) => Some(find_root(path)?),
        // The default root may not exist yet.
        (None, Some(signal)) => {
            follow::wait_for_root(&read_root_variable()?.unwrap_or(layout::DEFAULT_ROOT.into()), signal)?
        }
        (None, None) => Some(find_root(&find_default_root()?)?),
    };
    let Some(root) = root else { return Ok(ExitCode::SUCCESS) };
    ensure_key_is_outside(&args.key, &root)?;
    let mut sealer = Sealer::new(&root, &key).with_previous_key(previous_key).with_checkpoints(checkpoints);
    report_violations(match &stop_signal {
        Some(signal) => follow::run(&mut sealer, &args.follow, command, signal),
        None => seal_once(&mut sealer, command.as_ref()),
    })
}

fn seal_once(sealer: &mut Sealer<'_>, command: Option<&CommandLine>) -> Result<()> {
    let result = sealer.seal()?;
    print_checkpoint(&result.checkpoint)?;
    result.skipped_files.iter().for_each(print_skipped_file);
    print_summary(&result);
    command.map_or(Ok(()), |command| publisher::publish(command, &result.checkpoint))
}

/// Resolves `path` to the one root that it is or holds.
pub fn find_root(path: &Path) -> Result<PathBuf> {
    ensure!(!path.exists() || path.is_dir(), "{} is not a directory; give an evidence root", path.display());
    match &Evidence::find(&[path])?.trees[..] {
        [tree] if tree.is_root => Ok(tree.path.clone()),
        [first, _, ..] if first.is_root => {
            Err(anyhow!("{} holds two roots; give {}, or move it", path.display(), first.path.display()))
        }
        _ => Err(anyhow!("{} is not an evidence root: give the directory that holds audit/", path.display())),
    }
}

pub fn ensure_key_is_outside(key_path: &Path, root: &Path) -> Result<()> {
    let is_inside =
        key_path.canonicalize().ok().zip(root.canonicalize().ok()).is_some_and(|(key, root)| key.starts_with(root));
    ensure!(
        !is_inside,
        "{} is inside the evidence, where whoever can edit the evidence could use it",
        key_path.display()
    );
    Ok(())
}

/// Turns a refusal to sign over tampered evidence into its findings, and exit status 1.
pub fn report_violations(result: Result<()>) -> Result<ExitCode> {
    const MAX_LISTED: usize = 10;
    let Err(error) = result else { return Ok(ExitCode::SUCCESS) };
    let Some(auditline_seal::Error::Violations(violations)) = error.downcast_ref() else { return Err(error) };
    violations.iter().take(MAX_LISTED).for_each(|violation| print_diagnostic("error", violation));
    let count = format_count(violations.len(), "finding");
    print_diagnostic(
        "FAILED",
        format_args!("the tree does not match its seal ({count}); see `auditline check --verifier-key`"),
    );
    Ok(ExitCode::FAILURE)
}

/// A closed pipe is an error here, since the checkpoint is then kept nowhere else.
fn print_checkpoint(checkpoint: &Checkpoint) -> Result<()> {
    io::stdout()
        .write_all(checkpoint.to_string().as_bytes())
        .map_err(|error| anyhow!("cannot print the checkpoint: {error}"))
}

fn print_skipped_file((name, cause): &(String, String)) {
    print_diagnostic("warning", format_args!("{} is not sealed whole: {cause}", auditline::redact::text(name)));
}

fn print_summary(result: &SealResult) {
    let (lines, objects) = (format_count(result.new_lines, "new line"), format_count(result.new_objects, "new object"));
    print_diagnostic("sealed", format_args!("{lines}, {objects}"));
}
