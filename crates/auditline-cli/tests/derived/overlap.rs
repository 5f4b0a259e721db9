//! `stats` of Article 12 documents that overlap or are incomplete

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{ARTICLE12, Project, pluck};

/// Returns the counts of runs, completed runs, repeats, conflicts and unread files.
fn read_counts(project: &Project, paths: &str) -> [u64; 5] {
    let stats = project.json(&format!("stats --format json {paths}"));
    let (overall, limits) = (&stats["overall"], &stats["limits"]);
    let (repeats, conflicts) = (&limits["repeated_records"], &limits["conflicting_runs"]);
    [&overall["runs"], &overall["outcomes"]["completed"], repeats, conflicts, &limits["unread_files"]]
        .map(|count| count.as_u64().unwrap())
}

#[test]
fn overlapping_exports_count_each_run_once() {
    let project = Project::with_all_outcomes();
    project.text(&format!("{ARTICLE12} --since 2026-08-30T03:00Z --output a.json"));
    project.append("audit/a.jsonl", [RunFixture(26, "a").ended("completed", 60.0, json!({}))]);
    project.text(&format!("{ARTICLE12} --level full --output b.json"));
    for paths in ["a.json b.json", "b.json a.json"] {
        assert_eq!(read_counts(&project, paths), [6, 2, 4, 0, 0], "{paths}");
    }
    let read_overall =
        |paths| project.json(&format!("stats --format json --top 0 {paths}"))["overall"]["security"].take();
    assert_eq!(read_overall("a.json b.json"), read_overall(""));
}

#[test]
fn conflicting_versions_count_as_the_failure_in_any_order() {
    let project = Project::with_runs(2);
    let mut document = project.json(ARTICLE12);
    project.write("a.json", document.to_string());
    document["interactions"][0]["error"] = "Denied: no access".into();
    project.write("b.json", document.to_string());
    for paths in ["a.json b.json", "b.json a.json"] {
        assert_eq!(read_counts(&project, paths), [2, 1, 1, 1, 0], "{paths}");
        project.run(&format!("stats {paths}")).assert_exit_code(0, "differs from its version at b.json:1");
    }
}

#[test]
fn reused_ids_do_not_merge_different_interactions() {
    let interaction = json!({
        "interaction_id": "1", "timestamp": "2026-08-30T08:30:15Z", "request": {"tool": "t", "arguments": {"n": 1}},
        "response": {"status_code": 200},
    });
    let (project, original) =
        (Project::new(), json!({"interactions": [interaction, interaction], "system_identifier": "s"}));
    project.write("a.json", original.to_string());
    project.write("b.json", format!("{original:#}"));
    assert_eq!(read_counts(&project, "a.json b.json"), [2, 2, 2, 0, 0]);
    for (from, to) in [(r#""s""#, r#""other""#), (":15Z", ":16Z"), (r#""n":1"#, r#""n":2"#), (r#""1""#, r#""2""#)] {
        project.write("b.json", original.to_string().replace(from, to));
        assert_eq!(read_counts(&project, "a.json b.json"), [4, 4, 0, 0, 0], "{to}");
    }
}

#[test]
fn absent_parts_are_unread() {
    let project = Project::with_runs(3);
    project.text(&format!("{ARTICLE12} --split 1kB --output archive"));
    let names = project.list_file_names("archive");
    let cases: [(&[usize], u64, &[&str]); 6] = [
        (&[2, 0, 1], 0, &[]),
        (&[1, 2], 1, &["part 1"]),
        (&[0, 2], 1, &["part 2"]),
        (&[0, 1], 1, &["every part after part 2"]),
        (&[2], 2, &["parts 1 to 2"]),
        (&[1], 2, &["part 1", "every part after part 2"]),
    ];
    for (indices, unread_count, ranges) in cases {
        let paths = Vec::from_iter(indices.iter().map(|&index| format!("archive/{}", names[index]))).join(" ");
        let limits = project.json(&format!("stats --format json {paths}"))["limits"].take();
        let causes: Value =
            ranges.iter().map(|range| format!("the input lacks {range} of this split export")).collect();
        assert_eq!((&limits["unread_files"], pluck(&limits["unread"], "/cause")), (&json!(unread_count), causes));
    }
}

#[test]
fn wrong_interaction_count_is_unread() {
    let project = Project::with_runs(3);
    let mut document = project.json(ARTICLE12);
    document["interactions"].as_array_mut().unwrap().pop();
    project.write("d.json", document.to_string());
    assert_eq!(read_counts(&project, "d.json"), [2, 2, 0, 0, 1]);
    project.run("stats d.json").assert_exit_code(0, "`interaction_count` is 3, but `interactions` has 2");
}

#[test]
fn damaged_line_counts_once_among_the_exports_of_its_root() {
    let (project, other) = (Project::with_all_outcomes(), Project::with_input("{}"));
    project.append("audit/a.jsonl", ["torn"]).text(&format!("{ARTICLE12} --tool a --output a.json"));
    project.append("audit/b.jsonl", [RunFixture(27, "b").started(json!({}))]);
    project.text(&format!("{ARTICLE12} --tool b --output b.json"));
    project.write("other.json", other.append("audit/t.jsonl", ["torn"]).text(ARTICLE12));
    for (paths, expected) in [("a.json b.json", 1), ("a.json b.json other.json", 2)] {
        assert_eq!(project.json(&format!("stats --format json {paths}"))["limits"]["damaged_lines"], expected);
    }
}
