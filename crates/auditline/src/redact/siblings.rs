//! Finds JSON values that a neighboring value marks as secret: name-value pairs, form fields, argument lists, table
//! rows and Kubernetes secrets.

use std::ops::Range;

use super::catalog as rule;
use super::forms::commands::ArgumentParser;
use super::names::{MAX_NAME_LENGTH, NameClass, classify_label, classify_name, is_bare_name, is_credential_header};
use super::scan::Container;
use super::secret::{Secret, SecretKind, to_escaped_ranges};
use super::values::Requirement;
use crate::json::{Json, Text};

/// What a member contributes to its object.
#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    Label,
    Value,
    Kind,
    Data,
    Command,
    Arguments,
    #[default]
    Other,
}

#[rustfmt::skip]
fn get_role(key: &[u8]) -> Role {
    let mut buffer = [0; 16];
    let Some(lowercase) = buffer.get_mut(..key.len()) else { return Role::Other };
    lowercase.iter_mut().zip(key).for_each(|(target, byte)| *target = byte.to_ascii_lowercase());
    match &*lowercase {
        b"name" | b"key" | b"header" | b"parameterkey" | b"variable" | b"var" | b"setting" | b"property" | b"option"
        | b"param" | b"parameter" | b"element" | b"label" | b"field" | b"fieldname" | b"field_name" | b"selector"
        | b"locator" | b"placeholder" | b"target" | b"type" | b"id" | b"xpath" | b"css" | b"arialabel" | b"aria-label"
        | b"aria_label" | b"autocomplete" | b"input_type" => Role::Label,
        b"value" | b"val" | b"parametervalue" | b"new_value" | b"newvalue" | b"default" | b"text" | b"input"
        | b"keys" => Role::Value,
        b"kind" => Role::Kind,
        b"data" | b"stringdata" => Role::Data,
        b"command" | b"cmd" | b"program" | b"executable" => Role::Command,
        b"args" | b"arguments" | b"argv" => Role::Arguments,
        _ => Role::Other,
    }
}

/// The state of an open object or array.
#[derive(Default)]
pub(super) struct Siblings {
    is_in_array: bool,
    /// In an object, the role of the current member.
    role: Role,
    /// The requirement for `values`, once a sibling names a credential.
    requirement: Option<Requirement>,
    values: Vec<Range<usize>>,
    /// The role of the container in its parent.
    outer_role: Role,
    is_secret_kind: bool,
    /// The length of [`SiblingRules::nested_values`] when the container opened.
    nested_start: usize,
    /// In an array, the 1-based index of the item after `--password` or `Authorization`, or 0.
    secret_index: usize,
    arguments: Option<ArgumentParser>,
    /// In an array, a bit for each 1-based index whose item is a credential name.
    credential_columns: u64,
}

/// The state of one traversal.
pub(super) struct SiblingRules<'a> {
    source: &'a str,
    /// The source is the content of a string, and so may be a file of source code.
    is_embedded: bool,
    /// The values in each `data` or `args` member of an object that is still open.
    nested_values: Vec<(Role, Range<usize>)>,
    /// The credential columns and the length of the last array of names, and the depth of its parent.
    header: Option<(u64, usize, usize)>,
    pub secrets: Vec<Secret>,
}

impl<'a> SiblingRules<'a> {
    pub fn new(source: &'a str, is_embedded: bool) -> Self {
        Self { source, is_embedded, nested_values: Vec::new(), header: None, secrets: Vec::new() }
    }

    pub fn visit_key(object: &mut Siblings, key: &[u8]) {
        object.role = get_role(key);
        object.is_secret_kind |= key == b"stringData";
        // Any cookie may hold a session.
        if key.eq_ignore_ascii_case(b"httponly") {
            object.require(Requirement::PasswordLike);
        }
    }

    /// Visits a string or a number. `has_pattern` is the prefilter's result for it.
    pub fn visit_scalar(
        &mut self,
        parent: &mut Container<Siblings>,
        string: Option<&Text<'_>>,
        range: Range<usize>,
        has_pattern: bool,
    ) {
        let (state, index) = (&mut parent.state, parent.value_count);
        let is_cell = parent.is_array && state.is_in_array;
        if state.role == Role::Value || (is_cell && index == 2) {
            state.values.push(range.clone());
        }
        if state.is_nested() {
            self.nested_values.push((state.outer_role, range.clone()));
        }
        let Some(string) = string else { return };
        if is_cell && self.header.is_some_and(|(columns, length, _)| index <= length && columns >> index & 1 == 1) {
            self.report(range.clone(), Requirement::PasswordLike, rule::TABLE_COLUMN);
        }
        if state.secret_index == index
            && !string.escaped().starts_with("--")
            && !is_credential_header(&string.to_wtf8())
        {
            // A file may have a list of keywords such as `cookie`.
            let is_keyword =
                self.is_embedded && string.escaped().bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
            self.report(
                range.clone(),
                if is_keyword { Requirement::PasswordLike } else { Requirement::Literal },
                rule::NAME_VALUE_PAIR,
            );
        }
        if let Some(parser) = state.arguments.as_mut().filter(|_| parent.is_array) {
            self.parse_argument(parser, string, range.start);
        }
        if has_pattern && range.len() <= 2 * MAX_NAME_LENGTH {
            Self::visit_name(parent, &string.to_wtf8());
        }
    }

