//! Finds what a call acted on, among the arguments that servers usually give it in.

use std::borrow::Cow;

use auditline::json::{Json, Text, Type};
use auditline::record::Started;
use auditline_util::truncate;

const MAX_SUBJECT_CHARS: usize = 1000;

/// Argument names without `_` and `-`, by precedence. A `*` stands for any prefix. Each also matches its plural.
#[rustfmt::skip]
const SUBJECT_KEYS: [&str; 26] = [
    "path", "filepath", "file", "filename", "url", "uri", "sql", "query", "command", "cmd", "source",
    "table", "tablename", "*path", "*url", "*uri", "repo", "repository", "pattern", "key", "entities", "name", "id",
    "*name", "*id", "*timezone",
];
/// An argument that is appended to the subject, after ` -> `.
const DESTINATION_KEYS: [&str; 3] = ["destination", "dest", "newpath"];
/// An argument whose list is an argument vector, and so one subject.
const COMMAND_KEYS: [&str; 2] = ["command", "cmd"];

/// The arguments that form a subject.
struct SubjectArguments<'a> {
    key: Text<'a>,
    value: Json<'a>,
    destination: Option<Text<'a>>,
}

/// Returns the key that gave the subject, and the subject.
pub(super) fn find_subject<'a>(started: &'a Started<'_>) -> Option<(Text<'a>, Text<'a>)> {
    if has_source_reference(started) {
        return Some(("source_reference".into(), limit_length(started.source_reference.borrowed())));
    }
    let SubjectArguments { key, value, destination } = find_arguments(started)?;
    let subject = match value.kind() {
        Type::Array => join_items(&value, destination.as_ref()).into(),
        _ => append_destination(format_scalar(value)?, destination.as_ref()),
    };
    Some((key, subject))
}

/// If the subject of `started` is a list other than an argument vector, returns its key, the subjects of its first
/// `max_items` items, and the number of all its items.
pub fn split_subject<'a>(started: &'a Started<'_>, max_items: usize) -> Option<(Text<'a>, Vec<Text<'static>>, usize)> {
    let SubjectArguments { key, value, destination } =
        find_arguments(started).filter(|_| !has_source_reference(started))?;
    if value.kind() != Type::Array || COMMAND_KEYS.iter().any(|name| key.escaped().eq_ignore_ascii_case(name)) {
        return None;
    }
    let destination = destination.map(limit_length);
    let subjects = list_items(&value).take(max_items).map(|item| append_destination(item, destination.as_ref()));
    Some((key, subjects.collect(), list_items(&value).count()))
}

fn has_source_reference(started: &Started<'_>) -> bool {
    !started.source_reference.is_empty() && started.source_reference != started.tool
}

fn find_arguments<'a>(started: &'a Started<'_>) -> Option<SubjectArguments<'a>> {
    let (mut best, mut destination) = (None::<(usize, _, _)>, None);
    for (key, value) in started.input.members() {
        let name = NormalizedKey::new(key.escaped());
        if DESTINATION_KEYS.iter().any(|pattern| name.matches(pattern)) {
            destination = value.into_text();
            continue;
        }
        let candidates = &SUBJECT_KEYS[..best.as_ref().map_or(SUBJECT_KEYS.len(), |(rank, ..)| *rank)];
        if let Some(rank) = candidates.iter().position(|pattern| name.matches(pattern))
            && (format_scalar(value.borrowed()).is_some() || list_items(&value).next().is_some())
        {
            best = Some((rank, key, value));
        }
    }
    best.map(|(_, key, value)| SubjectArguments { key, value, destination })
}

/// The end of a key, in lower case and without `_` and `-`.
struct NormalizedKey {
    /// Longer than any pattern, so that the end of a longer key equals none.
    letters: [u8; 16],
    start: usize,
    is_plural: bool,
}

impl NormalizedKey {
    fn new(key: &str) -> Self {
        let mut normalized = Self { letters: [0; _], start: 16, is_plural: key.ends_with('s') };
        for byte in key.bytes().rev().filter(|byte| !matches!(byte, b'_' | b'-')).take(normalized.start) {
            normalized.start -= 1;
            normalized.letters[normalized.start] = byte.to_ascii_lowercase();
        }
        normalized
    }

    fn matches(&self, pattern: &str) -> bool {
        let is_match = |letters: &[u8]| match pattern.as_bytes() {
            [b'*', suffix @ ..] => letters.ends_with(suffix),
            whole => letters == whole,
        };
        let letters = &self.letters[self.start..];
        is_match(letters) || (self.is_plural && is_match(&letters[..letters.len() - 1]))
    }
}

