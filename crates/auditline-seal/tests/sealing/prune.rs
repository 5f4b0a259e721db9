//! `prune` removes the selected runs whole, and nothing else.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use auditline::{Call, Digest, Ending, Syncing, Writer};
use auditline_evidence::{Filter, parse_absolute_time};
use auditline_seal::Trust;
use auditline_seal::prune::{PruneOptions, plan, prune};

use crate::tree::*;

fn select_text(text: &str) -> Filter {
    Filter { grep: Some(text.to_owned()), ..Filter::default() }
}

fn list_lines(tree: &Tree, file: &str) -> Vec<String> {
    tree.read(file).lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect()
}

#[test]
fn run_goes_with_all_its_records_and_earlier_checkpoints_still_verify() {
    let (tree, expected) = (Tree::new(2), Tree::new(2));
    for (number, source) in [(3, "shared\n"), (4, "private\n"), (5, "shared\n"), (6, "other\n")] {
        tree.add_full_run(number, source);
    }
    [(5, "shared\n"), (6, "other\n")].into_iter().for_each(|(number, source)| expected.add_full_run(number, source));
    let (first, started) = (tree.seal(), list_lines(&tree, RUN).remove(0));
    let filter = Filter { actors: vec!["user3".into(), "user4".into()], ..Filter::default() };
    let removal = tree.prune(&filter).unwrap().removal.unwrap();
    assert_eq!(
        (removal.runs, removal.lines, removal.objects, &removal.filters[..]),
        (2, 12, 1, &["actor".to_owned()][..])
    );

    for file in [READ, RUN, SECURITY, METADATA, TRACES] {
        assert_eq!(list_lines(&tree, file), list_lines(&expected, file), "{file}");
    }
    assert_eq!(["shared\n", "private\n"].map(|source| tree.path(&get_object_name(source)).exists()), [true, false]);
    for erased in [
        &b"user3"[..],
        format_run_id(4).as_bytes(),
        &Digest::from_bytes(started.as_bytes()).0,
        &Digest::from_bytes(b"private\n").0,
    ] {
        assert_eq!(tree.find_bytes(erased), [""; 0]);
    }
    let report = tree.check_with(&tree.trust(&[first]));
    assert_eq!((format_findings(&report), report.seals[0].status.removals), (vec![REMOVED.to_owned()], 1));
}

#[test]
fn plan_changes_nothing_and_equals_the_removal() {
    let tree = Tree::new(3);
    let (files, filter) = (tree.read_all_files(), select_actor(2));
    let options = PruneOptions::new(&filter, "test");
    let planned = plan(tree.root(), &options).unwrap();
    assert_eq!(tree.read_all_files(), files);
    assert_eq!(prune(tree.root(), &options).unwrap().removal, planned.removal);
    assert_eq!(format_findings(&tree.check_with(&Trust::default())), [REMOVED]);
    // The record of an unsealed tree is sealed with it.
    tree.seal();
    tree.remove("removal/removals.jsonl");
    assert_eq!(tree.list_findings(), ["seal-missing removal/removals.jsonl"]);
}

#[test]
fn refusal_changes_no_evidence() {
    let (tree, filter) = (Tree::create_sealed(2), select_actor(1));
    let (files, options) =
        (tree.read_all_files(), PruneOptions { key: Some(&tree.key), ..PruneOptions::new(&filter, "test") });
    let inside = tree.path("archive");
    for (options, expected_text) in [
        (PruneOptions { key: None, ..options }, "give --key"),
        (PruneOptions { filter: &Filter::default(), ..options }, "a filter is required"),
        (PruneOptions { reason: " ", ..options }, "--reason"),
        (PruneOptions { archive: Some(&inside), ..options }, "inside the evidence"),
        (PruneOptions { key: Some(&Tree::new(0).key), ..options }, "which was not given"),
    ] {
        assert_refused(prune(tree.root(), &options), expected_text);
        assert_eq!(tree.read_all_files(), files);
    }
}

#[test]
fn run_younger_than_six_calendar_months_needs_an_erasure() {
    let (tree, filter) = (Tree::new(1), select_actor(1));
    let at = |now| PruneOptions { now: parse_absolute_time(now).unwrap(), ..PruneOptions::new(&filter, "test") };
    assert_refused(plan(tree.root(), &at("2025-07-01T00:00:00Z")), "younger than six calendar months");
    assert!(plan(tree.root(), &at("2025-07-01T00:00:01Z")).unwrap().removal.is_some());
    assert!(
        plan(tree.root(), &PruneOptions { is_erasure: true, ..at("2025-01-02") }).unwrap().removal.unwrap().is_erasure
    );
}

