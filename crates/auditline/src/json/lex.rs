//! Finds the end of each JSON scalar, for both validation and iteration.

use wide::u8x16;

use super::error::{ScanResult, SyntaxError, SyntaxKind};

pub(super) const LANES: usize = 16;

/// The `N` bytes at `offset`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn get_window<const N: usize>(text: &[u8], offset: usize) -> Option<&[u8; N]> {
    // JSON text is under 4 GiB. The cast shows that the sum cannot overflow, so one comparison remains.
    let offset = offset as u32 as usize;
    text.get(offset..offset + N)?.try_into().ok()
}

/// The byte at `offset`, or NUL past the end. No valid token contains NUL.
#[inline]
pub(super) fn peek(text: &[u8], offset: usize) -> u8 {
    text.get(offset).copied().unwrap_or(0)
}

#[inline]
pub(crate) fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// The next non-whitespace byte and its offset.
#[inline]
pub(super) fn skip_whitespace(text: &[u8], mut offset: usize) -> (u8, usize) {
    loop {
        let byte = peek(text, offset);
        if byte > b' ' || !is_whitespace(byte) {
            return (byte, offset);
        }
        offset += 1;
    }
}

/// The first non-whitespace byte after `separator` and its offset. The error is the byte and offset found instead
/// of `separator`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn skip_separator(text: &[u8], offset: usize, separator: u8) -> Result<(u8, usize), (u8, usize)> {
    // Fast path: no whitespace before the separator, and at most one space after it.
    match get_window(text, offset) {
        Some(&[first, next, _]) if first == separator && next > b' ' => Ok((next, offset + 1)),
        Some(&[first, b' ', next]) if first == separator && next > b' ' => Ok((next, offset + 2)),
        _ => match skip_whitespace(text, offset) {
            (found, offset) if found == separator => Ok(skip_whitespace(text, offset + 1)),
            other => Err(other),
        },
    }
}

/// The part of a member before its value.
pub(super) struct MemberHead {
    /// The offset of the closing quote of the key.
    pub key_end: usize,
    pub key_is_escaped: bool,
    pub value_start: usize,
    pub first_value_byte: u8,
}

/// Scans the rest of a key, whose first special byte is at offset `special`, and the colon after it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn scan_member_head(text: &[u8], special: usize) -> ScanResult<MemberHead> {
    if let Some((distance, first_value_byte)) = get_window(text, special).and_then(match_colon) {
        return Ok(MemberHead {
            key_end: special,
            key_is_escaped: false,
            value_start: special + distance,
            first_value_byte,
        });
    }
    std::hint::cold_path();
    let end = scan_string(text, special)?;
    let (first_value_byte, value_start) =
        skip_separator(text, end, b':').map_err(|(_, other)| SyntaxKind::ExpectedColon.at_offset(text, other))?;
    Ok(MemberHead { key_end: end - 1, key_is_escaped: end > special + 1, value_start, first_value_byte })
}

/// Matches a key's closing quote, a colon and at most one space. Returns their length and the next byte.
#[cfg_attr(not(debug_assertions), inline(always))]
fn match_colon(&[quote, colon, next, last]: &[u8; 4]) -> Option<(usize, u8)> {
    match u16::from_le_bytes([quote, colon]) == u16::from_le_bytes(*b"\":") {
        true if next > b' ' => Some((2, next)),
        true if next == b' ' && last > b' ' => Some((3, last)),
        _ => None,
    }
}

/// A mask with one bit set for each special byte in `window`: a quote, a backslash or a control character.
#[inline]
pub(super) fn special_byte_mask(window: &[u8; LANES]) -> u32 {
    let bytes = u8x16::from_array(*window);
    // XOR with 2 maps `"` to 0x20 and keeps control characters below 0x20, so one comparison matches both.
    let flipped = bytes ^ u8x16::splat(2);
    (flipped.min(u8x16::splat(b'"' ^ 2)).simd_eq(flipped) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
}

/// The offset of the first special byte from `offset`, or the text's length.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn find_special_byte(text: &[u8], mut offset: usize) -> usize {
    while let Some(window) = get_window(text, offset) {
        let found = special_byte_mask(window);
        if found != 0 {
            return offset + found.trailing_zeros() as usize;
        }
        offset += LANES;
    }
    offset + compute_tail_mask(text, offset).trailing_zeros() as usize
}

/// Like [`special_byte_mask`], for the fewer than [`LANES`] bytes from `offset`. The end of `text` has a bit too.
#[inline]
pub(super) fn compute_tail_mask(text: &[u8], offset: usize) -> u32 {
    let remaining = text.len() - offset;
    let found = match text.last_chunk() {
        Some(window) => special_byte_mask(window) >> (LANES - remaining),
        None => special_byte_mask_padded(&text[offset..]),
    };
    found | 1 << remaining
}

#[cold]
fn special_byte_mask_padded(text: &[u8]) -> u32 {
    let mut window = [0; LANES];
    window[..text.len()].copy_from_slice(text);
    special_byte_mask(&window)
}

/// The end of the string whose first special byte is at offset `special`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn scan_string(text: &[u8], special: usize) -> ScanResult<usize> {
    if peek(text, special) == b'"' { Ok(special + 1) } else { scan_escaped_string(text, special) }
}