    fn visit_name(parent: &mut Container<Siblings>, name: &[u8]) {
        let (state, index) = (&mut parent.state, parent.value_count);
        if parent.is_array || state.role == Role::Command {
            state.arguments = ArgumentParser::for_program(name).or(state.arguments);
        }
        state.is_secret_kind |= state.role == Role::Kind && name == b"Secret";
        let class = match state.role {
            Role::Label => classify_label(name),
            _ if parent.is_array && is_bare_name(name) => classify_name(name),
            _ => None,
        };
        let Some(class) = class else { return };
        if !parent.is_array || (state.is_in_array && index == 1) {
            state.require(if class.is_credential() { Requirement::Literal } else { class.get_setting_requirement() });
        }
        if parent.is_array && is_credential_header(name) {
            state.secret_index = index + 1;
        }
        if parent.is_array && class == NameClass::Password && index < 64 {
            state.credential_columns |= 1 << index;
        }
    }

    pub fn enter_container(&self, parent: &Container<Siblings>, is_array: bool) -> Siblings {
        Siblings {
            is_in_array: parent.is_array,
            outer_role: if is_array == (parent.state.role == Role::Arguments) {
                parent.state.role
            } else {
                Role::Other
            },
            nested_start: self.nested_values.len(),
            ..Siblings::default()
        }
    }

    pub fn leave_container(&mut self, closed: Container<Siblings>) {
        let (is_nested, mut state) = (closed.state.is_nested(), closed.state);
        if let Some(requirement) = state.requirement.filter(|_| !closed.is_array || closed.value_count == 2) {
            state.values.into_iter().for_each(|range| self.report(range, requirement, rule::NAME_VALUE_PAIR));
        }
        if !is_nested {
            for (role, range) in self.nested_values.split_off(state.nested_start) {
                match (role, &mut state.arguments, Json::from_valid(&self.source[range.clone()]).as_text()) {
                    (Role::Data, ..) if state.is_secret_kind => {
                        self.report(range, Requirement::Literal, rule::KUBERNETES_SECRET)
                    }
                    (Role::Arguments, Some(parser), Some(string)) => self.parse_argument(parser, &string, range.start),
                    _ => {}
                }
            }
        }
        self.header = match state.credential_columns {
            0 => self.header.filter(|&(_, _, depth)| closed.depth > depth),
            columns => Some((columns, closed.value_count.min(63), closed.depth - 1)),
        };
    }

    /// Passes `string`, whose opening quote is at `offset`, to `parser`.
    fn parse_argument(&mut self, parser: &mut ArgumentParser, string: &Text<'_>, offset: usize) {
        let argument = string.to_wtf8();
        let password = parser.parse_argument(&argument, 0..argument.len());
        let secrets = Vec::from_iter(password.map(|range| Secret::new_in_text(range, rule::COMMAND_OPTION)));
        let secrets = to_escaped_ranges(string, secrets).into_iter();
        self.secrets.extend(secrets.map(|secret| secret.shift(offset + 1, SecretKind::Suspected)));
    }

    fn report(&mut self, range: Range<usize>, requirement: Requirement, rule: &'static str) {
        let value = Json::from_valid(&self.source[range.clone()]);
        let is_secret = match value.as_text() {
            Some(string) => requirement.accepts(&string.to_wtf8()),
            None => range.len() >= 4 && requirement.accepts(value.as_str().as_bytes()),
        };
        if is_secret {
            self.secrets.push(Secret::new_json_value(range, SecretKind::Suspected, rule));
        }
    }
}

impl Siblings {
    fn is_nested(&self) -> bool {
        matches!(self.outer_role, Role::Data | Role::Arguments)
    }

    fn require(&mut self, requirement: Requirement) {
        self.requirement = Some(self.requirement.map_or(requirement, |earlier| earlier.min(requirement)));
    }
}
