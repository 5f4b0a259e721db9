//! One side of a comparison.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use auditline_schema_loader::{SchemaBundle, SchemaDocument, UrnPrecedence, has_constraint, is_schema};
use jsonschema::{Draft, Keyword, ValidationError, Validator};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use referencing::Resolved;
use serde_json::Value;

use crate::pointer::join_pointer;

pub const DEFINITION_KEYWORDS: [&str; 2] = ["definitions", "$defs"];

/// A valid schema, which may be a part of its document, and the documents that it references.
pub struct LoadedSchema {
    pub name: String,
    /// The JSON Pointer to the schema within its document.
    pub pointer: String,
    pub bundle: Rc<SchemaBundle>,
    validator: Validator,
}

impl LoadedSchema {
    pub fn from_value(schema: &Value) -> Result<Self> {
        Self::new("the schema".to_owned(), Rc::new(SchemaBundle::from_value(schema)?), String::new())
    }

    /// Loads the schema at `pointer` in `document`, which was read from `path`.
    pub fn from_file(path: &Path, document: SchemaDocument, pointer: &str) -> Result<Self> {
        let load = || {
            let target = document.value.pointer(pointer).with_context(|| format!("it has no value at #{pointer}"))?;
            ensure!(
                is_schema(target),
                "the value at #{pointer} is not a JSON Schema: it has no constraint or definition"
            );
            // Each version references its own copy of a record schema, if its directory has one.
            let bundle = SchemaBundle::from_file(path, document, UrnPrecedence::SiblingFile)?;
            Self::new(path.display().to_string(), Rc::new(bundle), pointer.to_owned())
        };
        load().with_context(|| format!("cannot use {}", path.display()))
    }

    fn new(name: String, bundle: Rc<SchemaBundle>, pointer: String) -> Result<Self> {
        let mut options = jsonschema::options().should_validate_formats(false);
        // The `jsonschema` crate enforces `dependencies` in every draft, but 2019-09 removed it.
        if bundle.documents[0].draft() >= Draft::Draft201909 {
            options = options.with_keyword("dependencies", |_, _, _| Ok(Box::new(IgnoredKeyword)));
        }
        Ok(Self { validator: bundle.build_validator(options, &pointer)?, name, pointer, bundle })
    }

    /// Loads another schema of the same document.
    pub fn select(&self, pointer: String) -> Result<Self> {
        Self::new(self.name.clone(), self.bundle.clone(), pointer).with_context(|| format!("cannot use {}", self.name))
    }

    pub fn value(&self) -> &Value {
        self.bundle.root().pointer(&self.pointer).expect("the validator was built at this pointer")
    }

    pub fn resolve(&self) -> Result<Resolved<'_>> {
        let segments =
            self.pointer.split('/').map(|segment| utf8_percent_encode(segment, NON_ALPHANUMERIC).to_string());
        Ok(self.bundle.resolver().lookup(&format!("#{}", segments.collect::<Vec<_>>().join("/")))?)
    }

    /// Maps the name of each of the schema's definitions to its JSON Pointer.
    pub fn list_definitions(&self) -> BTreeMap<String, String> {
        let mut pointers = BTreeMap::new();
        for keyword in DEFINITION_KEYWORDS {
            for name in self.value()[keyword].as_object().into_iter().flat_map(|definitions| definitions.keys()) {
                // One name may be in both `definitions` and `$defs`.
                let key = if pointers.contains_key(name) { format!("{keyword}/{name}") } else { name.clone() };
                pointers.insert(key, join_pointer(&join_pointer(&self.pointer, keyword), name));
            }
        }
        pointers
    }

    /// Whether the schema has definitions, and itself constrains at most the `type`.
    pub fn holds_only_definitions(&self) -> bool {
        let keywords = self.value().as_object().into_iter().flatten();
        let others =
            keywords.filter(|(keyword, _)| *keyword != "type").map(|(keyword, value)| (keyword, value.clone()));
        !self.list_definitions().is_empty() && !has_constraint(&others.collect(), self.bundle.documents[0].draft())
    }

    /// Validates `record` with the `jsonschema` crate, independently of the solver.
    pub fn accepts(&self, record: &Value) -> bool {
        self.validator.is_valid(record)
    }
}

struct IgnoredKeyword;

impl<'i> Keyword<'i> for IgnoredKeyword {
    fn validate(&self, _: &'i Value) -> Result<(), ValidationError<'i>> {
        Ok(())
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        true
    }
}
