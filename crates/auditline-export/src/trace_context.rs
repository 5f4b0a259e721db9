//! W3C Trace Context.

use auditline_util::is_lowercase_hex;

/// The fields of a `traceparent` value. The ids are in lowercase hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TraceParent<'a> {
    pub trace_id: &'a str,
    pub parent_id: &'a str,
    pub flags: u8,
}

impl<'a> TraceParent<'a> {
    /// Returns `None` for a value that the specification tells a receiver to ignore.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let mut fields = text.split('-');
        let mut read_field = |length| fields.next().filter(|field| is_lowercase_hex(field, length));
        let (version, trace_id, parent_id, flags) = (read_field(2)?, read_field(32)?, read_field(16)?, read_field(2)?);
        // Only a later version may have more fields.
        let is_valid = version != "ff"
            && (version != "00" || fields.next().is_none())
            && [trace_id, parent_id].iter().all(|id| id.bytes().any(|digit| digit != b'0'));
        is_valid.then_some(Self { trace_id, parent_id, flags: u8::from_str_radix(flags, 16).ok()? })
    }
}
