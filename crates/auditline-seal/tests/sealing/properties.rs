//! No change to sealed bytes goes unnoticed.

use auditline_seal::{Trust, verify};

use crate::tree::*;

/// Has every type of entry but the key's.
fn create_tree() -> Tree {
    let tree = Tree::create_sealed(2);
    tree.add_full_run(3, "list\n");
    tree.prune(&select_actor(1)).unwrap();
    tree
}

#[test]
fn change_of_any_byte_is_one_violation() {
    let (tree, mut random) = (create_tree(), fastrand::Rng::with_seed(17));
    let mut files = tree.read_all_files();
    files.retain(|name, _| name != TRACES && !name.starts_with("snapshot/objects"));
    for (name, original) in files {
        for offset in 0..original.len() {
            let mut changed = original.clone();
            changed[offset] = match random.u8(..4) {
                0 => [b'\n', b' ', b'0'][random.usize(..3)],
                1 => random.u8(..),
                _ => changed[offset] ^ 1 << random.u8(..8),
            };
            // A final CR ends a line as LF does.
            let is_last_line_end = offset + 1 == original.len() && changed[offset] == b'\r';
            if changed == original || is_last_line_end {
                continue;
            }
            tree.write(&name, &changed);
            // An old time spares the wait for the rest of a last line.
            tree.open_for_appending(&name).set_modified(std::time::UNIX_EPOCH).unwrap();
            let violations = verify(tree.root(), &Trust::default()).unwrap().violations;
            assert_eq!(violations.len(), 1, "{name}, byte {offset} = {}: {violations:?}", changed[offset]);
            if !name.starts_with("seal/") {
                let line = 1 + original[..offset].iter().filter(|&&byte| byte == b'\n').count() as u64;
                let is_at_line = violations[0].line.is_some_and(|found| (line..=line + 1).contains(&found));
                assert!(violations[0].file == name && is_at_line, "{name}:{line}: {violations:?}");
            }
        }
        tree.write(&name, &original);
    }
    assert_eq!(tree.list_findings(), [REMOVED]);
}

#[test]
fn change_of_any_byte_of_an_object_is_one_finding() {
    let (tree, name) = (create_tree(), get_object_name("list\n"));
    for offset in 0.."list\n".len() {
        let mut changed = *b"list\n";
        changed[offset] ^= 1;
        tree.write(&name, changed);
        assert_eq!(tree.list_findings(), [REMOVED, &format!("changed-object {name}")]);
    }
}

#[test]
fn any_line_edits_are_detected_exactly_when_a_sealed_line_is_affected() {
    let (tree, mut random) = (Tree::create_sealed(6), fastrand::Rng::with_seed(5));
    let original = tree.read(READ);
    for _ in 0..300 {
        tree.write(READ, &original);
        tree.edit_lines(READ, |lines| {
            for _ in 0..random.usize(1..4) {
                let (from, to) = (random.usize(..lines.len()), random.usize(..=lines.len()));
                match random.u8(..4) {
                    0 => _ = lines.remove(from),
                    1 => lines.insert(to, lines[from].clone()),
                    2 => lines.insert(to, format_events(random.usize(50..99), "read", "")[0].clone()),
                    _ => lines[from.min(to)..from.max(to)].reverse(),
                }
            }
        });
        let (edited, violations) = (tree.read(READ), verify(tree.root(), &Trust::default()).unwrap().violations);
        assert_eq!(violations.is_empty(), edited.starts_with(&original), "{violations:?}\n{edited}");
    }
}

#[test]
fn erasing_an_entry_without_a_removal_is_damage() {
    use auditline_seal::format::{Entry, EntryReader, LOG_HEADER};
    let tree = Tree::new(2);
    let (size, log) = (tree.seal().head().size, std::fs::read(tree.path("seal/log")).unwrap());
    let (mut entries, mut forged) = (EntryReader::new(&log[..]).unwrap(), LOG_HEADER.to_vec());
    for _ in 0..size {
        let bytes = entries.read_entry().unwrap();
        match Entry::decode(bytes).unwrap() {
            Entry::Line { run_id: Some(id), .. } if id.to_string() == format_run_id(2) => {
                Entry::Erased(Entry::hash_encoded(bytes)).encode(&mut forged)
            }
            _ => forged.extend(bytes),
        }
    }
    tree.write("seal/log", forged);
    tree.edit_lines(READ, |lines| lines.truncate(2));
    assert_eq!(tree.list_findings(), ["seal-damaged seal/log"]);
}
