//! Pairs the schemas of two directories.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use auditline_schema_loader::{SchemaDocument, has_json_extension, is_schema};
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use crate::compare::{describe_addition, describe_removal};
use crate::definitions::compare_with_definitions;
use crate::loader::LoadedSchema;
use crate::report::{Change, Compatibility, FileDiff};
use crate::solver::StepBudget;

pub fn compare_files(old: &Path, new: &Path) -> Result<Vec<FileDiff>> {
    let ((old, old_pointer), (new, new_pointer)) = (split_pointer(old), split_pointer(new));
    let is_directory = |path: &Path| {
        fs::metadata(path).map(|metadata| metadata.is_dir()).with_context(|| format!("cannot read {}", path.display()))
    };
    match (is_directory(old)?, is_directory(new)?) {
        (true, true) => {
            ensure!(old_pointer.is_empty() && new_pointer.is_empty(), "a JSON Pointer needs a file, not a directory");
            compare_directories(old, new)
        }
        (false, false) => {
            let load = |path, pointer| LoadedSchema::from_file(path, SchemaDocument::read(path)?, pointer);
            let name = new.file_name().map_or(new, Path::new);
            compare_pair(name, &load(old, &old_pointer)?, &load(new, &new_pointer)?)
        }
        _ => {
            let (old, new) = (old.display(), new.display());
            bail!("expected two files or two directories, but only one of {old} and {new} is a directory")
        }
    }
}

fn compare_directories(old: &Path, new: &Path) -> Result<Vec<FileDiff>> {
    let (old_schemas, mut new_schemas) = (read_schemas(old)?, read_schemas(new)?);
    ensure!(!old_schemas.is_empty(), "{} contains no JSON Schema, so there is nothing to compare", old.display());
    let mut files = Vec::new();
    for (name, document) in &old_schemas {
        // A file that was renamed keeps its `$id`.
        let renamed = new_schemas.iter().find(|(name, other)| {
            !old_schemas.contains_key(*name) && document.id().is_some() && other.id() == document.id()
        });
        let new_name = new_schemas.get_key_value(name).or(renamed).map(|(name, _)| name.clone());
        let old_schema = LoadedSchema::from_file(&old.join(name), document.clone(), "")?;
        let Some((name, document)) = new_name.and_then(|name| new_schemas.remove_entry(&name)) else {
            files.push(create_file_diff(name, "", vec![describe_removal(&old_schema, &StepBudget::default())?]));
            continue;
        };
        let new_schema = LoadedSchema::from_file(&new.join(&name), document, "")?;
        files.extend(compare_pair(&name, &old_schema, &new_schema)?);
    }
    for (name, document) in new_schemas {
        LoadedSchema::from_file(&new.join(&name), document, "")?;
        files.push(create_file_diff(&name, "", vec![describe_addition()]));
    }
    Ok(files)
}

/// Reads the `.json` files under `directory`, keyed by relative path. Skips hidden files, and other data whose
/// name does not end in `.schema.json`.
fn read_schemas(directory: &Path) -> Result<BTreeMap<PathBuf, SchemaDocument>> {
    let is_visible = |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut schemas = BTreeMap::new();
    for entry in WalkDir::new(directory).follow_links(true).min_depth(1).into_iter().filter_entry(is_visible) {
        let entry = entry.with_context(|| format!("cannot read {}", directory.display()))?;
        if entry.file_type().is_file() && has_json_extension(entry.path()) {
            let document = SchemaDocument::read(entry.path())?;
            if is_schema(&document.value) || entry.file_name().as_encoded_bytes().ends_with(b".schema.json") {
                schemas.insert(entry.path().strip_prefix(directory)?.to_owned(), document);
            }
        }
    }
    Ok(schemas)
}

fn compare_pair(name: &Path, old: &LoadedSchema, new: &LoadedSchema) -> Result<Vec<FileDiff>> {
    let results = compare_with_definitions(old, new, &StepBudget::default())?;
    Ok(results.into_iter().map(|(pointer, changes)| create_file_diff(name, &pointer, changes)).collect())
}

/// Splits `FILE#/pointer`, unless a file has that whole name.
fn split_pointer(argument: &Path) -> (&Path, String) {
    let parts = argument.to_str().filter(|_| !argument.exists()).and_then(|text| text.rsplit_once('#'));
    match parts.filter(|(_, pointer)| pointer.is_empty() || pointer.starts_with('/')) {
        Some((path, pointer)) => (Path::new(path), percent_decode_str(pointer).decode_utf8_lossy().into_owned()),
        None => (argument, String::new()),
    }
}

fn create_file_diff(name: &Path, pointer: &str, changes: Vec<Change>) -> FileDiff {
    let components: Vec<_> = name.iter().map(|component| component.to_string_lossy()).collect();
    let file = [components.join("/").as_str(), if pointer.is_empty() { "" } else { "#" }, pointer].concat();
    FileDiff { file, verdict: Compatibility::from_changes(&changes), changes }
}
