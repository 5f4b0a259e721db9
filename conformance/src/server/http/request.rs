//! An HTTP request to the server's origin.

use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method};

#[derive(Clone)]
pub struct HttpRequest {
    pub method: Method,
    /// The scheme, host and port.
    pub origin: String,
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub is_chunked: bool,
}

impl HttpRequest {
    /// Replaces the header. A name or a value that HTTP does not allow comes from the server, and is omitted.
    pub fn set_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_ref())) {
            self.headers.insert(name, value);
        }
    }

    /// The result may contain credentials.
    pub fn format_url(&self) -> String {
        let Self { origin, path, query, .. } = self;
        query.as_ref().map_or_else(|| format!("{origin}{path}"), |query| format!("{origin}{path}?{query}"))
    }
}