#[inline(never)]
fn scan_escaped_string(text: &[u8], mut offset: usize) -> ScanResult<usize> {
    loop {
        match peek(text, offset) {
            b'"' => return Ok(offset + 1),
            b'\\' => {
                offset = scan_escape(text, offset)?;
                // Escaped non-ASCII text is a sequence of `\u` escapes.
                if peek(text, offset) != b'\\' {
                    offset = skip_common_escapes(text, offset);
                }
            }
            _ => return Err(SyntaxKind::ControlCharacter.at_offset(text, offset)),
        }
    }
}

/// Like [`find_special_byte`], but may skip the escapes `\n`, `\t` and `\"`, which source code has on every line.
/// `offset` must not be inside an escape.
#[inline]
fn skip_common_escapes(text: &[u8], mut offset: usize) -> usize {
    // 1 if the byte before `offset` starts an escape.
    let mut carry = 0;
    while let Some(window) = text.get(offset..).and_then(<[u8]>::first_chunk::<{ LANES + 1 }>) {
        let ([bytes @ .., _], [_, next @ ..]) = (window, window);
        let is_next = |byte| u8x16::from_array(*next).simd_eq(u8x16::splat(byte));
        let is_backslash = u8x16::from_array(*bytes).simd_eq(u8x16::splat(b'\\'));
        // The first backslash of `\\` is not in this mask, so the scan stops before the second.
        let escapes = (is_backslash & (is_next(b'n') | is_next(b't') | is_next(b'"'))).to_bitmask();
        let found = special_byte_mask(bytes) & !(escapes | escapes << 1 | carry);
        if found != 0 {
            return offset + found.trailing_zeros() as usize;
        }
        (offset, carry) = (offset + LANES, escapes >> (LANES - 1));
    }
    find_special_byte(text, offset + carry as usize)
}

#[inline]
fn scan_escape(text: &[u8], backslash: usize) -> ScanResult<usize> {
    match peek(text, backslash + 1) {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(backslash + 2),
        // An unpaired surrogate is valid JSON grammar, so any four hex digits are accepted.
        b'u' => match (backslash + 2..backslash + 6).find(|&offset| !is_hex(peek(text, offset))) {
            None => Ok(backslash + 6),
            Some(offset) => Err(SyntaxKind::InvalidEscape.at_offset(text, offset)),
        },
        _ => Err(SyntaxKind::InvalidEscape.at_offset(text, backslash + 1)),
    }
}

#[inline]
fn is_hex(byte: u8) -> bool {
    char::from(byte).is_ascii_hexdigit()
}

/// The end of the number, `true`, `false` or `null` that starts at `offset`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn scan_literal(text: &[u8], offset: usize) -> ScanResult<usize> {
    match peek(text, offset) {
        b't' => scan_keyword(text, offset, b"true"),
        b'f' => scan_keyword(text, offset, b"false"),
        b'n' => scan_keyword(text, offset, b"null"),
        b'-' | b'0'..=b'9' => scan_number(text, offset),
        _ => Err(invalid_value_error(text, offset, SyntaxKind::ExpectedValue)),
    }
}

#[inline]
fn scan_keyword<const N: usize>(text: &[u8], offset: usize, word: &[u8; N]) -> ScanResult<usize> {
    match &text[offset..] {
        rest if rest.starts_with(word) => Ok(offset + N),
        rest if word.starts_with(rest) => Err(SyntaxKind::UnexpectedEnd.at_offset(text, text.len())),
        _ => Err(invalid_value_error(text, offset, SyntaxKind::ExpectedValue)),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn scan_number(text: &[u8], start: usize) -> ScanResult<usize> {
    let mut offset = start + usize::from(text[start] == b'-');
    offset = if peek(text, offset) == b'0' { offset + 1 } else { scan_digits(text, offset)? };
    if peek(text, offset) == b'.' {
        offset = scan_digits(text, offset + 1)?;
    }
    if matches!(peek(text, offset), b'e' | b'E') {
        offset = scan_digits(text, offset + 1 + usize::from(matches!(peek(text, offset + 1), b'+' | b'-')))?;
    }
    Ok(offset)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn scan_digits(text: &[u8], start: usize) -> ScanResult<usize> {
    let mut offset = start;
    if let Some(window) = get_window(text, start) {
        let values = u8x16::from_array(*window) - u8x16::splat(b'0');
        offset += values.min(u8x16::splat(9)).simd_eq(values).to_bitmask().trailing_ones() as usize;
    }
    while peek(text, offset).is_ascii_digit() {
        offset += 1;
    }
    if offset == start { Err(invalid_value_error(text, offset, SyntaxKind::InvalidNumber)) } else { Ok(offset) }
}

/// The error for an invalid value: `NonFinite` for any form of NaN or infinity, and `default_kind` otherwise.
#[cold]
fn invalid_value_error(text: &[u8], offset: usize, default_kind: SyntaxKind) -> Box<SyntaxError> {
    let rest = text.get(offset..).unwrap_or_default();
    let word = rest.strip_prefix(b"+").unwrap_or(rest).split(|byte| !byte.is_ascii_alphabetic()).next();
    let is_word = |name: &str| word.is_some_and(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let kind = if ["nan", "inf", "infinity"].into_iter().any(is_word) { SyntaxKind::NonFinite } else { default_kind };
    kind.at_offset(text, offset)
}
