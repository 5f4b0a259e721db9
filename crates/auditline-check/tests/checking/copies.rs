//! A run that several roots hold.

use crate::sample::{HELP, METADATA, NO_FINDINGS, SECURITY, STATA, Tree, check, format_findings};

#[test]
fn run_split_over_two_roots_is_joined() {
    let (old, new) = (Tree::create_empty(), Tree::create_empty());
    let lines = Tree::create_valid().lines(HELP);
    old.write(HELP, &lines[0]);
    new.write(HELP, &lines[1]);
    for roots in [[old.root(), new.root()], [new.root(), old.root()]] {
        assert_eq!(format_findings(&check(&roots)), NO_FINDINGS);
        assert_eq!(check(&roots).summary.runs, 1);
    }
}

#[test]
fn copy_with_other_line_endings_is_no_conflict() {
    let (tree, copy) = (Tree::create_valid(), Tree::create_valid());
    copy.write(STATA, format!("\u{feff}\r\n{}", copy.read(STATA).replace('\n', "\r\n")));
    assert_eq!(format_findings(&check(&[tree.root(), copy.root()])), NO_FINDINGS);
}

#[test]
fn edit_in_any_durable_record_of_a_copy_is_a_conflict() {
    for (file, old, new, line) in [
        (HELP, r#""lines":20"#, r#""lines":21"#, 1),
        (HELP, ":4.5,", ":4.6,", 2),
        (SECURITY, r#""line":3"#, r#""line":4"#, 1),
        (METADATA, "/p/é.do", "/q/é.do", 1),
    ] {
        let (tree, copy) = (Tree::create_valid(), Tree::create_valid());
        copy.replace(file, old, new);
        for roots in [[tree.root(), copy.root()], [copy.root(), tree.root()]] {
            assert_eq!(format_findings(&check(&roots)), [format!("conflicting-copy {file}:{line}")]);
        }
    }
}

#[test]
fn intact_copy_does_not_conceal_a_deleted_line() {
    let (tree, copy) = (Tree::create_valid(), Tree::create_valid());
    copy.write(SECURITY, &copy.lines(SECURITY)[1]);
    let report = check(&[tree.root(), copy.root()]);
    assert_eq!(format_findings(&report), [format!("missing-decision {STATA}:2")]);
    assert_eq!(report.findings[0].root, Some(copy.root().display().to_string()));
}
