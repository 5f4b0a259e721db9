//! The error-tolerant tokenizer.

use auditline::json::lenient::{State, TokenKind, TokenKind::*, Tokenizer};

fn tokenize(bytes: &[u8]) -> Vec<(TokenKind, &[u8])> {
    Tokenizer::new(bytes).map(|token| (token.kind, &bytes[token.range])).collect()
}

#[test]
fn valid_json_is_split_into_tokens() {
    let expected: [(_, &[u8]); _] = [
        (BeginObject, b"{"),
        (String, br#""a\"}\\""#),
        (Colon, b":"),
        (Whitespace, b" \t\r\n"),
        (BeginArray, b"["),
        (Literal, b"-1.5e+3"),
        (Comma, b","),
        (String, br#""""#),
        (EndArray, b"]"),
        (EndObject, b"}"),
    ];
    assert_eq!(tokenize(b"{\"a\\\"}\\\\\": \t\r\n[-1.5e+3,\"\"]}"), expected);
    assert_eq!(tokenize(b""), []);
}

#[test]
fn invalid_json_is_split_into_tokens() {
    let expected: [(_, &[u8]); _] = [
        (EndArray, b"]"),
        (Literal, b"-Infinity"),
        (Comma, b","),
        (Literal, b"\xff\0\\"),
        (String, b"\"\n\xff\\q\""),
        (Literal, b"NaN"),
        (UnterminatedString, b"\"a}\\\""),
    ];
    assert_eq!(tokenize(b"]-Infinity,\xff\0\\\"\n\xff\\q\"NaN\"a}\\\""), expected);
    for input in [&b"\""[..], b"\"\\", b"\"a\\\\"] {
        assert_eq!(tokenize(input), [(UnterminatedString, input)]);
    }
}

/// The token kind of each byte, with both string kinds as `String`. Asserts that tokens are contiguous.
fn classify_bytes(input: &[u8], chunk_size: usize) -> Vec<TokenKind> {
    let (mut kinds, mut state) = (Vec::new(), State::default());
    for chunk in input.chunks(chunk_size).flat_map(|chunk| [chunk, &[]]) {
        let (mut tokenizer, chunk_start) = (Tokenizer::resume(chunk, state), kinds.len());
        for token in &mut tokenizer {
            assert!(!token.range.is_empty() && chunk_start + token.range.start == kinds.len(), "{input:?}");
            kinds.extend(token.range.map(|_| if token.kind == UnterminatedString { String } else { token.kind }));
        }
        state = tokenizer.state();
    }
    kinds
}

#[test]
fn tokens_cover_the_input_for_any_chunk_size() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let input: Vec<u8> = (0..rng.usize(..24)).map(|_| *rng.choice(b"\"\"\\\\{}[]:, \na1\xff").unwrap()).collect();
        let expected = classify_bytes(&input, usize::MAX);
        assert_eq!(expected.len(), input.len());
        for chunk_size in 1..5 {
            assert_eq!(classify_bytes(&input, chunk_size), expected, "{input:?}");
        }
    }
}
