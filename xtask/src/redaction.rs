//! Measures the redactor: changed lines in real source, and recall on labelled cases beside detect-secrets.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use auditline::json::Json;
use auditline::redact;
use serde_json::Value;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::ci::{NODE_SERVERS, install_stata_mcp};
use crate::{bindings, tools};

/// With the Python package's build tools, the source that no rule was tuned on. Other CI steps install them too.
const HELD_OUT_NODE_PACKAGES: &[&str] = &["quicktype@26.0.0", "puppeteer-core@24.43.1"];
const SOURCE_EXTENSIONS: &[&str] = &["py", "js", "mjs", "cjs", "ts", "json", "yml", "yaml", "toml", "sh"];
/// Larger files are bundles and data.
const MAX_FILE_SIZE: u64 = 256 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// The labelled cases
    #[arg(long, default_value = "crates/auditline/tests/writing/redaction-cases.jsonl")]
    cases: PathBuf,
    /// Print the changed lines of the tuning set, and the missed cases
    #[arg(long)]
    list: bool,
}

#[derive(Default)]
struct SourceCounts {
    packages: BTreeSet<String>,
    line_count: usize,
    changed_line_count: usize,
    /// Removed values that look like a credential and also occur elsewhere in their file.
    repeated_value_count: usize,
}

pub fn run(args: &Args) -> Result<()> {
    let sh = tools::create_shell()?;
    measure_recall(&sh, args)?;
    let tuning_roots = [
        find_site_packages(&sh, &install_stata_mcp(&sh)?)?,
        tools::install_node_packages(&sh, "servers", NODE_SERVERS)?,
    ];
    let held_out_roots = [
        find_site_packages(&sh, &bindings::install_python_tools(&sh)?)?,
        tools::install_node_packages(&sh, "held-out", HELD_OUT_NODE_PACKAGES)?,
    ];
    // The rules were also tuned on these two packages.
    let mut seen_names = BTreeSet::from(["@types".to_owned(), "typescript".to_owned()]);
    for (set, roots, lists_lines) in [("tuning", tuning_roots, args.list), ("held-out", held_out_roots, false)] {
        let mut counts = SourceCounts::default();
        for root in roots {
            for package in sh.read_dir(root)? {
                let name = package.file_name().unwrap_or_default().to_string_lossy().into_owned();
                if seen_names.insert(name.clone()) {
                    count_changed_lines(&package, name, &mut counts, lists_lines)?;
                }
            }
        }
        let SourceCounts { packages, line_count, changed_line_count, repeated_value_count } = counts;
        let package_count = packages.len();
        println!("{set} set: {package_count} packages, {line_count} lines, {changed_line_count} changed");
        println!("  {repeated_value_count} removed values look like a credential and are repeated in their file");
    }
    Ok(())
}

fn find_site_packages(sh: &Shell, bin_directory: &Path) -> Result<PathBuf> {
    Ok(cmd!(sh, "{bin_directory}/python -c 'import site; print(site.getsitepackages()[0])'").read()?.into())
}

fn count_changed_lines(package: &Path, name: String, counts: &mut SourceCounts, lists_lines: bool) -> Result<()> {
    for entry in WalkDir::new(package).sort_by_file_name() {
        let entry = entry?;
        let is_source =
            entry.path().extension().is_some_and(|found| SOURCE_EXTENSIONS.iter().any(|&known| found == known));
        if !is_source || !entry.file_type().is_file() || entry.metadata()?.len() > MAX_FILE_SIZE {
            continue;
        }
        let Ok(text) = String::from_utf8(fs::read(entry.path())?) else { continue };
        let (secrets, redacted) = (redact::find_in_text(&text), redact::text(&text));
        let mut changed_lines = BTreeSet::new();
        for secret in &secrets {
            let (first, value) = (text[..secret.range.start].matches('\n').count(), &text[secret.range.clone()]);
            changed_lines.extend(first..=first + value.matches('\n').count());
            counts.repeated_value_count +=
                usize::from(redact::looks_like_credential(value.as_bytes()) && redacted.contains(value));
            if lists_lines {
                let line = text.lines().nth(first).unwrap_or_default().trim();
                println!(
                    "{name}/{}:{}: {} `{value:.40}`: {line:.140}",
                    entry.file_name().display(),
                    first + 1,
                    secret.rule
                );
            }
        }
        counts.packages.insert(name.clone());
        counts.line_count += text.lines().count();
        counts.changed_line_count += changed_lines.len();
    }
    Ok(())
}

/// detect-secrets scans files, so it gets a single string argument as plain text, and others as indented JSON. Any
/// finding on the line of the secret counts.
fn measure_recall(sh: &Shell, args: &Args) -> Result<()> {
    let directory = sh.create_temp_dir()?;
    let (mut removed_count, mut secret_lines) = (0, Vec::new());
    for (index, line) in sh.read_file(&args.cases)?.lines().enumerate() {
        let case: Value =
            serde_json::from_str(line).with_context(|| format!("{}:{}", args.cases.display(), index + 1))?;
        let (arguments, Some(secret)) = (&case["arguments"], case["removed"][0].as_str()) else { continue };
        let text = match arguments.as_object().map(|object| object.values().collect::<Vec<_>>()).as_deref() {
            Some([Value::String(text)]) => text.clone(),
            _ => format!("{arguments:#}"),
        };
        let Some(line_index) = text.lines().position(|line| line.contains(secret)) else { continue };
        let is_removed = !redact::json(&Json::parse(arguments.to_string())?).as_str().contains(secret);
        if args.list && !is_removed {
            println!("missed: {}", case["id"]);
        }
        removed_count += usize::from(is_removed);
        let file_name = format!("{index}.txt");
        sh.write_file(directory.path().join(&file_name), text)?;
        secret_lines.push((file_name, line_index + 1));
    }
    let peer = tools::install_python_environment(sh, "detect-secrets", "xtask/detect-secrets.txt")?;
    let _guard = sh.push_dir(directory.path());
    // Verification would send the values to their vendors.
    let report: Value = serde_json::from_str(&cmd!(sh, "{peer}/detect-secrets scan --all-files --no-verify").read()?)?;
    let peer_count = secret_lines.iter().filter(|(file_name, line_number)| {
        report["results"][file_name]
            .as_array()
            .into_iter()
            .flatten()
            .any(|finding| finding["line_number"] == *line_number)
    });
    println!(
        "{} secrets: auditline removes {removed_count}, detect-secrets reports {}",
        secret_lines.len(),
        peer_count.count()
    );
    Ok(())
}
