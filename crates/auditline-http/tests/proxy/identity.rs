//! Who made a call, and the credentials that are not recorded.

use auditline::record::extra::Actor;
use auditline_http::{Proxy, ProxyOptions};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::json;

use crate::evidence::Evidence;
use crate::harness::*;

fn format_bearer(claims: &str) -> String {
    format!("authorization: bearer eyJhbGciOiJIUzI1NiJ9.{}.c2lnbmF0dXJl", URL_SAFE_NO_PAD.encode(claims))
}

#[test]
fn the_actor_comes_from_the_header_then_the_token_then_the_options() {
    let mut harness = Harness::with_options(|options| {
        (options.actor_header, options.is_actor_from_token) = (Some("X-User".into()), true);
        options.record.actor = Some(Actor::new().with_id(Some("default".into())).with_role(Some("staff".into())));
    });
    let token = format_bearer(r#"{"sub":"zoë"}"#);
    for headers in [
        &["x-user: ada", &token][..],
        &["x-user: ada", "x-user: bob", "connection: x-user"],
        &[&token],
        &[&format_bearer(r#"{"sub":{}}"#)],
        &["authorization: Bearer opaque"],
    ] {
        harness.complete("POST /mcp", headers, &format_call(1), 401, "");
    }
    let actors: Vec<_> = harness.stop().into_iter().map(|mut run| run.start["actor"].take()).collect();
    let named = ["ada", "ada, bob", "zoë"].map(|id| json!({"id": id, "verified": false}));
    assert_eq!((&actors[..3], &actors[3..]), (&named[..], &vec![json!({"id": "default", "role": "staff"}); 2][..]));
}

#[test]
fn a_role_without_an_id_applies_to_the_actor_of_each_request() {
    let mut harness = Harness::with_options(|options| {
        options.actor_header = Some("X-User".into());
        options.record.actor = Some(Actor::new().with_role(Some("staff".into())));
    });
    harness.complete("POST /mcp", &["x-user: ada"], &format_call(1), 401, "");
    assert_eq!(harness.stop()[0].start["actor"], json!({"id": "ada", "role": "staff", "verified": false}));
}

#[test]
fn a_token_names_no_actor_by_default() {
    let mut harness = Harness::new();
    harness.complete("POST /mcp", &[&format_bearer(r#"{"sub":"ada"}"#)], &format_call(1), 401, "");
    assert!(harness.stop()[0].start["actor"].is_null());
}

#[test]
fn a_credential_cannot_be_the_actor_header() {
    for name in ["Authorization", "Cookie", "Mcp-Session-Id", "X-Api-Key", "Mcp-Param-User", "not a name"] {
        let (record, url) = (Evidence::new().create_options(), "http://127.0.0.1:0/".parse().unwrap());
        let mut options = ProxyOptions::new(record, "127.0.0.1:0".parse().unwrap(), url);
        options.actor_header = Some(name.into());
        assert!(Proxy::bind(options).unwrap_err().to_string().contains("the actor header"), "{name}");
    }
}

#[test]
fn credentials_are_not_stored_where_the_server_repeats_them() {
    let mut harness = Harness::with_options(|options| options.record.max_content_bytes = Some(4096));
    harness.initialize(SESSION, "client");
    let secrets =
        ["Zq81mPx0Ld72kVw9", "Hn53tBy8Rc41sJe6", "Wk27dFu9Xa64gMo3", "plain words", "Tr68cNv2", &SESSION[16..]];
    let headers = [
        &format!("authorization: Bearer {}", secrets[0]),
        &format!("cookie: theme=dark; sid={}", secrets[1]),
        &format!("mcp-param-note: =?base64?{}?=", STANDARD.encode(secrets[3])),
        &format!("mcp-param-other: {}", secrets[4]),
        "mcp-param-file: report-Kd82mQz7.csv",
        SESSION,
    ];
    let call = format_request(1, "tools/call", json!({"name": "t", "arguments": {"file": "report-Kd82mQz7.csv"}}));
    let text = format!("visible {}", secrets.join(" and "));
    let result = format_result(1, json!({"content": [{"type": "text", "text": text}], "isError": true}));
    for (status, reply) in [(200, result), (400, format_error(Some(1), &text)), (401, format_error(None, &text))] {
        harness.complete(&format!("POST /mcp?access_token={}", secrets[2]), &headers, &call, status, &reply);
    }
    for run in harness.stop() {
        assert!(run.end["error"]["message"].as_str().unwrap().contains("visible"), "{run:?}");
        // A header must not remove an argument from the record.
        assert_eq!(run.start["input"]["file"], "report-Kd82mQz7.csv");
        // From `printf 7d1f0c52a9e84b36 | sha256sum`.
        assert_eq!(
            run.start["http"]["session_hash"],
            "6fad5b39bea4abf8e2dacf0096dffd03597fa941a2bf6eb05914c4cb951e42af"
        );
    }
    let ledgers = harness.evidence.read_ledgers();
    assert_eq!(secrets.iter().find(|secret| ledgers.contains(**secret)), None, "{ledgers}");
}

#[test]
fn a_credential_in_the_path_is_forwarded_but_not_stored() {
    let (mut harness, secret) = (Harness::new(), "3f2b8c1e-7a54-4d09-b6e3-91c0d5a2f847");
    let mut client = harness.send(&format!("POST /s/{secret}/mcp"), &[], format_call(1));
    let (server, request) = harness.accept();
    assert_eq!(request.start_line, format!("POST /s/{secret}/mcp HTTP/1.1"));
    server.respond(200, &[], format_error(Some(1), &format!("{secret} has expired")));
    client.read_message();
    let run = &harness.stop()[0];
    assert!(run.start["http"]["endpoint"].as_str().unwrap().ends_with("/s/[REDACTED]/mcp"), "{run:?}");
    assert_eq!(run.end["error"]["message"], "[REDACTED] has expired");
}

#[test]
fn a_client_cannot_remove_its_address_by_sending_it_as_a_credential() {
    let mut harness = Harness::new();
    let headers = ["cookie: sid=127.0.0.1", "authorization: Bearer 127.0.0.1", "mcp-session-id: 127.0.0.1"];
    harness.complete("POST /mcp", &headers, &format_call(1), 401, "");
    assert_eq!(harness.stop()[0].start["http"]["peer_address"], "127.0.0.1");
}

#[test]
fn the_credentials_and_query_of_the_upstream_url_go_only_to_its_path() {
    let mut harness = Harness::with_options(|options| {
        let url = options.upstream.to_string().replace("//", "//ada:Pw%3A93kXq71Lm@") + "?key=Vn47sGd2Yh85bRc1";
        options.upstream = url.parse().unwrap();
    });
    let basic = format!("Basic {}", STANDARD.encode("ada:Pw:93kXq71Lm"));
    for (target, expected_target, expected_credentials) in
        [("POST /mcp?a=1", "POST /mcp?a=1&key=Vn47sGd2Yh85bRc1", Some(&*basic)), ("POST /other", "POST /other", None)]
    {
        let mut client = harness.send(target, &[], format_call(1));
        let (server, request) = harness.accept();
        assert_eq!(request.start_line, format!("{expected_target} HTTP/1.1"));
        assert_eq!(request.get_header("authorization"), expected_credentials);
        server.respond(200, &[], format_error(Some(1), "got Pw:93kXq71Lm and Vn47sGd2Yh85bRc1"));
        client.read_message();
    }
    assert_eq!(
        harness.stop()[0].start["http"]["endpoint"],
        format!("http://{}/mcp", harness.upstream.local_addr().unwrap())
    );
    let ledgers = harness.evidence.read_ledgers();
    assert!(!ledgers.contains("93kXq71Lm") && !ledgers.contains("Vn47sGd2Yh85bRc1"), "{ledgers}");
}
