//! One file for each suite.

mod check;
mod commands;
mod http;
mod jsonschema;
mod limits;
mod middleware;
mod outputs;
mod proxies;
mod questions;
mod reader;
mod record;
mod replay;
mod seal;
mod writer;

use anyhow::Result;

use crate::bench::Bench;

type Suite = fn(&Bench) -> Result<()>;
type Peer = fn(&[String]) -> Result<()>;

pub const ALL: &[(&str, Suite)] = &[
    ("check", check::compare_with_jsonschema),
    ("check-shapes", check::measure_shapes),
    ("check-scale", check::measure_scaling),
    ("check-limits", limits::measure_limits),
    ("seal", seal::compare_with_sha256sum),
    ("stats", outputs::compare_stats_with_duckdb),
    ("questions", questions::compare_with_duckdb),
    ("show", outputs::compare_show_with_check),
    ("export", outputs::compare_export_with_python),
    ("feeds", outputs::measure_feeds_and_report),
    ("reader", reader::compare_with_serde_json),
    ("writer", writer::compare_with_stata_mcp),
    ("middleware", middleware::compare_with_plain_servers),
    ("record", record::compare_with_relay),
    ("proxies", proxies::compare_with_auditing_proxies),
    ("http", http::compare_with_nginx),
    ("http-scale", http::measure_scaling),
    ("commands", commands::measure_commands),
    ("replay", replay::measure_scaling),
];

/// The entry points for `--peer NAME`. Each receives the arguments after the name.
pub const PEERS: &[(&str, Peer)] = &[
    ("jsonschema", jsonschema::validate),
    ("reader", reader::read_typed_records),
    ("serde-json-struct", reader::read_json_structs),
    ("serde-json-value", reader::read_json_values),
    ("writer", writer::write_calls),
    ("server", record::serve),
    ("full-disk", proxies::fill_disk),
    ("tree", crate::evidence::generate),
];
