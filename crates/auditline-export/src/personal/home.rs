//! User names in home directory paths.

use std::ops::Range;

use auditline::redact::scan::{is_in_list, skip_backward, skip_forward};

use super::operational::is_separator;

/// The maximum length of a user name. The bound keeps the search linear.
const MAX_NAME_LENGTH: usize = 128;
const SOURCE_DIRECTORIES: &str = "src app apps lib pages routes views components screens features modules packages \
    templates controllers models assets static public docs content locales test tests api web frontend";

/// Finds the user name in `/home/name`, `\Users\name` or `~name/`. `at` is the offset of the first character.
pub(super) fn find_user_name(text: &[u8], at: usize) -> Option<Range<usize>> {
    if text[at] == b'~' {
        return find_name_after_tilde(text, at);
    }
    if !matches!(text.get(at + 1)? | 0x20, b'h' | b'u' | b'd') {
        return None;
    }
    let text = &text[..text.len().min(at + 2 * MAX_NAME_LENGTH)];
    let directory_end = skip_forward(text, at + 1, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    let start = skip_forward(text, directory_end, is_separator);
    if start == directory_end || !is_home_root(&text[at + 1..directory_end], &text[..=at]) {
        return None;
    }
    let name = start..find_name_end(text, start, text[directory_end] == b'\\' || text[at + 1] != b'h');
    let is_shared_directory = is_in_list("shared public default linuxbrew", &text[name.clone()]) || name.is_empty();
    (!is_shared_directory && !is_in_source_tree(&text[at.saturating_sub(MAX_NAME_LENGTH)..at])).then_some(name)
}

/// Whether the path that ends with `parent` is in a source tree, where `home` and `Users` name pages or modules.
fn is_in_source_tree(parent: &[u8]) -> bool {
    let start = skip_backward(parent, parent.len(), |byte| is_name_byte(byte) || is_separator(byte));
    let path = &parent[start..];
    let is_source_directory = |segment| is_in_list(SOURCE_DIRECTORIES, segment);
    path.split(|&byte| is_separator(byte)).any(is_source_directory)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-@~+&".contains(&byte) || !byte.is_ascii()
}

/// Whether `directory` is a parent of home directories. `before` ends with the separator that precedes it.
fn is_home_root(directory: &[u8], before: &[u8]) -> bool {
    let directory = &directory[..skip_backward(directory, directory.len(), |byte| byte.is_ascii_digit())];
    let before = &before[before.len().saturating_sub(MAX_NAME_LENGTH)..];
    let parent = &before[..before.len() - 1];
    let follows_host =
        || parent[..skip_backward(parent, parent.len(), |byte| is_name_byte(byte) || byte == b':')].ends_with(b"://");
    match directory {
        // In `https://example.com/home/index.html`, `home` is part of a URL.
        b"home" | b"homes" => parent.ends_with(b"://") || !follows_host(),
        // In `/api/users/list`, `users` is part of a route.
        b"users" => {
            let follows_drive = matches!(parent, [.., b':'] | [.., b'/', _]);
            follows_drive || before.ends_with(b"\\") || !parent.last().is_some_and(|&byte| is_name_byte(byte))
        }
        b"Users" | b"USERS" | b"HOME" => true,
        _ => directory.eq_ignore_ascii_case(b"documents and settings"),
    }
}

fn find_name_end(text: &[u8], start: usize, allows_spaces: bool) -> usize {
    let word_end = |from| match skip_forward(text, from, is_name_byte) {
        end if end > from && matches!(text[end..], [b'\'', b'A'..=b'Z' | b'a'..=b'z', ..]) => {
            skip_forward(text, end + 1, is_name_byte)
        }
        end => end,
    };
    let is_uppercase = |at: usize| text[at].is_ascii_uppercase() || !text[at].is_ascii();
    let mut end = word_end(start);
    // A name with spaces ends at a separator (`Ann van Dyke\`), or else after its capitalized words (`Ann Lee`).
    let mut scanned_end = end;
    for _ in 0..3 {
        if end == start || text.get(scanned_end) != Some(&b' ') || word_end(scanned_end + 1) == scanned_end + 1 {
            break;
        }
        let (word, follows_name) = (scanned_end + 1, scanned_end == end);
        scanned_end = word_end(word);
        let is_directory =
            text.get(scanned_end).is_some_and(|&byte| byte == b'\\' || (byte == b'/' && is_uppercase(start)));
        if (allows_spaces && is_directory) || (follows_name && is_uppercase(start) && is_uppercase(word)) {
            end = scanned_end;
        }
    }
    skip_backward(text, end, |byte| byte == b'.').max(start)
}

fn find_name_after_tilde(text: &[u8], at: usize) -> Option<Range<usize>> {
    let end = skip_forward(text, at + 1, |byte| byte != b'~' && is_name_byte(byte));
    // In the model formula `y~x/z`, the tilde follows a word.
    let starts_path = !text[..at].last().is_some_and(|&byte| is_name_byte(byte) || byte == b')');
    (starts_path && text.get(at + 1)?.is_ascii_alphabetic() && text.get(end) == Some(&b'/')).then_some(at + 1..end)
}
