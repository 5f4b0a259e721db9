//! Decodes text whose encoding is not declared, in each encoding that it may have.

use std::borrow::Cow;

use encoding_rs::Encoding;

/// The default encodings of Windows in each region, and those of older macOS and Unix. GB18030 includes GBK.
static LEGACY_ENCODINGS: [&Encoding; 15] = [
    encoding_rs::WINDOWS_1252,
    encoding_rs::GB18030,
    encoding_rs::WINDOWS_1250,
    encoding_rs::WINDOWS_1251,
    encoding_rs::WINDOWS_1253,
    encoding_rs::WINDOWS_1254,
    encoding_rs::WINDOWS_1255,
    encoding_rs::WINDOWS_1256,
    encoding_rs::WINDOWS_1257,
    encoding_rs::WINDOWS_874,
    encoding_rs::MACINTOSH,
    encoding_rs::BIG5,
    encoding_rs::SHIFT_JIS,
    encoding_rs::EUC_JP,
    encoding_rs::EUC_KR,
];

/// The legacy encodings in which `text` can be written, and has other bytes than in UTF-8.
pub(super) fn list_legacy_encodings(text: &str) -> Vec<&'static Encoding> {
    let can_encode = |encoding: &&'static Encoding| !text.is_ascii() && !encoding.encode(text).2;
    LEGACY_ENCODINGS.iter().copied().filter(can_encode).collect()
}

/// `bytes` decoded by their byte-order mark, or else as UTF-8. Then as UTF-16 if they have a NUL and no such mark, and
/// in each of `legacy` if they are not valid UTF-8.
pub(super) fn list_decodings<'b>(bytes: &'b [u8], legacy: &[&'static Encoding]) -> impl Iterator<Item = Cow<'b, str>> {
    let (declared, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_undeclared = encoding == encoding_rs::UTF_8;
    let may_be_utf16 = is_undeclared && memchr::memchr(0, bytes).is_some();
    let utf16 = [encoding_rs::UTF_16LE, encoding_rs::UTF_16BE].into_iter().filter(move |_| may_be_utf16);
    let others = utf16.chain(legacy.iter().copied().filter(move |_| is_undeclared && is_malformed));
    std::iter::once(declared).chain(others.map(|encoding| encoding.decode_without_bom_handling(bytes).0))
}
