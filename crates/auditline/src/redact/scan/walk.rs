//! Traverses JSON without recursion, keeping a visitor's state for each open container.

use std::ops::Range;

use crate::json::{Json, Text, Token, Tokens};

/// JSON that is nested in more strings than this is scanned as plain text.
const MAX_EMBEDDING_DEPTH: u32 = 3;

/// An open object or array, or the implicit container of the root value.
#[derive(Default)]
pub struct Container<S> {
    pub is_array: bool,
    /// 0 for the implicit container, 1 for the root value.
    pub depth: usize,
    /// The number of values visited so far, including the current one.
    pub value_count: usize,
    pub state: S,
}

/// Receives the tokens of [`walk_json`]. Ranges refer to [`Json::as_str`] and include quotes.
pub trait Visitor {
    type State: Default;

    /// Calling `tokens.skip_value()` excludes the member's value from the traversal.
    fn visit_key(
        &mut self,
        object: &mut Container<Self::State>,
        key: &Text<'_>,
        range: Range<usize>,
        tokens: &mut Tokens<'_>,
    );

    /// Visits a scalar, or a whole object for which [`is_object_opaque`](Self::is_object_opaque) returned true.
    fn visit_leaf(&mut self, parent: &mut Container<Self::State>, token: &Token<'_>, range: Range<usize>);

    /// Whether the object that starts at the current token is visited as a leaf.
    fn is_object_opaque(&self) -> bool {
        false
    }

    /// Returns the initial state of the container that opens at offset `start`.
    fn enter_container(&mut self, parent: &Container<Self::State>, is_array: bool, start: usize) -> Self::State;

    /// `end` is the offset after the closing bracket.
    fn leave_container(&mut self, parent: &Container<Self::State>, closed: Container<Self::State>, end: usize);
}

/// Visits `value` in document order. `stack` is empty before and after, so its allocation can be reused.
#[inline]
pub fn walk_json<V: Visitor>(value: &Json<'_>, stack: &mut Vec<Container<V::State>>, visitor: &mut V) {
    let (mut tokens, mut current) = (value.tokens(), Container::default());
    while let Some((range, token)) = tokens.next() {
        match &token {
            Token::Key(key) => visitor.visit_key(&mut current, key, range, &mut tokens),
            Token::BeginObject if visitor.is_object_opaque() => {
                current.value_count += 1;
                visitor.visit_leaf(&mut current, &token, range.start..skip_to_object_end(&mut tokens));
            }
            Token::BeginObject | Token::BeginArray => {
                current.value_count += 1;
                let is_array = matches!(token, Token::BeginArray);
                let state = visitor.enter_container(&current, is_array, range.start);
                let child = Container { is_array, depth: current.depth + 1, value_count: 0, state };
                stack.push(std::mem::replace(&mut current, child));
            }
            Token::EndObject | Token::EndArray => {
                let closed = std::mem::replace(&mut current, stack.pop().unwrap_or_default());
                visitor.leave_container(&current, closed, range.end);
            }
            _ => {
                current.value_count += 1;
                visitor.visit_leaf(&mut current, &token, range);
            }
        }
    }
}

/// Consumes the rest of an open object, and returns the offset after its `}`.
fn skip_to_object_end(tokens: &mut Tokens<'_>) -> usize {
    loop {
        match tokens.next() {
            Some((_, Token::Key(_))) => drop(tokens.skip_value()),
            end => return end.expect("valid JSON closes every object").0.end,
        }
    }
}

/// Parses a string's `content` if it is a JSON object or array. `embedding_depth` is the number of
/// further strings that enclose the string.
#[inline]
pub fn parse_embedded_json(content: &[u8], embedding_depth: u32) -> Option<Json<'_>> {
    if embedding_depth >= MAX_EMBEDDING_DEPTH || !matches!(content.trim_ascii(), [b'{', .., b'}'] | [b'[', .., b']']) {
        return None;
    }
    Json::parse_allowing_repeated_keys(str::from_utf8(content).ok()?).ok()
}
