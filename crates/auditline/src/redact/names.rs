//! Classifies keys, variable names and option names as credential names.
//!
//! A name is split into words, so `accessToken` and `DB_PASSWORD` match while `tokenizer`, `max_tokens` and
//! `password_file` do not.

use super::scan::{WordList, is_in_list};
use super::values::Requirement;

static DOCUMENTED_KEYS: WordList = WordList::new("password secret token authorization api_key");

static PASSWORD_SUFFIXES: WordList = WordList::new(
    "password passwords passwd passwort passphrase passcode secret apikey apikeys \
    privatekey privkey secretkey accesskey authtoken storepass keypass requirepass sshpass masterauth rootpw bindpw \
    jsessionid phpsessid 密码 密钥",
);
static GENERIC_SUFFIXES: WordList = WordList::new("secrets authorization credential credentials");
/// Suffixes that match only in the last word of a name.
static LAST_WORD_SUFFIXES: WordList = WordList::new("token pwd cookie");
/// Whole words that match only as the last word of a name.
static LAST_WORDS: WordList = WordList::new("auth oauth basicauth cookies bearer");
/// Words that match when followed by `key`, `keys`, `token`, `tokens` or `pass`.
static QUALIFIERS: WordList = WordList::new(
    "api access secret private priv signing encryption decryption master license auth oauth \
    account session client ssh app application subscription refresh bearer shared hmac admin service consumer \
    db database smtp mail user proxy root ftp mysql redis openai anthropic stripe deploy preshared webhook jwt gpg",
);
/// Words before `token` that denote a text token, a cursor or another non-secret.
static NON_SECRET_TOKEN_QUALIFIERS: WordList = WordList::new(
    "page next prev previous continuation pagination cursor progress sync resume \
    cancellation idempotency max min per first last start end stop eos bos pad unk sep cls mask special key",
);
/// Words before `key` that denote an identifier.
static NON_SECRET_KEY_QUALIFIERS: WordList = WordList::new(
    "public pub publishable primary foreign sort cache partition idempotency object \
    s row hash range issue project lookup unique group routing dedup map index file item record host site parent \
    node entity event message resource query trace websocket",
);
/// Last words that denote metadata about a credential instead of its value.
static METADATA_WORDS: WordList = WordList::new(
    "id ids name names arn ref path file filename dir url uri endpoint type kind format method \
    mode scheme provider source store manager env var field column label prompt hint policy length len size \
    count limit min max ttl timeout expiry expires expiration at date time days seconds age version status \
    enabled required set reset changed strength error server scope scopes santa interval algorithm alg regex re \
    pattern prefix stdin encoding class fingerprint link button page",
);
/// Trailing words that are ignored.
static IGNORED_WORDS: WordList = WordList::new(
    "value val string str text plain raw header b64 base64 hex pem data prod dev production \
    staging confirm confirmation again repeat new old current openai anthropic",
);
/// Last words of a name whose value is a secret only if it is a generated token.
static SESSION_WORDS: WordList = WordList::new("sess session sessionid sessid sid");

/// Only this many trailing bytes of a name are classified.
pub(super) const MAX_NAME_LENGTH: usize = 96;

/// How strongly a name implies that its value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameClass {
    /// `password`, `client_secret`, `api_key`.
    Password,
    /// `token`, `auth`, `credentials`, which source code also uses for other things.
    Generic,
    /// `password_for_staging`: the credential word is not the last.
    Partial,
    /// `acme_key`, `session`, which often hold an identifier.
    Ambiguous,
    /// `pin`, `otp`, `cvv`.
    Code,
}

impl NameClass {
    /// Whether the name alone marks the value of a JSON member as a secret.
    pub fn is_credential(self) -> bool {
        matches!(self, Self::Password | Self::Generic)
    }

    /// The requirement for a value in configuration or on a command line.
    pub fn get_setting_requirement(self) -> Requirement {
        match self {
            Self::Password | Self::Generic => Requirement::Plausible,
            Self::Partial => Requirement::PasswordLike,
            Self::Ambiguous => Requirement::Random,
            Self::Code => Requirement::NumericCode,
        }
    }

    /// The requirement for a string literal in source code.
    pub fn get_literal_requirement(self) -> Requirement {
        if self == Self::Password { Requirement::Plausible } else { self.get_strict_requirement() }
    }

    /// The requirement for a value that may also be an identifier or a word of a sentence.
    pub fn get_strict_requirement(self) -> Requirement {
        self.get_setting_requirement().max(Requirement::PasswordLike)
    }
}

/// Whether `name` is one of the five keys whose values every writer must redact.
pub(super) fn is_documented_key(name: &[u8]) -> bool {
    DOCUMENTED_KEYS.contains(name)
}

/// Whether a value under this name is probably a credential.
pub(super) fn is_credential(name: &[u8]) -> bool {
    classify_name(name).is_some_and(NameClass::is_credential)
}

