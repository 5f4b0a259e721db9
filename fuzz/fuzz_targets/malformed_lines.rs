//! Corruption affects only its own line, for any chunking of the input.
#![cfg_attr(fuzzing, no_main)]

use std::io::{self, Read};

use auditline::Kind;
use auditline::json::Json;
use auditline::read::{Entry, Fault, LineEnd, Parser, RawLine, Reader};
use auditline_fuzz::Input;
use auditline_testkit::Generator;

auditline_fuzz::target!(check_corruption_is_isolated);

fn check_corruption_is_isolated(input: Input<'_>) {
    let generator = &mut input.create_generator();
    let sizes = generator.repeat_up_to(4, |generator| generator.pick_below(200));
    let (file, expected) = generate_corrupt_file(input.text, generator);
    assert_eq!(read_lines(&*file), expected);
    assert_eq!(read_lines(ChunkedReader::new(&file, &sizes)), expected, "in chunks of {sizes:?}");

    if let Some(text) = str::from_utf8(&file).ok().filter(|_| generator.is_one_in(3)) {
        let to_bytes = generator.pick(&[u16::to_le_bytes as fn(u16) -> _, u16::to_be_bytes]);
        let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(read_lines(ChunkedReader::new(&utf16, &sizes)), expected, "as UTF-16 in chunks of {sizes:?}");
    }
    // At the start of a file, corrupt bytes may also be taken for a byte order mark.
    assert_eq!(
        read_lines(ChunkedReader::new(input.text, &sizes)),
        read_lines(input.text),
        "raw text in chunks of {sizes:?}"
    );
}

#[derive(Debug, PartialEq)]
enum LineResult {
    Record(String),
    Unsupported(String),
    Fault(Fault),
}

/// Returns valid records with corrupt lines between them, and the expected result of each non-blank line.
fn generate_corrupt_file(text: &[u8], generator: &mut Generator<'_>) -> (Vec<u8>, Vec<(u64, LineResult)>) {
    let record = |generator: &mut Generator<'_>| {
        let kind = generator.pick(&Kind::ALL);
        generator.generate_record(kind).to_line(generator.generate_spacing())
    };
    let (first, last) = (record(generator), record(generator));
    let fragment = &first.as_bytes()[..generator.pick_below(first.len())];
    // Long enough to move the corrupt bytes across the end of the reader's first buffer.
    let padding = if generator.is_one_in(32) { vec![b' '; 15_000 + generator.pick_below(1500)] } else { Vec::new() };
    let corruption = match generator.pick_below(4) {
        0 => [&padding, text].concat(),
        1 => [fragment, text].concat(),
        2 => [fragment, text, &first.as_bytes()[fragment.len()..]].concat(),
        _ => [text, b"\n", fragment, last.as_bytes()].concat(),
    };
    let end = generator.pick(&[&b"\n"[..], b"\r\n", b""]);
    let file = [first.as_bytes(), b"\n", &corruption, b"\n", last.as_bytes(), end].concat();

    let mut lines = vec![Some(LineResult::Record(first))];
    lines.extend(corruption.split(|&byte| byte == b'\n').map(parse_single_line));
    lines.push(Some(LineResult::Record(last)));
    (file, (1..).zip(lines).filter_map(|(number, result)| Some((number, result?))).collect())
}

/// Parses `line` with a new parser. Returns `None` for a blank line.
fn parse_single_line(line: &[u8]) -> Option<LineResult> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let bytes = line.strip_suffix(b"\r").unwrap_or(line);
    let is_blank = bytes.iter().all(|byte| b" \t\r".contains(byte));
    (!is_blank).then(|| to_line_result(bytes, Parser::default().parse(RawLine { bytes, end: LineEnd::Newline }, None)))
}

fn read_lines(source: impl Read) -> Vec<(u64, LineResult)> {
    let mut reader = Reader::new(source);
    std::iter::from_fn(|| reader.next_line().unwrap().map(|line| (line.number, to_line_result(line.bytes, line.entry))))
        .collect()
}

fn to_line_result(line: &[u8], entry: Entry<'_>) -> LineResult {
    match entry {
        Entry::Record(record) => LineResult::Record(record.to_line()),
        Entry::Unsupported(unsupported) => LineResult::Unsupported(unsupported.line.to_owned()),
        Entry::Fault(fault) => {
            assert!(fault.offset <= line.len(), "{fault:?} points outside its line");
            if let Some(range) = fault.complete_record.clone() {
                let recovered = Json::parse(str::from_utf8(&line[range]).unwrap()).unwrap();
                assert!(recovered.get("schema_version").is_some(), "{recovered} has no schema_version");
            }
            LineResult::Fault(fault)
        }
    }
}

/// Cycles through `sizes` as the lengths of its reads. A size of 0 returns `Interrupted`.
struct ChunkedReader<'a> {
    bytes: &'a [u8],
    sizes: std::iter::Cycle<std::vec::IntoIter<usize>>,
}

impl<'a> ChunkedReader<'a> {
    fn new(bytes: &'a [u8], sizes: &[usize]) -> Self {
        Self { bytes, sizes: [sizes, &[1]].concat().into_iter().cycle() }
    }
}

impl Read for ChunkedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.sizes.next().unwrap_or(1) {
            0 => Err(io::ErrorKind::Interrupted.into()),
            size => (&mut self.bytes).take(size as u64).read(buffer),
        }
    }
}
