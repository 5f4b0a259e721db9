//! Verifies snapshot objects against the digests in their names.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use auditline::Digest;

use crate::compression::decompress;
use crate::discovery::{ObjectFile, Tree};
use crate::input::get_remaining_write_time;
use crate::parallel::run_in_parallel;

const OBJECTS_PER_THREAD: usize = 64;

#[derive(Debug)]
pub enum ObjectState {
    /// Its bytes have the digest in its name.
    Valid {
        size: u64,
    },
    Changed(Digest),
    /// It could not be read or decompressed.
    Unreadable(io::Error),
}

/// Hashes every object of `tree` on all cores. The result is in the order of [`Tree::objects`].
pub fn verify_all(tree: &Tree, may_be_live: bool) -> Vec<ObjectState> {
    let next_index = AtomicUsize::new(0);
    let parts = run_in_parallel(tree.objects.len() / OBJECTS_PER_THREAD, || {
        let indexes = std::iter::repeat_with(|| next_index.fetch_add(1, Relaxed));
        let objects = indexes.map_while(|index| Some((index, tree.objects.get(index)?)));
        objects.map(|(index, object)| (index, verify(&tree.path, object, may_be_live))).collect::<Vec<_>>()
    });
    let mut states: Vec<_> = parts.into_iter().flatten().collect();
    states.sort_unstable_by_key(|&(index, _)| index);
    states.into_iter().map(|(_, state)| state).collect()
}

/// Reads at most `max_bytes` of the decompressed content of `object` under `root`. It is not verified.
pub fn read(root: &Path, object: &ObjectFile, max_bytes: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (std::fs::File::open(root.join(&object.name))?, Vec::new());
    decompress(file, object.compression).take(max_bytes as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Hashes one object under `root`. If `may_be_live`, a mismatch in a file that is being written is retried once.
pub fn verify(root: &Path, object: &ObjectFile, may_be_live: bool) -> ObjectState {
    let attempt = || {
        let file = std::fs::File::open(root.join(&object.name))?;
        let (digest, size) =
            Digest::from_reader(BufReader::with_capacity(64 << 10, decompress(&file, object.compression)))?;
        if digest == object.digest {
            return Ok(ObjectState::Valid { size });
        }
        if !may_be_live {
            return Ok(ObjectState::Changed(digest));
        }
        std::thread::sleep(get_remaining_write_time(&file.metadata()?)?);
        Ok(verify(root, object, false))
    };
    attempt().unwrap_or_else(ObjectState::Unreadable)
}
