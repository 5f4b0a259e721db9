//! Benchmarks auditline against other implementations (peers), as whole processes, and prints Markdown
//! tables.

mod bench;
mod evidence;
mod measure;
mod packages;
mod suites;
mod table;

use anyhow::{Context, Result};
use clap::Parser;

use crate::bench::Bench;

/// Peers run inside this binary, and serde_json is fastest with this allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about = "Benchmarks auditline against other implementations")]
struct Args {
    /// Run only these suites
    #[arg(value_parser = suites::ALL.iter().map(|&(name, _)| name).collect::<Vec<_>>())]
    suites: Vec<String>,
    #[command(flatten)]
    bench: Bench,
    /// Run as the named peer, in a separate process
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
    peer: Vec<String>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let [name, arguments @ ..] = &args.peer[..] {
        let (_, peer) = suites::PEERS.iter().find(|(known, _)| known == name).context("no such peer")?;
        return peer(arguments);
    }
    let is_selected = |name: &str| args.suites.is_empty() || args.suites.iter().any(|selected| selected == name);
    for (name, suite) in suites::ALL.iter().filter(|(name, _)| is_selected(name)) {
        println!("## {name}\n");
        suite(&args.bench).with_context(|| format!("the suite `{name}` failed"))?;
    }
    Ok(())
}