#[test]
fn run_that_may_still_be_running_is_refused() {
    let (tree, filter) = (Tree::new(1), select_actor(2));
    tree.append(READ, &format_events(2, "read", "")[0]);
    let at = |now| PruneOptions {
        now: parse_absolute_time(now).unwrap(),
        is_erasure: true,
        ..PruneOptions::new(&filter, "test")
    };
    assert_refused(plan(tree.root(), &at("2025-01-01T23:00Z")), "may still be running");
    assert!(plan(tree.root(), &at("2025-01-02T01:00Z")).is_ok());
    assert!(plan(tree.root(), &PruneOptions { assumes_no_open_runs: true, ..at("2025-01-01T23:00Z") }).is_ok());
}

#[test]
fn removal_cannot_conceal_an_edit() {
    let tree = Tree::create_sealed(3);
    tree.replace(READ, "user3", "user2");
    assert_refused(tree.prune(&select_actor(2)), "audit/read.jsonl:5");
    assert_eq!(list_lines(&tree, READ).len(), 6);
}

#[test]
fn erased_text_is_found_in_any_spelling_and_is_not_recorded() {
    let tree = Tree::new(4);
    tree.replace(READ, "file1.txt", r"Ann.M\u00fcller");
    tree.replace(READ, "\"path\":\"file2.txt", "\"password\":\"ann.müller");
    tree.add_full_run(5, "* by ANN.MÜLLER\n");
    let filter = select_text("ann.müller");
    let report = prune(tree.root(), &PruneOptions::new(&filter, "request of Ann.Müller")).unwrap();
    assert_eq!((report.removal.unwrap().reason.as_str(), report.kept_runs), ("request of [ERASED]", 2));
    assert_eq!([tree.find_bytes("ller"), tree.find_bytes("LLER")].concat(), [""; 0]);
}

#[test]
fn damaged_line_goes_only_if_it_holds_nothing_of_another_run() {
    let tree = Tree::new(2);
    let [started, terminal] = format_events(1, "read", "");
    let glued = format!("{}{}", &started[..90], format_events(3, "read", "")[0]);
    tree.append(READ, format!("{}\n{glued}{{\"input\":\"file1.txt\n", &terminal[..90]));
    let report = prune(tree.root(), &PruneOptions::new(&select_text("file1.txt"), "test")).unwrap();
    assert_eq!(report.retained.iter().map(|retained| retained.line).collect::<Vec<_>>(), [Some(6)]);
    assert_eq!(list_lines(&tree, READ)[2..], [glued.trim_end()]);
}

