//! JSON values built from typed parts, so that their expected redacted form is known without calling a
//! redactor.

use crate::verify::value::REDACTED;

/// A value in a request. All text uses the JSON syntax of a case file.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// JSON that must be recorded unchanged.
    Literal(String),
    /// A string that must be recorded unchanged, as a list of fragments.
    Text(Vec<&'static str>),
    /// A string that is an http(s) URL.
    Url(Url),
    /// JSON that contains a secret. Any recorded value without the secret is accepted.
    WithSecret(String),
    /// JSON that must be recorded in another form, which may have wildcards.
    Rewritten {
        sent: String,
        recorded: String,
    },
    List(Vec<Value>),
    Map(Vec<Member>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub key: String,
    pub is_credential: bool,
    pub value: Value,
}

/// Each component includes its delimiter.
#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    pub scheme: &'static str,
    pub credentials: String,
    pub host: &'static str,
    pub port: &'static str,
    pub path: &'static str,
    pub query: String,
    pub fragment: String,
}

/// Selects the value sent in the request or the value expected in the record.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Request,
    Record,
}

impl Member {
    pub fn new(key: impl Into<String>, value: Value) -> Self {
        Self { key: key.into(), is_credential: false, value }
    }
}

impl Value {
    pub fn literal(json: impl ToString) -> Self {
        Self::Literal(json.to_string())
    }

    pub fn is_string(&self) -> bool {
        match self {
            Self::Literal(json) | Self::WithSecret(json) | Self::Rewritten { sent: json, .. } => json.starts_with('"'),
            Self::Text(_) | Self::Url(_) => true,
            Self::List(_) | Self::Map(_) => false,
        }
    }

    pub fn to_json(&self, side: Side) -> String {
        match self {
            Self::WithSecret(_) if side == Side::Record => r#""${any}""#.to_owned(),
            Self::Literal(json) | Self::WithSecret(json) => json.clone(),
            Self::Rewritten { sent, recorded } => if side == Side::Request { sent } else { recorded }.clone(),
            Self::Text(fragments) => format!("\"{}\"", fragments.concat()),
            Self::Url(Url { scheme, credentials, host, port, path, query, fragment }) => match side {
                Side::Request => format!("\"{scheme}{credentials}{host}{port}{path}{query}{fragment}\""),
                Side::Record => format!("\"{scheme}{host}{port}{path}\""),
            },
            Self::List(items) => {
                format!("[{}]", items.iter().map(|item| item.to_json(side)).collect::<Vec<_>>().join(","))
            }
            Self::Map(members) => render_object(members, side),
        }
    }

    /// Returns the values that are one shrink step smaller.
    pub fn list_shrink_candidates(&self) -> Vec<Self> {
        match self {
            Self::Literal(_) | Self::WithSecret(_) | Self::Rewritten { .. } => Vec::new(),
            Self::Text(fragments) => shrink_list(fragments, |_| Vec::new()).into_iter().map(Self::Text).collect(),
            Self::Url(url) => url.list_shrink_candidates().into_iter().map(Self::Url).collect(),
            Self::List(items) => {
                let lists = shrink_list(items, Self::list_shrink_candidates).into_iter().map(Self::List);
                items.iter().cloned().chain(lists).collect()
            }
            Self::Map(members) => {
                let inner = members.iter().filter(|member| !member.is_credential).map(|member| member.value.clone());
                inner.chain(shrink_members(members).into_iter().map(Self::Map)).collect()
            }
        }
    }
}

impl Url {
    fn list_shrink_candidates(&self) -> Vec<Self> {
        let edits: [fn(&mut Self); 7] = [
            |url| url.credentials.clear(),
            |url| url.query.clear(),
            |url| url.fragment.clear(),
            |url| url.port = "",
            |url| url.path = "/a",
            |url| url.host = "example.com",
            |url| url.scheme = "https://",
        ];
        apply_edits(self, edits)
    }
}

/// Escapes the `$` of each `${` in JSON text, so that a case file does not read it as a placeholder.
pub fn escape_placeholders(json: &str) -> String {
    json.replace("${", r"\u0024{")
}

pub fn render_object(members: &[Member], side: Side) -> String {
    format!("{{{}}}", render_members(members, side).trim_start_matches(','))
}

/// Renders each member with a leading comma.
pub fn render_members(members: &[Member], side: Side) -> String {
    let render_member = |Member { key, is_credential, value }: &Member| match side {
        Side::Record if *is_credential => format!(r#","{key}":"{REDACTED}""#),
        _ => format!(r#","{key}":{}"#, value.to_json(side)),
    };
    members.iter().map(render_member).collect()
}

pub fn shrink_members(members: &[Member]) -> Vec<Vec<Member>> {
    shrink_list(members, |member| {
        member.value.list_shrink_candidates().into_iter().map(|value| Member { value, ..member.clone() }).collect()
    })
}

/// Returns `items` with each half, quarter and so on removed, then with each item shrunk by `shrink_item`.
pub fn shrink_list<T: Clone>(items: &[T], shrink_item: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let splice = |start: usize, count: usize, replacement: &[T]| {
        [&items[..start], replacement, &items[items.len().min(start + count)..]].concat()
    };
    let sizes =
        std::iter::successors(Some(items.len().div_ceil(2).max(1)), |&size| (size > 1).then(|| size.div_ceil(2)));
    let shorter = sizes.flat_map(|size| (0..items.len()).step_by(size).map(move |start| splice(start, size, &[])));
    let with_shrunk_item = items
        .iter()
        .enumerate()
        .flat_map(|(index, item)| shrink_item(item).into_iter().map(move |item| splice(index, 1, &[item])));
    shorter.chain(with_shrunk_item).collect()
}

/// Applies each edit to a copy of `original`, and returns the copies that differ from it.
pub fn apply_edits<T: Clone + PartialEq>(original: &T, edits: impl IntoIterator<Item = fn(&mut T)>) -> Vec<T> {
    let apply = |edit: fn(&mut T)| {
        let mut copy = original.clone();
        edit(&mut copy);
        copy
    };
    edits.into_iter().map(apply).filter(|copy| copy != original).collect()
}
