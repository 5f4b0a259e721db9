//! Readers that differ from the built-in reader by one mutation of the input bytes or of the reply.

use std::{fs, io, process, thread};

use auditline::json::{Json, Object, Token};
use auditline_check::requirement::{self as r, Requirement};
use auditline_conformance::reader::serve_built_in_reader;
use serde_json::{Value, json};

pub struct Variant {
    pub name: &'static str,
    pub expect: ExpectedResult,
    mutation: Mutation,
}

pub enum ExpectedResult {
    Passes,
    /// The id of a case that fails, the violated requirement, and a substring of the message.
    Fails(&'static str, &'static Requirement, &'static str),
    Hangs,
}

enum Mutation {
    /// Changes the bytes before they are read.
    Bytes(fn(Vec<u8>) -> Vec<u8>),
    /// Changes each record as it is written back.
    Json(fn(&str) -> String),
    /// Replaces the first class with the second.
    Class(&'static str, &'static str),
    /// Changes the list of lines.
    Lines(fn(&mut Vec<Value>)),
    /// Changes the reply to a `read` of this path.
    Reply(fn(&mut Value, &str)),
}

macro_rules! variants {
    ($($name:literal $expect:expr, $mutation:expr;)*) => {
        pub const VARIANTS: &[Variant] = {
            use {ExpectedResult::*, Mutation::{Bytes, Class, Json as Written, Lines, Reply}};
            &[$(Variant { name: $name, expect: $expect, mutation: $mutation }),*]
        };
    };
}

variants! {
    "reformats-times" Passes, Written(|json| json.replace(".140000Z\"", ".14+00:00\""));
    "reformats-numbers" Passes, Written(|json| rewrite_numbers(json, |text| text.replace("e999", ".0E+999")));
    "escapes-text" Passes, Written(|json| json.replace('ö', "\\u00f6").replace("/p/", "\\/p\\/"));
    "reverses-keys" Passes, Written(|json| edit_members(json, |members| members.reverse()));
    "omits-messages" Passes, Lines(|lines| lines.iter_mut().for_each(|line| line["message"] = Value::Null));

    "ignores-versions" Fails("version/two", r::READ_VERSION, "read as a record"), Class("unsupported-version", "record");
    "true-is-one" Fails("version/true", r::READ_VERSION, "read as a record"),
        Bytes(|bytes| replace(bytes, "version\":true", "version\":1"));
    "version-is-just-invalid" Fails("version/two", r::READ_VERSION, "wrong reason"),
        Class("unsupported-version", "invalid-record");
    "never-validates" Fails("invalid/span/no-parent", r::READ_MALFORMED, "read as a record"),
        Class("invalid-record", "record");
    "rejects-everything" Fails("valid/span/root", r::READ_VALID, "is rejected"), Class("record", "invalid-record");
    "last-key-wins" Fails("malformed/repeated-key", r::READ_MALFORMED, "read as a record"), Class("repeated-key", "record");
    "torn-is-not-named" Fails("malformed/torn", r::READ_MALFORMED, "wrong reason"), Class("torn", "not-json");
    "reads-nan" Fails("malformed/nan", r::READ_MALFORMED, "read as a record"), Bytes(|bytes| replace(bytes, ":NaN", ":0"));
    "decodes-lossily" Fails("malformed/latin-1", r::READ_MALFORMED, "read as a record"),
        Bytes(|bytes| String::from_utf8_lossy(&bytes).into_owned().into());
    "splits-at-u2028" Fails("odd/line-separators", r::READ_VALID, "each line once"),
        Bytes(|bytes| replace(bytes, "\u{2028}", "\n"));
    "strips-every-bom" Fails("odd/mark-in-text", r::READ_VALID, "written back wrong"),
        Bytes(|bytes| replace(bytes, "\u{feff}", ""));
    "skips-corrupt-line" Fails("malformed/text", r::READ_MALFORMED, "each line once"),
        Lines(|lines| lines.retain(|line| line["class"] != "not-json"));
    "stops-at-corrupt-line" Fails("malformed/text", r::READ_MALFORMED, "each line once"),
        Lines(|lines| lines.truncate(lines.iter().take_while(|line| line["class"] == "record").count() + 1));
    "reports-nothing" Fails("valid/span/root", r::READ_VALID, "each line once"), Lines(Vec::clear);
    "renumbers-after-blanks" Fails("saved/blank-lines", r::READ_AS_SAVED, "each line once"),
        Lines(|lines| (1..).zip(lines).for_each(|(number, line)| line["line"] = json!(number)));
    "echoes-its-input" Fails("valid/tool-event/started", r::READ_VALID, "not applied"),
        Written(|json| json.replace("edited by the runner", "stata_do"));
    "drops-unknown-fields" Fails("unknown/span", r::READ_UNKNOWN_FIELDS, "is missing"),
        Written(|json| edit_members(json, |members| members.retain(|member| !member.starts_with("\"added\""))));
    "drops-nested-fields" Fails("unknown/in-error", r::READ_UNKNOWN_FIELDS, "is missing"),
        Written(|json| json.replace(",\"errno\":2", ""));
    "writes-null-for-absent" Fails("valid/tool-event/started", r::READ_VALID, "is added"),
        Written(|json| edit_members(json, |members| members.push("\"absent\":null".to_owned())));
    "shifts-times" Fails("valid/tool-event/started", r::READ_VALID, "written back wrong"),
        Written(|json| json.replace(".123456Z\"", ".123Z\""));
    "rounds-to-doubles" Fails("exact/span-times", r::READ_EXACT, "rounded"),
        Written(|json| rewrite_numbers(json, |text| format!("{:e}", text.parse::<f64>().unwrap())));
    "replaces-surrogates" Fails("exact/half-a-pair-in-a-message", r::READ_EXACT, "written back wrong"),
        Written(|json| json.replace("\\udce9", "\u{fffd}"));
    "refuses-corrupt-file" Fails("malformed/text", r::READ_MALFORMED, "refused"),
        Reply(|reply, _| reply["ok"] = json!(!reply.to_string().contains("not-json")));
    "crashes-on-corrupt-line" Fails("malformed/not-an-object", r::PROTOCOL, "the reader exited"),
        Reply(|reply, _| if reply.to_string().contains("not-an-object") { process::exit(1) });
    "unknown-class" Fails("malformed/torn", r::PROTOCOL, "invalid reply"), Class("torn", "error");
    "omits-lines" Fails("valid/tool-event/started", r::PROTOCOL, "`lines` is missing"),
        Reply(|reply, _| drop(reply.as_object_mut().unwrap().remove("lines")));
    "repairs-the-file" Fails("malformed/torn", r::READ_ONLY, "changed the file"),
        Reply(|reply, path| if reply["lines"][1]["class"] == "torn" { fs::write(path, "").unwrap() });
    "hangs" Hangs, Reply(|_, _| loop { thread::park() });
}

impl Variant {
    pub fn serve(&self) {
        for request in io::stdin().lines() {
            let request: Value = serde_json::from_str(&request.unwrap()).unwrap();
            let reply = match request["path"].as_str() {
                Some(path) => self.read(&request, path),
                None => ask_built_in_reader(&request),
            };
            println!("{reply}");
        }
    }

