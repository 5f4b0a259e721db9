//! Splits a URL into its components.

/// A well-formed http(s) URL. Each component includes its delimiter, and may be empty.
#[derive(Clone, Copy)]
pub struct Url<'a> {
    pub original: &'a str,
    pub scheme: &'a str,
    pub user: &'a str,
    pub host: &'a str,
    pub port: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub fragment: &'a str,
}

impl<'a> Url<'a> {
    pub(super) fn parse(original: &'a str) -> Option<Self> {
        let split_before = |text: &'a str, delimiter| text.split_at(text.find(delimiter).unwrap_or(text.len()));
        let (scheme, rest) = original.split_at(original.find("://")? + 3);
        let (rest, fragment) = split_before(rest, '#');
        let (rest, query) = split_before(rest, '?');
        let (authority, path) = split_before(rest, '/');
        let (user, address) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let (host, port) = match address.find(']') {
            Some(bracket) => address.split_at(bracket + 1),
            None => split_before(address, ':'),
        };
        let is_well_formed = ["http://", "https://"].contains(&&*scheme.to_ascii_lowercase())
            && !host.is_empty()
            && (port.is_empty() || port.trim_start_matches(':').parse::<u16>().is_ok())
            && !original.contains(char::is_whitespace);
        is_well_formed.then_some(Self { original, scheme, user, host, port, path, query, fragment })
    }

    pub fn sanitize(&self) -> String {
        [self.scheme, self.host, self.port, self.path].concat()
    }

    /// Returns the URL unchanged if `is_skipped`, and sanitized otherwise.
    pub fn sanitize_unless(&self, is_skipped: bool) -> String {
        if is_skipped { self.original.to_owned() } else { self.sanitize() }
    }
}