#[test]
fn every_copy_and_encoding_is_pruned_and_keeps_its_format() {
    let tree = Tree::new(3);
    let text = tree.read(READ);
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    [&mut xz as &mut dyn Write, &mut bzip2].into_iter().for_each(|out| out.write_all(text.as_bytes()).unwrap());
    tree.write("audit/read.jsonl.xz", xz.finish().unwrap());
    tree.write("audit/read.jsonl.bz2", bzip2.finish().unwrap());
    tree.write("audit/read.jsonl.zst", zstd::encode_all(text.as_bytes(), 0).unwrap());
    tree.write("audit/read.jsonl.1", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    tree.write(
        "audit/read.jsonl.2",
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    tree.compress(READ);
    std::fs::hard_link(tree.path(READ), tree.path("audit/read.jsonl.3")).unwrap();
    let list_magic_numbers = || {
        tree.read_all_files()
            .into_iter()
            .filter(|(name, _)| name.ends_with(['z', 't']) || name.ends_with("bz2"))
            .filter(|(name, _)| name.starts_with("audit"))
            .map(|(name, bytes)| (name, bytes[..2].to_vec()))
            .collect::<Vec<_>>()
    };
    let before = list_magic_numbers();
    tree.prune(&select_actor(2)).unwrap();
    assert_eq!((list_magic_numbers(), before.len()), (before, 4));
    for name in tree.read_all_files().keys().filter(|name| name.starts_with("audit")) {
        assert_eq!(check(&tree.path(name), &Trust::default()).summary.runs, 2, "{name}");
    }
    assert_eq!(tree.list_findings(), [REMOVED]);
}

#[test]
fn truncated_compressed_file_is_not_rewritten() {
    let tree = Tree::new(3);
    tree.compress(READ);
    let bytes = std::fs::read(tree.path("audit/read.jsonl.gz")).unwrap();
    tree.write("audit/read.jsonl.gz", &bytes[..bytes.len() - 4]);
    assert_refused(tree.prune(&select_actor(1)), "without loss");
}

#[test]
fn archive_is_a_sealed_tree_of_exactly_the_removed_runs() {
    let (tree, archive) = (Tree::new(2), tempfile::tempdir().unwrap());
    (3..=5).for_each(|number| tree.add_full_run(number, "shared\n"));
    for (number, run_count, line_count) in [(3, 1, 6), (1, 2, 8), (4, 3, 14)] {
        let filter = select_actor(number);
        let options =
            PruneOptions { key: Some(&tree.key), archive: Some(archive.path()), ..PruneOptions::new(&filter, "test") };
        prune(tree.root(), &options).unwrap();
        let report = check(archive.path(), &tree.trust(&[]));
        assert!(report.passes(true), "{:?}", format_findings(&report));
        assert_eq!((report.summary.runs, report.summary.lines, report.summary.objects), (run_count, line_count, 1));
    }
}

#[test]
fn tree_that_is_pruned_empty_passes_and_can_grow_again() {
    let tree = Tree::create_sealed(2);
    tree.prune(&Filter { tools: vec!["read".into()], ..Filter::default() }).unwrap();
    assert_eq!(tree.list_findings(), [REMOVED]);
    tree.add_run(3);
    tree.seal();
    assert_eq!(tree.list_findings(), [REMOVED]);
}

#[test]
fn writer_that_never_reopens_its_ledger_loses_nothing() {
    let tree = Tree::create_sealed(3);
    let mut ledger = tree.open_for_appending(READ);
    tree.prune(&select_actor(2)).unwrap();
    ledger.write_all(format_events(4, "read", "").concat().as_bytes()).unwrap();
    assert_eq!((list_lines(&tree, READ).len(), tree.find_bytes("user2").len()), (6, 0));
    assert_eq!(tree.list_findings(), ["not-sealed-yet audit/read.jsonl:7", REMOVED]);
}

#[cfg(target_os = "linux")]
#[test]
fn open_ledger_that_is_mostly_removed_is_rotated_and_later_shrinks() {
    let tree = Tree::new(3);
    tree.replace(READ, "file1.txt", &"x".repeat(2 << 20));
    let mut ledger = tree.open_for_appending(READ);
    tree.prune(&select_actor(1)).unwrap();
    ledger.write_all(format_events(4, "read", "").concat().as_bytes()).unwrap();
    drop(ledger);
    assert_eq!(tree.prune(&select_actor(2)).unwrap().kept_runs, 2);
    assert!(tree.read_all_files().values().all(|bytes| bytes.len() < 2000) && !tree.path(READ).exists());
    assert!(tree.check_with(&tree.trust(&[])).passes(true));
}

#[test]
fn concurrent_writers_with_and_without_a_lock_lose_nothing() {
    let (tree, is_done) = (Tree::new(6), AtomicBool::new(false));
    (7..=9).for_each(|number| tree.add_full_run(number, "list\n"));
    let count_runs_until_done = |write_run: &dyn Fn(usize)| {
        (100..)
            .take_while(|_| !is_done.load(Relaxed))
            .map(|number| {
                write_run(number);
                std::thread::sleep(std::time::Duration::from_millis(2));
            })
            .count()
    };
    let written_count = std::thread::scope(|scope| {
        let unlocked = scope.spawn(|| {
            count_runs_until_done(&|number| {
                format_events(number, "read", "").iter().for_each(|line| tree.append(READ, line))
            })
        });
        let locked = scope.spawn(|| {
            let writer = Writer::open_with(tree.root(), Syncing::Never).unwrap();
            count_runs_until_done(&|_| writer.start(Call::new("run")).unwrap().finish(Ending::returned(false)).unwrap())
        });
        let results = [1, 3, 7, 8].map(|number| tree.prune(&select_actor(number)));
        is_done.store(true, Relaxed);
        results.into_iter().for_each(|result| assert_eq!(result.unwrap().removal.unwrap().runs, 1));
        unlocked.join().unwrap() + locked.join().unwrap()
    });
    let report = tree.check_with(&tree.trust(&[]));
    assert!(report.passes(true), "{:?}", format_findings(&report));
    assert_eq!(report.summary.runs, 5 + written_count as u64);
}

#[test]
fn erasure_takes_the_text_from_what_belongs_to_no_run() {
    let tree = Tree::new(1);
    tree.add_full_run(2, "list\n");
    tree.append(
        TRACES,
        tree.read(TRACES)
            .lines()
            .next()
            .unwrap()
            .replace("{}", r#"{"note":"ann"}"#)
            .replace("0000000000000004", "00000000000000ff")
            + "\n",
    );
    tree.write(&get_object_name("* ann"), "* ann");
    let utf16: Vec<_> = "\u{feff}* ann".encode_utf16().flat_map(u16::to_le_bytes).collect();
    tree.write(&format!("snapshot/objects/{}.do", Digest::from_bytes(&utf16)), &utf16);
    // A decision names the digest of a source, and needs no object.
    tree.replace(
        SECURITY,
        "\"findings\"",
        &format!("\"source_sha256\":\"{}\",\"findings\"", Digest::from_bytes(b"* ann")),
    );
    let removal = tree.prune(&select_text("ANN")).unwrap().removal.unwrap();
    assert_eq!((removal.runs, removal.lines, removal.objects, removal.first_started_at), (0, 1, 2, None));
    assert_eq!(
        (tree.find_bytes("ann\"").len() + tree.find_bytes("* ann").len(), tree.list_findings()),
        (0, vec![REMOVED.to_owned()])
    );
}

#[test]
fn name_of_a_ledger_goes_with_its_last_line() {
    let tree = Tree::create_sealed(1);
    tree.append("audit/mail_ann_weiss.jsonl", format_events(2, "mail_ann_weiss", "").concat());
    let first = tree.seal();
    tree.add_full_run(3, "list\n");
    tree.prune(&select_text("ann_weiss")).unwrap();
    assert_eq!(tree.find_bytes("ann_weiss"), [""; 0]);
    assert_eq!(format_findings(&tree.check_with(&tree.trust(&[first]))), [REMOVED]);
}

#[test]
fn forged_second_start_cannot_get_a_run_removed() {
    let tree = Tree::create_sealed(2);
    let forged = format_events(2, "read", "")[0].replace("\"2025-", "\"2020-").replace("user2", "user1");
    tree.write("audit/read.1.jsonl", forged);
    let old_runs = Filter { until: parse_absolute_time("2024-01-01").ok(), ..Filter::default() };
    assert_eq!(tree.prune(&old_runs).unwrap().removal, None);
    let report = tree.prune(&select_actor(1)).unwrap();
    assert_eq!((report.removal.unwrap().runs, report.kept_runs, report.retained.len()), (1, 1, 2));
}

#[test]
fn archive_with_another_key_is_refused_before_anything_changes() {
    let (tree, archive, filter) = (Tree::create_sealed(2), Tree::create_sealed(0), select_actor(1));
    let (files, options) = (archive.read_all_files(), PruneOptions::new(&filter, "test"));
    let result = prune(tree.root(), &PruneOptions { key: Some(&tree.key), archive: Some(archive.root()), ..options });
    assert_refused(result, "cannot seal the archive");
    assert_eq!((archive.read_all_files(), list_lines(&tree, READ).len()), (files, 4));
}

#[test]
fn temporary_copy_of_a_snapshot_is_no_alarm_and_is_reported_once_it_is_stale() {
    let (tree, filter) = (Tree::create_sealed(1), select_text("ann"));
    let list_retained = || {
        plan(tree.root(), &PruneOptions::new(&filter, "test"))
            .unwrap()
            .retained
            .into_iter()
            .map(|it| it.file)
            .collect::<Vec<_>>()
    };
    // MCP-for-Stata's name for it.
    let name = "snapshot/.snapshot-rr5om5r2.tmp";
    tree.write(name, "* ann");
    assert_eq!((tree.list_findings(), list_retained()), (vec![], vec![]));
    tree.open_for_appending(name).set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!((tree.list_findings(), list_retained()), (vec![format!("unknown-file {name}")], vec![name.to_owned()]));
}
