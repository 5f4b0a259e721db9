//! Input up to each limit is read, and input past it gets one finding.

use auditline::json::MAX_DEPTH;
use auditline::read::MAX_LINE_BYTES;
use auditline_evidence::compression::EXPANSION_ALLOWANCE;

use crate::sample::{HELP, NO_FINDINGS, Tree, gzip};

#[test]
fn nesting_limit_is_exact() {
    // The record and its `input` are two levels.
    for (depth, expected) in [(MAX_DEPTH - 2, &[][..]), (MAX_DEPTH - 1, &["over-limit audit/help.jsonl:1"])] {
        let tree = Tree::create_valid();
        tree.replace(HELP, ":20,", &format!(":{}{},", "[".repeat(depth), "]".repeat(depth)));
        assert_eq!(tree.findings(), expected);
    }
}

#[test]
fn line_over_the_size_limit_reports_one_finding() {
    let tree = Tree::create_valid();
    tree.replace(HELP, ":20,", &format!(":\"{}\",", "-".repeat(15 << 20)));
    assert_eq!(tree.findings(), NO_FINDINGS);

    let tree = Tree::create_valid();
    tree.write(HELP, "x".repeat(MAX_LINE_BYTES + 1) + "\n" + &tree.read(HELP));
    assert_eq!((tree.findings(), tree.check().summary.runs), (vec!["over-limit audit/help.jsonl:1".to_owned()], 3));
}

#[test]
fn gzip_over_the_expansion_limit_is_not_read() {
    let tree = Tree::create_valid();
    let mebibyte = gzip(" ".repeat((1 << 20) - 1) + "\n");
    tree.write("audit/bomb.jsonl.gz", mebibyte.repeat(4 * (EXPANSION_ALLOWANCE >> 20) as usize));
    assert_eq!(tree.findings(), ["not-read audit/bomb.jsonl.gz"]);
}
