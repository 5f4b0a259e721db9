//! Searches every file and file name for canaries, in each encoding that a writer might use.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use auditline_check::requirement::{self as r, Requirement};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::tree;
use crate::case::placeholders::CanaryKind;
use crate::report::Problem;

/// The first secret in one file, or in its name.
pub struct Leak {
    pub secret_index: usize,
    /// Such as "in a file, in base64".
    pub description: String,
    pub file: String,
    pub line: Option<u64>,
}

/// A leaked secret violates `tested` if that is a redaction requirement, and `redact-keys` otherwise.
pub fn find_leaks(root: &Path, canaries: &BTreeMap<String, CanaryKind>, tested: &'static Requirement) -> Vec<Problem> {
    let (secrets, kinds): (Vec<_>, Vec<_>) = canaries.iter().map(|(text, &kind)| (text.as_str(), kind)).unzip();
    let build_problem = |leak: Leak| {
        let (violated, description) = match kinds[leak.secret_index] {
            CanaryKind::SourceText => (r::SECURITY_FINDINGS, "source text"),
            CanaryKind::SuspectedSecret => (r::REDACT_EMBEDDED, "secret"),
            CanaryKind::Secret if tested.id.starts_with("redact-") => (tested, "secret"),
            CanaryKind::Secret => (r::REDACT_KEYS, "secret"),
        };
        let message = format!("a planted {description} is {}", leak.description);
        Problem::new(violated, message).with_location(&leak.file, leak.line)
    };
    search_tree(root, &secrets, &HashMap::new()).into_iter().map(build_problem).collect()
}

/// Omits the name and the first bytes of each file in `existing_sizes`.
pub fn search_tree(root: &Path, secrets: &[&str], existing_sizes: &HashMap<String, u64>) -> Vec<Leak> {
    if secrets.is_empty() {
        return Vec::new();
    }
    let needles: Vec<_> =
        secrets.iter().enumerate().flat_map(|(index, text)| list_encodings(text).map(|form| (form, index))).collect();
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(needles.iter().map(|((_, needle), _)| needle))
        .expect("the needles are few and short");
    let find_leak = |(entry, file): (walkdir::DirEntry, String)| {
        let bytes = if entry.path().is_file() { tree::read_file(entry.path()).unwrap_or_default() } else { Vec::new() };
        let existing_size = existing_sizes.get(&file).map(|&size| size as usize);
        // A file that has shrunk has been rotated.
        let start = existing_size.filter(|&size| size <= bytes.len()).unwrap_or(0);
        let in_file = searcher.find(&bytes[start..]);
        let in_file =
            in_file.map(|found| (found, "file", Some(tree::count_lines(&bytes[..start + found.start()]) + 1)));
        let in_name = || Some((searcher.find(&file).filter(|_| existing_size.is_none())?, "file name", None));
        let (found, location, line) = in_file.or_else(in_name)?;
        let ((encoding, _), secret_index) = needles[found.pattern().as_usize()];
        Some(Leak { secret_index, description: format!("in a {location}, {encoding}"), file, line })
    };
    tree::list_entries(root).filter_map(find_leak).collect()
}

/// A planted secret is alphanumeric, so an encoder escapes either all of its characters or none.
fn list_encodings(text: &str) -> [(&'static str, String); 7] {
    let encode_bytes = |prefix: &str| text.bytes().map(|byte| format!("{prefix}{byte:02x}")).collect();
    // The base64 text depends on the offset modulo 3. Only complete 3-byte groups are independent of adjacent bytes.
    let base64 = |skip: usize| {
        let bytes = &text.as_bytes()[skip..];
        ("in base64", BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3]))
    };
    [
        ("in clear", text.to_owned()),
        ("escaped", encode_bytes("\\u00")),
        ("percent-encoded", encode_bytes("%")),
        ("in hex", encode_bytes("")),
        base64(0),
        base64(1),
        base64(2),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "planted0a1b2c3d";

    fn find_messages(file: &str, text: &str) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join(file), text).unwrap();
        let canaries = [(SECRET.to_owned(), CanaryKind::Secret)].into();
        find_leaks(root.path(), &canaries, r::REDACT_URLS).into_iter().map(|problem| problem.message).collect()
    }

    #[test]
    fn secret_is_found_in_each_encoding() {
        for padding in ["", "x", "xy"] {
            let encoded = BASE64_STANDARD.encode(format!("{padding}{SECRET}!").as_bytes());
            assert_eq!(find_messages("log", &encoded), ["a planted secret is in a file, in base64"]);
        }
        let percent = "%70%6C%61%6E%74%65%64%30%61%31%62%32%63%33%64";
        assert_eq!(find_messages("log", percent), ["a planted secret is in a file, percent-encoded"]);
        assert_eq!(find_messages("log", &percent.replace('%', "\\u00")), ["a planted secret is in a file, escaped"]);
        assert_eq!(find_messages(SECRET, ""), ["a planted secret is in a file name, in clear"]);
        assert_eq!(find_messages("log", "planted nothing"), [""; 0]);
    }
}
