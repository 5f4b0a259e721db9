//! The calls file, in which a user lists the calls that are safe to make.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use auditline::json::lenient::{TokenKind, Tokenizer};
use auditline::json::{Json, Object, Type};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::case::files::read_text;
use crate::deserialize::{RawJson, from_json, parse_object};
use crate::verify::tree::count_lines;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_CALLS: usize = 200;

/// The calls that `conformance --server` may make to a server's real tools.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallsFile {
    /// The location of this file's schema, for editors.
    #[serde(rename = "$schema", default)]
    pub schema: Option<String>,
    /// The version of this format: 1.
    #[schemars(range(min = 1, max = 1))]
    pub calls_version: u32,
    /// The calls.
    #[schemars(length(max = MAX_CALLS))]
    pub calls: Vec<ListedCall>,
}

/// One call to a real tool.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a call, with `tool` and `arguments`")]
pub struct ListedCall {
    /// The name of the tool.
    pub tool: String,
    /// Its arguments.
    #[serde(default)]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub arguments: Option<RawJson>,
    /// The name of the call in case ids; the tool's name by default.
    #[serde(default)]
    pub name: Option<String>,
    /// The expected terminal event; by default, any that is consistent with the reply.
    #[serde(default)]
    pub ends: Option<ExpectedEvent>,
    /// Whether the call takes a second or more, so that it can test that `started` is written first, and be cancelled
    /// while it runs.
    #[serde(default)]
    pub slow: bool,
    /// Whether to make the call only once, exactly as listed.
    #[serde(default)]
    pub once: bool,
}

/// The expected terminal event of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExpectedEvent {
    /// The tool returns a result.
    Completed,
    /// It raises an exception, returns an error or times out.
    Failed,
    /// A guard blocks it.
    Blocked,
}

impl CallsFile {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            ensure!(path.metadata()?.len() <= MAX_FILE_BYTES, "it is over {} MiB", MAX_FILE_BYTES >> 20);
            Self::parse(&read_text(path)?)
        };
        read().with_context(|| format!("cannot use the calls in {}", path.display()))
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let json = Json::parse(text).map_err(|error| {
            let line = count_lines(&text.as_bytes()[..error.offset.min(text.len())]) + 1;
            anyhow::anyhow!("line {line}: {}", error.kind)
        })?;
        match json.get("calls_version").as_ref().map(Json::as_str) {
            Some("1") => {}
            Some(other) => bail!("this release reads calls version 1, not {other}"),
            None => bail!(r#"expected {{"calls_version": 1, "calls": [{{"tool": …, "arguments": …}}, …]}}"#),
        }
        let mut names = HashSet::new();
        for (number, call) in (1..).zip(json.get("calls").iter().flat_map(Json::items)) {
            ensure!(number <= MAX_CALLS, "it lists over {MAX_CALLS} calls");
            let checked = from_json(&call).map_err(Into::into).and_then(|call: ListedCall| call.validate(&mut names));
            checked.with_context(|| format!("call {number}"))?;
        }
        Ok(from_json(&json)?)
    }
}

impl ListedCall {
    /// The name of the call in case ids.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.tool)
    }

    /// Returns the arguments without whitespace between tokens, so that the file's layout changes no case.
    pub(super) fn build_arguments(&self) -> Object<'static> {
        let text = self.arguments.as_ref().map_or("{}", |raw| raw.0.as_str());
        let tokens = Tokenizer::new(text.as_bytes()).filter(|token| token.kind != TokenKind::Whitespace);
        parse_object(tokens.map(|token| &text[token.range]).collect::<String>())
    }

    fn validate(&self, names: &mut HashSet<String>) -> anyhow::Result<()> {
        ensure!(self.arguments.as_ref().is_none_or(|raw| raw.0.kind() == Type::Object), "`arguments` is not an object");
        ensure!(!self.name().is_empty(), "its name is empty");
        let name = self.name();
        ensure!(names.insert(name.to_owned()), "an earlier call is named {name:?} too; give it a `name`");
        Ok(())
    }
}
