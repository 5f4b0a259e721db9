//! An injected secret is always redacted, redaction is idempotent, and other values and commands are unchanged.
#![cfg_attr(fuzzing, no_main)]

use auditline::json::{Json, Token};
use auditline::redact;
use auditline_fuzz::{Input, tree};
use auditline_testkit::{Generator, Node, Spacing};

auditline_fuzz::target!(check_redaction);

/// Every injected secret contains this text.
const CANARY: &str = "Zq7canary";
const ALPHANUMERIC: &str = "abcxyzABCXYZ0123456789";

const DOCUMENTED_KEYS: &[&str] = &["password", "secret", "token", "authorization", "api_key"];
const OTHER_KEYS: &[&str] =
    &["passwd", "private_key", "access_token", "client_secret", "apiKey", "X-Api-Key", "cookie"];
/// Text after which a rule expects a secret.
const OPENERS: &[&str] = &[
    "",
    "password=",
    "token=\"",
    "Cookie: a=b",
    "Authorization: Basic ",
    "<secret>",
    "mysql -p'",
    "curl -u 'a:",
    "-----BEGIN PRIVATE KEY-----",
    "CREATE USER a PASSWORD '",
    "\"secret\": {\"",
    "ftp://a:",
];
const NON_SECRET_KEYS: &[&str] =
    &["max_tokens", "tokenizer", "author", "secretary", "key", "dofile_path", "password_file", "url", "", "数据"];
const NON_SECRET_TEXTS: &[&str] = &[
    "regress price mpg",
    "",
    "C:\\data\\a b.dta",
    "/project/secret/token.do",
    "https://example.com:8443/a/../b%2f.csv",
    "ssh://git@example.com/r.git",
    "write to ann@example.com, ok? #1",
    "Invalid token: expired.",
    "{\"max_tokens\": 4096}",
    "café 🙂\n",
];

fn check_redaction(input: Input<'_>) {
    let generator = &mut input.create_generator();
    let text = String::from_utf8_lossy(input.text);
    let redacted = redact::text(&text);
    assert_eq!(redact::text(&redacted), redacted, "not idempotent for {text:?}");

    check_command_is_kept(&text, generator);

    let secret = generate_secret(generator);
    check_among_non_secrets(&secret, generator);
    check_among_arbitrary_values(secret, input.parse_json().map(|json| tree::from_json(&json)), generator);
}

/// No text around a command makes redaction remove it.
fn check_command_is_kept(text: &str, generator: &mut Generator<'_>) {
    const COMMAND: &str = "scp /srv/a.csv backup:";
    let (before, after) = text.split_at(text.floor_char_boundary(generator.pick_below(text.len() + 1)));
    let (open, close) = generator.pick(&[("; ", "; "), (" && ", " | "), ("$(", ")"), ("\n\n", "\n")]);
    let line = ["echo ", before, generator.pick(OPENERS), open, COMMAND, close, after].concat();
    let redacted = redact::text(&line);
    assert!(redacted.contains(COMMAND), "{line:?} became {redacted:?}");
}

fn check_among_non_secrets(secret: &Node, generator: &mut Generator<'_>) {
    const PLACEHOLDER: &str = "<hole>";
    let mut arguments = generate_non_secret_object(generator, 2);
    tree::insert_member(&mut arguments, generator.create_member("injected", Node::raw(PLACEHOLDER)), generator);
    let spacing = generator.generate_spacing();
    let line = arguments.to_line(spacing);
    let (before, after) = line.split_once(PLACEHOLDER).unwrap();
    let line = [before, &secret.to_line(spacing), after].concat();
    let redacted = redact_and_verify(&line);
    assert!(redacted.as_str().starts_with(before) && redacted.as_str().ends_with(after), "{line} became {redacted}");
    assert!(!contains_canary(&redacted), "{line} became {redacted}");
}

fn check_among_arbitrary_values(secret: Node, given: Option<Node>, generator: &mut Generator<'_>) {
    let any = given.unwrap_or_else(|| generator.generate_value());
    let mut arguments = Node::Object(vec![generator.create_member("any", any)]);
    let key = generator.generate_key().replace(CANARY, "");
    // The fuzzer can extract the canary from comparisons, and may insert it where no rule applies.
    if !Json::parse(arguments.to_line(Spacing::Compact)).is_ok_and(|json| !contains_canary(&json)) {
        return;
    }
    tree::insert_member(&mut arguments, generator.create_member(&key, secret), generator);
    let line = arguments.to_line(generator.generate_spacing());
    let redacted = redact_and_verify(&line);
    assert!(!contains_canary(&redacted), "{line} became {redacted}");
}

/// Redacts `line`, and asserts that the result is valid JSON that a second pass does not change.
fn redact_and_verify(line: &str) -> Json<'static> {
    let redacted = redact::json(&Json::parse(line).unwrap()).to_string();
    let redacted = Json::parse(redacted.clone()).unwrap_or_else(|error| panic!("{error}: {line} became {redacted}"));
    assert_eq!(redact::json(&redacted), redacted, "not idempotent for {line}");
    assert_eq!(redact::find(&redacted), [], "in {redacted}");
    redacted
}

