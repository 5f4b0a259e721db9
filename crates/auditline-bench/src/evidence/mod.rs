//! Generates evidence trees of any size from a seed.

mod calls;
mod files;
mod recorded;
mod shape;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub use self::shape::Shape;
use crate::bench::Bench;
use crate::measure::{measure_once, read_json_output};

pub struct Tree {
    pub root: PathBuf,
    /// The total size of its record files.
    pub bytes: u64,
}

impl Tree {
    pub fn open(root: PathBuf) -> Result<Self> {
        let mut bytes = 0;
        for directory in ["audit", "snapshot", "debug"] {
            for path in list_record_files(&root.join(directory)) {
                bytes += path.metadata()?.len();
            }
        }
        Ok(Self { root, bytes })
    }
}

/// Lists the `.jsonl` files of `directory`, or nothing if it does not exist.
pub fn list_record_files(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
}

/// The ledgers of a root's tools.
pub fn list_tool_ledgers(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    list_record_files(&root.join("audit")).filter(|path| !path.ends_with("security.jsonl"))
}

/// Generates a tree. `arguments` are the root, the shape, the run count and the seed.
pub fn generate(arguments: &[String]) -> Result<()> {
    let shape = clap::ValueEnum::from_str(&arguments[1], true).map_err(anyhow::Error::msg)?;
    let write_tree = if shape == Shape::Recorded { recorded::write_tree } else { calls::write_tree };
    Ok(write_tree(Path::new(&arguments[0]), shape, arguments[2].parse()?, arguments[3].parse()?)?)
}

impl Bench {
    /// Creates the empty scratch directory `name`, removing any previous content.
    pub fn create_empty_directory(&self, name: &str) -> Result<PathBuf> {
        let directory = self.scratch.join(name);
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        fs::create_dir_all(&directory)?;
        Ok(directory)
    }

    /// Fails unless `check` finds exactly `runs` runs under `root`, with no error or warning.
    pub fn ensure_valid(&self, root: &Path, runs: u64) -> Result<()> {
        let mut check = self.create_auditline_command();
        check.args(["check", "--format", "json"]).arg(root);
        let summary = &read_json_output(check)?["summary"];
        ensure!(
            summary["runs"] == runs && summary["errors"] == 0 && summary["warnings"] == 0,
            "expected {runs} runs and no findings, got {summary}"
        );
        Ok(())
    }

    /// Returns a tree of exactly `runs` runs, which is cached in the scratch directory.
    pub fn get_or_generate_tree(&self, shape: Shape, runs: u64) -> Result<Tree> {
        let root = self.scratch.join(format!("{shape:?}-{runs}-{}", self.seed).to_lowercase());
        if !root.exists() {
            let temp_root = root.with_extension("new");
            // A child's peak memory is never below its parent's, so this process has to stay small.
            let arguments = [format!("{shape:?}"), runs.to_string(), self.seed.to_string()];
            measure_once(self.create_peer_command("tree").arg(&temp_root).args(arguments), 0)?;
            fs::rename(temp_root, &root)?;
        }
        Tree::open(root)
    }
}