pub(super) fn classify_name(name: &[u8]) -> Option<NameClass> {
    // Irregular case, as in `seCreT`, would split a documented key into other words.
    match is_documented_key(name) {
        true => classify_words(split_name(&name.to_ascii_lowercase())),
        false => classify_words(split_name(name)),
    }
}

/// Classifies the label or selector of a form field, such as `Confirm password field` or `input[type=password]`.
pub(super) fn classify_label(label: &[u8]) -> Option<NameClass> {
    const CONTROL_WORDS: &str = "field input box textbox textfield entry area textarea control element required";
    let mut words = split_name(label);
    let last_control = words.iter().rposition(|word| is_in_list(CONTROL_WORDS, word));
    let up_to_control = last_control.map(|index| &words[..index]).filter(|before| !before.is_empty());
    if let Some(class) = up_to_control.and_then(|before| classify_words(before.to_vec())) {
        return Some(class);
    }
    words.retain(|word| !is_in_list(CONTROL_WORDS, word));
    classify_words(words)
}

fn classify_words(mut words: Vec<&[u8]>) -> Option<NameClass> {
    while words.pop_if(|word| IGNORED_WORDS.contains(word)).is_some() {}
    let (&last, earlier) = words.split_last()?;
    let before = earlier.last().copied().unwrap_or_default();
    let is_qualified = |before: &[u8], last: &[u8]| {
        is_in_list("key keys token tokens pass", last) && QUALIFIERS.contains(before) && !is_token_count(before, last)
    };
    let is_strong = |word: &&[u8]| has_suffix_in(&PASSWORD_SUFFIXES, word) || has_suffix_in(&GENERIC_SUFFIXES, word);
    let is_last = |word: &str| last.eq_ignore_ascii_case(word.as_bytes());
    Some(match () {
        () if METADATA_WORDS.contains(last) => return None,
        () if has_suffix_in(&PASSWORD_SUFFIXES, last) || is_qualified(before, last) => NameClass::Password,
        () if is_last("pwd") => NameClass::Password,
        () if is_non_secret_token(before, last) => return None,
        () if is_strong(&last) || has_suffix_in(&LAST_WORD_SUFFIXES, last) || LAST_WORDS.contains(last) => {
            NameClass::Generic
        }
        () if is_last("pass") && earlier.is_empty() => NameClass::Generic,
        () if is_in_list("pin otp totp cvv", last) || (is_last("code") && is_in_list("pin otp totp", before)) => {
            NameClass::Code
        }
        () if earlier.iter().any(is_strong) || earlier.windows(2).any(|pair| is_qualified(pair[0], pair[1])) => {
            NameClass::Partial
        }
        () if is_in_list("pw psk jwt creds", last) => NameClass::Partial,
        () if has_suffix_in(&const { WordList::new("pass") }, last) && !is_in_list("bypass compass", last) => {
            NameClass::Partial
        }
        () if is_last("key") && !NON_SECRET_KEY_QUALIFIERS.contains(before) => NameClass::Ambiguous,
        () if SESSION_WORDS.contains(last) || is_in_list("token", before) => NameClass::Ambiguous,
        () => return None,
    })
}

/// Whether `name` is an HTTP credential header, excluding names such as `token` that are common column names.
pub(super) fn is_credential_header(name: &[u8]) -> bool {
    (name.contains(&b'-') || is_in_list("authorization cookie", name)) && is_bare_name(name) && is_credential(name)
}

/// Whether `text` consists only of name bytes and is at most [`MAX_NAME_LENGTH`] long.
pub(super) fn is_bare_name(text: &[u8]) -> bool {
    text.len() <= MAX_NAME_LENGTH && text.iter().all(|&byte| is_name_byte(byte))
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.') || !byte.is_ascii()
}

fn has_suffix_in(list: &WordList, word: &[u8]) -> bool {
    (word.len().saturating_sub(16)..word.len().saturating_sub(2)).any(|start| list.contains(&word[start..]))
}

fn is_non_secret_token(before: &[u8], last: &[u8]) -> bool {
    let (joined, suffix) = last.split_at(last.len().saturating_sub("token".len()));
    suffix.eq_ignore_ascii_case(b"token")
        && NON_SECRET_TOKEN_QUALIFIERS.contains(if joined.is_empty() { before } else { joined })
}

/// `user_tokens` and `session_tokens` are language model token counts.
fn is_token_count(before: &[u8], last: &[u8]) -> bool {
    last.eq_ignore_ascii_case(b"tokens") && !is_in_list("api access auth oauth refresh bearer", before)
}

/// Splits the end of `name` into words without their trailing digits. Every non-ASCII byte counts as a lowercase
/// letter.
fn split_name(name: &[u8]) -> Vec<&[u8]> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    name[name.len().saturating_sub(MAX_NAME_LENGTH)..]
        .split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
        .flat_map(|part| part.chunk_by(|left, right| left.is_ascii_uppercase() || !right.is_ascii_uppercase()))
        .filter_map(|word| match is_in_list("b64 base64", word) {
            true => Some(word),
            false => word.iter().rposition(is_letter).map(|last| &word[..=last]),
        })
        .collect()
}
