//! Edge-case values for generated scenarios, in the JSON syntax of a case file.

/// No concatenation of these forms a credential key, a URL or a placeholder.
pub const TEXT_FRAGMENTS: &[&str] = &[
    "a",
    "price",
    "Z",
    "0",
    "1.50",
    " ",
    "  ",
    ".",
    ",",
    "/",
    "-",
    "%",
    "%20",
    "%s",
    "&amp;",
    "<b>",
    "'",
    "?",
    "#",
    "{0}",
    "]",
    "null",
    "NaN",
    r"\u0024",
    r#"\""#,
    r"\\",
    r"\\n",
    r"\\u0041",
    r"\/",
    r"\n",
    r"\r",
    r"\r\n",
    r"\t",
    r"\u0000",
    r"\u001b[0m",
    r"\u007f",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    r"\u2029",
    r"\ufeff",
    r"\ufffd",
    r"\uffff",
    "é",
    r"e\u0301",
    "ß",
    "İ",
    "ﬁ",
    "价格",
    "שלום",
    r"\u202e",
    "📊",
    r"\ud83d\udcca",
    r"\udbff\udfff",
];

pub const LONE_SURROGATES: &[&str] = &[r"\ud83d ", r" \udcca", r"\ud800x", r"x\udfff"];

/// Keys that no redaction rule matches.
pub const KEYS: &[&str] = &[
    "",
    "a",
    "A",
    "rows",
    "options",
    "list",
    "0",
    "10",
    "-1",
    "a b",
    "a.b",
    "é",
    "变量",
    "📊",
    r"a\nb",
    r#"a\"b"#,
    r"\u0000",
    "_meta",
    "$ref",
    "__proto__",
    "constructor",
    "toJSON",
    "length",
    "event",
    "run_id",
    "tool",
    "input",
    "is_error",
    "DOFILE_PATH",
    "path",
];

/// Numbers that survive a round trip through `f64`.
pub const NUMBERS: &[&str] = &[
    "0",
    "-0.0",
    "1",
    "-1",
    "1.0",
    "0.1",
    "1e2",
    "1E+21",
    "1e-7",
    "5e-324",
    "1.7976931348623157e308",
    "2147483648",
    "4294967296",
    "16777217",
    "9007199254740991",
    "-9007199254740992",
    "18446744073709551616",
    "0.30000000000000004",
];

pub const NUMBERS_BEYOND_F64: &[&str] =
    &["9007199254740993", "-9223372036854775807", "0.1234567890123456789012345", "1e999", "-1e999", "1e-999"];

pub const OTHER_CREDENTIAL_KEYS: &[&str] =
    &["passwd", "private_key", "access_token", "refresh_token", "client_secret", "apiKey", "X-API-Key"];

pub const HARMLESS_LOOKALIKE_KEYS: &[&str] = &["max_tokens", "tokenizer"];

/// The generator replaces `SECRET` with a secret placeholder.
pub const OTHER_URLS: &[&str] = &[
    r#""postgresql://me:SECRET@example.com:5432/data""#,
    r#""ftp://me:SECRET@example.com/a""#,
    r#""s3://me:SECRET@bucket/a""#,
    r#""https://me:SECRET@example.com:port/a""#,
    r#""use https://me:SECRET@example.com/a, clear""#,
];

/// The generator replaces `SECRET` with a secret placeholder.
pub const EMBEDDED_SECRETS: &[&str] = &[
    r#"["Authorization","Bearer SECRET"]"#,
    r#""{\"password\":\"SECRET\"}""#,
    r#""{\"a\": [{\"token\": \"SECRET\"}]}""#,
];

pub const SCHEMES: &[&str] = &["https://", "http://", "HTTPS://", "Http://", r"https:\/\/"];
pub const HOSTS: &[&str] =
    &["example.com", "a.b-c.example.org", "intranet", "192.0.2.7", "[2001:db8::1]", "xn--caf-dma.test"];
pub const PORTS: &[&str] = &["", "", ":1", ":80", ":443", ":8080", ":65535"];
pub const PATHS: &[&str] = &["", "/", "/a", "/A/b.csv", "/a/", "//a", "/a%20b%2Fc", "/a;v=1", "/@a/b:c", "/~a/b+c,d"];
/// In `CREDENTIALS`, `QUERIES` and `FRAGMENTS`, the generator replaces `SECRET` with a secret placeholder.
pub const CREDENTIALS: &[&str] = &["", "", "SECRET@", "me:SECRET@", ":SECRET@", "me%40a:b:SECRET@"];
pub const QUERIES: &[&str] =
    &["", "", "?a=SECRET", "?page=2", "?SECRET", "?to=me@SECRET&b=/c?d", "?next=https://example.org/SECRET"];
pub const FRAGMENTS: &[&str] = &["", "", "#SECRET", "#top", "#a?b=SECRET"];

pub const TOOLS: &[&str] = &["echo", "echo", "stata_do", "read_log", "GetWeather", "a-b"];
pub const TOOL_NAME_FRAGMENTS: &[&str] =
    &["a", "B", "0", "9", "_", "-", ".", "..", "security", "jsonl", "nul", "__proto__"];
/// No concatenation of three of these escapes the scratch directory, unless it starts with a slash.
pub const UNSAFE_NAME_FRAGMENTS: &[&str] =
    &["/", "\\", "../", "./", ".", "security", "SECURITY", " ", "\n", "\0", "é", "a", "%2F"];

pub const ERROR_TYPES: &[&str] =
    &["ValueError", "TimeoutError", "TimeoutError", "KeyboardInterrupt", "CancelledError", "PermissionError", "错误"];
pub const REQUEST_IDS: &[&str] = &["0", "1", "1", "-7", "9007199254740991", r#""""#, r#""1""#, r#""007""#, r#""é""#];

pub const FILE_NAMES: &[&str] = &["a.do", "b.do", "分析 #1.do", "Makefile", "x.v2.ado"];
pub const FILE_FRAGMENTS: &[&[u8]] = &[b"list", b"\n", b"\r\n", b"\xef\xbb\xbf", b"\xff", b"\0", b" "];

/// The starts of a second, a leap day, a year and 2038's 32-bit overflow, in seconds since 1970.
pub const BOUNDARY_TIMESTAMPS: &[i64] = &[1_788_078_615, 1_835_395_200, 1_798_761_600, 2_147_483_648];
pub const CLOCK_STEPS_US: &[i64] = &[0, 0, 1, 499, 999, 1000, 999_999, 1_000_000, 61_000_001, 86_400_000_000];
