//! Builds the fuzz targets on the stable toolchain, seeds them and runs them.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use auditline::Digest;
use auditline::json::Json;
use xshell::{Shell, cmd};

use crate::tools;

/// What `cargo fuzz run --sanitizer none` passes for coverage. None of it needs a nightly compiler.
const RUSTFLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";
const BUILD_DIR: &str = "target/fuzzing";
const MAX_INPUT_BYTES: usize = 4096;
/// The only target whose input is a whole conformance case. The others take one line.
const SCENARIO_TARGET: &str = "writer_against_checker";
/// The target whose input is an MCP message, and its seeds.
const TRACKER_TARGET: &str = "call_tracker";
const TRACKER_SEEDS: [&str; 4] = [
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"a":[1]},"_meta":{"b":2}}}"#,
    r#"[{"id":"1","method":"tools\/call","params":{"name":"t","inputResponses":{"q":{"action":"accept"}}}},{"id":2}]"#,
    r#"{"result":{"content":[{"type":"text","text":"a\"}"}],"isError":true},"id":1}"#,
    r#"{"id":2,"error":{"code":-32602,"message":"Task has expired"}}"#,
];

/// The target whose seeds come from the test vectors of the seal's format.
const SEAL_TARGET: &str = "seal_formats";
const JOURNAL_SEED: &str = concat!(
    r#"{"nonce":"0000000000000000000000000000000000000000000000000000000000000000","objects":[],"snapshot_tools":["t"],"#,
    r#""record":{"removal_version":1,"timestamp":"2027-01-01T00:00:00Z","reason":"r","is_erasure":true,"filters":[],"#,
    r#""runs":1,"lines":1,"objects":0,"first_started_at":"2026-01-01T00:00:00Z","last_started_at":"2026-01-01T00:00:00Z","#,
    "\"is_archived\":false}}\n\0\0\0\0\0\0\0\x01\0\0timeofsuffixid the digest of the removed line offset..size"
);

#[derive(clap::Args)]
pub struct Args {
    /// The targets to run, one after another [default: all]
    targets: Vec<String>,
    /// How long each target runs; 0 only builds and seeds it
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    /// Options for libFuzzer
    #[arg(last = true)]
    libfuzzer: Vec<String>,
}

/// Runs the fuzz targets, and stores their corpora in `fuzz/corpus/`, which `cargo fuzz` also uses.
pub fn run(args: &Args) -> Result<ExitCode> {
    let sh = tools::create_shell()?;
    let known_targets = list_targets(&sh)?;
    for target in &args.targets {
        ensure!(
            known_targets.contains(target),
            "unknown fuzz target `{target}`; expected one of {}",
            known_targets.join(", ")
        );
    }
    let selected = if args.targets.is_empty() { &known_targets } else { &args.targets };
    let limit = if args.seconds == 0 { "-runs=0".to_owned() } else { format!("-max_total_time={}", args.seconds) };
    let failed = run_targets(&sh, selected, Path::new("fuzz/corpus"), &[&[limit], &args.libfuzzer[..]].concat())?;
    if !failed.is_empty() {
        eprintln!("failed: {}; the inputs are in fuzz/artifacts/", failed.join(", "));
    }
    Ok(ExitCode::from(u8::from(!failed.is_empty())))
}

/// The CI step: a fixed number of runs from fresh seeds, so that the work is independent of machine speed.
pub fn run_smoke_test(sh: &Shell) -> Result<()> {
    let corpus_root = sh.create_temp_dir()?;
    let options = ["-runs=2500", "-seed=1", "-verbosity=0", "-print_funcs=0"].map(String::from);
    let failed = run_targets(sh, &list_targets(sh)?, corpus_root.path(), &options)?;
    ensure!(failed.is_empty(), "these fuzz targets failed: {}", failed.join(", "));
    Ok(())
}

fn list_targets(sh: &Shell) -> Result<Vec<String>> {
    let files = sh.read_dir("fuzz/fuzz_targets")?;
    Ok(files.iter().filter_map(|file| Some(file.file_name()?.to_str()?.strip_suffix(".rs")?.to_owned())).collect())
}

/// Runs each target, and returns those that failed.
fn run_targets(sh: &Shell, targets: &[String], corpus_root: &Path, options: &[String]) -> Result<Vec<String>> {
    let bin_directory = build_targets(sh, targets)?;
    let mut failed = Vec::new();
    for target in targets {
        let corpus = corpus_root.join(target);
        seed_corpus(sh, target, &corpus)?;
        let artifacts = sh.create_dir(format!("fuzz/artifacts/{target}"))?;
        let max_len = MAX_INPUT_BYTES.to_string();
        let fuzzer =
            cmd!(sh, "{bin_directory}/{target} -max_len={max_len} -print_final_stats=1 -artifact_prefix={artifacts}/");
        if fuzzer.arg("-dict=fuzz/json.dict").args(options).arg(corpus).run().is_err() {
            failed.push(target.clone());
        }
    }
    Ok(failed)
}

