//! Reduces a server line that is too long to buffer to the members that determine an outcome.

/// A longer string is replaced as a whole, since a truncated secret would not be redacted.
const MAX_STRING_BYTES: usize = 4096;
const MAX_OUTLINE_BYTES: usize = 1 << 20;
/// The members whose nested values are kept. Any other object or array is emptied.
const KEPT_MEMBERS: [&[u8]; 4] = [b"\"result\":", b"\"error\":", b"\"params\":", b"\"task\":"];

/// Scans one server line in bounded memory. The id and `isError` may be anywhere in it.
///
/// Pass it to [`CallTracker::handle_oversized_line`](super::CallTracker::handle_oversized_line) at the line's end.
#[derive(Clone, Debug, Default)]
pub struct OversizedLine {
    /// The line as JSON, without its long strings and nested values.
    outline: Vec<u8>,
    depth: usize,
    /// The depth outside the container that is being emptied.
    skipped_depth: Option<usize>,
    is_batch: bool,
    string: Option<OpenString>,
}

#[derive(Clone, Copy, Debug)]
struct OpenString {
    /// The offset of its content in `outline`.
    start: usize,
    is_kept: bool,
    is_after_backslash: bool,
}

impl OversizedLine {
    /// Scans the next bytes of the line.
    pub fn push(&mut self, mut bytes: &[u8]) {
        while let [first, ..] = bytes
            && self.outline.len() <= MAX_OUTLINE_BYTES
        {
            let consumed = match self.string {
                Some(string) => self.push_string_content(string, bytes),
                None => {
                    self.push_structure(*first);
                    1
                }
            };
            bytes = &bytes[consumed..];
        }
    }

    /// Returns `None` if the outline exceeded its own limit.
    pub(crate) fn get_outline(&self) -> Option<&[u8]> {
        (self.outline.len() <= MAX_OUTLINE_BYTES).then_some(&self.outline)
    }

    fn push_structure(&mut self, byte: u8) {
        match byte {
            b'{' | b'[' => {
                self.is_batch = if self.depth == 0 { byte == b'[' } else { self.is_batch };
                let is_message = self.depth <= usize::from(self.is_batch);
                if self.skipped_depth.is_none() {
                    let is_kept = is_message || KEPT_MEMBERS.iter().any(|member| self.outline.ends_with(member));
                    self.skipped_depth = (!is_kept).then_some(self.depth);
                    self.outline.push(byte);
                }
                self.depth += 1;
                return;
            }
            _ if self.depth == 0 || byte.is_ascii_whitespace() => return,
            b'}' | b']' => {
                self.depth -= 1;
                self.skipped_depth = self.skipped_depth.filter(|&depth| depth < self.depth);
            }
            b'"' => {
                let (start, is_kept) = (self.outline.len() + 1, self.skipped_depth.is_none());
                self.string = Some(OpenString { start, is_kept, is_after_backslash: false });
            }
            _ => {}
        }
        if self.skipped_depth.is_none() {
            self.outline.push(byte);
        }
    }

    /// Consumes `bytes` through the next quote or backslash, and returns the number consumed.
    fn push_string_content(&mut self, mut string: OpenString, bytes: &[u8]) -> usize {
        let (length, delimiter) = match string.is_after_backslash {
            true => (1, None),
            false => memchr::memchr2(b'"', b'\\', bytes).map_or((bytes.len(), None), |at| (at + 1, Some(bytes[at]))),
        };
        if string.is_kept && self.outline.len() + length > string.start + MAX_STRING_BYTES {
            string.is_kept = false;
            self.outline.truncate(string.start);
            self.outline.extend(b"[TOO LONG]\"");
        } else if string.is_kept {
            self.outline.extend(&bytes[..length]);
        }
        string.is_after_backslash = delimiter == Some(b'\\');
        self.string = (delimiter != Some(b'"')).then_some(string);
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outline_keeps_the_id_and_the_outcome_for_any_chunk_size() {
        let long = r#"}]\"\\"#.repeat(1000);
        let line = format!(
            r#"log: [{{"result" : {{"content":[{{"id":9,"text":"{long}"}}],"isError":true}},"id":"a\"b"}},
               {{"error":{{"message":"{long}","data":{{"result":{{"id":9}}}},"code":1}},"id":2}}]"#
        );
        let expected = concat!(
            r#"[{"result":{"content":[],"isError":true},"id":"a\"b"},"#,
            r#"{"error":{"message":"[TOO LONG]","data":{},"code":1},"id":2}]"#
        );
        for chunk_size in [1, 2, 3, 7, 5000, line.len()] {
            let mut scanner = OversizedLine::default();
            line.as_bytes().chunks(chunk_size).for_each(|chunk| scanner.push(chunk));
            assert_eq!(str::from_utf8(scanner.get_outline().unwrap()).unwrap(), expected);
        }
    }
}
