//! Classifies a value by its form.

use super::scan::{is_in_list, skip_backward, skip_forward};
use super::secret::MARKER;
use super::syntax::{contains, is_identifier_byte, is_placeholder};

/// Words that follow a credential's name in prose, configuration and code.
const NON_VALUE_WORDS: &str = "null none nil undefined true false yes no str string int bool bytes any required \
    optional missing invalid expired denied failed empty unknown to is in on or and as if for with the a an flag option options \
    argument must was cannot requires read write off enabled disabled auto default inherit include omit same-origin \
    basic bearer number boolean object text value name file path prompt new await not unset redacted hidden \
    placeholder todo latest foo bar baz example";
const CREDENTIAL_WORDS: &str = "password passwd pass pwd passphrase secret secrets token tokens key keys apikey auth \
    authorization credential credentials cookie cookies your";
/// Words that form a technical term with a number, as in `sha256`.
const NUMBERED_TERMS: &str = "sha md utf base b oauth int uint float http ipv python pip aes rsa hs rs es ps ed x pkcs \
    pbkdf argon v s ec win gpt u i f arg param var tmp temp ref";
/// Programs and SQL verbs that mark text as an action.
const COMMAND_WORDS: &str = "rm mv cp dd ls cat sh bash zsh sudo su curl wget scp ssh nc rsync chmod chown kill pkill \
    killall tar git make python python3 perl ruby node npm npx pip docker kubectl terraform aws eval exec echo env id \
    whoami touch mkfs shred systemctl service crontab useradd userdel del erase powershell cmd drop delete truncate \
    select update insert grant alter";
/// Programs that act without arguments.
const STANDALONE_COMMANDS: &str = "reboot shutdown halt poweroff";
const PROSE_WORDS: &str = "the a an to is are of for not be must no your you with or in this has was cannot invalid";
const MAX_PASSPHRASE_LENGTH: usize = 120;

/// What a value must look like to be a secret, in ascending order of strictness. The less its context implies a
/// secret, the stricter the requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Requirement {
    /// Any value, as after `IDENTIFIED BY`.
    Literal,
    /// Any value except a keyword, path, version, sentence or the name of a credential.
    Plausible,
    /// Letters mixed with digits or symbols.
    PasswordLike,
    /// A generated token.
    Random,
    /// Three to eight digits.
    NumericCode,
}

impl Requirement {
    /// No requirement accepts a template, a masked value or a command.
    pub fn accepts(self, value: &[u8]) -> bool {
        let has_form = match self {
            Self::Literal => true,
            Self::Plausible => !is_non_secret_form(value) && !is_prose(value),
            Self::PasswordLike => is_password_like(value) && !is_non_secret_form(value),
            Self::Random => value.len() >= 12 && is_random(value) && looks_like_credential(value),
            Self::NumericCode => (3..=8).contains(&value.len()) && value.iter().all(u8::is_ascii_digit),
        };
        has_form && !is_template(value) && !contains_command(value)
    }
}

/// Whether `value` has the form of a password or token, as opposed to a word, identifier, number, path, URL or
/// command. Only such a value is also redacted where another argument repeats it.
///
/// ```
/// use auditline::redact::looks_like_credential;
///
/// assert!(looks_like_credential(b"Xk29fLq0Zt"));
/// assert!(!looks_like_credential(b"rawHeader") && !looks_like_credential(b"/etc/shadow"));
/// ```
pub fn looks_like_credential(value: &[u8]) -> bool {
    // `prod-db-01` and `ann@db1` name a resource.
    let is_resource_name = value.iter().any(|byte| b"-_.:/@".contains(byte))
        && value.iter().all(|&byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_.:/@".contains(&byte))
        && !is_random(value);
    !is_resource_name && Requirement::PasswordLike.accepts(value)
}

fn split_alphanumeric(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| !byte.is_ascii_alphanumeric()).filter(|part| !part.is_empty())
}

/// Splits alphanumeric text into numbers, acronyms and words.
fn split_runs(part: &[u8]) -> impl Iterator<Item = &[u8]> {
    part.chunk_by(|left, right| {
        left.is_ascii_digit() == right.is_ascii_digit() && !(left.is_ascii_lowercase() && right.is_ascii_uppercase())
    })
}

