//! Copies JSON token by token, and gives each value the treatment of its key. Numbers keep their original text.

use std::ops::Range;

use auditline::json::{Json, Text, Token, Tokens};
use auditline::redact;
use auditline::redact::scan::{Container, Visitor, walk_json};

use super::cache::StringCache;
use super::checksums::is_card_number;
use super::matches::Category;
use super::operational::is_prose_key;
use super::policy::Policy;
use super::shell::ArgumentVector;
use super::strings::StringScrubber;
use super::treatment::{Section, Treatment};

/// Under a key such as `users` or `phones`, a number with fewer digits is a count.
const MIN_ID_DIGITS: usize = 5;
/// A longer string does not name a field.
const MAX_FIELD_NAME_LENGTH: usize = 32;

pub(super) struct JsonScrubber<'p> {
    pub strings: StringScrubber<'p>,
    /// Keys that contain no personal data, by their escaped form.
    clean_keys: StringCache<Treatment>,
    /// The traversal stack, retained to reuse its allocation.
    stack: Vec<Container<ContainerState>>,
}

impl<'p> JsonScrubber<'p> {
    pub(super) fn new(policy: &'p Policy) -> Self {
        Self { strings: StringScrubber::new(policy), clean_keys: StringCache::new(), stack: Vec::new() }
    }

    /// Appends `value` as compact JSON, without the top-level members whose key satisfies `skip_key`.
    pub(super) fn write(
        &mut self,
        value: &Json<'_>,
        treatment: Treatment,
        skip_key: &dyn Fn(&[u8]) -> bool,
        out: &mut String,
    ) {
        let (Self { strings, clean_keys, stack }, source, start) = (self, value.as_str(), out.len());
        let mut visitor = CopyVisitor {
            strings,
            clean_keys,
            source,
            skip_key,
            out,
            treatment,
            needs_comma: false,
            has_changed_key: false,
        };
        walk_json(value, stack, &mut visitor);
        visitor.strings.known_values.is_in_response = false;
        if visitor.has_changed_key {
            let written =
                Json::parse_allowing_repeated_keys(out.split_off(start)).expect("the visitor writes valid JSON");
            out.push_str(redact::number_duplicate_keys(written).as_str());
        }
    }
}

#[derive(Default)]
struct ContainerState {
    source_start: usize,
    output_start: usize,
    /// The treatment of the container's own key, which the items of an array inherit.
    treatment: Treatment,
    /// The source ranges of the last two strings that may name the field of a later `value`, as in
    /// `{"field": "phone", "value": 5550143}`.
    field_names: [Range<usize>; 2],
    /// The state of an array whose treatment is `Command`.
    argument_vector: Option<Box<ArgumentVector>>,
}

struct CopyVisitor<'a, 'p> {
    strings: &'a mut StringScrubber<'p>,
    clean_keys: &'a mut StringCache<Treatment>,
    source: &'a str,
    skip_key: &'a dyn Fn(&[u8]) -> bool,
    out: &'a mut String,
    /// The treatment of the next value.
    treatment: Treatment,
    needs_comma: bool,
    has_changed_key: bool,
}

impl Visitor for CopyVisitor<'_, '_> {
    type State = ContainerState;

    #[inline]
    fn visit_key(
        &mut self,
        object: &mut Container<ContainerState>,
        key: &Text<'_>,
        _: Range<usize>,
        tokens: &mut Tokens<'_>,
    ) {
        if object.depth == 1 && (self.skip_key)(&key.to_wtf8()) {
            tokens.skip_value();
            return;
        }
        self.write_comma();
        self.out.push('"');
        if self.strings.is_enabled() {
            if object.state.treatment == Treatment::Section(Section::Record) {
                self.strings.known_values.is_in_response = key.escaped() == "response";
            }
            let by_key = match self.write_key(key, object.state.treatment) {
                Treatment::FieldValue => self.classify_named_field(&object.state),
                by_key => by_key,
            };
            self.treatment = object.state.treatment.resolve_member(key.escaped(), by_key);
        } else {
            self.out.push_str(key.escaped());
        }
        self.out.push_str("\":");
    }

    #[inline]
    fn visit_leaf(&mut self, parent: &mut Container<ContainerState>, token: &Token<'_>, range: Range<usize>) {
        self.write_comma();
        if let Some(vector) = &mut parent.state.argument_vector {
            let index = parent.value_count - 1;
            self.treatment = match token {
                Token::String(string) => vector.classify_item(index, &string.to_wtf8()),
                _ => vector.classify_item(index, self.source[range.clone()].as_bytes()),
            };
        }
        if let Treatment::FieldName | Treatment::Kept | Treatment::Keyword | Treatment::PossibleLocation =
            self.treatment
            && range.len() <= MAX_FIELD_NAME_LENGTH
        {
            parent.state.field_names = [parent.state.field_names[1].clone(), range.clone()];
        }
        self.write_leaf(token, &self.source[range]);
        self.finish_value(&parent.state);
    }

    fn is_object_opaque(&self) -> bool {
        matches!(self.treatment, Treatment::Personal(_))
    }

    fn enter_container(&mut self, parent: &Container<ContainerState>, is_array: bool, start: usize) -> ContainerState {
        self.write_comma();
        let output_start = self.out.len();
        self.out.push(if is_array { '[' } else { '{' });
        if is_array && parent.is_array && self.treatment == Treatment::Commands {
            self.treatment = Treatment::Command;
        }
        let argument_vector = (is_array && self.treatment == Treatment::Command).then(Box::default);
        ContainerState {
            source_start: start,
            output_start,
            treatment: self.treatment,
            field_names: Default::default(),
            argument_vector,
        }
    }

