//! The format of reader cases.

use auditline_conformance::reader::Corpus;

fn parse(lines: &str) -> anyhow::Result<Corpus> {
    Corpus::parse("mine", &[("a.txt", format!("auditline reader cases 1\ncase a read-valid span: A case\n{lines}"))])
}

pub fn file_has_the_bytes_that_the_case_describes() {
    for (lines, bytes) in [
        ("not-json <3*ab><x00ff>\nblank", &b"ababab\0\xff\n\n"[..]),
        ("let A \"a\":1,\"b\":2\nrecord {<A -a>}", b"{\"b\":2}\n"),
        ("saved bom crlf no-last-line-end\nnot-json a\ntorn b", b"\xef\xbb\xbfa\r\nb"),
        ("saved utf16le bom\nnot-json a", b"\xff\xfea\0\n\0"),
        ("saved utf16be bom\nnot-json a", b"\xfe\xff\0a\0\n"),
    ] {
        assert_eq!(parse(lines).unwrap().cases[0].encode_file(), bytes, "{lines}");
    }
}

pub fn parse_error_names_its_line() {
    for (line, message) in [
        ("recrod {}", "unknown variant `recrod`"),
        ("record {", "is one JSON object"),
        ("record {<NOTHING>}", "no `let` defines it"),
        ("record {<SPAN -tool>}", "no field `tool`"),
        ("not-json <x0a>", "line feed"),
        ("not-json <99999999999*a>", "exceeds the limit"),
        ("case a read-valid span: Again", "already a case `a`"),
        ("case b redact-keys span: For writers", "requirement for readers"),
        ("case b read-valid", "expected `case ID"),
    ] {
        let error = format!("{:#}", parse(line).unwrap_err());
        assert!(error.starts_with("a.txt:3: ") && error.contains(message), "{error}");
    }
}
