//! Generates arbitrary JSON from a sequence of input bytes.

use arbitrary::Unstructured;

use crate::{Member, Node, Spacing};

/// Which free-form values are generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueSet {
    /// Only values that the JSON parser of every language accepts.
    Portable,
    /// Also numbers outside the range or precision of `f64`, unpaired surrogates and deep nesting.
    EdgeCases,
}

/// Generates values from a sequence of choice bytes. Once it is exhausted, every choice is the first option.
pub struct Generator<'a> {
    choices: Unstructured<'a>,
    values: ValueSet,
}

const TEXTS: &[&str] = &[
    "stata_do",
    "",
    "/project/a.do",
    "C:\\data\\a b.dta\\",
    "say \"hi\"",
    "two\nlines\r\t\0\u{1f}\u{7f}",
    "café 数据 🙂",
    "\u{2028}\u{2029}\u{85}\u{feff}",
    "{\"schema_version\":1}",
    "}]\":,[{",
    "null",
    "more than sixteen bytes before the \" quote, and more than sixteen after it",
];

/// Keys that the format defines in other objects, and keys that resemble those.
const KEYS: &[&str] = &[
    "x",
    "",
    "extra",
    "Tool",
    "run_id ",
    "run",
    "schema_version",
    "event",
    "input",
    "duration_ms",
    "type",
    "kind",
    "source",
    "line",
    "a\"b\\",
    "ключ🙂",
    "$ref",
    "__proto__",
];

const INTEGERS: &[&str] = &["7", "0", "-0", "-3", "1.0", "1e3", "12.50E+1", "100e-2", "1788078615123456789"];
const FRACTIONS: &[&str] = &["1.5", "-0.001", "15e-1", "1.5777777777770001", "5e-324"];

impl<'a> Generator<'a> {
    /// Creates a generator that consumes `choices`, such as a fuzzer's input or seeded random bytes.
    pub fn new(choices: &'a [u8], values: ValueSet) -> Self {
        Self { choices: Unstructured::new(choices), values }
    }

    /// Returns a number in `0..limit`. `limit` must not be 0.
    pub fn pick_below(&mut self, limit: usize) -> usize {
        self.choices.int_in_range(0..=limit - 1).unwrap_or_default()
    }

    /// Returns true with a probability of about `1 / times`.
    pub fn is_one_in(&mut self, times: usize) -> bool {
        self.pick_below(times) == times - 1
    }

