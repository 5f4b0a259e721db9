//! One schema of the user's, and the conversion of its validation errors to violations that hold no record text.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use auditline::json::Json;
use auditline_schema_loader::{SchemaBundle, SchemaDocument, UrnPrecedence, has_constraint, is_rounded};
use auditline_util::format_count;
use jsonschema::error::ValidationErrorKind as ErrorKind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::Value;

use super::instance::{Instance, RecordJson, TrackedNumber};
use super::violation::SchemaViolation;

/// Further violations of one schema by one record are only counted.
const MAX_VIOLATIONS: usize = 100;

pub(super) struct CompiledSchema {
    name: String,
    /// The URI of the root document in the validator's errors.
    root_uri: String,
    validator: Validator<RecordJson>,
    /// Every key and string in the schema's documents. A message may show a record's key only if it is one of them.
    strings: foldhash::HashSet<String>,
    /// Every number in the schema's documents.
    numbers: Vec<f64>,
}

/// An error, and the key or missing property within its instance that it concerns.
type Failure<'e> = (&'e ValidationError<'e>, Option<&'e str>);

impl CompiledSchema {
    pub fn load(path: &Path, name: String) -> Result<Self> {
        let document = SchemaDocument::read(path)?;
        SchemaBundle::from_file(path, document, UrnPrecedence::BuiltIn)
            .and_then(|bundle| Self::compile(&bundle, name))
            .with_context(|| format!("cannot use {}", path.display()))
    }

    fn compile(bundle: &SchemaBundle, name: String) -> Result<Self> {
        let options = jsonschema::options_for().should_validate_formats(true).should_ignore_unknown_formats(false);
        let validator = bundle.build_validator(options, "")?;
        ensure_enforceable(bundle)?;
        let root_uri = bundle.resolver().lookup("")?.resolver().base_uri().to_string();
        let mut schema = Self { name, root_uri, validator, strings: Default::default(), numbers: Vec::new() };
        bundle.documents.iter().for_each(|document| schema.collect_literals(&document.value));
        Ok(schema)
    }

