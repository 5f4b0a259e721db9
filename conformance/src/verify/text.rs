//! The forms in which a written string may differ from its golden string: wildcards, and the spellings of a URL.

use auditline::json::Json;

use crate::case::placeholders::ANY_VALUE;

pub const REDACTED: &str = "[REDACTED]";

/// Splits a golden string at each `${any}`, and decodes the parts. An escaped `\u0024{any}` is literal text. Returns no
/// part for a value of another type.
pub fn list_pattern_parts(golden: &Json<'_>) -> Vec<String> {
    let decode = |part: &str| Some(Json::parse(format!("\"{part}\"")).ok()?.as_text()?.decode().into_owned());
    golden.as_text().map_or_else(Vec::new, |text| text.escaped().split(ANY_VALUE).filter_map(decode).collect())
}

pub fn is_pattern(golden: &Json<'_>) -> bool {
    golden.as_text().is_some_and(|text| text.escaped().contains(ANY_VALUE))
}

/// `"${any}"` matches any value. Inside a longer string, `${any}` matches any text.
pub fn matches_pattern(golden: &Json<'_>, found: &Json<'_>) -> bool {
    let parts = list_pattern_parts(golden);
    let [first, middle @ .., last] = &parts[..] else { return false };
    let Some(text) = found.as_text().map(|text| text.into_decoded()) else { return parts == ["", ""] };
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner.and_then(|inner| middle.iter().try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// An http(s) URL without the differences that URL libraries introduce: the case of the scheme and the host, a default
/// port, and `/` for an empty path.
#[derive(PartialEq, Eq)]
pub struct HttpUrl {
    /// The text before the path.
    pub origin: String,
    /// The text after the origin's `/`.
    pub path: String,
    /// Whether it has credentials, a query or a fragment.
    pub has_removable_parts: bool,
}

impl HttpUrl {
    /// Returns `None` unless the whole of `text` is one http(s) URL.
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").filter(|_| !text.contains(char::is_whitespace))?;
        let scheme = scheme.to_ascii_lowercase();
        let default_port = match scheme.as_str() {
            "http" => ":80",
            "https" => ":443",
            _ => return None,
        };
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self {
            origin: format!("{scheme}://{}", host.strip_suffix(default_port).unwrap_or(host).to_ascii_lowercase()),
            path: path.to_owned(),
            has_removable_parts: host.contains('@') || rest.contains(['?', '#']),
        })
    }

    pub fn from_json(value: &Json<'_>) -> Option<Self> {
        Self::parse(&value.as_text()?.decode())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcard_matches_any_text_between_exact_parts() {
        for (golden, found, is_match) in [
            (r#""${any}""#, "[1]", true),
            (r#""a ${any} b\n${any}.""#, r#""a  b\u000ax.""#, true),
            (r#""a ${any} b""#, r#""a x b c""#, false),
            (r#""a ${any} a""#, r#""a a""#, false),
            (r#""${any}x${any}y${any}""#, r#""yx""#, false),
            (r#""a${any}""#, "null", false),
            (r#""\u0024{any}""#, r#""x""#, false),
        ] {
            let (golden, found) = (Json::parse(golden).unwrap(), Json::parse(found).unwrap());
            assert_eq!(matches_pattern(&golden, &found), is_match, "{golden} {found}");
        }
    }
}
