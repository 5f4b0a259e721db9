//! Generates records: valid ones, and ones with a single defect.

use auditline::Kind;

use crate::format::{FieldType, Fields, list_variants};
use crate::{Generator, Member, Node, Sample};

impl Generator<'_> {
    /// Generates a record of any kind that is valid or has one defect.
    pub fn generate_sample(&mut self) -> Sample {
        let kind = self.pick(&Kind::ALL);
        let fields = self.pick(list_variants(kind));
        let spacing = self.generate_spacing();
        let (node, defect) = if self.is_one_in(2) {
            let (node, path) = self.generate_invalid_object(fields);
            (node, Some(path.trim_start_matches('.').to_owned()))
        } else {
            (Node::Object(self.generate_members(fields)), None)
        };
        Sample { kind, line: node.to_line(spacing), defect }
    }

    /// Generates a valid record. Its objects may have unknown fields and any key order.
    pub fn generate_record(&mut self, kind: Kind) -> Node {
        let fields = self.pick(list_variants(kind));
        Node::Object(self.generate_members(fields))
    }

    fn generate_members(&mut self, fields: Fields) -> Vec<Member> {
        let mut members = Vec::new();
        for &(key, field_type) in fields {
            if !key.ends_with('?') || !self.is_one_in(3) {
                let value = self.generate_valid(field_type);
                members.push(self.create_member(key.trim_end_matches('?'), value));
            }
        }
        for _ in 0..self.pick(&[0, 0, 1, 3]) {
            let (key, value) = (self.generate_key(), self.generate_value());
            let is_known = fields.iter().any(|(known, _)| known.trim_end_matches('?') == key);
            if !is_known && members.iter().all(|member| member.key != key) {
                members.insert(self.pick_below(members.len() + 1), self.create_member(&key, value));
            }
        }
        let rotation = self.pick_below(members.len() + 1);
        members.rotate_left(rotation);
        members
    }

    fn generate_valid(&mut self, field_type: FieldType) -> Node {
        match field_type {
            FieldType::Version => Node::raw(self.pick(&["1", "1", "1", "1", "1.0", "1e0", "10e-1", "0.1E+1"])),
            FieldType::Text => self.generate_string(),
            FieldType::Bool => Node::raw(self.pick(&["true", "false"])),
            FieldType::Number => self.generate_number(),
            FieldType::Integer => self.generate_integer(),
            FieldType::NullOr(_) if self.is_one_in(2) => Node::raw("null"),
            FieldType::NullOr(&inner) => self.generate_valid(inner),
            FieldType::List(&item) => Node::Array(self.repeat_up_to(3, |this| this.generate_valid(item))),
            FieldType::Object(fields) => Node::Object(self.generate_members(fields)),
            FieldType::AnyObject => self.generate_object(),
            FieldType::Time | FieldType::RunId | FieldType::SecurityId | FieldType::Hex(_) | FieldType::Enum(_) => {
                let text = self.generate_valid_text(field_type);
                Node::Raw(self.quote(&text))
            }
        }
    }

    fn generate_valid_text(&mut self, field_type: FieldType) -> String {
        match field_type {
            FieldType::Time => self.generate_time(),
            FieldType::RunId => self.generate_run_id(),
            FieldType::SecurityId => self.generate_security_id(),
            FieldType::Hex(digits) => self.generate_hex(digits),
            FieldType::Enum(variants) => self.pick(variants).to_owned(),
            _ => self.generate_text(),
        }
    }

    /// Returns an object with one defect, and the path of the defect.
    fn generate_invalid_object(&mut self, fields: Fields) -> (Node, String) {
        let (marked_key, field_type) = self.pick(fields);
        let key = marked_key.trim_end_matches('?');
        let invalid = (key != marked_key || !self.is_one_in(4)).then(|| self.generate_invalid(field_type));
        let mut members = self.generate_members(fields);
        members.retain(|member| member.key != key);
        let mut path = format!(".{key}");
        if let Some((value, inner_path)) = invalid {
            members.insert(self.pick_below(members.len() + 1), self.create_member(key, value));
            path += &inner_path;
        }
        (Node::Object(members), path)
    }

    /// Returns a value that violates `field_type`, and the path of the defect within it.
    fn generate_invalid(&mut self, field_type: FieldType) -> (Node, String) {
        let node = match field_type {
            _ if self.is_one_in(4) => self.generate_wrong_type(field_type),
            FieldType::Text | FieldType::Bool | FieldType::Number | FieldType::AnyObject => {
                self.generate_wrong_type(field_type)
            }
            FieldType::Version => Node::raw(self.pick(&["2", "0", "-1", "1.5", "10", "1e1", "0.1"])),
            FieldType::Integer => self.generate_fraction(),
            FieldType::Object(fields) => return self.generate_invalid_object(fields),
            FieldType::List(&item) => {
                let mut items = self.repeat_up_to(2, |this| this.generate_valid(item));
                let (index, (invalid, path)) = (self.pick_below(items.len() + 1), self.generate_invalid(item));
                items.insert(index, invalid);
                return (Node::Array(items), format!("[{index}]{path}"));
            }
            FieldType::NullOr(&inner) => self.generate_invalid_string(inner),
            FieldType::Time | FieldType::RunId | FieldType::SecurityId | FieldType::Hex(_) | FieldType::Enum(_) => {
                self.generate_invalid_string(field_type)
            }
        };
        (node, String::new())
    }

    fn generate_invalid_string(&mut self, field_type: FieldType) -> Node {
        let text = match field_type {
            _ if self.is_one_in(4) => {
                let (before, after) = self.pick(&[("", "\n"), ("\n", ""), (" ", ""), ("", " "), ("", "\0"), ("x", "")]);
                [before, &self.generate_valid_text(field_type), after].concat()
            }
            _ if self.is_one_in(16) => String::new(),
            FieldType::Time => self.generate_invalid_time(),
            FieldType::RunId => self.generate_invalid_run_id(),
            FieldType::SecurityId => self.generate_invalid_security_id(),
            FieldType::Hex(digits) => self.generate_invalid_hex(digits),
            _ => self.generate_valid_text(field_type).to_uppercase(),
        };
        Node::Raw(self.quote(&text))
    }

    fn generate_wrong_type(&mut self, field_type: FieldType) -> Node {
        let options: &[&str] = match field_type {
            FieldType::Version | FieldType::Number | FieldType::Integer => &["null", "\"1\"", "true", "[1]", "{}"],
            FieldType::Bool => &["null", "\"true\"", "0", "1", "[]", "{}"],
            FieldType::List(_) => &["null", "\"[]\"", "0", "false", "{}"],
            FieldType::Object(_) | FieldType::AnyObject => &["null", "\"{}\"", "0", "false", "[]"],
            FieldType::NullOr(_) => &["\"null\"", "0", "false", "[]", "{}"],
            _ => &["null", "42", "true", "[\"a\"]", "{}"],
        };
        Node::raw(self.pick(options))
    }
}