/// Builds `targets`, and returns the directory of their binaries.
fn build_targets(sh: &Shell, targets: &[String]) -> Result<PathBuf> {
    tools::require_program(sh, "c++", "--version")?;
    // An explicit `--target` keeps RUSTFLAGS from applying to build scripts and procedural macros.
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    cmd!(sh, "cargo build --locked --package auditline-fuzz --profile fuzz --target {host} --target-dir {BUILD_DIR}")
        .args(targets.iter().flat_map(|target| ["--bin", target]))
        .env("RUSTFLAGS", RUSTFLAGS)
        .run()?;
    Ok(tools::get_workspace_root().join(BUILD_DIR).join(host).join("fuzz"))
}

/// Writes one input for each of the target's seed texts.
fn seed_corpus(sh: &Shell, target: &str, corpus: &Path) -> Result<()> {
    let texts = match target {
        SEAL_TARGET => list_seal_seeds(sh)?,
        _ => list_json_seeds(sh, target)?.into_iter().map(String::into_bytes).collect(),
    };
    ensure!(!texts.is_empty(), "found no seeds for `{target}`");
    for text in texts {
        let name = Digest::from_bytes(&text);
        // A separator and choices follow the text: see `fuzz/src/input.rs`.
        let choices = std::iter::successors(Some(name), |digest| Some(Digest::from_bytes(&digest.0))).take(8);
        let input: Vec<u8> = text.into_iter().chain([0x1e]).chain(choices.flat_map(|digest| digest.0)).collect();
        if input.len() <= MAX_INPUT_BYTES {
            sh.write_file(corpus.join(format!("seed-{name:.16}")), input)?;
        }
    }
    Ok(())
}

/// One text for each line of the evidence fixtures and each record of arguments in the conformance cases, or for
/// each case.
fn list_json_seeds(sh: &Shell, target: &str) -> Result<Vec<String>> {
    let cases = read_tracked_files(sh, "conformance/cases/*.jsonl")?;
    Ok(if target == SCENARIO_TARGET {
        let requests =
            |case: &str| case.lines().filter(|line| line.starts_with(r#"{"op""#)).collect::<Vec<_>>().join("\n");
        cases.split("\n\n").map(requests).collect()
    } else if target == TRACKER_TARGET {
        TRACKER_SEEDS.map(String::from).into()
    } else {
        let arguments = cases.lines().filter_map(|line| Some(Json::parse(line).ok()?.get("arguments")?.to_string()));
        let evidence = read_tracked_files(sh, "crates/auditline-check/tests/fixtures/*.jsonl")?;
        evidence.lines().map(String::from).chain(arguments).collect()
    })
}

fn list_seal_seeds(sh: &Shell) -> Result<Vec<Vec<u8>>> {
    let page = sh.read_file("docs/seal-format.md")?;
    let [keys, log, checkpoint, proof] = ["keys", "log", "checkpoint", "proof"].map(|name| {
        page.split_once(&format!("```text {name}\n")).and_then(|(_, rest)| rest.split("```").next()).unwrap_or_default()
    });
    let proof = format!("{proof}\n{checkpoint}");
    let handover = checkpoint.replace("\n\n", &format!("\n{}\n\n", keys.lines().last().unwrap_or_default()));
    let document = serde_json::json!({
        "proof_version": 1, "run_id": "20260830T083015000000Z_2ce5d65f457ce14a", "lines": [{"text": "{}", "proof": proof}],
        "time_proof": proof, "handovers": [],
    });
    let texts = [
        checkpoint.to_owned(),
        proof,
        format!("auditline key handover 1\n{handover}"),
        document.to_string(),
        JOURNAL_SEED.to_owned(),
    ];
    let log = [&b"auditline seal 1\n"[..], &const_hex::decode(log.replace([' ', '\n'], ""))?].concat();
    Ok(keys.lines().map(String::from).chain(texts).map(String::into_bytes).chain([log]).collect())
}

/// Returns the concatenated text of every tracked file that matches `pattern`, at any depth.
fn read_tracked_files(sh: &Shell, pattern: &str) -> Result<String> {
    let files = tools::list_tracked_files(sh, &[pattern])?;
    files.iter().map(|file| Ok(String::from_utf8_lossy(&sh.read_binary_file(file)?).into_owned() + "\n")).collect()
}