/// Whether a decoded string, or JSON embedded in one, contains [`CANARY`].
fn contains_canary(json: &Json<'_>) -> bool {
    json.tokens().any(|(_, token)| match token {
        Token::Key(text) | Token::String(text) => {
            let text = text.decode();
            text.contains(CANARY) || Json::parse_allowing_repeated_keys(&*text).is_ok_and(|json| contains_canary(&json))
        }
        _ => false,
    })
}

/// Generates a value with a secret in one of the forms that `docs/format.md` lists.
fn generate_secret(generator: &mut Generator<'_>) -> Node {
    let word = [&generator.generate_word(ALPHANUMERIC, 4), CANARY, &generator.generate_word(ALPHANUMERIC, 4)].concat();
    let mut secret = match generator.pick_below(6) {
        0 | 1 => generate_secret_member(&word, generator),
        2 => {
            let name = generator.pick(&["Authorization", "X-Api-Key", "--password"]);
            Node::Array(vec![encode_string(name, generator), encode_string(&format!("Bearer {word}"), generator)])
        }
        3 => encode_string(&generate_secret_url(&word, generator), generator),
        _ => encode_string(&generate_secret_text(&word, generator), generator),
    };
    for _ in 0..generator.pick_below(3) {
        secret = encode_string(&Node::Array(vec![secret]).to_line(generator.generate_spacing()), generator);
    }
    secret
}

fn generate_secret_member(word: &str, generator: &mut Generator<'_>) -> Node {
    let key = if generator.is_one_in(2) {
        generator.pick(OTHER_KEYS).to_owned()
    } else {
        let letters = generator.pick(DOCUMENTED_KEYS).chars();
        letters.map(|letter| if generator.is_one_in(3) { letter.to_ascii_uppercase() } else { letter }).collect()
    };
    let text = encode_string(&[&generator.generate_text(), word].concat(), generator);
    let value = match generator.pick_below(3) {
        0 => text,
        1 => Node::Array(vec![generator.generate_value(), text]),
        _ => Node::Object(vec![generator.create_member(word, text)]),
    };
    Node::Object(vec![generator.create_member(&key, value)])
}

fn generate_secret_url(word: &str, generator: &mut Generator<'_>) -> String {
    if generator.is_one_in(2) {
        return generate_url_with_password(word, generator);
    }
    let (scheme, location) =
        (generator.pick(&["https", "http", "HTTPS"]), generate_host_and_path(&["", ":8443"], generator));
    format!("{scheme}://{location}{}{}{word}", generator.pick(&["?", "#"]), generator.generate_word("a1=&?#/@:;%", 8))
}

fn generate_url_with_password(word: &str, generator: &mut Generator<'_>) -> String {
    let scheme = generator.pick(&["https", "HTTP", "postgresql", "mongodb+srv", "ftp", "s3"]);
    let user = generator.pick(&["ann", "", "ann.lee", "ann%40example.com"]);
    let [before, after] = [(); 2].map(|()| generator.generate_word("a1-._~!$&()*+,;=:%@", 4));
    format!(
        "{scheme}://{user}:{before}{word}{after}@{}",
        generate_host_and_path(&["", ":8443", ":99999", ":port"], generator)
    )
}

fn generate_host_and_path(ports: &[&str], generator: &mut Generator<'_>) -> String {
    let host = generator.pick(&["example.com", "db", "192.0.2.1", "[2001:db8::1]"]);
    [host, generator.pick(ports), generator.pick(&["", "/", "/a/b.csv", "/@a"])].concat()
}

fn generate_secret_text(word: &str, generator: &mut Generator<'_>) -> String {
    let secret = match generator.pick_below(3) {
        0 => generate_url_with_password(word, generator),
        1 => format!("{}={word}", generator.pick(DOCUMENTED_KEYS)),
        _ => format!("{}={word}", generator.pick(OTHER_KEYS)),
    };
    let [before, after] = [(); 2].map(|()| generator.generate_text().replace(CANARY, ""));
    [before.as_str(), generator.pick(&[" ", "\n"]), &secret, generator.pick(&[" ", "\n"]), &after].concat()
}

fn encode_string(text: &str, generator: &mut Generator<'_>) -> Node {
    Node::Raw(generator.quote(text))
}

fn generate_non_secret_object(generator: &mut Generator<'_>, max_depth: usize) -> Node {
    let mut object = Node::Object(Vec::new());
    for _ in 0..generator.pick_below(4) {
        let (key, value) = (generator.pick(NON_SECRET_KEYS), generate_non_secret_value(generator, max_depth));
        tree::insert_member(&mut object, generator.create_member(key, value), generator);
    }
    object
}

fn generate_non_secret_value(generator: &mut Generator<'_>, max_depth: usize) -> Node {
    match generator.pick_below(if max_depth == 0 { 2 } else { 4 }) {
        0 => encode_string(generator.pick(NON_SECRET_TEXTS), generator),
        1 => generator.generate_number(),
        2 => Node::Array(generator.repeat_up_to(3, |generator| generate_non_secret_value(generator, max_depth - 1))),
        _ => generate_non_secret_object(generator, max_depth - 1),
    }
}