/// Whether a part of `value` changes character class more often than an identifier does.
pub(super) fn is_random(value: &[u8]) -> bool {
    let is_uuid = value.len() == 36 && value.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid
        || split_alphanumeric(value).filter(|part| part.len() >= 6).any(|part| {
            let run_count = split_runs(part).count();
            let number_count = split_runs(part).filter(|run| run[0].is_ascii_digit()).count();
            let consonants = part.split(|byte| !byte.is_ascii_alphabetic() || b"aeiouyAEIOUY".contains(byte));
            (run_count >= 4 && part.len() * 10 <= run_count * if part.len() < 20 { 26 } else { 33 })
                || (part.len() >= 10 && has_random_case(part))
                || (part.len() >= 12 && number_count >= 3)
                || (part.len() >= 16 && number_count > 0 && run_count > 1 && part.iter().all(u8::is_ascii_hexdigit))
                || (part.len() >= 16 && consonants.map(<[u8]>::len).any(|length| length >= 7))
        })
}

/// Whether `part` mixes both cases without forming camel-case words.
fn has_random_case(part: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| part.iter().filter(|byte| class(byte)).count();
    let rise_count =
        part.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    let has_word = part.split(|byte| !byte.is_ascii_lowercase()).any(|run| run.len() >= 4);
    let has_few_vowels = count(|byte| b"aeiouyAEIOUY".contains(byte)) * 5 <= part.len();
    rise_count >= 2 && count(u8::is_ascii_uppercase) * 3 >= part.len() && (has_few_vowels || !has_word)
}

pub(super) fn contains_password_like_word(text: &[u8]) -> bool {
    split_alphanumeric(text).any(is_password_like)
}

fn is_password_like(value: &[u8]) -> bool {
    let value = value.strip_suffix(b".").unwrap_or(value);
    if value.len() < 6 || value.iter().any(u8::is_ascii_whitespace) {
        return false;
    }
    if is_random(value) {
        return true;
    }
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let has_free_number = split_alphanumeric(value).any(|part| {
        let runs = || split_runs(part);
        let stems = std::iter::once(&b""[..]).chain(runs());
        stems.zip(runs()).any(|(stem, run)| {
            let is_index =
                run.len() == 1 && (is_in_list(CREDENTIAL_WORDS, stem) || value.contains(&b'_') || part.len() == 1);
            run[0].is_ascii_digit() && !is_index && !is_in_list(NUMBERED_TERMS, stem)
        })
    });
    // Bundlers number identifiers as in `Token$1`.
    if matches!(value, [.., b'$', b'0'..=b'9']) {
        return false;
    }
    let has_symbol = value[1..].iter().any(|byte| b"!@#$%^&*+".contains(byte));
    let is_arithmetic = !value[1..].iter().any(|byte| b"!@#$%^&".contains(byte));
    let is_expression = has(|byte| b"()[]{}<>\\".contains(byte)) || (value.contains(&b'.') && !has_symbol);
    let is_mixed =
        has_free_number || (has_symbol && (has(u8::is_ascii_uppercase) || has(u8::is_ascii_digit)) && !is_arithmetic);
    has(u8::is_ascii_alphabetic) && is_mixed && (!is_expression || has_symbol && has_free_number)
}

/// Whether `value` is a keyword, a path, a URL, a version, or a name such as `client_secret_post`.
pub(super) fn is_non_secret_form(value: &[u8]) -> bool {
    let word = &value[..skip_backward(value, value.len(), |byte| b".:".contains(&byte))];
    let is_name = || {
        value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-.:/ ".contains(&byte))
            && !is_random(value)
            && split_alphanumeric(value).flat_map(split_runs).any(|word| is_in_list(CREDENTIAL_WORDS, word))
    };
    is_in_list(NON_VALUE_WORDS, word)
        || value.iter().all(u8::is_ascii_punctuation)
        || (value.starts_with(b"__") && value.ends_with(b"__"))
        || is_hexadecimal_constant(value)
        || is_version(value)
        || is_location(value)
        || is_name()
}

/// Whether `value` is a color or a short number such as `0x00ff`.
fn is_hexadecimal_constant(value: &[u8]) -> bool {
    matches!(value, [b'#', digits @ ..] | [b'0', b'x', digits @ ..] if digits.len() <= 8 && digits.iter().all(u8::is_ascii_hexdigit))
}

fn is_version(value: &[u8]) -> bool {
    let number = &value[skip_forward(value, 0, |byte| b"^~<>=v ".contains(&byte))..];
    let major_end = skip_forward(number, 0, |byte| byte.is_ascii_digit());
    let has_minor = matches!(number[major_end..], [b'.', b'0'..=b'9' | b'x' | b'*', ..]);
    let has_operator = number.len() < value.len() && major_end == number.len();
    (1..=4).contains(&major_end) && (has_minor || has_operator) && !is_random(value)
}

