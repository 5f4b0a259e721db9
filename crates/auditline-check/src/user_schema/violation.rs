//! The result of validating a record against a schema of the user's.

use std::fmt;

/// One way in which a record fails a user's schema. It holds no value from the record, and only those keys that the
/// schema itself names. `Display` gives the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaViolation {
    /// The keyword that fails, such as `required`. It is `undecided` if the record could not be validated, and
    /// `omitted` for the entry that counts the violations past the limit for one record.
    pub keyword: String,
    /// The schema's file name and a JSON Pointer to the keyword, such as `tenant.schema.json#/then/required`.
    pub schema_location: String,
    /// A JSON Pointer into the record; for a missing property, to where it would be. A key that the schema does not
    /// name is replaced by its position in its object, from 1: `/input/<key 2>`.
    pub record_pointer: String,
    pub(super) message: String,
}

impl SchemaViolation {
    /// Identifies the violation within its record, independently of the wording of the message.
    pub fn fingerprint(&self) -> String {
        format!("{}:{}", self.schema_location, self.record_pointer)
    }
}

impl fmt::Display for SchemaViolation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
