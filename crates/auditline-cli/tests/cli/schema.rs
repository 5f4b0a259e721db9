//! `auditline schema`, and validation of each command's output against its published schema.

use serde_json::{Value, json};

use crate::project::{AUDITLINE, Project};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../auditline-check/tests/fixtures");

impl Project {
    pub fn get_schema(&self, name: &str) -> Value {
        serde_json::from_str(&self.run(&format!("schema {name}")).assert_output(0, "").stdout).unwrap()
    }

    #[track_caller]
    pub fn assert_matches_schema(&self, name: &str, document: &str) {
        let document = serde_json::from_str(document).unwrap_or_else(|error| panic!("{name}: {error}"));
        if let Err(error) = jsonschema::validate(&self.get_schema(name), &document) {
            panic!("{name} at {}: {error}", error.instance_path());
        }
    }
}

#[test]
fn listed_printed_and_written_schemas_are_equal() {
    let project = Project::new();
    project.run("schema --output out").assert_output(0, "Wrote");
    let (mut directory, listing) = ("", project.run("schema").assert_output(0, "tool-event").stdout);
    for line in listing.lines().take_while(|line| !line.is_empty()) {
        let name = line.split_whitespace().next().unwrap();
        if name.ends_with('/') {
            directory = name;
            continue;
        }
        let schema = project.get_schema(name);
        assert_eq!(schema, project.read_json(&format!("out/{directory}{name}.schema.json")));
        assert!(schema["$id"].as_str().is_some_and(|id| id.starts_with("urn:auditline:") && id.ends_with(name)));
    }
    project.run("schema tool").assert_output(2, "there is no schema `tool`");
    project.run("schema --output out/v1/span.schema.json").assert_output(2, "cannot write");
}

#[test]
fn each_example_has_the_validity_of_its_directory() {
    let project = Project::new();
    project.run("schema --output .").assert_output(0, "");
    for kind in auditline::Kind::ALL {
        let validator = jsonschema::validator_for(&project.get_schema(kind.as_str())).unwrap();
        for validity in ["valid", "invalid"] {
            for file in project.path(&format!("examples/{kind}/{validity}")).read_dir().unwrap() {
                let file = file.unwrap().path();
                assert_eq!(
                    validator.is_valid(&project.read_json(file.to_str().unwrap())),
                    validity == "valid",
                    "{file:?}"
                );
            }
        }
    }
}

#[test]
fn reports_on_real_evidence_match_their_schemas() {
    let project = Project::new();
    for tree in ["ordinary", "killed", "leaks", "rotation"] {
        let print = |command: &str| project.run_with(command.split(' ').chain([&*format!("{FIXTURES}/{tree}")])).stdout;
        for name in ["check", "list", "stats"] {
            project.assert_matches_schema(name, &print(&format!("{name} --format json")));
        }
        let listing: Value = serde_json::from_str(&print("list --format json")).unwrap();
        let run_id = listing["runs"][0]["run_id"].as_str().unwrap();
        project.assert_matches_schema("show", &print(&format!("show --format json {run_id}")));
        project.assert_matches_schema("article12", &print("export article12 --system study"));
        project.assert_matches_schema("check", &print("check --format json --baseline known.json --update-baseline"));
        project.assert_matches_schema("baseline", &project.read("known.json"));
    }
}

#[test]
fn protocol_messages_and_reports_match_their_schemas() {
    let project = Project::new();
    let reader = format!("--reader='{AUDITLINE}' conformance --be-reader");
    for (subject, arguments) in [("writer", ["security/", "snapshot/"]), ("reader", [&reader, "malformed/"])] {
        let output =
            project.run_with(["conformance", "--trace", "--format=json", "--timeout=300"].into_iter().chain(arguments));
        project.assert_matches_schema("conformance", &output.stdout);
        for (prefix, message) in [("> ", "request"), ("< ", "reply")] {
            let validator = jsonschema::validator_for(&project.get_schema(&format!("{subject}-{message}"))).unwrap();
            // Skips the lines that serde_json rejects: those with escaped control characters or unpaired
            // surrogates.
            let lines = output.stderr.lines().filter_map(|line| serde_json::from_str(line.strip_prefix(prefix)?).ok());
            let lines: Vec<Value> = lines.collect();
            assert!(lines.len() > 20, "{}", output.stderr);
            lines.iter().for_each(|line| assert!(validator.is_valid(line), "{line}"));
        }
    }
}

#[test]
fn example_is_not_compared_as_a_schema() {
    let project = Project::new();
    for directory in ["old", "new"] {
        project.run(&format!("schema --output {directory}")).assert_output(0, "");
    }
    std::fs::remove_dir_all(project.path("new/examples")).unwrap();
    project.run("schema diff old new").assert_output(0, "COMPATIBLE");
    std::fs::remove_file(project.path("new/v1/span.schema.json")).unwrap();
    project.run("schema diff old new").assert_output(1, "BREAKING v1/span.schema.json: the schema was removed");
}

#[test]
fn diff_passes_only_a_compatible_change() {
    let project = Project::new();
    let old = project.get_schema("snapshot");
    project.write("old/a.json", &old.to_string());
    let diff = |edit: fn(&mut Value), options: &str| {
        let mut new = old.clone();
        edit(&mut new);
        project.write("new/a.json", &new.to_string());
        project.run(&format!("schema diff old new{options}"))
    };
    diff(|schema| schema["properties"]["note"] = json!({"type": "string"}), "")
        .assert_output(0, "COMPATIBLE a.json#/properties/note: the field `note` was added\n");
    diff(|schema| schema["properties"]["tool"]["pattern"] = json!(r"^(a*)\1|"), "").assert_output(1, "UNDECIDED");
    let narrow = |schema: &mut Value| schema["properties"]["size_bytes"]["minimum"] = json!(0);
    diff(narrow, "")
        .assert_output(1, "BREAKING a.json: old records fail")
        .assert_output(1, "#/properties/size_bytes/minimum");

    let report = diff(narrow, " --format json").assert_output(1, "").stdout;
    project.assert_matches_schema("schema-diff", &report);
    let witness = &serde_json::from_str::<Value>(&report).unwrap()["files"][0]["changes"][0]["witness"];
    assert!(jsonschema::is_valid(&old, witness) && !jsonschema::is_valid(&project.read_json("new/a.json"), witness));
    project.run("schema diff old absent").assert_output(2, "cannot read absent");
}

#[test]
fn effect_on_undeclared_fields_is_stated_as_certain_only_with_a_witness() {
    let project = Project::new();
    project.write("old.json", r#"{"properties":{"a":{}}}"#);
    for (schema, expected) in [
        ("false", "BREAKING new.json: old records with undeclared fields fail"),
        (r#"{"format":"date"}"#, "UNDECIDED new.json: old records with undeclared fields may fail"),
    ] {
        project.write("new.json", &format!(r#"{{"properties":{{"a":{{}}}},"additionalProperties":{schema}}}"#));
        project.run("schema diff old.json new.json").assert_output(1, expected);
    }
}
