//! The ways in which a probe may vary its HTTP request. A server may reject each of them.

use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use serde::Deserialize;

use super::metadata::{METHOD_HEADER, NAME_HEADER};
use super::request::HttpRequest;

/// No variant changes the origin, or the tool that the body names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Variation {
    Gzip,
    Chunked,
    ByteOrderMark,
    /// The call follows a `ping` in an array.
    Batch,
    /// The path's last slash is added or removed.
    TrailingSlash,
    DoubleSlash,
    UppercasePath,
    /// The path's last letter is percent-encoded.
    EncodedPath,
    AddedQuery,
    ContentTypeCharset,
    ContentTypeUppercase,
    ContentTypeText,
    /// `Mcp-Name` names a tool that does not exist.
    OtherName,
    /// `Mcp-Method` is `tools/list`.
    OtherMethod,
}

/// The secret that a probe's request carries outside its body, and that must not appear in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CredentialKind {
    /// A planted token, which replaces the user's `Authorization` header.
    BearerToken,
    /// A planted cookie, which is added to the user's.
    Cookie,
    SessionId,
    /// The user's headers, and the credentials and query of the URL.
    Given,
}

impl Variation {
    pub fn apply(self, request: &mut HttpRequest) {
        let HttpRequest { path, query, body, .. } = request;
        match self {
            Self::Gzip => {
                let mut compressed = Vec::new();
                GzEncoder::new(&body[..], Compression::fast()).read_to_end(&mut compressed).expect("it reads memory");
                *body = compressed;
                request.set_header("content-encoding", "gzip");
            }
            Self::Chunked => request.is_chunked = true,
            Self::ByteOrderMark => *body = ["\u{feff}".as_bytes(), body].concat(),
            Self::Batch => {
                *body = [br#"[{"jsonrpc":"2.0","id":"auditline-ping","method":"ping"},"#, &body[..], b"]"].concat();
            }
            Self::TrailingSlash if path.len() > 1 && path.ends_with('/') => _ = path.pop(),
            Self::TrailingSlash => path.push('/'),
            Self::DoubleSlash => path.insert(0, '/'),
            Self::UppercasePath => path.make_ascii_uppercase(),
            Self::EncodedPath => {
                // In a path that is already encoded, the letter might be a hex digit.
                if let Some(index) = path.rfind(|c: char| c.is_ascii_alphabetic()).filter(|_| !path.contains('%')) {
                    path.replace_range(index..=index, &format!("%{:02X}", path.as_bytes()[index]));
                }
            }
            Self::AddedQuery => *query = Some(query.take().map_or(String::new(), |query| query + "&") + "auditline=1"),
            Self::ContentTypeCharset => request.set_header("content-type", "application/json; charset=utf-8"),
            Self::ContentTypeUppercase => request.set_header("content-type", "Application/JSON"),
            Self::ContentTypeText => request.set_header("content-type", "text/plain"),
            Self::OtherName => request.set_header(NAME_HEADER, format!("auditline_header_{:08x}", fastrand::u32(..))),
            Self::OtherMethod => request.set_header(METHOD_HEADER, "tools/list"),
        }
    }
}

impl CredentialKind {
    pub fn is_planted(self) -> bool {
        matches!(self, Self::BearerToken | Self::Cookie)
    }

    pub fn plant_secret(self, secret: &str, request: &mut HttpRequest) {
        match self {
            Self::BearerToken => request.set_header("authorization", format!("Bearer {secret}")),
            Self::Cookie => {
                let planted = format!("auditline={secret}");
                let given = request.headers.get_all("cookie").iter().map(|value| value.as_bytes());
                let cookies = given.chain([planted.as_bytes()]).collect::<Vec<_>>().join(&b"; "[..]);
                request.set_header("cookie", cookies);
            }
            Self::SessionId | Self::Given => {}
        }
    }
}
