//! The `--help` of every command.

use crate::command::{capture_transcript, run_auditline};

/// Snapshots the help of the command at `path` and of each subcommand that it lists. Returns their count.
fn snapshot_help(path: &[&str]) -> usize {
    let arguments = [path, &["--help"]].concat().join(" ");
    let name = [&["auditline"], path].concat().join("-");
    insta::assert_snapshot!(name, capture_transcript(&[&arguments]).replace("auditline.exe", "auditline"), "");
    let help = run_auditline(&arguments).stdout;
    assert!(help.contains("\nExample") && help.contains("\n  auditline "), "`{arguments}` has no example");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let subcommands = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    1 + subcommands.map(|name| snapshot_help(&[path, &[name]].concat())).sum::<usize>()
}

#[test]
fn help_of_every_command_matches_its_snapshot() {
    assert_eq!(snapshot_help(&[]), 27);
}
