//! A sealer that stays running, beside writers and other sealers.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use auditline::{Call, Ending, Syncing, Writer};
use auditline_seal::Sealer;

use crate::tree::*;

/// More than the sealer verifies again within a few rounds.
fn create_large_tree() -> Tree {
    let tree = Tree::new(3);
    tree.append("audit/padding.jsonl", format!("{}\n", " ".repeat(8 << 20)));
    tree
}

fn count_new_lines(sealer: &mut Sealer<'_>) -> Option<u64> {
    sealer.seal_appended(false).unwrap().map(|result| result.new_lines)
}

#[test]
fn idle_round_signs_only_when_asked() {
    let tree = Tree::new(1);
    let mut sealer = tree.create_sealer();
    let first = sealer.seal_appended(false).unwrap().unwrap().checkpoint;
    assert_eq!(count_new_lines(&mut sealer), None);
    assert_eq!(sealer.seal_appended(true).unwrap().unwrap().checkpoint.head().size, first.head().size + 1);
}

#[test]
fn line_is_sealed_once_it_is_whole() {
    let tree = create_large_tree();
    let (mut sealer, [started, terminal]) = (tree.create_sealer(), format_events(4, "read", ""));
    assert_eq!(count_new_lines(&mut sealer), Some(6));
    tree.append(READ, format!("{started}{}", &terminal[..40]));
    assert_eq!(count_new_lines(&mut sealer), Some(1));
    tree.append(READ, &terminal[40..]);
    tree.add_full_run(5, "list\n");
    assert_eq!(count_new_lines(&mut sealer), Some(5));
    assert_eq!(tree.list_findings(), NO_FINDINGS);
}

#[test]
fn change_other_than_an_append_is_refused_in_the_next_round() {
    let edits: [fn(&Tree); 6] = [
        |tree| tree.replace(READ, "user2", "admin"),
        |tree| tree.replace(READ, "user2", "administrator"),
        |tree| tree.edit_lines(READ, |lines| lines.truncate(4)),
        |tree| tree.remove(READ),
        |tree| tree.remove("seal/log"),
        |tree| fs::remove_dir_all(tree.path("seal")).unwrap(),
    ];
    for edit in edits {
        let tree = create_large_tree();
        let mut sealer = tree.create_sealer();
        sealer.seal().unwrap();
        edit(&tree);
        assert_refused(sealer.seal_appended(true), "does not match its seal");
    }
}

#[test]
fn edit_that_an_append_conceals_is_found_within_the_verification_budget() {
    let tree = create_large_tree();
    tree.append(READ, format_events(4, "read", "").concat());
    let mut sealer = tree.create_sealer();
    sealer.seal().unwrap();
    tree.replace(READ, "user3", "admin");
    tree.add_run(5);
    // The round reads only what was appended.
    assert_eq!(count_new_lines(&mut sealer), Some(2));
    assert!((0..9).any(|_| sealer.seal_appended(false).is_err()));
    assert_eq!(tree.list_findings(), ["seal-changed audit/read.jsonl:5"]);
}

#[test]
fn rollback_of_the_seal_is_refused() {
    let tree = Tree::create_sealed(1);
    let (backup, mut sealer) = (tree.read("seal/checkpoint"), tree.create_sealer());
    sealer.seal().unwrap();
    tree.write("seal/checkpoint", backup);
    assert_refused(sealer.seal_appended(true), "rolled back");
}

#[test]
fn entries_that_no_checkpoint_covers_are_discarded() {
    let tree = Tree::create_sealed(1);
    let checkpoint = tree.read("seal/checkpoint");
    tree.add_run(2);
    tree.seal();
    // A crash after the log was synced, with a torn entry after it.
    tree.write("seal/checkpoint", checkpoint);
    tree.append("seal/log", [1, 2, 3]);
    assert_eq!(tree.list_findings(), ["not-sealed-yet audit/read.jsonl:3"]);
    assert_eq!(tree.create_sealer().seal().unwrap().new_lines, 2);
    assert_eq!(tree.list_findings(), NO_FINDINGS);
}

#[test]
fn two_sealers_beside_a_writer_and_rotation_keep_one_history() {
    let (tree, is_done) = (Tree::new(1), AtomicBool::new(false));
    let follow = || {
        let (mut sealer, mut checkpoints) = (tree.create_sealer(), Vec::new());
        while !is_done.load(Relaxed) {
            checkpoints.extend(sealer.seal_appended(false).unwrap().map(|result| result.checkpoint));
            std::thread::yield_now();
        }
        checkpoints
    };
    let checkpoints = std::thread::scope(|scope| {
        let (followers, writer) =
            ([scope.spawn(follow), scope.spawn(follow)], Writer::open_with(tree.root(), Syncing::Never).unwrap());
        for number in 1..=300 {
            writer.start(Call::new("live")).unwrap().finish(Ending::returned(false)).unwrap();
            if number % 50 == 0 {
                tree.rename("audit/live.jsonl", &format!("audit/live.jsonl.{number}"));
                assert_eq!(auditline_seal::verify(tree.root(), &Default::default()).unwrap().violations, []);
            }
        }
        is_done.store(true, Relaxed);
        followers.map(|follower| follower.join().unwrap()).concat()
    });
    tree.seal();
    let report = tree.check_with(&tree.trust(&checkpoints));
    assert_eq!((format_findings(&report), report.seals[0].status.sealed_lines), (vec![], 602));
}
