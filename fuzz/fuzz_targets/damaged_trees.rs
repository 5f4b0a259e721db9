//! Rotation changes no result, damage to one line never passes, and no command leaves out an intact run.
//!
//! The writer produces a valid tree. The choices then damage at most one line, and rotate, copy or compress files.
#![cfg_attr(fuzzing, no_main)]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use auditline::record::Decision;
use auditline::{Call, Ending, RunId, Syncing, Verdict, Writer};
use auditline_check::Options;
use auditline_evidence::{Catalog, Detail, Evidence, Filter, Status};
use auditline_fuzz::Input;
use auditline_testkit::Generator;

auditline_fuzz::target!(check_damaged_tree);

const LEDGERS: [&str; 4] = ["audit/a.jsonl", "audit/b.jsonl", "audit/security.jsonl", "snapshot/metadata.jsonl"];

fn check_damaged_tree(input: Input<'_>) {
    let (directory, generator) = (tempfile::tempdir().unwrap(), &mut input.create_generator());
    let root = directory.path().join("root");
    let mut runs = write_tree(directory.path(), &root, generator);

    let ledger = root.join(generator.pick(&LEDGERS));
    let mut lines = read_lines(&ledger);
    let index = generator.pick_below(lines.len());
    let (line, offset) = (lines[index].clone(), generator.pick_below(lines[index].len() - 2));
    // `None` where the damaged line may still be a valid record.
    let (replacement, must_pass) = match generator.pick_below(6) {
        0 => (line.clone(), Some(true)),
        1 => (Vec::new(), Some(false)),
        2 => (line.repeat(2), Some(false)),
        3 => ([&line[..=offset], b"\n"].concat(), Some(false)),
        4 => ([&line[..offset], input.text.get(..8).unwrap_or(input.text), &line[offset + 1..]].concat(), None),
        _ => ([input.text, b"\n"].concat(), None),
    };
    let is_copied = generator.is_one_in(4) && replacement.len() <= line.len();
    if replacement != line {
        // The damaged line may name any run.
        let text = String::from_utf8_lossy(&[line, replacement.clone()].concat()).into_owned();
        runs.retain(|(id, _)| !text.contains(&id.to_string()) && !text.contains('\\'));
    }
    // These bytes at the start of a file would change how all of it is decoded.
    lines[index] = if index == 0 { [b"\n", &replacement[..]].concat() } else { replacement };
    fs::write(&ledger, lines.concat()).unwrap();
    LEDGERS.iter().for_each(|name| rotate(&root.join(name), is_copied, generator));

    let evidence = Evidence::find(&[root]).unwrap();
    let report = auditline_check::check_evidence(&evidence, &Options { at_rest: true, ..Options::default() }).unwrap();
    assert!(must_pass.is_none_or(|must_pass| must_pass == report.passes(true)), "{must_pass:?} {:#?}", report.findings);
    let catalog = Catalog::read(&evidence, &Filter::default(), Detail::Everything).unwrap();
    assert_eq!(catalog.runs().len() as u64, report.summary.runs);
    assert!(catalog.limits().statements().is_empty() || !report.passes(true), "{:?}", catalog.limits());
    let mut loader = catalog.create_loader();
    let loaded: Vec<_> =
        catalog.runs().iter().map(|run| loader.load(run).map(|run| (run.id, run.status)).unwrap()).collect();
    assert!(runs.iter().all(|run| loaded.contains(run)), "expected {runs:?}, got {loaded:?}");
}

/// Returns the id and the outcome of each run. Every ledger gets at least one line.
fn write_tree(directory: &Path, root: &Path, generator: &mut Generator<'_>) -> Vec<(RunId, Status)> {
    let (writer, source) = (Writer::open_with(root, Syncing::Never).unwrap(), directory.join("source"));
    fs::write(&source, "display 1").unwrap();
    let write_run = |index: usize| {
        let mut run = writer.start(Call::new(["a", "b"][index % 2])).unwrap();
        let (id, is_error, is_blocked) = (run.id(), generator.is_one_in(3), index == 0 || generator.is_one_in(4));
        if is_blocked {
            run.security(Verdict::new(Decision::Blocked, "guard", "risky")).unwrap();
        }
        if index == 1 || generator.is_one_in(4) {
            run.snapshot(&source).unwrap();
        }
        run.finish(Ending::returned(is_error)).unwrap();
        (id, if is_blocked { Status::Blocked } else { [Status::Completed, Status::Failed][usize::from(is_error)] })
    };
    (0..5).map(write_run).collect()
}

fn read_lines(path: &Path) -> Vec<Vec<u8>> {
    fs::read(path).unwrap().split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect()
}

/// Moves or copies the first lines of `ledger` to a backup, which may be compressed.
fn rotate(ledger: &Path, is_copied: bool, generator: &mut Generator<'_>) {
    let lines = read_lines(ledger);
    let mut count = generator.pick_below(lines.len() + 1);
    // A line and its duplicate in two files would be a copy, which is no fault.
    while count > 0 && lines.get(count) == lines.get(count - 1) {
        count -= 1;
    }
    let stem = ledger.file_stem().unwrap().display();
    let name = generator.pick(&["STEM.jsonl.1", "STEM.1.jsonl", "STEM-20270101.jsonl", "old/STEM.jsonl"]);
    let mut backup: PathBuf = ledger.with_file_name(name.replace("STEM", &stem.to_string()));
    let mut bytes = lines[..count].concat();
    if generator.is_one_in(2) {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(b"\n").and_then(|()| encoder.write_all(&bytes)).unwrap();
        bytes = [encoder.finish().unwrap(), vec![0; generator.pick_below(4)]].concat();
        backup.add_extension("gz");
    }
    fs::create_dir_all(backup.parent().unwrap()).unwrap();
    fs::write(&backup, bytes).unwrap();
    // A reader waits for a recent file that does not end in a line feed.
    fs::File::options().write(true).open(backup).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    fs::write(ledger, [b"\n".to_vec(), lines[if is_copied { 0 } else { count }..].concat()].concat()).unwrap();
}
