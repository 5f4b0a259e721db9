//! A JSON tree that preserves the raw text of every key and scalar.

/// A JSON value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// Raw JSON text, written verbatim.
    Raw(String),
    /// An array.
    Array(Vec<Node>),
    /// An object, with its members in output order.
    Object(Vec<Member>),
}

/// A member of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// The decoded key.
    pub key: String,
    /// The raw key, including its quotes.
    pub raw_key: String,
    /// The value.
    pub value: Node,
}

/// The white space between tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    /// None.
    Compact,
    /// A space after each comma and colon, as Python writes by default.
    Spaced,
    /// Spaces, tabs and carriage returns wherever JSON allows them.
    Wide,
}

impl Node {
    /// Creates a node of raw JSON text.
    pub fn raw(text: impl Into<String>) -> Self {
        Self::Raw(text.into())
    }

    /// Returns the value of the member `key`, if this is an object.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Object(members) = self else { return None };
        members.iter_mut().find(|member| member.key == key).map(|member| &mut member.value)
    }

    /// Serializes the value as one line of JSON.
    pub fn to_line(&self, spacing: Spacing) -> String {
        let (pad, comma, colon) = match spacing {
            Spacing::Compact => ("", ",", ":"),
            Spacing::Spaced => ("", ", ", ": "),
            Spacing::Wide => (" ", "\t,\r ", " :\t"),
        };
        let member = |member: &Member| [&member.raw_key, colon, &member.value.to_line(spacing)].concat();
        let (open, parts, close): (_, Vec<_>, _) = match self {
            Self::Raw(text) => return text.clone(),
            Self::Array(items) => ("[", items.iter().map(|item| item.to_line(spacing)).collect(), "]"),
            Self::Object(members) => ("{", members.iter().map(member).collect(), "}"),
        };
        [open, pad, &parts.join(comma), pad, close].concat()
    }
}
