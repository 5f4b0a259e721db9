//! The table of detection rules.

/// A detection rule. A test runs both examples of every rule.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// The stable id, which [`Secret::rule`](super::Secret::rule) holds.
    pub id: &'static str,
    /// JSON or plain text in which the rule finds one secret.
    pub positive_example: &'static str,
    /// Similar input in which no rule finds a secret.
    pub negative_example: &'static str,
}

macro_rules! rules {
    ($($name:ident $id:literal: $positive:expr, $negative:expr;)*) => {
        $(pub(super) const $name: &str = $id;)*

        /// The built-in detection rules.
        pub const BUILT_IN_RULES: &[Rule] =
            &[$(Rule { id: $id, positive_example: $positive, negative_example: $negative }),*];
    };
}

rules! {
    CREDENTIAL_KEY "credential-key": r#"{"accessToken": "t4Rk9wQz"}"#, r#"{"max_tokens": 4096}"#;
    NAME_VALUE_PAIR "name-value-pair":
        r#"{"label": "Password", "text": "t4Rk9wQz"}"#, r#"{"label": "Forgot password link", "text": "Help"}"#;
    URL_CREDENTIALS "url-credentials": "postgres://ann:t4Rk9wQz@db/shop", "ssh://git@example.org/shop.git";
    URL_QUERY "url-query": "https://example.org/a?page=2", "see https://example.org/a?page=2";
    URL_PARAMETER "url-parameter": "GET /a?sig=t4Rk9wQz", "GET /a?key=name";
    WEBHOOK_URL "webhook-url":
        "https://chat.example/hooks/t4Rk9wQzB7mN2xVc5L", "https://git.example/hooks/12/deliveries";
    ASSIGNMENT "assignment": "DB_PASSWORD=t4Rk9wQz", "self.password = password";
    DIRECTIVE "directive": "ENV DB_PASSWORD t4Rk9wQz", "the password expires today";
    CALL_ARGUMENT "call-argument": r#"getenv("API_KEY", "t4Rk9wQz")"#, r#"pick("api_key", "region")"#;
    AUTHORIZATION "authorization": "Authorization: Basic dDRSazl3UXo=", "Authorization: Bearer {token}";
    COOKIE "cookie": "Cookie: sid=t4Rk9wQz; ls", "Cookie: sid=$SID; ls";
    COMMAND_OPTION "command-option": "mysql -pt4Rk9wQz shop", "mysql -p shop";
    SQL_PASSWORD "sql-password": "ALTER USER app IDENTIFIED BY 't4Rk9wQz'", "rows are identified by name";
    TABLE_COLUMN "table-column":
        "INSERT INTO t (id, password) VALUES (1, 't4Rk9wQz')", "INSERT INTO t (id, password) VALUES (?, ?)";
    XML_ELEMENT "xml-element": "<password>t4Rk9wQz</password>", "<password>${env.PASSWORD}</password>";
    KUBERNETES_SECRET "kubernetes-secret":
        r#"{"kind": "Secret", "data": {"db": "dDRSaw=="}}"#, r#"{"kind": "ConfigMap", "data": {"db": "shop"}}"#;
    CONNECTION_STRING "connection-string": "app:t4Rk9wQz@tcp(db:3306)/shop", "app@tcp(db:3306)/shop";
    VENDOR_TOKEN "vendor-token": concat!("glpat-", "t4Rk9wQzB7mN2xVc5L0p"), "hf_hub_download";
    JSON_WEB_TOKEN "json-web-token": "eyJhbGc.eyJzdWI.t4Rk9wQz", "keys.eyJoin";
    PRIVATE_KEY "private-key":
        concat!("-----BEGIN PRIVATE ", "KEY----- t4Rk9wQzB7mN2xVc5L0p"), "grep -e '-----BEGIN PRIVATE KEY-----' a.pem";
}

/// The id for a key that [`Rules::add_key`](super::Rules::add_key) added.
pub(super) const CUSTOM_KEY: &str = "custom-key";
