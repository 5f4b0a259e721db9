//! Reads one JSON file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use auditline::json::{Json, Token};
use auditline_util::decode_text;
use referencing::Draft;
use serde_json::Value;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, PartialEq)]
pub struct SchemaDocument {
    pub value: Value,
    /// The text of each number that lost precision in `value`.
    pub rounded_numbers: Vec<String>,
}

impl SchemaDocument {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(path: &Path) -> Result<Self> {
        let mut text = String::new();
        decode_text(File::open(path)?).take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
        ensure!(text.len() as u64 <= MAX_FILE_BYTES, "the file exceeds the limit of {} MiB", MAX_FILE_BYTES >> 20);
        let get_line_number = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        let exact =
            Json::parse(&*text).map_err(|error| anyhow!("line {}: {}", get_line_number(error.offset), error.kind))?;
        let rounded_numbers = exact.tokens().filter_map(|(_, token)| match token {
            Token::Number(number) if is_rounded(&number) => Some(number.to_string()),
            _ => None,
        });
        Ok(Self { value: serde_json::from_str(&text)?, rounded_numbers: rounded_numbers.collect() })
    }

    /// The `$id`, or the `id` of a draft-04 schema.
    pub fn id(&self) -> Option<&str> {
        // A draft-04 schema that another references may omit `$schema`.
        let id = ["$id", "id"].into_iter().find_map(|keyword| self.value.get(keyword)?.as_str())?;
        Some(id.trim_end_matches('#'))
    }

    /// Returns the document without its id, if that is a URN.
    pub(crate) fn remove_urn_id(mut self) -> Option<Self> {
        let keyword = self.draft().id_keyword();
        let id = self.value.as_object_mut()?.remove(keyword)?;
        id.as_str()?.starts_with("urn:").then_some(self)
    }

    /// The draft that `$schema` names, or 2020-12.
    pub fn draft(&self) -> Draft {
        Draft::default().detect(&self.value)
    }
}

impl From<Value> for SchemaDocument {
    fn from(value: Value) -> Self {
        Self { value, rounded_numbers: Vec::new() }
    }
}

/// Whether `number` changes its decimal value when it is parsed to a 64-bit integer or a double.
pub fn is_rounded(number: &auditline::json::Number<'_>) -> bool {
    let parsed =
        serde_json::from_str::<Value>(number.as_str()).ok().and_then(|parsed| Json::from_serialize(&parsed).ok());
    parsed.is_none_or(|parsed| parsed.as_number().is_none_or(|parsed| parsed != *number))
}

pub fn has_json_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}