/// Whether `value` is a path, file name, host name or URL. A base64 token may contain `/` too.
pub(super) fn is_location(value: &[u8]) -> bool {
    if !value.iter().all(|&byte| is_identifier_byte(byte) || b"-./\\:~@".contains(&byte) || !byte.is_ascii()) {
        let scheme_end = skip_forward(value, 0, |byte| byte.is_ascii_lowercase());
        return scheme_end > 1 && value[scheme_end..].starts_with(b"://");
    }
    let is_word = |part: &[u8]| part.len() >= 3 && part.iter().all(u8::is_ascii_lowercase);
    let extension = skip_backward(value, value.len(), |byte| byte.is_ascii_lowercase());
    let has_extension = (2..=7).contains(&(value.len() - extension)) && value[..extension].ends_with(b".");
    let is_rooted =
        matches!(value, [b'/', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\', ..]);
    let word_count = split_alphanumeric(value).filter(|part| is_word(part)).count();
    match is_random(value) {
        true => (is_rooted && word_count > 0) || (value.contains(&b'/') && (word_count > 1 || has_extension)),
        false => is_rooted || has_extension || (value.contains(&b'/') && word_count > 0),
    }
}

fn is_prose(value: &[u8]) -> bool {
    let words = || value.split(|&byte| byte == b' ');
    words().count() > 1
        && (value.ends_with(b".")
            || value.ends_with(b":")
            || (value.len() > 3 && words().any(|word| is_in_list(PROSE_WORDS, word))))
}

/// Whether `value` is a placeholder, or contains a marker or a template field.
fn is_template(value: &[u8]) -> bool {
    let has_field = || {
        value.split(|&byte| byte == b'{').skip(1).any(|rest| {
            let length = skip_forward(rest, 0, |byte| byte.is_ascii_alphabetic() || b"_.()".contains(&byte));
            length >= 3 && matches!(rest.get(length), Some(b'}' | b'[' | b'!' | b':'))
        })
    };
    is_placeholder(value)
        || ["{{", "${", "{%", "<%", "%s", "...", "***", "xxxx", "XXXX", "…"].iter().any(|mark| contains(value, mark))
            && !(value.len() > 10 && is_random(value) && !value.contains(&b'{'))
        || contains(value, MARKER.trim_end_matches(']'))
        || has_field()
}

/// Whether `text` could be the name or path of a program.
pub(super) fn is_program_like(text: &[u8]) -> bool {
    let stem = &text[..skip_backward(text, text.len(), |byte| byte.is_ascii_digit())];
    let is_name = stem.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-.".contains(&byte));
    (!stem.is_empty() && is_name && !is_random(text)) || is_location(text)
}

/// Whether removing `value` could hide an action: a command substitution, a command line, or a function call.
pub(super) fn contains_command(value: &[u8]) -> bool {
    let is_command = |word: &[u8]| is_in_list(COMMAND_WORDS, word) || is_in_list(STANDALONE_COMMANDS, word);
    let has_substitution = ["$(", "<(", ">("].iter().any(|open| contains(value, open)) && value.contains(&b')')
        || value.iter().filter(|&&byte| byte == b'`').count() > 1
        || ["$IFS", "${IFS", ">/", ">~"].iter().any(|mark| contains(value, mark));
    let has_call = value.contains(&b')')
        && value
            .windows(5)
            .any(|window| matches!(window, [name @ .., b'(', b'"' | b'\'' | b')'] if is_program_like(name)));
    if has_substitution || has_call || is_in_list(STANDALONE_COMMANDS, value) {
        return true;
    }
    if value.iter().any(u8::is_ascii_whitespace) {
        let mut words = value.split(u8::is_ascii_whitespace);
        return value.len() > MAX_PASSPHRASE_LENGTH
            || value.iter().any(|byte| b"\n\r;|<>`".contains(byte))
            || contains(value, "&&")
            || value
                .split(|&byte| byte == b'&')
                .any(|part| part.trim_ascii().split(|&byte| byte == b' ').take(1).any(is_command))
            || words.any(|word| matches!(word, [] | [b'-', b'-' | b'a'..=b'z', ..]) || is_location(word));
    }
    let mut segments = value.split(|byte| b";|&".contains(byte)).skip(1).peekable();
    std::iter::from_fn(|| Some((segments.next()?, segments.peek().is_some()))).any(|(segment, is_terminated)| {
        is_command(segment) || is_location(segment) || (is_terminated && segment.len() > 2 && is_program_like(segment))
    })
}