    /// Returns one of `options`.
    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.pick_below(options.len())]
    }

    /// Returns the results of up to `max_count` calls of `make`.
    pub fn repeat_up_to<T>(&mut self, max_count: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.pick_below(max_count + 1)).map(|_| make(self)).collect()
    }

    /// Returns up to `max_count` raw choice bytes, so that a fuzzer controls each byte.
    pub fn generate_bytes(&mut self, max_count: usize) -> &'a [u8] {
        let length = self.pick_below(max_count + 1).min(self.choices.len());
        self.choices.bytes(length).unwrap_or_default()
    }

    /// Returns up to `max_count` characters of the ASCII `alphabet`.
    pub fn generate_word(&mut self, alphabet: &str, max_count: usize) -> String {
        self.repeat_up_to(max_count, |this| char::from(this.pick(alphabet.as_bytes()))).into_iter().collect()
    }

    /// Generates a whitespace style.
    pub fn generate_spacing(&mut self) -> Spacing {
        self.pick(&[Spacing::Compact, Spacing::Spaced, Spacing::Wide])
    }

    /// Generates arbitrary text.
    pub fn generate_text(&mut self) -> String {
        self.generate_text_from(TEXTS)
    }

    fn generate_text_from(&mut self, common: &[&str]) -> String {
        if self.is_one_in(6) {
            String::from_utf8_lossy(self.generate_bytes(24)).into_owned()
        } else {
            self.pick(common).to_owned()
        }
    }

    /// Encodes `text` as a JSON string, sometimes with unnecessary escapes.
    pub fn quote(&mut self, text: &str) -> String {
        let style = self.pick_below(12);
        let mut quoted = String::from('"');
        for (index, character) in text.chars().enumerate() {
            let is_escape_forced = (style == 11 && index % 3 == 0) || (style >= 9 && !character.is_ascii());
            match character {
                '"' | '\\' if !is_escape_forced => quoted.extend(['\\', character]),
                '/' if style == 8 => quoted.push_str("\\/"),
                '\n' if !is_escape_forced => quoted.push_str("\\n"),
                ' '.. if !is_escape_forced => quoted.push(character),
                _ => quoted.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| match style {
                    10 => format!("\\u{unit:04X}"),
                    _ => format!("\\u{unit:04x}"),
                })),
            }
        }
        quoted + "\""
    }

    /// Creates a member, with arbitrary escapes in `key`.
    pub fn create_member(&mut self, key: &str, value: Node) -> Member {
        Member { key: key.to_owned(), raw_key: self.quote(key), value }
    }

    /// Generates a JSON value.
    pub fn generate_value(&mut self) -> Node {
        self.generate_nested_value(3)
    }

    /// Generates a JSON object.
    pub fn generate_object(&mut self) -> Node {
        self.generate_nested_object(3)
    }

    /// Generates a JSON string.
    pub fn generate_string(&mut self) -> Node {
        if self.use_edge_case() {
            return Node::raw(self.pick(&[
                r#""\ud800""#,
                r#""a\udc00b""#,
                r#""\udc00\ud800\n""#,
                r#""\ud83d\ud83d\ude42""#,
            ]));
        }
        let text = self.generate_text();
        Node::Raw(self.quote(&text))
    }

    /// Generates a JSON number.
    pub fn generate_number(&mut self) -> Node {
        if self.is_one_in(2) { self.generate_fraction() } else { self.generate_integer() }
    }

    pub(crate) fn generate_integer(&mut self) -> Node {
        if self.use_edge_case() {
            return Node::raw(self.pick(&["1e999", "-1.5E+999", &"9".repeat(401)]));
        }
        Node::raw(self.pick(INTEGERS))
    }

    pub(crate) fn generate_fraction(&mut self) -> Node {
        let beyond_f64 = &["1e-999", "1.0000000000000000000001", "9007199254740993.5"];
        let options = if self.use_edge_case() { beyond_f64 } else { FRACTIONS };
        Node::raw(self.pick(options))
    }

    /// Generates a key, often one that the format defines.
    pub fn generate_key(&mut self) -> String {
        if self.use_edge_case() {
            return self.pick(&["$serde_json::private::Number", "$serde_json::private::RawValue"]).to_owned();
        }
        self.generate_text_from(KEYS)
    }

    fn use_edge_case(&mut self) -> bool {
        self.values == ValueSet::EdgeCases && self.is_one_in(8)
    }

    fn generate_nested_value(&mut self, max_depth: usize) -> Node {
        match self.pick_below(if max_depth == 0 { 3 } else { 5 }) {
            0 => self.generate_number(),
            1 => self.generate_string(),
            2 => Node::raw(self.pick(&["null", "true", "false"])),
            3 if self.use_edge_case() => Node::Raw("[".repeat(190) + &"]".repeat(190)),
            3 => Node::Array(self.repeat_up_to(3, |this| this.generate_nested_value(max_depth - 1))),
            _ => self.generate_nested_object(max_depth - 1),
        }
    }

    fn generate_nested_object(&mut self, max_depth: usize) -> Node {
        let mut members = Vec::<Member>::new();
        for _ in 0..self.pick_below(4) {
            let (key, value) = (self.generate_key(), self.generate_nested_value(max_depth));
            if members.iter().all(|member| member.key != key) {
                members.push(self.create_member(&key, value));
            }
        }
        Node::Object(members)
    }
}
