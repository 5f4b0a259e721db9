//! Unknown fields at any depth are preserved by reading, editing and writing.
//!
//! Each edit is applied both to the typed record and to the model tree that its line was serialized from.
#![cfg_attr(fuzzing, no_main)]

use auditline::Record;
use auditline::json::{Json, Object, Text};
use auditline_fuzz::{Input, tree};
use auditline_testkit::{Generator, Node, Spacing};

auditline_fuzz::target!(check_unknown_fields_are_preserved);

fn check_unknown_fields_are_preserved(input: Input<'_>) {
    let generator = &mut input.create_generator();
    let (kind, mut model) = input.parse_or_generate_record(generator);
    for _ in 0..=generator.pick_below(4) {
        let (key, value) = (generate_unknown_key(generator), generator.generate_value());
        tree::insert_member(&mut model, generator.create_member(&key, value), generator);
    }
    let line = model.to_line(generator.generate_spacing());
    let record = Record::parse(&line, kind).unwrap_or_else(|error| panic!("{error}: {line}"));
    assert_eq!(record.to_line(), line);

    let mut record = if generator.is_one_in(2) { record.into_owned() } else { record };
    Editor { generator }.edit_record(&mut record, &mut model);
    let written = record.to_line();
    assert_eq!(
        normalize_whitespace(&written),
        normalize_whitespace(&model.to_line(Spacing::Compact)),
        "after editing {line}"
    );
    assert!(Record::parse(&written, kind).is_ok(), "no longer a record: {written}");
}

/// No known key starts with `x`.
fn generate_unknown_key(generator: &mut Generator<'_>) -> String {
    format!("x{}", generator.generate_key())
}

/// Returns the tokens of `line`, separated by single spaces.
fn normalize_whitespace(line: &str) -> String {
    let json = Json::parse(line).unwrap_or_else(|error| panic!("{error}: {line}"));
    json.tokens().flat_map(|(range, _)| [&json.as_str()[range], " "]).collect()
}

struct Editor<'g, 'a> {
    generator: &'g mut Generator<'a>,
}

impl Editor<'_, '_> {
    fn edit_record(&mut self, record: &mut Record<'_>, model: &mut Node) {
        self.edit_unknown(model, |key, value| record.set_unknown_field(key, value));
        match record {
            Record::Started(started) => {
                self.edit_text(model, "tool", &mut started.tool);
                self.edit_free_form(model, "input", &mut started.input);
                self.edit_optional_text(model, "request_id", &mut started.request_id);
            }
            Record::Terminal(terminal) => {
                self.edit_text(model, "tool", &mut terminal.tool);
                if let Some((error, model)) = terminal.error.as_mut().zip(model.get_mut("error")) {
                    self.edit_unknown(model, |key, value| error.set_unknown_field(key, value));
                    self.edit_text(model, "type", &mut error.kind);
                    self.edit_optional_text(model, "phase", &mut error.phase);
                }
                if let Some((artifacts, model)) = terminal.artifacts.as_mut().zip(model.get_mut("artifacts")) {
                    self.edit_unknown(model, |key, value| artifacts.set_unknown_field(key, value));
                    self.edit_optional_text(model, "text_log_path", &mut artifacts.text_log_path);
                }
                if let Some((output, model)) = terminal.output.as_mut().zip(model.get_mut("output")) {
                    output.is_error = self.generator.pick(&[None, Some(true), Some(false)]);
                    tree::set_member(
                        model,
                        "is_error",
                        output.is_error.map(|is_error| Node::raw(is_error.to_string())),
                    );
                }
            }
            Record::Security(event) => {
                self.edit_optional_text(model, "source_path", &mut event.source_path);
                self.edit_list(model, "findings", &mut event.findings, |this, model, finding| {
                    this.edit_unknown(model, |key, value| finding.set_unknown_field(key, value));
                    this.edit_optional_text(model, "rule_id", &mut finding.rule_id);
                });
            }
            Record::Snapshot(snapshot) => self.edit_text(model, "original_path", &mut snapshot.original_path),
            Record::Checkpoint(checkpoint) => {
                self.edit_optional_text(model, "tool", &mut checkpoint.tool);
                if let Some(threads) = &mut checkpoint.threads {
                    self.edit_list(model, "threads", threads, |this, model, thread| {
                        this.edit_text(model, "stack", &mut thread.stack);
                    });
                }
            }
            Record::Span(span) => {
                self.edit_text(model, "name", &mut span.name);
                self.edit_free_form(model, "attributes", &mut span.attributes);
            }
        }
    }

    /// Sets or removes one unknown field of the object `model`.
    fn edit_unknown(&mut self, model: &mut Node, set: impl FnOnce(&str, Option<&Json<'_>>)) {
        let key = generate_unknown_key(self.generator);
        let value = self.generator.is_one_in(2).then(|| self.generator.generate_value());
        let json = value.as_ref().map(|value| Json::parse(value.to_line(self.generator.generate_spacing())).unwrap());
        set(&key, json.as_ref());
        tree::set_member(model, &key, value);
    }

    fn edit_free_form(&mut self, model: &mut Node, key: &str, object: &mut Object<'_>) {
        self.edit_unknown(model.get_mut(key).unwrap(), |key, value| object.set(key, value));
    }

    fn edit_text(&mut self, model: &mut Node, key: &str, field: &mut Text<'_>) {
        let text = self.generator.generate_text();
        // An unchanged value keeps its raw text.
        if !matches!(model.get_mut(key), Some(Node::Raw(old)) if tree::decodes_to(old, &text)) {
            tree::set_member(model, key, Some(Node::Raw(serde_json::to_string(&text).unwrap())));
        }
        *field = text.into();
    }

    fn edit_optional_text(&mut self, model: &mut Node, key: &str, field: &mut Option<Text<'_>>) {
        match self.generator.pick_below(3) {
            0 => self.edit_text(model, key, field.get_or_insert_default()),
            1 => {
                *field = None;
                tree::set_member(model, key, None);
            }
            _ => {}
        }
    }

    /// May remove the last item, and applies `edit` to the others.
    fn edit_list<T>(
        &mut self,
        model: &mut Node,
        key: &str,
        items: &mut Vec<T>,
        edit: impl Fn(&mut Self, &mut Node, &mut T),
    ) {
        let Some(Node::Array(models)) = model.get_mut(key) else { panic!("`{key}` is not an array") };
        if self.generator.is_one_in(4) {
            items.pop();
            models.pop();
        }
        assert_eq!(items.len(), models.len());
        models.iter_mut().zip(items).for_each(|(model, item)| edit(self, model, item));
    }
}
