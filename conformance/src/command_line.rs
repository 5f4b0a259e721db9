//! A command that the user gives as one string, and the quoting rules of each platform.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Debug)]
pub struct CommandLine {
    program: OsString,
    arguments: Vec<OsString>,
}

impl CommandLine {
    pub fn new<A: Into<OsString>>(program: impl Into<OsString>, arguments: impl IntoIterator<Item = A>) -> Self {
        Self { program: program.into(), arguments: arguments.into_iter().map(Into::into).collect() }
    }

    /// Uses `text` as a path if that file exists, and otherwise splits it by the platform's quoting rules.
    pub fn parse(text: impl Into<OsString>) -> Result<Self> {
        let text = text.into();
        let path = Path::new(&text);
        if path.is_file() {
            // Without the dot, a bare name would be looked up in PATH.
            let is_bare = path.components().count() == 1;
            let program = if is_bare { Path::new(".").join(path).into() } else { text };
            return Ok(Self { program, arguments: Vec::new() });
        }
        let text = text.to_str().with_context(|| format!("there is no file {text:?}"))?;
        let words =
            if cfg!(windows) { split_windows_words(text) } else { shell_words::split(text).map_err(Into::into) };
        let words = words.with_context(|| format!("cannot split the command {text:?}"))?;
        let Some((program, arguments)) = words.split_first() else { bail!("the command is empty") };
        Ok(Self::new(program, arguments))
    }
}

impl From<&CommandLine> for Command {
    fn from(line: &CommandLine) -> Self {
        let mut command = auditline_util::create_command(&line.program);
        command.args(&line.arguments);
        command
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        formatter.write_str(&join_words(words.map(|word| word.to_string_lossy())))
    }
}

/// Quotes `words` for a POSIX shell, or on Windows for PowerShell. [`CommandLine::parse`] reads the result.
pub fn join_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    if cfg!(windows) {
        Vec::from_iter(words.into_iter().map(|word| quote_windows_word(word.as_ref()))).join(" ")
    } else {
        shell_words::join(words)
    }
}

/// Prefers double quotes, which `cmd.exe` also reads, unless either shell would expand something inside them.
fn quote_windows_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || r"-_./\:=+".contains(it)) {
        word.to_owned()
    } else if word.contains(['"', '$', '`', '%']) || word.ends_with('\\') {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        format!("\"{word}\"")
    }
}

/// Splits as the Microsoft C runtime does, where a backslash is literal unless it precedes a double quote. A word may
/// also start with a single-quoted string, as in PowerShell. Any other single quote is literal, as in `C:\O'Neil`.
fn split_windows_words(text: &str) -> Result<Vec<String>> {
    let (mut characters, mut words) = (text.chars().peekable(), Vec::new());
    loop {
        while characters.next_if(char::is_ascii_whitespace).is_some() {}
        if characters.peek().is_none() {
            return Ok(words);
        }
        let (mut word, mut open_quote) = (String::new(), characters.next_if_eq(&'\''));
        while let Some(character) = characters.next_if(|it| open_quote.is_some() || !it.is_ascii_whitespace()) {
            match character {
                _ if open_quote == Some(character) => match characters.next_if_eq(&character) {
                    Some(doubled_quote) => word.push(doubled_quote),
                    None => open_quote = None,
                },
                _ if open_quote == Some('\'') => word.push(character),
                '"' => open_quote = Some('"'),
                '\\' => {
                    let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&'\\')).count();
                    let precedes_quote = characters.peek() == Some(&'"');
                    word.extend(std::iter::repeat_n('\\', if precedes_quote { count / 2 } else { count }));
                    word.extend(characters.next_if(|_| precedes_quote && count % 2 == 1));
                }
                _ => word.push(character),
            }
        }
        ensure!(open_quote.is_none(), "missing closing quote");
        words.push(word);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_command_keeps_its_backslashes() {
        let cases: &[(&str, &[&str])] = &[
            (r"python tools\writer.py", &["python", r"tools\writer.py"]),
            (r#" "C:\Program Files\node.exe"  \\host\share\ "#, &[r"C:\Program Files\node.exe", r"\\host\share\"]),
            (r"py C:\O'Neil\w.py 'a b\' 'it''s' ''", &["py", r"C:\O'Neil\w.py", r"a b\", "it's", ""]),
            (r#"a\\\"b a\\\\"b c" --name="x y" "a""b" """#, &[r#"a\"b"#, r"a\\b c", "--name=x y", r#"a"b"#, ""]),
        ];
        for (text, expected) in cases {
            assert_eq!(split_windows_words(text).unwrap(), *expected, "{text}");
        }
        for text in [r#"py "a b"#, "py 'a b", r#"py "a\""#] {
            assert_eq!(split_windows_words(text).unwrap_err().to_string(), "missing closing quote");
        }
    }

    #[test]
    fn windows_word_is_quoted_so_that_no_shell_expands_it() {
        for (word, expected) in [
            (r"tools\writer.py", r"tools\writer.py"),
            (r"python tools\writer.py", r#""python tools\writer.py""#),
            ("a&b's", r#""a&b's""#),
            ("", r#""""#),
            (r#""a b" it's"#, r#"'"a b" it''s'"#),
            ("$HOME", "'$HOME'"),
            (r"a b\", r"'a b\'"),
        ] {
            assert_eq!(quote_windows_word(word), expected);
            assert_eq!(split_windows_words(expected).unwrap(), [word]);
        }
    }
}
