//! JSON Pointers.

pub fn join_pointer(pointer: &str, segment: &str) -> String {
    format!("{pointer}/{}", auditline_util::escape_pointer_segment(segment))
}
