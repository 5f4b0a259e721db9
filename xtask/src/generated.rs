//! Writes or checks every generated file that is committed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools::{self, get_workspace_root, list_files};

/// A directory in which every file is generated.
const SCHEMA_DIR: &str = "schema";

/// Returns each generated file's content by its path relative to the workspace root.
fn generate_files(sh: &Shell) -> Result<BTreeMap<PathBuf, String>> {
    let mut files = BTreeMap::new();
    // The binary writes the schemas, so that xtask need not depend on every crate that defines one.
    let (auditline, scratch) = (tools::build_auditline(sh)?, sh.create_temp_dir()?);
    let scratch = scratch.path();
    cmd!(sh, "{auditline} schema --output {scratch}").quiet().ignore_stdout().run()?;
    for name in list_files(scratch)? {
        files.insert(Path::new(SCHEMA_DIR).join(&name), sh.read_file(scratch.join(name))?);
    }
    files.insert("docs/rules.md".into(), auditline_check::rules::render_manual());
    files.insert("docs/requirements.md".into(), auditline_conformance::render_requirements_page());
    Ok(files)
}

pub fn update(check_only: bool) -> Result<()> {
    let sh = &tools::create_shell()?;
    let files = generate_files(sh)?;
    let existing = list_files(&sh.create_dir(SCHEMA_DIR)?)?.into_iter().map(|name| Path::new(SCHEMA_DIR).join(name));
    let is_current =
        |name: &&PathBuf| fs::read_to_string(get_workspace_root().join(name)).ok().as_ref() == files.get(*name);
    let mut stale: Vec<_> = existing.filter(|name| !files.contains_key(name)).collect();
    stale.extend(files.keys().filter(|name| !is_current(name)).cloned());
    if check_only {
        let names: Vec<_> = stale.iter().map(|name| name.to_string_lossy()).collect();
        ensure!(names.is_empty(), "out of date: {}\nRun `cargo xtask schema` to regenerate.", names.join(", "));
    }
    for name in stale {
        match files.get(&name) {
            Some(content) => sh.write_file(&name, content)?,
            None => sh.remove_path(&name)?,
        }
        println!("{} {}", if files.contains_key(&name) { "wrote" } else { "removed" }, name.display());
    }
    Ok(())
}