    fn collect_literals(&mut self, value: &Value) {
        match value {
            Value::String(string) => _ = self.strings.insert(string.clone()),
            Value::Number(number) => self.numbers.extend(number.as_f64()),
            Value::Array(items) => items.iter().for_each(|item| self.collect_literals(item)),
            Value::Object(members) => {
                self.strings.extend(members.keys().cloned());
                members.values().for_each(|value| self.collect_literals(value));
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn validate(&self, record: &Json<'_>) -> Vec<SchemaViolation> {
        let record = &Instance::new(record);
        let is_valid = self.validator.is_valid(record);
        let undecided = self.find_ambiguous_number(record).map(|pointer| {
            self.describe_undecided(
                pointer,
                "it is a number that a double cannot represent, and rounding may change the result",
            )
        });
        let mut violations = if is_valid { Vec::new() } else { self.list_violations(record) };
        if let Some(undecided) = undecided {
            violations.retain(|violation| violation.record_pointer != undecided.record_pointer);
            violations.push(undecided);
        }
        violations
    }

    fn list_violations(&self, record: &Instance<'_>) -> Vec<SchemaViolation> {
        let errors: Vec<_> = self.validator.iter_errors(record).collect();
        let failures: Vec<_> = errors.iter().flat_map(list_failures).collect();
        let mut violations = Vec::new();
        for violation in failures.iter().take(MAX_VIOLATIONS).map(|&failure| self.describe_failure(record, failure)) {
            // Several references can lead to one keyword.
            if !violations.contains(&violation) {
                violations.push(violation);
            }
        }
        if let omitted_count @ 1.. = failures.len().saturating_sub(MAX_VIOLATIONS) {
            violations.push(SchemaViolation {
                keyword: "omitted".to_owned(),
                schema_location: format!("{}+{omitted_count}", self.name),
                record_pointer: String::new(),
                message: format!("the record has {} of {}", format_count(omitted_count, "more violation"), self.name),
            });
        }
        violations
    }

    fn describe_failure(&self, record: &Instance<'_>, (error, key): Failure<'_>) -> SchemaViolation {
        let (schema_location, keyword) = (self.format_schema_location(error), get_keyword(error));
        let segments = error.instance_path().as_str().split('/').skip(1);
        let keys = segments.map(|segment| segment.replace("~1", "/").replace("~0", "~"));
        let record_pointer = self.format_record_pointer(record, keys.chain(key.map(str::to_owned)));
        let predicate = match error.kind() {
            ErrorKind::Required { .. } => "is missing, which fails",
            ErrorKind::BacktrackLimitExceeded { .. } => "cannot be validated: it exceeds the backtracking limit of",
            _ => "fails",
        };
        let message = format!("{} {predicate} `{keyword}` at {schema_location}", format_subject(&record_pointer));
        SchemaViolation { keyword: keyword.to_owned(), schema_location, record_pointer, message }
    }

    pub fn describe_undecided(&self, record_pointer: String, cause: &str) -> SchemaViolation {
        let message = format!("{} cannot be validated against {}: {cause}", format_subject(&record_pointer), self.name);
        SchemaViolation { keyword: "undecided".to_owned(), schema_location: self.name.clone(), record_pointer, message }
    }

    /// Names another document relative to the root document, so that the result is the same on every machine.
    fn format_schema_location(&self, error: &ValidationError<'_>) -> String {
        let uri = error.absolute_keyword_location().and_then(|uri| uri.as_str().split('#').next());
        let pointer = error.schema_path();
        let Some(uri) = uri.filter(|&uri| uri != self.root_uri) else { return format!("{}#{pointer}", self.name) };
        let common_count = uri.split('/').zip(self.root_uri.split('/')).take_while(|(own, root)| own == root).count();
        let relative: Vec<_> = uri.split('/').skip(common_count).filter(|segment| !segment.is_empty()).collect();
        format!("{} -> {}#{pointer}", self.name, relative.join("/"))
    }

    fn format_record_pointer(&self, record: &Instance<'_>, keys: impl Iterator<Item = String>) -> String {
        let mut parent = Some(record);
        let format_segment = |key: String| match parent.take() {
            Some(Instance::Array(items)) if let Ok(index) = key.parse::<usize>() => {
                parent = items.get(index);
                format!("/{index}")
            }
            Some(Instance::Object(members)) if let Some(index) = members.iter().position(|(name, _)| *name == key) => {
                parent = Some(&members[index].1);
                self.format_key(&key, index)
            }
            _ => self.format_key(&key, 0),
        };
        keys.map(format_segment).collect()
    }

    fn format_key(&self, key: &str, index: usize) -> String {
        if self.strings.contains(key) {
            format!("/{}", auditline_util::escape_pointer_segment(key))
        } else {
            format!("/<key {}>", index + 1)
        }
    }

    /// Returns the pointer to the first number whose rounding may have changed the result of a validation.
    fn find_ambiguous_number(&self, instance: &Instance<'_>) -> Option<String> {
        match instance {
            Instance::Number(number) => self.is_ambiguous(number).then(String::new),
            Instance::Array(items) => items
                .iter()
                .enumerate()
                .find_map(|(index, item)| self.find_ambiguous_number(item).map(|pointer| format!("/{index}{pointer}"))),
            Instance::Object(members) => members.iter().enumerate().find_map(|(index, (key, value))| {
                self.find_ambiguous_number(value).map(|pointer| self.format_key(key, index) + &pointer)
            }),
            _ => None,
        }
    }

    /// Rounding is monotonic, so it changes a comparison with the schema's numbers only by making two of them equal.
    fn is_ambiguous(&self, number: &TrackedNumber<'_>) -> bool {
        number.was_read_as_double.get()
            && (self.numbers.contains(&number.to_finite_f64())
                || ["multipleOf", "uniqueItems"].iter().any(|&keyword| self.strings.contains(keyword)))
            && is_rounded(&number.exact)
    }
}

impl fmt::Debug for CompiledSchema {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CompiledSchema").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Rejects a valid schema that would not enforce what its text says. Follows `$ref` while it is the only constraint.
fn ensure_enforceable(bundle: &SchemaBundle) -> Result<()> {
    if let Some(number) = bundle.rounded_numbers().first() {
        bail!("neither a 64-bit integer nor a double can represent its number {number}");
    }
    let (mut resolver, mut reference, mut visited) = (bundle.resolver(), Some("#"), Vec::new());
    while let Some(target) = reference {
        let (schema, target_resolver, draft) = resolver.lookup(target)?.into_inner();
        (resolver, reference) = (target_resolver, schema["$ref"].as_str());
        let mut siblings = schema.clone();
        siblings.as_object_mut().map(|keywords| keywords.remove("$ref"));
        if has_constraint(&siblings, draft) {
            ensure!(
                reference.is_none() || draft > Draft::Draft7,
                "its `$schema` is a draft that ignores the keywords beside `$ref`; move the `$ref` into `allOf`"
            );
            return Ok(());
        }
        if visited.contains(&std::ptr::from_ref(schema)) {
            break;
        }
        visited.push(schema);
    }
    bail!("it has no JSON Schema keyword that constrains a record, so every record would pass")
}

/// Splits `error` into one failure for each property. A union is replaced by the failures of the branch that the
/// instance's tag selects, if there is one.
fn list_failures<'e>(error: &'e ValidationError<'e>) -> Vec<Failure<'e>> {
    match error.kind() {
        ErrorKind::Required { property } => vec![(error, property.as_str())],
        ErrorKind::PropertyNames { error: name_error } => vec![(error, name_error.instance().as_str())],
        ErrorKind::AdditionalProperties { unexpected } | ErrorKind::UnevaluatedProperties { unexpected } => {
            unexpected.iter().map(|key| (error, Some(key.as_str()))).collect()
        }
        ErrorKind::AnyOf { context } | ErrorKind::OneOfNotValid { context } => {
            let is_tag_mismatch = |nested: &ValidationError<'_>| {
                let parent = nested.instance_path().as_str().rsplit_once('/').map(|(parent, _)| parent);
                matches!(nested.kind(), ErrorKind::Constant { .. } | ErrorKind::Enum { .. })
                    && parent == Some(error.instance_path().as_str())
            };
            match context.iter().filter(|branch| !branch.iter().any(is_tag_mismatch)).collect::<Vec<_>>()[..] {
                [branch] if !branch.is_empty() => branch.iter().flat_map(list_failures).collect(),
                _ => vec![(error, None)],
            }
        }
        _ => vec![(error, None)],
    }
}

/// The error kinds do not distinguish `dependentRequired` from `required`, or say which keyword holds a `false`.
fn get_keyword<'e>(error: &'e ValidationError<'_>) -> &'e str {
    let mut segments = error.schema_path().as_str().rsplit('/');
    match error.kind() {
        ErrorKind::Required { .. } => segments
            .find(|&segment| matches!(segment, "required" | "dependentRequired" | "dependencies"))
            .unwrap_or("required"),
        ErrorKind::FalseSchema => segments
            .next()
            .filter(|&segment| matches!(segment, "additionalProperties" | "propertyNames" | "items"))
            .unwrap_or("false"),
        kind => kind.keyword(),
    }
}

fn format_subject(record_pointer: &str) -> String {
    if record_pointer.is_empty() { "the record".to_owned() } else { format!("`{record_pointer}`") }
}
