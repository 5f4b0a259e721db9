//! Groups spans into requests of a limited size, and within a request by resource.

use std::io::{self, Write};

use indexmap::IndexMap;

/// Below the collector's defaults: 1 MiB for a line of a file, 4 MiB over gRPC, and 20 MiB over HTTP.
const MAX_REQUEST_BYTES: usize = 1_000_000;

const REQUEST_START: &str = r#"{"resourceSpans":["#;
const REQUEST_END: &str = "]}\n";
const RESOURCE_START: &str = r#"{"resource":"#;
const SPANS_START: &str =
    concat!(r#","scopeSpans":[{"scope":{"name":"auditline","version":""#, env!("CARGO_PKG_VERSION"), r#""},"spans":["#);
const SPANS_END: &str = "]}]}";

pub(super) struct Batcher<'o> {
    out: &'o mut (dyn Write + Send),
    /// The comma-separated spans of each resource, both as JSON.
    spans: IndexMap<String, String>,
    /// The size of the request's `resourceSpans` items, with a comma after each.
    byte_count: usize,
}

impl<'o> Batcher<'o> {
    pub(super) fn new(out: &'o mut (dyn Write + Send)) -> Self {
        Self { out, spans: IndexMap::new(), byte_count: 0 }
    }

    pub(super) fn add_span(&mut self, resource: &str, span: &str) -> io::Result<()> {
        let item_bytes: usize =
            [RESOURCE_START, resource, SPANS_START, span, SPANS_END, ","].map(str::len).iter().sum();
        if REQUEST_START.len() + self.byte_count + item_bytes + REQUEST_END.len() > MAX_REQUEST_BYTES {
            self.write_request()?;
        }
        if let Some(spans) = self.spans.get_mut(resource) {
            spans.extend([",", span]);
            self.byte_count += 1 + span.len();
        } else {
            self.spans.insert(resource.to_owned(), span.to_owned());
            self.byte_count += item_bytes;
        }
        Ok(())
    }

    /// Writes the pending spans as one line, if there are any.
    pub(super) fn write_request(&mut self) -> io::Result<()> {
        if self.spans.is_empty() {
            return Ok(());
        }
        for (index, (resource, spans)) in self.spans.drain(..).enumerate() {
            let prefix = if index == 0 { REQUEST_START } else { "," };
            write!(self.out, "{prefix}{RESOURCE_START}{resource}{SPANS_START}{spans}{SPANS_END}")?;
        }
        self.byte_count = 0;
        self.out.write_all(REQUEST_END.as_bytes())
    }
}
