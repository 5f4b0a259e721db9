//! The example in each rule's entry gives one finding, of that rule.

use std::collections::HashSet;
use std::fs;

use auditline::Digest;
use auditline_check::{Example, Rule, requirement, rules};

use crate::sample::{HELP, NO_FINDINGS, SECURITY, SOURCE, STATA, Tree, check, format_findings, get_object_name};

#[test]
fn sample_tree_has_no_finding() {
    let tree = Tree::create_valid();
    assert_eq!(tree.findings(), NO_FINDINGS);
    let summary = tree.check().summary;
    assert_eq!((summary.files, summary.lines, summary.runs, summary.objects), (6, 12, 3, 1));
}

#[test]
fn each_example_violates_only_its_rule() {
    let mut mismatches = Vec::new();
    for rule in rules::all() {
        let (tree, backup) = (Tree::create_valid(), Tree::create_valid());
        let paths = if rule.id == "conflicting-copy" { vec![backup.root(), tree.root()] } else { vec![tree.root()] };
        if apply_example(rule, &tree).is_some() && check(&paths).findings.iter().map(|finding| finding.rule).ne([rule])
        {
            mismatches.push((rule.id, format_findings(&check(&paths))));
        }
    }
    assert_eq!(mismatches, []);
}

#[test]
fn ids_are_unique() {
    assert_eq!(rules::all().map(|rule| rule.id).collect::<HashSet<_>>().len(), rules::all().count());
}

/// `None` where a change to the tree alone cannot show the example on this system.
fn apply_example(rule: &Rule, tree: &Tree) -> Option<()> {
    let find_line = |file, text| tree.lines(file).into_iter().find(|line| line.contains(text)).unwrap();
    match (rule.example, rule.id) {
        (Example::Replace(file, old, new), _) => tree.replace(file, old, new),
        (Example::DropLine(file, text), _) => tree.replace(file, &find_line(file, text), ""),
        (Example::RepeatLine(file, text), _) => tree.write(file, tree.read(file) + &find_line(file, text)),
        (Example::Append(file, text), _) => tree.write(file, tree.read(file) + text),
        (_, "over-limit") => tree.replace(HELP, ":20,", &format!(":{}{},", "[".repeat(2001), "]".repeat(2001))),
        (_, "conflicting-copy") => tree.replace(HELP, ":4.5,", ":4.6,"),
        (_, "event-order") => tree.write(HELP, tree.lines(HELP).into_iter().rev().collect::<String>()),
        (_, "changed-object") => tree.write(&get_object_name(SOURCE), SOURCE.replace('\n', "\r\n")),
        (_, "missing-object") => tree.remove(&get_object_name(SOURCE)),
        (_, "wrong-file") => {
            let started = tree.lines(HELP)[0].replace("help", "security").replace("_aaaa", "_dddd");
            tree.write(SECURITY, tree.read(SECURITY) + &started);
        }
        (_, "snapshot-mismatch") => {
            let [original, other] = [SOURCE, "other"].map(|source| Digest::from_bytes(source.as_bytes()).to_string());
            tree.write(&get_object_name("other"), "other");
            tree.write(STATA, tree.read(STATA).replace(&original, &other));
        }
        (_, "no-runs") => {
            let span = tree.lines("debug/traces.jsonl")[0].replace("tools/call", "tools/list").replace("run_id", "x");
            ["audit", "snapshot", "debug"]
                .iter()
                .for_each(|directory| fs::remove_dir_all(tree.path(directory)).unwrap());
            tree.write("debug/traces.jsonl", span);
        }
        // These need `Options::schemas`, so `user_schemas.rs` applies their examples.
        (_, "user-schema" | "unused-schema") => return None,
        // The tests of `auditline-seal` apply these.
        _ if rule.requirement == requirement::SEAL => return None,
        (_, "not-read" | "unreadable") => return make_inaccessible(rule, tree),
        (Example::Prose(prose), _) => panic!("no test does this: {prose}"),
    }
    Some(())
}

#[cfg(unix)]
fn make_inaccessible(rule: &Rule, tree: &Tree) -> Option<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    if rule.id == "not-read" {
        tree.remove(HELP);
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), tree.path(HELP)).unwrap();
    } else {
        fs::set_permissions(tree.path(HELP), fs::Permissions::from_mode(0o000)).unwrap();
        // The superuser can still read it.
        fs::read(tree.path(HELP)).err()?;
    }
    Some(())
}

#[cfg(not(unix))]
fn make_inaccessible(_: &Rule, _: &Tree) -> Option<()> {
    None
}
