//! Comparison of files and directories.

use std::fs;

use auditline_schema_diff::{Compatibility, compare_paths};

type Files<'a> = &'a [(&'a str, &'a str)];

/// Returns each file name with its verdict, or the error message.
fn compare_directories(old: Files<'_>, new: Files<'_>) -> String {
    let [old, new] = [old, new].map(|files| {
        let directory = tempfile::Builder::new().prefix("a schema#").tempdir().unwrap();
        for (name, text) in files {
            let path = directory.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        directory
    });
    match compare_paths(old.path(), new.path()) {
        Ok(diff) => {
            diff.files.iter().map(|file| format!("{} {:?}", file.file, file.verdict)).collect::<Vec<_>>().join(", ")
        }
        Err(error) => format!("{error:#}"),
    }
}

#[test]
fn added_or_renamed_schema_is_compatible_and_removed_schema_is_breaking() {
    let (a, b) = (("a.json", "{}"), ("deep/b.json", r#"{"$id":"urn:test:b"}"#));
    assert_eq!(
        compare_directories(&[a], &[a, b, ("notes.md", "x"), ("list.json", "[]")]),
        "a.json Compatible, deep/b.json Compatible"
    );
    assert_eq!(compare_directories(&[a, b], &[a]), "a.json Compatible, deep/b.json Breaking");
    assert_eq!(compare_directories(&[b], &[("c.json", b.1)]), "c.json Compatible");
    assert!(compare_directories(&[], &[a]).contains("nothing to compare"));
}

#[test]
fn references_between_files_resolve_by_path_and_by_id() {
    for (name, referrer) in [
        ("a.json", r#"{"$ref":"common.json#/$defs/n"}"#),
        ("a.json", r#"{"$ref":"urn:test:common#/$defs/n"}"#),
        ("a.json", r#"{"$id":"https://example.test/s/a.json","$ref":"common.json#/$defs/n"}"#),
        ("a/a.json", r#"{"$ref":"../common.json#/$defs/n"}"#),
    ] {
        let old = r#"{"$id":"urn:test:common","$defs":{"n":{"minimum":0}}}"#;
        let actual = compare_directories(
            &[(name, referrer), ("common.json", old)],
            &[(name, referrer), ("common.json", &old.replace('0', "1"))],
        );
        assert_eq!(actual, format!("{name} Breaking, common.json#/$defs/n Breaking"), "{referrer}");
    }
}

#[test]
fn draft_4_sibling_is_found_by_id() {
    let draft = r#""$schema":"http://json-schema.org/draft-04/schema#""#;
    let referrer = format!(r#"{{{draft},"items":{{"$ref":"http://example.test/count#"}}}}"#);
    let old = format!(r#"{{{draft},"id":"http://example.test/count#","minimum":1}}"#);
    let actual = compare_directories(
        &[("a.json", &referrer), ("b.json", &old)],
        &[("a.json", &referrer), ("b.json", &old.replace(":1", ":2"))],
    );
    assert_eq!(actual, "a.json Breaking, b.json Breaking");
}

#[test]
fn data_in_a_directory_is_not_compared() {
    let (schema, data) = (("a.json", r#"{"minimum":0}"#), r#"{"type":"text","text":"a"}"#);
    assert_eq!(compare_directories(&[schema, ("b.json", data)], &[schema]), "a.json Compatible");
    assert_eq!(compare_directories(&[schema], &[("a.json", data)]), "a.json Breaking");
    assert!(compare_directories(&[schema], &[schema, ("b.schema.json", data)]).contains("is not a JSON Schema"));
}

#[test]
fn change_beyond_double_precision_is_undecided() {
    let actual =
        compare_directories(&[("a.json", r#"{"const":0.10000000000000000001}"#)], &[("a.json", r#"{"const":0.1}"#)]);
    assert_eq!(actual, "a.json Undecided");
}

#[test]
fn parse_error_names_file_and_line() {
    let actual = compare_directories(&[("a.json", "{}")], &[("a.json", "{\n\"type\":\"null\",\n\"type\":\"array\"}")]);
    assert!(actual.contains("a.json: line 3: duplicate object key"), "{actual}");
}

#[test]
fn schema_is_read_from_utf8_and_utf16_with_bom_and_crlf() {
    let directory = tempfile::tempdir().unwrap();
    let text = "\u{feff}{\r\n\"const\": \"é\"\r\n}\r\n";
    let [utf8, utf16] = ["8.json", "16.json"].map(|name| directory.path().join(name));
    fs::write(&utf8, text).unwrap();
    fs::write(&utf16, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_eq!(compare_paths(&utf8, &utf16).unwrap().verdict, Compatibility::Compatible);
    assert!(compare_paths(&utf8, directory.path()).unwrap_err().to_string().contains("two files or two directories"));
}
