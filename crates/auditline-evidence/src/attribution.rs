//! Who made a call, through which client, on which server and in which session.

use std::ops::Index;

use auditline::json::{Json, Text};

/// A field of an [`Attribution`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Attribute {
    Actor,
    Server,
    Client,
    Session,
}

impl Attribute {
    pub const ALL: [Self; 4] = [Self::Actor, Self::Server, Self::Client, Self::Session];

    /// The key of the member of a tool event that holds the attribute.
    #[inline]
    pub fn key(self) -> &'static str {
        if self == Self::Session { "session_id" } else { self.into() }
    }

    /// The name in `member`, the value of this attribute's key. Another writer's plain string is a name too.
    pub fn find_name(self, member: Json<'_>) -> Option<Text<'_>> {
        let keys: &[_] = match self {
            Self::Actor => &["id"],
            Self::Server => &["alias", "name", "program"],
            Self::Client => &["name"],
            Self::Session => &[],
        };
        let candidates = keys.iter().filter_map(|key| member.clone().into_member(key)?.into_text());
        member.clone().into_text().into_iter().chain(candidates).find(|name| !name.is_empty())
    }
}

/// A run's actor id, server name, client name and session id, where its records have them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attribution<'a> {
    pub actor: Option<&'a str>,
    pub server: Option<&'a str>,
    pub client: Option<&'a str>,
    pub session_id: Option<&'a str>,
}

impl<'a> Attribution<'a> {
    pub fn from_fn(get_name: impl FnMut(Attribute) -> Option<&'a str>) -> Self {
        let [actor, server, client, session_id] = Attribute::ALL.map(get_name);
        Self { actor, server, client, session_id }
    }
}

impl<'a> Index<Attribute> for Attribution<'a> {
    type Output = Option<&'a str>;

    fn index(&self, attribute: Attribute) -> &Self::Output {
        match attribute {
            Attribute::Actor => &self.actor,
            Attribute::Server => &self.server,
            Attribute::Client => &self.client,
            Attribute::Session => &self.session_id,
        }
    }
}
