//! Calls whose subject is a list.

use serde_json::{Value, json};

use super::fixtures::create_call;
use super::html::{find_section, list_rows};
use crate::{Project, assert_contains_all, assert_contains_none};

/// Returns a project with one call for each of `inputs`.
fn create_project_with_inputs(inputs: impl IntoIterator<Item = Value>) -> Project {
    let project = Project::new();
    for (second, input) in (1..).zip(inputs) {
        let mut call = create_call(second, "a", "read", "", None);
        call[0]["input"] = input;
        project.append("audit/read.jsonl", call);
    }
    project
}

/// Returns the subject and the run count of each row of the subjects table.
fn list_subjects(html: &str) -> Vec<String> {
    let format_row = |row: &String| Vec::from_iter(row.split(" | ").skip(1).step_by(3)).join(" | ");
    list_rows(html, "subjects")[1..].iter().map(format_row).collect()
}

#[test]
fn each_item_of_a_list_subject_has_its_own_row() {
    let paths = Vec::from_iter((0..61).map(|number| format!("/srv/contracts/archive/scan-{number:02}.pdf")));
    let inputs = [
        json!({"paths": paths}),
        json!({"path": paths[60]}),
        json!({"paths": [paths[60], paths[60]]}),
        json!({"command": ["ls", "-l"]}),
    ];
    let html = create_project_with_inputs(inputs).text("report");
    let mut expected = Vec::from_iter(paths[..60].iter().map(|path| format!("{path} | 1")));
    expected.extend([format!("{} | 3", paths[60]), "ls, -l | 1".to_owned()]);
    assert_eq!(list_subjects(&html), expected);
    // 27 paths of 34 characters and their separators fit into the 1,000 characters of a subject.
    assert_contains_all(&html, &["<b>62</b> Subjects touched", "scan-26.pdf … and 34 more"]);
}

#[test]
fn privacy_options_apply_to_the_items_of_a_list_subject() {
    let project = create_project_with_inputs([
        json!({"surname": "Okafor", "paths": ["/home/quentin/a.txt", "/srv/Okafor/c.pdf", "/srv/b.txt"]}),
        json!({"urls": ["https://user:made-up-1@example.org/a", "https://example.org/b"]}),
    ]);
    let html = project.text("report");
    assert_eq!(list_subjects(&html).len(), 5);
    assert_contains_none(&html, &["quentin", "Okafor", "made-up"]);
    assert_contains_none(&project.text("report --personal-key paths"), &["a.txt", "b.txt"]);
    let html = project.text("report --level full");
    assert_contains_all(find_section(&html, "subjects"), &[">/home/quentin/a.txt<", ">/srv/Okafor/c.pdf<"]);
    assert_contains_none(&html, &["made-up"]);
}

#[test]
fn omitted_items_of_a_list_subject_are_counted() {
    let render_list = |count: u32, format_path: fn(u32) -> String| {
        let input = json!({"paths": Vec::from_iter((0..count).map(format_path))});
        create_project_with_inputs([input]).text("report")
    };
    let html = render_list(1200, |number| format!("/srv/{number}.txt"));
    assert_eq!(list_subjects(&html), ["/srv/999.txt and 999 similar subjects | 1"]);
    assert_contains_all(find_section(&html, "subjects"), &["200 items of lists that exceed a size limit"]);

    let html = render_list(150, |number| {
        format!("/srv/{}", "a".repeat(number as usize % 15 + 1)) + &"/b".repeat(number as usize / 15)
    });
    assert_eq!(list_subjects(&html).len(), 100);
    assert_contains_all(find_section(&html, "subjects"), &["50 more rows with 1 run,"]);

    // The default policy omits an array of more than 32 KiB.
    let html = render_list(900, |number| format!("/srv/contracts/archive/scans/originals/{number}.txt"));
    assert_contains_all(find_section(&html, "subjects"), &["900 items of lists that exceed a size limit"]);
    assert_contains_none(find_section(&html, "subjects"), &["No run names", "without a subject"]);
}
