//! The result does not depend on the sizes of reads.

use std::io::{self, ErrorKind, Read};

use auditline::read::{Block, Blocks, Reader};

use super::{ReadResult, build_started, build_terminal, encode_utf16_bytes, read_lines};

/// Returns at most `size` bytes per read, and `Interrupted` before each read.
struct ChunkedReader<'a> {
    bytes: &'a [u8],
    size: usize,
    was_interrupted: bool,
}

fn read_in_chunks(bytes: &[u8], size: usize) -> ChunkedReader<'_> {
    ChunkedReader { bytes, size, was_interrupted: false }
}

impl Read for ChunkedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.was_interrupted = !self.was_interrupted;
        if self.was_interrupted {
            return Err(ErrorKind::Interrupted.into());
        }
        let size = self.size.min(buffer.len());
        self.bytes.read(&mut buffer[..size])
    }
}

struct FailingReader;

impl Read for FailingReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("the disk failed"))
    }
}

fn encode_variants(text: &str) -> [Vec<u8>; 4] {
    let with_bom = format!("\u{feff}{text}");
    [
        text.into(),
        encode_utf16_bytes(&with_bom, u16::to_le_bytes),
        encode_utf16_bytes(&with_bom, u16::to_be_bytes),
        with_bom.into(),
    ]
}

#[test]
fn read_boundaries_do_not_change_lines() {
    let text = format!("{}\r\n\n{{\"torn\n{{}}\n \n{}", build_started(r#"{"é":"🙂"}"#), build_terminal(""));
    let expected = read_lines(text.as_bytes());
    assert_eq!(expected.iter().map(|(number, _)| *number).collect::<Vec<_>>(), [1, 3, 4, 6]);
    for file in encode_variants(&text) {
        for cut in 1..file.len() {
            assert_eq!(read_lines(file[..cut].chain(&file[cut..])), expected, "cut at {cut}");
        }
        for size in 1..40 {
            assert_eq!(read_lines(read_in_chunks(&file, size)), expected, "reads of {size}");
        }
    }
}

/// Lines of many lengths, some longer than a block.
fn build_many_lines() -> Vec<String> {
    let length = |index: usize| if index % 500 == 499 { 300_000 } else { index % 97 };
    (0..1500).map(|index| build_started(&format!(r#"{{"{index}":"{}"}}"#, "x".repeat(length(index))))).collect()
}

#[test]
fn line_numbers_continue_across_blocks() {
    let lines = build_many_lines();
    let file = lines.join("\n\n");
    let expected: Vec<_> = (1..).step_by(2).zip(lines.into_iter().map(ReadResult::Record)).collect();
    for size in [4099, usize::MAX] {
        assert!(read_lines(read_in_chunks(file.as_bytes(), size)) == expected, "reads of {size}");
    }
}

#[test]
fn full_blocks_contain_complete_lines_and_cover_the_input() {
    let file = build_many_lines().join("\n") + "\n";
    for size in [4099, usize::MAX] {
        let (mut blocks, mut block, mut joined) =
            (Blocks::new(read_in_chunks(file.as_bytes(), size)), Block::default(), vec![]);
        while blocks.read_full(&mut block).unwrap() {
            assert_eq!(block.offset(), joined.len() as u64);
            assert!(block.bytes().ends_with(b"\n"));
            joined.extend_from_slice(block.bytes());
        }
        assert!(joined == file.as_bytes());
    }
}

#[test]
fn io_error_follows_complete_lines_and_is_not_a_torn_line() {
    let line = build_terminal("");
    let text = format!("{line}\n{line}\n");
    for cut in 0..=text.len() {
        for file in encode_variants(&text[..cut]) {
            let mut reader = Reader::new(file.chain(FailingReader));
            for _ in text[..cut].matches('\n') {
                assert_eq!(
                    ReadResult::from(reader.next_line().unwrap().unwrap().entry),
                    ReadResult::Record(line.clone())
                );
            }
            assert_eq!(reader.next_line().unwrap_err().to_string(), "the disk failed");
            assert!(reader.next_line().unwrap().is_none());
        }
    }
}

#[test]
fn complete_line_is_returned_without_another_read() {
    struct BlockingReader;
    impl Read for BlockingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("a pipe would block here")
        }
    }
    for file in encode_variants(&(build_terminal("") + "\n")) {
        assert_eq!(Reader::new(file.chain(BlockingReader)).next_line().unwrap().unwrap().number, 1);
    }
}

#[test]
fn unknown_fields_do_not_change_the_inferred_kind() {
    let line =
        r#"{"schema_version":1,"timestamp":"2026-08-30T08:30:15Z","step":"s","event":"slow","input":1,"client":2}"#;
    let mut reader = auditline::Reader::new(line.as_bytes());
    assert_eq!(reader.next_line().unwrap().unwrap().entry.into_record().unwrap().kind(), auditline::Kind::Checkpoint);
}
