//! Finds where top-level JSON objects and arrays end in a line that arrives in parts. It validates nothing.

#[derive(Default)]
pub(crate) struct ValueScanner {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl ValueScanner {
    /// Scans the next `bytes` of the line. Returns the offset after the last value that ends in them.
    pub fn find_last_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let (mut offset, mut last_end) = (0, None);
        while offset < bytes.len() {
            if std::mem::take(&mut self.is_escaped) {
                offset += 1;
                continue;
            }
            if self.is_in_string {
                let Some(distance) = memchr::memchr2(b'"', b'\\', &bytes[offset..]) else { break };
                offset += distance;
            }
            match bytes[offset] {
                b'\\' => self.is_escaped = self.is_in_string,
                b'{' | b'[' => self.depth += 1,
                _ if self.depth == 0 => {}
                b'"' => self.is_in_string = !self.is_in_string,
                b'}' | b']' => {
                    self.depth -= 1;
                    last_end = (self.depth == 0).then_some(offset + 1).or(last_end);
                }
                _ => {}
            }
            offset += 1;
        }
        last_end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn value_ends_do_not_depend_on_the_split_offset() {
        let values = [r#"log " } {"a":"}\"]\\","b":[{}]}"#, r#" ["\\\"",[]]"#];
        let line = values.concat() + r#"{"open":"}"#;
        let ends = [values[0].len(), values.concat().len()];
        for split_offset in 0..=line.len() {
            let (head, tail) = line.as_bytes().split_at(split_offset);
            let mut scanner = ValueScanner::default();
            assert_eq!(scanner.find_last_end(head), ends.into_iter().rfind(|&end| end <= split_offset));
            assert_eq!(scanner.find_last_end(tail), ends[1].checked_sub(split_offset).filter(|&end| end > 0));
        }
    }
}
