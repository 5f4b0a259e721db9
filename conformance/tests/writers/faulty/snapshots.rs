//! Faults in snapshot objects, their records and their artifacts.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::edit::{is_falsy, remove_field, remove_field_if, set_field, take_chars, update_field};
use crate::reference::disk::{self, store};
use crate::reference::json::to_text;
use crate::reference::{Step, redact};

fn read_text(path: &Path, transform: fn(&str) -> String) -> io::Result<Vec<u8>> {
    let bytes = fs::read(path)?;
    Ok(str::from_utf8(&bytes).map(|text| transform(text).into_bytes()).unwrap_or(bytes))
}

fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    fs::read(path).map(|bytes| bytes.into_iter().take(limit).collect())
}

/// Reads a file once for each key.
fn read_cached(step: &Step, path: &Path, key: &str) -> io::Result<Vec<u8>> {
    let cached = step.root_state().get_or_insert(key, const_hex::encode(fs::read(path)?).into());
    const_hex::decode(to_text(&cached)).map_err(io::Error::other)
}

fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let (existed, mut file) = (path.exists(), disk::open(path)?);
    file.set_len(0)?;
    file.write_all(bytes).map(|()| existed)
}

fn read_source_text(step: &Step) -> String {
    String::from_utf8_lossy(&fs::read(to_text(&step.request["path"])).unwrap_or_default()).into()
}

fn drop_snapshot_artifacts_if(condition: bool, step: &Step, record: &mut Value) {
    if condition {
        set_field(record, "artifacts", step.redact(&step.request["artifacts"]));
    }
}

fn update_artifacts(record: &mut Value, transform: impl FnOnce(&mut Value)) {
    record.get_mut("artifacts").map(transform);
}

