//! The headers in which protocol version 2026-07-28 repeats values of the body.

use auditline::json::{Json, Type};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::deserialize::get_string;

pub const METHOD_HEADER: &str = "mcp-method";
pub const NAME_HEADER: &str = "mcp-name";
const MAX_PROPERTY_DEPTH: usize = 32;

/// A property of a tool's `inputSchema` that has `x-mcp-header`.
#[derive(Clone, Debug)]
pub struct HeaderParameter {
    name: String,
    path: Vec<String>,
}

impl HeaderParameter {
    pub fn list_in_schema(schema: &Json<'_>) -> Vec<Self> {
        let mut parameters = Vec::new();
        collect_parameters(schema, &mut Vec::new(), &mut parameters);
        parameters
    }

    /// Returns the header's name and value, unless the argument is absent or is not a primitive value.
    pub fn build_header(&self, arguments: &Json<'_>) -> Option<(String, String)> {
        let value = self.path.iter().try_fold(arguments.borrowed(), |value, key| Some(value.get(key)?.into_owned()))?;
        let text = match value.as_text() {
            Some(text) => encode_header_value(&text.decode()),
            None if matches!(value.kind(), Type::Null | Type::Array | Type::Object) => return None,
            None => value.to_string(),
        };
        Some((format!("mcp-param-{}", self.name), text))
    }
}

fn collect_parameters(schema: &Json<'_>, path: &mut Vec<String>, parameters: &mut Vec<HeaderParameter>) {
    let properties = schema.get("properties").filter(|_| path.len() < MAX_PROPERTY_DEPTH);
    for (key, property) in properties.iter().flat_map(Json::members) {
        path.push(key.decode().into_owned());
        parameters
            .extend(get_string(&property, "x-mcp-header").map(|name| HeaderParameter { name, path: path.clone() }));
        collect_parameters(&property, path, parameters);
        path.pop();
    }
}

pub fn encode_header_value(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsafe_values_are_encoded() {
        for (text, expected) in
            [("a b", "a b"), ("é", "=?base64?w6k=?="), (" a", "=?base64?IGE=?="), ("a\nb", "=?base64?YQpi?=")]
        {
            assert_eq!(encode_header_value(text), expected);
        }
        assert_eq!(encode_header_value("=?base64??="), "=?base64?PT9iYXNlNjQ/Pz0=?=");
    }

    #[test]
    fn only_present_primitive_arguments_become_headers() {
        let schema = r#"{"properties":{"a":{"x-mcp-header":"A"},"b":{"properties":{"c":{"x-mcp-header":"C"}}},
            "null":{"x-mcp-header":"N"},"absent":{"x-mcp-header":"X"},"plain":{}}}"#;
        let arguments = Json::parse(r#"{"a":true,"b":{"c":"é"},"null":null,"plain":1}"#).unwrap();
        let parameters = HeaderParameter::list_in_schema(&Json::parse(schema).unwrap());
        let headers = parameters.iter().filter_map(|parameter| parameter.build_header(&arguments));
        let headers: Vec<_> = headers.map(|(name, value)| format!("{name}: {value}")).collect();
        assert_eq!(headers, ["mcp-param-A: true", "mcp-param-C: =?base64?w6k=?="]);
    }
}