    fn read(&self, request: &Value, path: &str) -> Value {
        let mut request = request.clone();
        if let Mutation::Bytes(change) = self.mutation {
            let copy = format!("{path}.copy");
            fs::write(&copy, change(fs::read(path).unwrap())).unwrap();
            request["path"] = copy.into();
        }
        let mut reply = ask_built_in_reader(&request);
        let lines = reply["lines"].as_array_mut().unwrap();
        match self.mutation {
            Mutation::Bytes(_) => {}
            Mutation::Json(change) => {
                for json in lines.iter_mut().filter_map(|line| line.get_mut("json")) {
                    *json = change(json.as_str().unwrap()).into();
                }
            }
            Mutation::Class(original, replacement) => {
                lines
                    .iter_mut()
                    .filter(|line| line["class"] == original)
                    .for_each(|line| line["class"] = replacement.into());
            }
            Mutation::Lines(change) => change(lines),
            Mutation::Reply(change) => change(&mut reply, path),
        }
        reply
    }
}

fn ask_built_in_reader(request: &Value) -> Value {
    let mut reply = Vec::new();
    serve_built_in_reader(request.to_string().as_bytes(), &mut reply).unwrap();
    serde_json::from_slice(&reply).unwrap()
}

fn replace(bytes: Vec<u8>, from: &str, to: &str) -> Vec<u8> {
    String::from_utf8(bytes).map_or_else(|error| error.into_bytes(), |text| text.replace(from, to).into())
}

fn rewrite_numbers(json: &str, rewrite: fn(&str) -> String) -> String {
    let value = Json::parse(json).unwrap();
    let mut text = value.as_str().to_owned();
    let tokens: Vec<_> = value.tokens().collect();
    for (range, _) in tokens.into_iter().rev().filter(|(_, token)| matches!(token, Token::Number(_))) {
        text.replace_range(range.clone(), &rewrite(&value.as_str()[range]));
    }
    text
}

fn edit_members(json: &str, change: fn(&mut Vec<String>)) -> String {
    let record = Object::new(Json::parse(json).unwrap()).unwrap();
    let mut members = record.members().map(|(key, value)| format!("\"{}\" : {value}", key.escaped())).collect();
    change(&mut members);
    format!("{{ {} }}", members.join(", "))
}