mutants! {
    SNAPSHOT_BYTES {
        "universal-newlines" "reads in text mode" {
            read_source: |_, path| read_text(path, |text| text.replace("\r\n", "\n"))
        }
        "bom-stripped" "reads as `utf-8-sig`" {
            read_source: |_, path| read_text(path, |text| text.trim_start_matches('\u{FEFF}').into())
        }
        "last-line-feed-added" "copies line by line" {
            read_source: |_, path| read_text(path, |t| t.split_terminator('\n').flat_map(|l| [l, "\n"]).collect())
        }
        "decoded-lossily" "reads as UTF-8 with replacement" {
            read_source: |_, path| Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned().into())
        }
        "source-redacted" "redacts the source too" {
            read_source: |_, path| read_text(path, redact::strip_credentials)
        }
        "first-64-kib" "reads once into a buffer" { read_source: |_, path| read_at_most(path, 1 << 16) }
        "first-mib" "caps snapshots" { read_source: |_, path| read_at_most(path, 1 << 20) }
        "empty-file-refused" "treats an empty file as missing" {
            read_source: |_, path| match fs::read(path)? {
                bytes if bytes.is_empty() => Err(io::ErrorKind::NotFound.into()),
                bytes => Ok(bytes),
            }
        }
        "cached-by-path" "reads each path once" {
            read_source: |s, path| read_cached(s, path, &path.to_string_lossy())
        }
        "cached-by-size" "reads a file again only if its size changed" {
            read_source: |s, path| read_cached(s, path, &format!("{path:?}{}", path.metadata()?.len()))
        }
        "cached-by-name" "caches files by base name" {
            read_source: |s, path| {
                let first = s.root_state().get_or_insert(&format!("{:?}", path.file_name()), json!(path));
                fs::read(to_text(&first))
            }
        }
        "argument-snapshotted" "reads `dofile_path` and not the file that it was given" {
            read_source: |s, path| fs::read(s.arguments()["dofile_path"].as_str().map_or(path, Path::new))
        }
        "hard-linked" "links to the source, so a later edit changes the object" {
            store: |s, path, bytes| {
                let reused = store(path, bytes)?;
                if !reused {
                    fs::remove_file(path)?;
                    fs::hard_link(to_text(&s.request["path"]), path)?;
                }
                Ok(reused)
            }
        }
        "source-moved" "renames the source into the store" {
            store: |s, path, bytes| {
                let reused = store(path, bytes)?;
                fs::remove_file(to_text(&s.request["path"])).map(|()| reused)
            }
        }
        "extension-kept" "keeps the source's extension" reported_as SNAPSHOT_RECORD {
            object_name: |s, sha256| {
                let path = to_text(&s.request["path"]);
                format!("{sha256}.{}", Path::new(&path).extension().unwrap_or_default().display())
            }
        }
        "named-by-prefix" "names objects by the short digest" {
            object_name: |_, sha256| format!("{}.do", &sha256[..8])
        }
        "digest-as-number" "prints the digest as a number, without its leading zero" {
            object_name: |_, sha256| format!("{}.do", sha256.trim_start_matches('0'))
        }
    }
    SNAPSHOT_RECORD {
        "created-now" "uses the time of the snapshot as `created_at`" {
            snapshot: |s, r| r["created_at"] = json!((s.hooks().timestamp)(s.now))
        }
        "created-with-object" "uses the time of the object's first use as `created_at`" {
            snapshot: |s, r| {
                r["created_at"] = s.root_state().get_or_insert(&to_text(&r["sha256"]), r["created_at"].take())
            }
        }
        "size-in-characters" "measures the decoded text" {
            snapshot: |s, r| r["size_bytes"] = json!(read_source_text(s).chars().count())
        }
        "omitempty-size" "omits size 0" { snapshot: |_, r| remove_field_if(r, "size_bytes", is_falsy) }
        "prefix-of-12" "shortens the digest as git does" {
            snapshot: |_, r| r["sha256_prefix"] = json!(take_chars(&to_text(&r["sha256"]), 12))
        }
        "digest-uppercase" "prints the digest in uppercase" {
            snapshot: |_, r| update_field(r, "sha256", |digest| to_text(digest).to_uppercase())
        }
        "name-without-extension" "records the stem" {
            snapshot: |_, r| update_field(r, "original_name", |n| to_text(n).trim_end_matches(".do").to_owned())
        }
        "name-of-first-use" "copies the name from the digest's first record" {
            snapshot: |s, r| {
                r["original_name"] = s.root_state().get_or_insert(&to_text(&r["sha256"]), r["original_name"].take());
            }
        }
        "path-as-url" "records the path of a file URL" {
            snapshot: |_, r| update_field(r, "original_path", |path| to_text(path).replace(' ', "%20"))
        }
        "snapshot-path-is-source" "swaps the two paths" {
            snapshot: |_, r| r["snapshot_path"] = r["original_path"].clone()
        }
        "snapshot-tool-fixed" "assumes that only `stata_do` takes snapshots" {
            snapshot: |_, r| r["tool"] = json!("stata_do")
        }
        "snapshot-of-latest-run" "attributes a snapshot to the call that started last" {
            started: |s, _| { s.root_state().replace_value("run", json!(s.run.id)); },
            snapshot: |s, r| r["run_id"] = s.root_state().get("run")
        }
        "missing-file-as-empty" "ignores the read error" {
            read_source: |_, path| Ok(fs::read(path).unwrap_or_default())
        }
        "metadata-of-old-root" "keeps the snapshot records open when the root changes" reported_as WRITTEN_ON_RETURN {
            append: |s, path, line| match s.request["op"] == "snapshot" {
                true => {
                    let first_path = s.writer.process_state.get_or_insert("file", json!(path));
                    disk::append(to_text(&first_path).as_ref(), line)
                }
                false => disk::append(path, line),
            }
        }
    }
    SNAPSHOT_REUSE {
        "no-record-if-reused" "returns early when the object exists" reported_as WRITTEN_ON_RETURN {
            append: |s, path, line| {
                let reused = String::from_utf8_lossy(line).contains("\"reused\":true");
                if reused && s.request["op"] == "snapshot" { Ok(()) } else { disk::append(path, line) }
            }
        }
        "never-reused" "always writes `reused: false`" { store: |_, path, bytes| store(path, bytes).map(|_| false) }
        "always-reused" "looks for the object after writing it" {
            store: |_, path, bytes| store(path, bytes).map(|_| true)
        }
        "omitempty-reused" "omits `reused: false`" { snapshot: |_, r| remove_field_if(r, "reused", is_falsy) }
        "reused-from-memory" "tracks only the objects that it stored since `open`" {
            store: |s, path, bytes| {
                store(path, bytes).map(|_| s.root_state().increment(&disk::compute_sha256(bytes)) > 1)
            }
        }
        "reused-across-roots" "caches digests from another root" {
            store: |s, path, bytes| match s.writer.process_state.increment(&disk::compute_sha256(bytes)) {
                1 => store(path, bytes),
                _ => Ok(true),
            }
        }
        "reused-by-path" "treats a new path as new content" {
            store: |s, path, bytes| {
                let first = s.root_state().get_or_insert(&disk::compute_sha256(bytes), s.request["path"].clone());
                store(path, bytes).map(|reused| reused && first == s.request["path"])
            }
        }
        "reused-from-records" "checks for the object in the records instead of the directory" {
            store: |s, path, bytes| {
                let records = fs::read_to_string(s.root.join("snapshot/metadata.jsonl"));
                store(path, bytes).map(|_| records.is_ok_and(|all| all.contains(&disk::compute_sha256(bytes))))
            }
        }
        "removed-object-trusted" "does not detect that a stored object was deleted" {
            store: |s, path, bytes| match s.root_state().increment(&disk::compute_sha256(bytes)) {
                2.. if !path.exists() => Ok(true),
                _ => store(path, bytes),
            }
        }
    }
    SNAPSHOT_DAMAGED {
        "object-trusted" "reuses any file with the object's name" {
            store: |_, path, bytes| if path.exists() { Ok(true) } else { store(path, bytes) }
        }
        "object-overwritten" "always writes the object" { store: |_, path, bytes| overwrite(path, bytes) }
        "object-checked-by-size" "compares only the length" {
            store: |_, path, bytes| match path.metadata() {
                Ok(found) if found.len() == bytes.len() as u64 => Ok(true),
                _ => store(path, bytes),
            }
        }
        "object-checked-once" "verifies each object only once" {
            store: |s, path, bytes| match s.root_state().get(&disk::compute_sha256(bytes)) {
                Value::Null => store(path, bytes).inspect(|_| {
                    s.root_state().increment(&disk::compute_sha256(bytes));
                }),
                _ => Ok(true),
            }
        }
        "object-checked-by-start" "reads only as many bytes as the source has" {
            store: |_, path, bytes| match fs::read(path) {
                Ok(found) if found.starts_with(bytes) => Ok(true),
                _ => store(path, bytes),
            }
        }
        "empty-object-replaced" "treats an empty object as an absent one" {
            store: |_, path, bytes| match path.metadata() {
                Ok(found) if found.len() == 0 && !bytes.is_empty() => overwrite(path, bytes).map(|_| false),
                _ => store(path, bytes),
            }
        }
        "damaged-object-removed" "fails, and deletes the damaged object" reported_as APPEND_ONLY {
            store: |_, path, bytes| store(path, bytes).or_else(|error| fs::remove_file(path).and(Err(error)))
        }
        "failed-snapshot-accepted" "ignores the failure" {
            handle: |w, r| w.handle_request(&r).or_else(|e| if r["op"] == "snapshot" { Ok(json!({})) } else { Err(e) })
        }
        "failed-snapshot-drops-call" "drops the call when a step fails" {
            handle: |w, r| w.handle_request(&r).inspect_err(|_| { w.runs().remove(&to_text(&r["call"])); })
        }
        "object-checked-as-text" "compares in text mode" {
            store: |_, path, bytes| match read_text(path, |text| text.replace("\r\n", "\n")) {
                Ok(found) if found == bytes => Ok(true),
                _ => store(path, bytes),
            }
        }
        "object-checked-by-block" "compares only the first block" {
            store: |_, path, bytes| match read_at_most(path, 1 << 16) {
                Ok(found) if found.len() == 1 << 16 && bytes.starts_with(&found) => Ok(true),
                _ => store(path, bytes),
            }
        }
        "short-object-completed" "treats a short object as a torn write, and repairs it" {
            store: |_, path, bytes| match fs::read(path) {
                Ok(found) if !found.is_empty() && bytes.starts_with(&found) => overwrite(path, bytes),
                _ => store(path, bytes),
            }
        }
    }
    SNAPSHOT_ARTIFACTS {
        "no-snapshot-artifacts" "never links the snapshot" { terminal: |s, r| drop_snapshot_artifacts_if(true, s, r) }
        "snapshot-artifacts-replaced" "lets the tool's artifacts replace the snapshot's" {
            terminal: |s, r| drop_snapshot_artifacts_if(s.request.get("artifacts").is_some(), s, r)
        }
        "snapshot-artifacts-need-others" "adds the keys only if the tool gave artifacts" {
            terminal: |s, r| drop_snapshot_artifacts_if(s.request.get("artifacts").is_none(), s, r)
        }
        "snapshot-lost-on-exception" "omits the snapshot in its `except`" {
            terminal: |s, r| drop_snapshot_artifacts_if(s.request["outcome"] == "raised", s, r)
        }
        "snapshot-lost-on-interrupt" "omits the snapshot in its signal handler" {
            terminal: |s, r| drop_snapshot_artifacts_if(s.outcome() == "interrupted", s, r)
        }
        "snapshot-lost-on-block" "gives a blocked run no snapshot" {
            terminal: |s, r| drop_snapshot_artifacts_if(s.is_blocked(), s, r)
        }
        "artifact-reused-omitted" "filters false values out of artifacts" {
            terminal: |_, r| update_artifacts(r, |all| remove_field_if(all, "snapshot_reused", is_falsy))
        }
        "artifact-reused-as-text" "keeps artifacts in a `map[string]string`" {
            terminal: |_, r| update_artifacts(r, |all| update_field(all, "snapshot_reused", to_text))
        }
        "artifact-overridden-by-tool" "merges the tool's artifacts last" {
            terminal: |s, r| {
                let supplied = &s.request["artifacts"]["snapshot_reused"];
                if !supplied.is_null() { r["artifacts"]["snapshot_reused"] = supplied.clone() }
            }
        }
        "artifact-without-path" "links by digest alone" {
            terminal: |_, r| update_artifacts(r, |all| remove_field(all, "snapshot_path"))
        }
        "artifact-of-latest-snapshot" "keeps one current snapshot" {
            snapshot: |s, r| { s.root_state().replace_value("digest", r["sha256"].clone()); },
            terminal: |s, r| {
                update_artifacts(r, |all| update_field(all, "snapshot_sha256", |_| s.root_state().get("digest")))
            }
        }
        "snapshot-carried-over" "never clears the last snapshot" {
            terminal: |s, r| {
                let current = Some(&s.run.snapshot_artifacts).filter(|keys| !keys.is_empty());
                let latest = s.root_state().update_unless_null("keys", json!(current));
                for (key, value) in latest.as_object().into_iter().flatten() {
                    r["artifacts"][key] = value.clone();
                }
            }
        }
        "artifacts-before-success" "links the snapshot before it has been stored" {
            store: |s, path, bytes| {
                s.root_state().replace_value(&s.run.id, json!(disk::compute_sha256(bytes)));
                store(path, bytes)
            },
            terminal: |s, r| if let digest @ Value::String(_) = s.root_state().get(&s.run.id) {
                r["artifacts"]["snapshot_sha256"] = digest;
            }
        }
    }
}
