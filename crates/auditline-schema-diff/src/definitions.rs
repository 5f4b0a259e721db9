//! Pairs the definitions of two schemas by name, where the root alone would accept everything.

use anyhow::Result;

use crate::compare::{compare_schemas, describe_addition, describe_removal};
use crate::loader::LoadedSchema;
use crate::report::Change;
use crate::solver::StepBudget;

/// The JSON Pointer of a schema, in the new document unless it was removed, and its changes.
pub type SchemaChanges = (String, Vec<Change>);

/// Compares `old` with `new` and, if `old` only holds definitions, each definition with that of the same name.
pub fn compare_with_definitions(
    old: &LoadedSchema,
    new: &LoadedSchema,
    budget: &StepBudget,
) -> Result<Vec<SchemaChanges>> {
    let mut results = vec![(new.pointer.clone(), compare_schemas(old, new, budget)?)];
    if !old.holds_only_definitions() {
        return Ok(results);
    }
    results.retain(|(_, changes)| !changes.is_empty());
    let mut new_pointers = new.list_definitions();
    for (name, pointer) in old.list_definitions() {
        let old = old.select(pointer)?;
        match new_pointers.remove(&name) {
            Some(pointer) => results.extend(compare_with_definitions(&old, &new.select(pointer)?, budget)?),
            None => results.push((old.pointer.clone(), vec![describe_removal(&old, budget)?])),
        }
    }
    results.extend(new_pointers.into_values().map(|pointer| (pointer, vec![describe_addition()])));
    Ok(results)
}
