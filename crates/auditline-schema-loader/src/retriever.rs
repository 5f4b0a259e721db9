//! Resolves references to local files and to the built-in record schemas.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use auditline::Kind;
use auditline::schema::{generate_flat_tool_event_schema, generate_schema};
use auditline_util::lock;
use percent_encoding::percent_decode_str;
use referencing::{Retrieve, Uri};
use serde_json::Value;

use crate::document::{SchemaDocument, has_json_extension};

/// Which document a reference means when both a built-in schema and a sibling file have its URN as their id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UrnPrecedence {
    BuiltIn,
    SiblingFile,
}

#[derive(Clone)]
pub(crate) struct FileRetriever {
    pub urn_precedence: UrnPrecedence,
    pub directory: Option<PathBuf>,
    /// The schema's `$id` and its file URI.
    pub base_uris: Vec<Uri<String>>,
    pub loaded: Arc<Mutex<BTreeMap<PathBuf, SchemaDocument>>>,
}

impl FileRetriever {
    /// Finds `target` by its path relative to the schema, or else by the `$id` of a file in the same directory.
    fn find_document(&self, target: &Uri<String>) -> Result<(PathBuf, SchemaDocument)> {
        let directory = self.directory.as_ref().context("the schema is not self-contained")?;
        let relative = self.base_uris.iter().filter_map(|base| get_relative_path(base, target));
        if let Some(path) = relative.map(|path| directory.join(path)).find(|path| path.is_file()) {
            return Ok((path.clone(), SchemaDocument::read(&path)?));
        }
        let paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()?;
        for path in paths.into_iter().filter(|path| path.is_file() && has_json_extension(path)) {
            if let Some(document) = SchemaDocument::read(&path).ok().filter(|file| file.id() == Some(target.as_str())) {
                return Ok((path, document));
            }
        }
        bail!("no file in the schema's directory has that path or `$id`, and references are never downloaded")
    }
}

impl Retrieve for FileRetriever {
    fn retrieve(&self, target: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        let (path, document) = match (find_built_in(target), self.find_document(target)) {
            (Some(built_in), _) if self.urn_precedence == UrnPrecedence::BuiltIn => built_in,
            (built_in, file) => file.or_else(|error| built_in.ok_or_else(|| format!("{error:#}")))?,
        };
        lock(&self.loaded).insert(path, document.clone());
        Ok(document.value)
    }
}

/// Returns the record schema whose `$id` is `target`, with that id in place of a path.
fn find_built_in(target: &Uri<String>) -> Option<(PathBuf, SchemaDocument)> {
    let mut schemas = Kind::ALL.into_iter().map(generate_schema).chain([generate_flat_tool_event_schema()]);
    let schema = schemas.find(|schema| schema.get("$id").is_some_and(|id| id == target.as_str()))?;
    Some((target.as_str().into(), schema.to_value().into()))
}

/// Returns the path from the directory of `base` to `target`, if both have the same scheme and authority.
fn get_relative_path(base: &Uri<String>, target: &Uri<String>) -> Option<PathBuf> {
    let get_origin = |uri: &Uri<String>| Some((uri.scheme().to_string(), uri.authority()?.to_string()));
    if get_origin(base)? != get_origin(target)? {
        return None;
    }
    let from: Vec<_> = base.path().as_str().rsplit_once('/')?.0.split('/').collect();
    let to: Vec<_> = target.path().as_str().split('/').collect();
    let common_count = from.iter().zip(&to).take_while(|(left, right)| left == right).count();
    let segments = std::iter::repeat_n("..", from.len() - common_count).chain(to[common_count..].iter().copied());
    Some(segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect())
}
