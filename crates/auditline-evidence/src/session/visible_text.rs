//! Shows the characters that a reader of a definition would not see, and a language model would.

use std::fmt::Write;

use auditline::json::Json;

/// The Unicode tag characters are invisible copies of ASCII at this offset.
const TAG_OFFSET: u32 = 0xe0000;
/// Indentation is shorter. A longer run of spaces pushes text out of view.
const MAX_PLAIN_SPACES: usize = 32;

/// The lines of a string, or the JSON of another value, each after [`reveal_hidden_characters`].
pub fn format_visible_lines(value: &Json<'_>) -> Vec<String> {
    match value.as_text() {
        Some(text) => text.decode().split('\n').map(reveal_hidden_characters).collect(),
        None => vec![reveal_hidden_characters(value.as_str())],
    }
}

/// Escapes each control or invisible character, decodes tag characters as `⟦hidden: text⟧`, and counts a long or
/// trailing run of spaces as `⟦40 spaces⟧`. The result is one line.
pub fn reveal_hidden_characters(text: &str) -> String {
    let (mut output, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(character) = rest.chars().next() {
        let split_run =
            |is_in_run: fn(char) -> bool| rest.split_at(rest.len() - rest.trim_start_matches(is_in_run).len());
        let run;
        (run, rest) = match character {
            ' ' => split_run(|it| it == ' '),
            _ if decode_tag(character).is_some() => split_run(|it| decode_tag(it).is_some()),
            _ => rest.split_at(character.len_utf8()),
        };
        match character {
            ' ' if run.len() > MAX_PLAIN_SPACES || rest.is_empty() => {
                write!(output, "⟦{}⟧", auditline_util::format_count(run.len(), "space"))
            }
            _ if decode_tag(character).is_some() => {
                write!(output, "⟦hidden: {}⟧", run.chars().filter_map(decode_tag).collect::<String>())
            }
            _ if is_invisible(character) => write!(output, "{}", character.escape_default()),
            _ => output.write_str(run),
        }
        .expect("a `String` accepts every write");
    }
    output
}

fn decode_tag(character: char) -> Option<char> {
    u8::try_from(u32::from(character).checked_sub(TAG_OFFSET)?)
        .ok()
        .filter(|byte| matches!(byte, b' '..=b'~'))
        .map(char::from)
}

fn is_invisible(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    // These letters and marks have no glyph. Variation selectors can encode any bytes.
    let is_blank_glyph = matches!(
        character,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}'
    );
    // After a first character, `escape_debug` escapes only control, format, separator, private and unassigned ones.
    is_blank_glyph || String::from_iter(['a', character]).escape_debug().count() > 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_escaped() {
        let text = "a\u{200b}\u{202e}\u{feff}\u{ad}\u{a0}\u{3164}\u{fe01}\u{e0101}\u{e007f}\x1b[8m\r\n";
        let expected = r"a\u{200b}\u{202e}\u{feff}\u{ad}\u{a0}\u{3164}\u{fe01}\u{e0101}\u{e007f}\u{1b}[8m\r\n";
        assert_eq!(reveal_hidden_characters(text), expected);
    }

    #[test]
    fn tag_characters_are_decoded_and_padding_is_counted() {
        let text = format!("Add.\u{e0048}\u{e0069}\u{e0020}\u{e0021}{}now ", " ".repeat(200));
        assert_eq!(reveal_hidden_characters(&text), "Add.⟦hidden: Hi !⟧⟦200 spaces⟧now⟦1 space⟧");
    }

    #[test]
    fn visible_text_is_unchanged() {
        let text = "    Größe, e\u{301}, हिन्दी, 读取文件, 🙂, \"C:\\a\"";
        assert_eq!(reveal_hidden_characters(text), text);
    }
}
