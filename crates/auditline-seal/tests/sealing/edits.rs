//! One edit gives one finding, of its kind and at its line, and the sealer refuses to sign over it.

use auditline_seal::{Error, Trust};

use crate::tree::*;

#[track_caller]
fn assert_detected(edit: impl FnOnce(&Tree), expected: &str) {
    let tree = Tree::new(5);
    (6..=8).for_each(|number| tree.add_full_run(number, &format!("list {number}\n")));
    tree.seal();
    assert_eq!(tree.list_findings(), NO_FINDINGS);
    edit(&tree);
    assert_eq!(tree.list_findings(), [expected]);
    assert!(!tree.check_with(&tree.trust(&[])).seals[0].status.is_intact);
    assert_eq!(format_findings(&tree.check_with(&Trust::default())), [expected], "without a key");
    let files = tree.read_all_files();
    assert!(matches!(tree.create_sealer().seal(), Err(Error::Violations(violations)) if violations.len() == 1));
    assert_eq!(tree.read_all_files(), files);
}

#[test]
fn changed_line() {
    assert_detected(|tree| tree.replace(READ, "user3", "admin"), "seal-changed audit/read.jsonl:5");
    assert_detected(|tree| tree.replace(READ, "user1", "admin"), "seal-changed audit/read.jsonl:1");
    assert_detected(|tree| tree.replace(SECURITY, "warning", "blocked"), "seal-changed audit/security.jsonl:1");
    assert_detected(
        |tree| tree.edit_lines(READ, |lines| lines[9] = lines[9].replace("completed", "failed")),
        "seal-changed audit/read.jsonl:10",
    );
}

#[test]
fn change_that_also_breaks_the_format_has_no_second_finding() {
    let other_id = format_run_id(99);
    assert_detected(|tree| tree.replace(READ, &format_run_id(2), &other_id), "seal-changed audit/read.jsonl:3");
    assert_detected(|tree| tree.replace(READ, "\"user2\"", "\"user2"), "seal-changed audit/read.jsonl:3");
    assert_detected(|tree| tree.replace(READ, "user2", "us\ner2"), "seal-changed audit/read.jsonl:3");
    assert_detected(|tree| tree.edit_lines(READ, |lines| _ = lines[3].pop()), "seal-changed audit/read.jsonl:4");
    assert_detected(|tree| tree.edit_lines(READ, |lines| lines[9].truncate(20)), "seal-changed audit/read.jsonl:10");
}

#[test]
fn inserted_lines() {
    let [started, terminal] = format_events(99, "read", "");
    assert_detected(
        |tree| tree.edit_lines(READ, |lines| lines.insert(0, started.clone())),
        "seal-inserted audit/read.jsonl:1",
    );
    assert_detected(
        |tree| tree.edit_lines(READ, |lines| lines.insert(4, lines[3].clone())),
        "seal-inserted audit/read.jsonl:5",
    );
    assert_detected(
        |tree| tree.edit_lines(READ, |lines| lines.insert(1, lines[7].clone())),
        "seal-inserted audit/read.jsonl:2",
    );
    let insert_interleaved_run = |lines: &mut Vec<_>| {
        lines.insert(2, started);
        lines.insert(6, terminal);
    };
    assert_detected(|tree| tree.edit_lines(READ, insert_interleaved_run), "seal-inserted audit/read.jsonl:3");
}

#[test]
fn reordered_lines() {
    assert_detected(|tree| tree.edit_lines(READ, |lines| lines.swap(2, 3)), "seal-reordered audit/read.jsonl:3");
    assert_detected(|tree| tree.edit_lines(READ, |lines| lines.rotate_right(2)), "seal-reordered audit/read.jsonl:1");
    assert_detected(|tree| tree.edit_lines(READ, |lines| lines.rotate_left(1)), "seal-reordered audit/read.jsonl:10");
    assert_detected(|tree| tree.edit_lines(READ, |lines| lines.swap(1, 7)), "seal-reordered audit/read.jsonl:2");
}

#[test]
fn missing_lines() {
    assert_detected(|tree| tree.edit_lines(READ, |lines| _ = lines.remove(4)), "seal-missing audit/read.jsonl:5");
    assert_detected(|tree| tree.edit_lines(READ, |lines| _ = lines.drain(..4)), "seal-missing audit/read.jsonl:1");
    assert_detected(|tree| tree.edit_lines(READ, |lines| lines.truncate(7)), "seal-missing audit/read.jsonl:8");
    assert_detected(|tree| tree.write(READ, ""), "seal-missing audit/read.jsonl:1");
    assert_detected(|tree| tree.remove(RUN), "seal-missing audit/run.jsonl");
    assert_detected(|tree| tree.remove(SECURITY), "seal-missing audit/security.jsonl");
}

#[test]
fn run_that_is_deleted_from_every_file_is_one_finding() {
    let delete_run = |tree: &Tree| {
        for file in [RUN, SECURITY, METADATA] {
            tree.edit_lines(file, |lines| lines.retain(|line| !line.contains(&format_run_id(7))));
        }
    };
    assert_detected(delete_run, "seal-missing audit/run.jsonl:3");
}

#[test]
fn ledger_that_moves_where_readers_do_not_look_is_missing() {
    assert_detected(|tree| tree.rename(READ, "hidden/read.jsonl"), "seal-missing audit/read.jsonl");
    let tree = Tree::create_sealed(2);
    tree.rename(READ, "removal/read.jsonl");
    assert_eq!(tree.list_findings(), ["seal-missing audit/read.jsonl", "not-sealed-yet removal/read.jsonl:1"]);
}

#[test]
fn changed_or_missing_object() {
    let name = get_object_name("list 7\n");
    assert_detected(|tree| tree.remove(&name), &format!("seal-missing {name}"));
    assert_detected(|tree| tree.write(&name, "drop _all\n"), &format!("changed-object {name}"));
}

#[test]
fn truncation_is_not_hidden_by_later_appends() {
    let tree = Tree::create_sealed(3);
    tree.edit_lines(READ, |lines| lines.truncate(4));
    tree.add_run(4);
    assert_eq!(tree.list_findings(), ["seal-missing audit/read.jsonl:5", "not-sealed-yet audit/read.jsonl:5"]);
}

#[test]
fn edit_is_not_hidden_by_an_intact_copy() {
    let tree = Tree::create_sealed(3);
    tree.compress(READ);
    tree.replace(READ, "user2", "admin");
    assert_eq!(tree.list_findings(), ["seal-changed audit/read.jsonl:3"]);
}

#[test]
fn finding_names_the_run_that_was_deleted() {
    let tree = Tree::create_sealed(3);
    tree.edit_lines(READ, |lines| _ = lines.drain(2..4));
    let report = tree.check_with(&tree.trust(&[]));
    assert_eq!(report.findings[0].run_id.unwrap().to_string(), format_run_id(2));
    assert!(!report.seals[0].status.is_intact && !report.passes(false));
}

#[test]
fn damage_that_was_sealed_keeps_its_own_finding_only() {
    let tree = Tree::new(2);
    tree.append(READ, b"{\"torn\xff\n");
    tree.add_run(3);
    let unsealed = format_findings(&tree.check_with(&Trust::default()));
    tree.seal();
    assert_eq!((tree.list_findings(), unsealed.len()), (unsealed, 1));
}
