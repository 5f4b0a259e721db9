//! A schema together with the documents that it references.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use auditline_util::lock;
use jsonschema::json::Json;
use jsonschema::{ValidationError, ValidationOptions, Validator};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use referencing::{Registry, Resolver, Retrieve, Uri, uri};
use serde_json::Value;

use crate::document::SchemaDocument;
use crate::retriever::{FileRetriever, UrnPrecedence};

/// A schema and the documents that it references.
pub struct SchemaBundle {
    base_uri: Uri<String>,
    registry: Registry<'static>,
    /// The root document, then those that it references.
    pub documents: Vec<SchemaDocument>,
}

impl SchemaBundle {
    /// Loads a schema that references no file.
    pub fn from_value(schema: &Value) -> Result<Self> {
        Self::new("file:///schema.json", schema.clone().into(), None, UrnPrecedence::BuiltIn)
    }

    /// Loads the references of `document`, which was read from `path`.
    pub fn from_file(path: &Path, document: SchemaDocument, urn_precedence: UrnPrecedence) -> Result<Self> {
        let absolute = std::path::absolute(path)?;
        let encode = |segment: &OsStr| utf8_percent_encode(&segment.to_string_lossy(), NON_ALPHANUMERIC).to_string();
        let base_uri = format!("file:///{}", absolute.iter().skip(1).map(encode).collect::<Vec<_>>().join("/"));
        let load = |document| Self::new(&base_uri, document, absolute.parent(), urn_precedence);
        // A URN cannot be the base of a relative reference, so the file's location replaces it if that is needed.
        load(document.clone()).or_else(|error| document.remove_urn_id().map_or(Err(error), load))
    }

    fn new(
        base_uri: &str,
        document: SchemaDocument,
        directory: Option<&Path>,
        urn_precedence: UrnPrecedence,
    ) -> Result<Self> {
        ensure!(document.value.is_object() || document.value.is_boolean(), "a JSON Schema is an object or a boolean");
        let base_uri = uri::from_str(base_uri)?;
        let id = document.id().and_then(|id| uri::resolve_against(&base_uri.borrow(), id).ok());
        let retriever = FileRetriever {
            urn_precedence,
            directory: directory.map(Path::to_owned),
            base_uris: id.into_iter().chain([base_uri.clone()]).collect(),
            loaded: Arc::default(),
        };
        let registry = Registry::new().retriever(retriever.clone()).add(base_uri.as_str(), document.value.clone());
        // The message of a reference error already includes its source.
        let registry = registry.and_then(|registry| registry.prepare()).map_err(|error| anyhow!("{error}"))?;
        let mut documents = vec![document];
        for (path, document) in std::mem::take(&mut *lock(&retriever.loaded)) {
            jsonschema::meta::validate(&document.value)
                .map_err(describe_invalid_schema)
                .with_context(|| path.display().to_string())?;
            documents.push(document);
        }
        Ok(Self { base_uri, registry, documents })
    }

    pub fn root(&self) -> &Value {
        &self.documents[0].value
    }

    pub fn resolver(&self) -> Resolver<'_> {
        self.registry.resolver(self.base_uri.clone())
    }

    /// Builds a validator for the schema at the JSON Pointer `pointer`. Fails if that is not a valid schema.
    pub fn build_validator<'b, F: Json>(
        &'b self,
        options: ValidationOptions<'b, Arc<dyn Retrieve>, F>,
        pointer: &str,
    ) -> Result<Validator<F>> {
        let (options, uri) = (options.with_registry(&self.registry), self.base_uri.as_str());
        let validator = if pointer.is_empty() {
            options.with_base_uri(uri).build(self.root())
        } else {
            options.build_at(uri, pointer)
        };
        validator.map_err(describe_invalid_schema)
    }

    /// The text of each number in the documents that a double cannot represent.
    pub fn rounded_numbers(&self) -> Vec<&String> {
        self.documents.iter().flat_map(|document| &document.rounded_numbers).collect()
    }
}

fn describe_invalid_schema(error: ValidationError<'_>) -> anyhow::Error {
    anyhow!("not a valid JSON Schema at #{}: {error}", error.instance_path())
}