    fn leave_container(&mut self, parent: &Container<ContainerState>, closed: Container<ContainerState>, end: usize) {
        let (state, policy) = (&closed.state, self.strings.policy);
        self.out.push(if closed.is_array { ']' } else { '}' });
        let limit = policy.max_content.map_or(usize::MAX, |limit| limit.saturating_mul(Policy::CONTAINER_FACTOR));
        // The root value is never omitted, so that its short members remain.
        if self.out.len() - state.output_start > limit && closed.depth > 1 {
            self.out.truncate(state.output_start);
            let kind = if closed.is_array { "array" } else { "object" };
            policy.write_omission(kind, &self.source.as_bytes()[state.source_start..end], self.out);
        }
        self.finish_value(&parent.state);
    }
}

impl CopyVisitor<'_, '_> {
    #[inline]
    fn write_comma(&mut self) {
        if std::mem::take(&mut self.needs_comma) {
            self.out.push(',');
        }
    }

    #[inline]
    fn finish_value(&mut self, parent: &ContainerState) {
        // In an argument vector, a nested container after the first item is not a command.
        self.treatment = if parent.treatment == Treatment::Command { Treatment::Content } else { parent.treatment };
        self.needs_comma = true;
    }

    fn classify_named_field(&mut self, object: &ContainerState) -> Treatment {
        let names = object.field_names.iter().map(|range| self.source[range.clone()].as_bytes());
        let mut treatments = names.map(|name| self.strings.classifier.classify(name));
        treatments.find(|treatment| matches!(treatment, Treatment::Personal(_))).unwrap_or(Treatment::FieldValue)
    }

    /// Appends the scrubbed `key` without quotes, and returns the treatment that it indicates.
    #[inline]
    fn write_key(&mut self, key: &Text<'_>, parent: Treatment) -> Treatment {
        let (strings, escaped, start) = (&mut *self.strings, key.escaped(), self.out.len());
        let is_entity = matches!(parent, Treatment::Entity(_));
        if !matches!(parent, Treatment::Section(_)) {
            let content = key.to_wtf8();
            strings.known_values.add_kept_path(&content);
            if let [known] = &strings.known_values.find_segments(&content)[..]
                && known.category != Category::Withheld
                && strings.classifier.classify(&content) == Treatment::Unknown
            {
                strings.withhold(known.category, &content, self.out);
                self.has_changed_key = true;
                return Treatment::Unknown;
            }
        }
        if let Some(treatment) = self.clean_keys.get(escaped).filter(|_| !is_entity) {
            self.out.push_str(escaped);
            return treatment;
        }
        let content = key.to_wtf8();
        let treatment = strings.classifier.classify(&content);
        if is_entity && treatment == Treatment::Unknown && is_proper_name(&key.decode()) {
            strings.withhold(Category::Personal, &content, self.out);
        } else if is_prose_key(&content) {
            strings.withhold(Category::Withheld, &content, self.out);
        } else {
            strings.write(key, Treatment::Label, self.out);
        }
        if self.out[start..] == *escaped {
            self.clean_keys.insert(escaped, treatment);
        } else {
            self.has_changed_key = true;
        }
        treatment
    }

    /// Appends a leaf whose JSON text is `raw`.
    #[inline]
    fn write_leaf(&mut self, token: &Token<'_>, raw: &str) {
        let category = match (token, self.treatment) {
            (Token::String(string), _) => return self.write_string(string),
            (Token::BeginObject, Treatment::Personal(category)) => Some(category),
            (
                Token::Number(_),
                Treatment::Entity(category) | Treatment::Personal(category @ (Category::Email | Category::Phone)),
            ) => Some(category).filter(|_| raw.len() >= MIN_ID_DIGITS),
            (Token::Number(_), Treatment::Personal(category)) => Some(category),
            (Token::Number(_), Treatment::ActorId) => Some(Category::User),
            (Token::Number(_), _) => (self.strings.is_enabled() && is_card_number(raw)).then_some(Category::Card),
            // `"email": true` is an option, while `"pregnant": true` is a fact about a person.
            (_, Treatment::Personal(Category::Personal)) if raw != "null" => Some(Category::Personal),
            _ => None,
        };
        let Some(category) = category else { return self.out.push_str(raw) };
        self.out.push('"');
        self.strings.withhold(category, raw.as_bytes(), self.out);
        self.out.push('"');
    }

    #[inline]
    fn write_string(&mut self, string: &Text<'_>) {
        use Treatment::*;
        let is_never_omitted =
            matches!(self.treatment, Sql | Query | Command | Commands | Message | Personal(_) | Entity(_) | ActorId);
        if !is_never_omitted && self.strings.is_oversized(string) {
            let content = string.to_wtf8();
            self.strings.withhold_silently(&content);
            return self.strings.policy.write_omission("string", &content, self.out);
        }
        self.out.push('"');
        self.strings.write_truncated(string, self.treatment, self.out);
        self.out.push('"');
    }
}

/// Whether `key` has several words that are all capitalized, as in `{"patients": {"Ann Lee": …}}`.
fn is_proper_name(key: &str) -> bool {
    key.contains(' ') && key.split(' ').all(|word| word.starts_with(char::is_uppercase))
}
