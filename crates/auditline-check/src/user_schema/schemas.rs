//! All the schemas of one command.

use std::sync::Arc;

use anyhow::Result;
use auditline::Kind;
use auditline::json::{Json, Token};
use auditline_schema_loader::run_with_large_stack;

use super::argument::SchemaArgument;
use super::compiled::CompiledSchema;
use super::violation::SchemaViolation;

/// A deeper record is validated on a large stack, because the validator recurses on each level.
const MAX_INLINE_DEPTH: usize = 32;

/// The user's JSON Schemas, by kind of record. A clone shares them.
///
/// ```no_run
/// use auditline_check::UserSchemas;
///
/// let schemas = UserSchemas::load(&["tool-event=tenant.schema.json".parse().unwrap()])?;
/// for violation in schemas.validate(auditline::Kind::ToolEvent, r#"{"event":"started"}"#) {
///     println!("{violation}");
/// }
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct UserSchemas(Arc<[(SchemaArgument, CompiledSchema)]>);

impl UserSchemas {
    /// Fails if a file is not a JSON Schema, constrains nothing, or has a reference that does not resolve locally.
    pub fn load(arguments: &[SchemaArgument]) -> Result<Self> {
        let distinct = arguments.iter().enumerate().filter(|&(index, argument)| !arguments[..index].contains(argument));
        let load = |(_, argument): (usize, &SchemaArgument)| {
            let SchemaArgument { kind, path } = argument;
            // Fingerprints omit the directory, which differs between machines, unless it tells two schemas apart.
            let is_ambiguous = arguments
                .iter()
                .any(|other| other.kind == *kind && other.path != *path && other.path.file_name() == path.file_name());
            let name = path.file_name().filter(|_| !is_ambiguous).unwrap_or(path.as_os_str());
            Ok((argument.clone(), CompiledSchema::load(path, name.to_string_lossy().into_owned())?))
        };
        distinct.map(load).collect::<Result<_>>().map(Self)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there is a schema for records of `kind`.
    pub fn has_kind(&self, kind: Kind) -> bool {
        self.select(kind).next().is_some()
    }

    /// Validates the JSON text of one record against each schema for `kind`. What cannot be validated, such as text
    /// that is not JSON, is a violation too.
    pub fn validate(&self, kind: Kind, record: &str) -> Vec<SchemaViolation> {
        match Json::parse(record) {
            Ok(record) => self.validate_json(kind, &record),
            Err(_) => self.reject(kind, "the line is not valid JSON"),
        }
    }

    pub(crate) fn validate_json(&self, kind: Kind, record: &Json<'_>) -> Vec<SchemaViolation> {
        let validate = || self.select(kind).flat_map(|schema| schema.validate(record)).collect();
        if !self.has_kind(kind) || !exceeds_inline_depth(record) {
            return validate();
        }
        run_with_large_stack(validate)
            .unwrap_or_else(|error| self.reject(kind, &format!("cannot start a thread: {error}")))
    }

    fn select(&self, kind: Kind) -> impl Iterator<Item = &CompiledSchema> {
        self.0.iter().filter(move |(argument, _)| argument.kind == kind).map(|(_, schema)| schema)
    }

    fn reject(&self, kind: Kind, cause: &str) -> Vec<SchemaViolation> {
        self.select(kind).map(|schema| schema.describe_undecided(String::new(), cause)).collect()
    }
}

fn exceeds_inline_depth(record: &Json<'_>) -> bool {
    let mut depth = 0;
    record.tokens().any(|(_, token)| {
        match token {
            Token::BeginObject | Token::BeginArray => depth += 1,
            Token::EndObject | Token::EndArray => depth -= 1,
            _ => {}
        }
        depth > MAX_INLINE_DEPTH
    })
}