/// Returns the text of a non-empty string or of a number.
fn format_scalar(value: Json<'_>) -> Option<Text<'_>> {
    match value.kind() {
        Type::String => value.into_text().filter(|text| !text.is_empty()),
        Type::Number => Some(value.as_str().to_owned().into()),
        _ => None,
    }
}

/// Returns the scalars of `list`, and the `name` or `path` of its objects.
fn list_items(list: &Json<'_>) -> impl Iterator<Item = Text<'static>> {
    list.items().filter_map(|item| {
        let scalar = item.get("name").or_else(|| item.get("path")).unwrap_or(item.borrowed());
        format_scalar(scalar).map(Text::into_owned)
    })
}

/// Joins the items of `list` with commas, and counts those that exceed [`MAX_SUBJECT_CHARS`].
fn join_items(list: &Json<'_>, destination: Option<&Text<'_>>) -> String {
    let suffix = destination.map(|text| format!(" -> {}", truncate(&text.decode(), MAX_SUBJECT_CHARS / 2, "…")));
    let suffix = suffix.unwrap_or_default();
    let (mut items, max_chars) = (list_items(list), MAX_SUBJECT_CHARS - suffix.chars().count());
    let mut joined = items.next().map(|item| truncate(&item.decode(), max_chars, "…").into_owned()).unwrap_or_default();
    let mut char_count = joined.chars().count();
    while let Some(item) = items.next() {
        let item = item.decode();
        char_count += ", ".len() + item.chars().count();
        if char_count > max_chars {
            return format!("{joined} … and {} more{suffix}", 1 + items.count());
        }
        joined.extend([", ", &item]);
    }
    joined + &suffix
}

fn append_destination<'a>(subject: Text<'a>, destination: Option<&Text<'_>>) -> Text<'a> {
    limit_length(match destination {
        Some(destination) => format!("{subject} -> {destination}").into(),
        None => subject,
    })
}

fn limit_length(subject: Text<'_>) -> Text<'_> {
    if subject.escaped().len() > MAX_SUBJECT_CHARS
        && let Cow::Owned(truncated) = truncate(&subject.decode(), MAX_SUBJECT_CHARS, "…")
    {
        return truncated.into();
    }
    subject
}

#[cfg(test)]
mod tests {
    use auditline::{Kind, Record};

    use super::*;

    fn find(source_reference: &str, input: &str) -> Option<String> {
        let line = format!(
            r#"{{"schema_version":1,"run_id":"20260830T083015000000Z_2ce5d65f457ce14a","event":"started","tool":"t","timestamp":"2026-08-30T08:30:15Z","interface":"mcp","source_reference":"{source_reference}","input":{input}}}"#
        );
        let Ok(Record::Started(started)) = Record::parse(&line, Kind::ToolEvent) else { panic!("{line}") };
        find_subject(&started).map(|(_, subject)| subject.to_string())
    }

    #[test]
    fn subject_is_the_most_specific_usual_argument() {
        for (input, expected) in [
            (r#"{"content":"x","path":"/a"}"#, "/a"),
            (r#"{"pattern":"*.rs","path":"/src"}"#, "/src"),
            (r#"{"paths":["/a","/b"]}"#, "/a, /b"),
            (r#"{"destination":"/b","source":"/a"}"#, "/a -> /b"),
            (r#"{"repo_path":"/r","files":["a.rs"]}"#, "a.rs"),
            (r#"{"repoPath":"/r","branch_name":"main"}"#, "/r"),
            (r#"{"path":"","URL":"https://a/b"}"#, "https://a/b"),
            (r#"{"entities":[{"name":"Acme","observations":[]}]}"#, "Acme"),
            (r#"{"customer_id":4711}"#, "4711"),
            (r#"{"a_key_that_is_longer_than_its_buffer_Paths":["/a"],"-s":"b"}"#, "/a"),
        ] {
            assert_eq!(find("t", input).as_deref(), Some(expected), "{input}");
        }
        assert_eq!(find("file:///a", r#"{"path":"/b"}"#).as_deref(), Some("file:///a"));
    }

    #[test]
    fn other_arguments_give_no_subject() {
        for input in ["{}", r#"{"message":"hi"}"#, r#"{"api_key":"x"}"#, r#"{"path":{"type":"string","size_bytes":2}}"#]
        {
            assert_eq!(find("t", input), None, "{input}");
        }
    }

    #[test]
    fn long_subject_is_truncated() {
        let subject = find("t", &format!(r#"{{"sql":"{}"}}"#, "é".repeat(2000))).unwrap();
        assert_eq!(subject, "é".repeat(1000) + "…");
    }

    #[test]
    fn truncated_list_counts_its_omitted_items() {
        let format_list = |item: &str, count| format!(r#""paths":{:?}"#, vec![item; count]);
        // 100 items of 8 characters and their 99 separators take 998 characters.
        let (item, long_item) = ("/é/a.txt", "a".repeat(1001));
        let join = |count| vec![item; count].join(", ");
        for (members, expected) in [
            (format_list(item, 100), join(100)),
            (format_list(item, 101), join(100) + " … and 1 more"),
            (format_list(item, 3000), join(100) + " … and 2900 more"),
            (format_list(item, 100) + r#","dest":"/b""#, join(99) + " … and 1 more -> /b"),
            (format_list(&long_item, 3), "a".repeat(1000) + "… … and 2 more"),
        ] {
            assert_eq!(find("t", &format!("{{{members}}}")), Some(expected));
        }
    }
}
