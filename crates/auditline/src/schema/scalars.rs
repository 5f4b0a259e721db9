//! The schemas of the field types that are not record structs.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::json::{Integer, Json, Number, Object, Text};
use crate::record::session::{DefinitionKind, SessionPhase};
use crate::record::{Decision, Nullable, Outcome, Start, StepEvent, V1};
use crate::{Digest, DigestPrefix, RunId, SecurityId, SpanId, Timestamp, TraceId};

macro_rules! impl_inline_schemas {
    ($($name:ident $(<$lifetime:lifetime>)? => $schema:expr,)*) => {$(
        impl JsonSchema for $name$(<$lifetime>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

impl_inline_schemas! {
    Json<'_> => json_schema!({}),
    Object<'_> => json_schema!({ "type": "object", "additionalProperties": true }),
    Text<'_> => json_schema!({ "type": "string" }),
    Number<'_> => json_schema!({ "type": "number" }),
    Integer<'_> => json_schema!({ "type": "integer" }),
    V1 => json_schema!({ "type": "integer", "const": 1 }),
    Start => json_schema!({ "type": "string", "enum": Start::ALL }),
    SessionPhase => json_schema!({ "type": "string", "enum": SessionPhase::ALL }),
    DefinitionKind => json_schema!({ "type": "string", "enum": DefinitionKind::ALL }),
    Outcome => json_schema!({ "type": "string", "enum": Outcome::ALL }),
    Decision => json_schema!({ "type": "string", "enum": Decision::ALL }),
    StepEvent => json_schema!({ "type": "string", "enum": StepEvent::ALL }),
    Timestamp => build_string_schema(&build_timestamp_pattern()),
    RunId => build_string_schema(&build_run_id_pattern()),
    SecurityId => build_string_schema(&format!("sec_{}_[0-9]+", build_run_id_pattern())),
    Digest => build_string_schema("[0-9a-f]{64}"),
    DigestPrefix => build_string_schema("[0-9a-f]{8}"),
    TraceId => build_string_schema("[0-9a-f]{32}"),
    SpanId => build_string_schema("[0-9a-f]{16}"),
}

impl<T: JsonSchema> JsonSchema for Nullable<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Nullable{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), { "type": "null" }] })
    }
}

/// In Python and Java, `$` also matches before a trailing line feed; `not` rejects that string.
fn build_string_schema(pattern: &str) -> Schema {
    json_schema!({
        "type": "string",
        "pattern": format!("^{pattern}$"),
        "not": { "type": "string", "pattern": "[^!-~]" },
    })
}

fn build_timestamp_pattern() -> String {
    format!("{}[Tt]{}([.,][0-9]+)?([Zz]|[+-]00(:?00)?)", build_date_pattern("-"), build_time_pattern(":"))
}

fn build_run_id_pattern() -> String {
    format!("{}T{}[0-9]{{6}}Z_[0-9a-f]{{16}}", build_date_pattern(""), build_time_pattern(""))
}

/// Matches only valid calendar dates, as the parser does.
fn build_date_pattern(separator: &str) -> String {
    let multiple_of_4 = "0[48]|[2468][048]|[13579][26]";
    let leap_year = format!("([0-9]{{2}}({multiple_of_4})|(00|{multiple_of_4})00)");
    let days = [("0[1-9]|1[0-2]", "0[1-9]|1[0-9]|2[0-8]"), ("0[13-9]|1[0-2]", "29|30"), ("0[13578]|1[02]", "31")]
        .map(|(months, days)| format!("({months}){separator}({days})"))
        .join("|");
    format!("([0-9]{{4}}{separator}({days})|{leap_year}{separator}02{separator}29)")
}

fn build_time_pattern(separator: &str) -> String {
    format!("([01][0-9]|2[0-3]){separator}[0-5][0-9]{separator}[0-5][0-9]")
}
