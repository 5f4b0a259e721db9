//! Reads a call's actor from its request. Nothing is verified.

use std::io;

use auditline::json::{Json, Text, Type};
use auditline::record::extra::Actor;
use auditline_mcp::streamable_http::SESSION_ID;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header::{AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderName};

use crate::options::ProxyOptions;

pub(crate) struct ActorReader {
    header: Option<HeaderName>,
    reads_token: bool,
    /// The operator's type and role, unless they describe an actor with an id of its own.
    default: Actor<'static>,
}

impl ActorReader {
    pub fn new(options: &ProxyOptions) -> io::Result<Self> {
        let parse_header = |text: &String| {
            let create_error = |message| io::Error::new(io::ErrorKind::InvalidInput, message);
            let name =
                HeaderName::try_from(text).map_err(|_| create_error("the actor header is not a header name".into()))?;
            let sample = Json::from_serialize(&serde_json::json!({name.as_str(): "alice"}))?;
            let is_secret = [AUTHORIZATION, PROXY_AUTHORIZATION, COOKIE, SESSION_ID].contains(&name)
                || name.as_str().starts_with("mcp-param-")
                || !options.record.rules.find(&sample).is_empty();
            match is_secret {
                true => {
                    Err(create_error(format!("the actor header `{name}` may hold a credential, which is not recorded")))
                }
                false => Ok(name),
            }
        };
        Ok(Self {
            header: options.actor_header.as_ref().map(parse_header).transpose()?,
            reads_token: options.is_actor_from_token,
            default: options.record.actor.clone().filter(|actor| actor.id.is_none()).unwrap_or_default(),
        })
    }

    /// Returns `None` if the request names no actor.
    pub fn read_actor(&self, headers: &HeaderMap) -> Option<Actor<'static>> {
        let mut ids: Vec<_> = self.header.iter().flat_map(|name| headers.get_all(name)).collect();
        ids.retain(|id| !id.is_empty());
        let mut ids: Vec<_> = ids.iter().map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()).collect();
        if ids.is_empty() && self.reads_token {
            ids.extend(headers.get_all(AUTHORIZATION).iter().filter_map(|value| read_subject(value.to_str().ok()?)));
        }
        // Servers differ in which of a repeated header's values they use, so all are recorded.
        let id = (!ids.is_empty()).then(|| Text::from(ids.join(", ")))?;
        Some(self.default.clone().with_id(Some(id)).with_verified(Some(false)))
    }
}

/// Returns the `sub` claim of a bearer token that is a signed JWT.
fn read_subject(authorization: &str) -> Option<String> {
    let (_, token) = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let [_, payload, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    let claims = URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).ok()?;
    let claims = Json::parse(str::from_utf8(&claims).ok()?).ok()?;
    let subject = claims.get("sub")?;
    match subject.as_text() {
        Some(text) => Some(text.decode().into_owned()).filter(|text| !text.is_empty()),
        None => (subject.kind() == Type::Number).then(|| subject.to_string()),
    }
}
