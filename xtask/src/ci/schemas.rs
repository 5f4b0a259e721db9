//! Checks that the record schemas are compatible with the released ones, and that three validators agree on
//! them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use xshell::{Cmd, Shell, cmd};

use crate::tools::{self, get_workspace_root, list_files};

const SEED: u64 = 1;
/// About half of the samples have one invalid field.
const SAMPLE_COUNT: usize = 12_000;
const MAX_SHOWN: usize = 5;

pub fn check_compatibility(sh: &Shell) -> Result<()> {
    let auditline = tools::build_auditline(sh)?;
    let diff = cmd!(sh, "{auditline} schema diff xtask/released-schemas/v1 schema/v1").run();
    diff.context("version 1 may only gain optional fields; any other change needs a version 2")
}

/// A JSON text, and whether it is valid under a schema.
struct ValidationCase {
    /// The path relative to `schema/`.
    schema: String,
    text: String,
    is_valid: bool,
}

/// Each validator reads lines of `[schema file, JSON text]`, and prints `true` or `false` for each.
pub fn check_validators(sh: &Shell) -> Result<()> {
    let python = tools::install_python_environment(sh, "validators", "xtask/validators/requirements.txt")?;
    let packages = tools::install_node_packages(sh, "validators", &[tools::AJV])?;
    tools::build_auditline(sh)?;
    let validators = [
        ("the jsonschema crate", sh.cmd(tools::get_binary_path("examples/validate")?)),
        ("python-jsonschema", cmd!(sh, "{python}/python xtask/validators/validate.py")),
        ("Ajv", cmd!(sh, "node xtask/validators/validate.cjs").env("NODE_PATH", packages)),
    ];
    let cases = collect_cases(sh)?;
    let invalid_count = cases.iter().filter(|case| !case.is_valid).count();
    for (name, validator) in validators {
        run_validator(validator, &cases).with_context(|| format!("{name} disagrees"))?;
        eprintln!(
            "{name} accepts {} valid texts and rejects {invalid_count} invalid ones",
            cases.len() - invalid_count
        );
    }
    Ok(())
}

fn collect_cases(sh: &Shell) -> Result<Vec<ValidationCase>> {
    let create_case =
        |kind: &str, text, is_valid| ValidationCase { schema: format!("v1/{kind}.schema.json"), text, is_valid };
    let samples = auditline_testkit::generate_samples(SEED).take(SAMPLE_COUNT);
    let mut cases: Vec<_> =
        samples.map(|sample| create_case(sample.kind.as_str(), sample.line, sample.defect.is_none())).collect();
    for file in list_files(&get_workspace_root().join("schema"))? {
        let name = file.to_string_lossy().into_owned();
        match name.split('/').collect::<Vec<_>>()[..] {
            ["examples", kind, validity, _] => {
                cases.push(create_case(kind, sh.read_file(Path::new("schema").join(&file))?, validity == "valid"));
            }
            // One case for each other file makes every schema load in each validator's strictest mode.
            _ => cases.push(ValidationCase { schema: name, text: "{}".to_owned(), is_valid: false }),
        }
    }
    Ok(cases)
}

fn run_validator(validator: Cmd<'_>, cases: &[ValidationCase]) -> Result<()> {
    let line = |case: &ValidationCase| format!("{}\n", json!([format!("schema/{}", case.schema), case.text]));
    let output = validator.stdin(cases.iter().map(line).collect::<String>()).read()?;
    ensure!(output.lines().count() == cases.len(), "expected one line of output for each case");
    let mismatches = cases.iter().zip(output.lines()).filter(|(case, actual)| case.is_valid.to_string() != *actual);
    let mismatches: Vec<_> =
        mismatches.map(|(case, actual)| format!("{actual} under {}: {}", case.schema, case.text)).collect();
    ensure!(
        mismatches.is_empty(),
        "{} wrong results, such as\n{}",
        mismatches.len(),
        mismatches[..mismatches.len().min(MAX_SHOWN)].join("\n")
    );
    Ok(())
}
