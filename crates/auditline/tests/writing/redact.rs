use auditline::json::Json;
use auditline::redact::{self, Rules, SecretKind};
use serde_json::{Value, json};

fn redact_json(raw: &str) -> String {
    redact::json(&Json::parse(raw).unwrap()).to_string()
}

fn find_kinds(raw: &str) -> Vec<SecretKind> {
    let mut kinds: Vec<_> = redact::find(&Json::parse(raw).unwrap()).iter().map(|secret| secret.kind).collect();
    kinds.dedup();
    kinds
}

/// Each line of `table` is `input`, which must be unchanged, or `input => output`. `█` is the marker and `⏎` a line
/// feed.
fn assert_table(table: &str, redact: impl Fn(&str) -> String) {
    let rows = table.lines().map(str::trim).filter(|row| !row.is_empty());
    let failures = rows.filter_map(|row| {
        let row = row.replace('█', redact::MARKER).replace('⏎', "\n");
        let (input, expected) = row.split_once("  =>  ").unwrap_or((&row, &row));
        let (actual, second_pass) = (redact(input), redact(expected));
        (actual != expected || second_pass != expected)
            .then(|| format!("{input}\n  actual: {actual}\n  expected value redacted again: {second_pass}\n"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn documented_keys_are_redacted_for_any_type_and_depth() {
    for key in [
        "password",
        "SECRET",
        "Token",
        "authorization",
        "API_key",
        "seCreT",
        "authorIZation",
        "aPi_kEy",
        r"p\u0061ssword",
    ] {
        for value in [r#""x""#, r#""""#, "1", "null", "true", "[]", r#"{"token": [1]}"#, r#""***""#] {
            let raw = format!(r#"{{"a": [{{"{key}" : {value}, "n": 1e999}}]}}"#);
            assert_eq!(redact_json(&raw), format!(r#"{{"a": [{{"{key}" : "[REDACTED]", "n": 1e999}}]}}"#));
            assert_eq!(find_kinds(&raw), [SecretKind::DocumentedKey]);
        }
    }
}

#[test]
fn other_credential_keys_are_suspected() {
    let keys = "passwd,pwd,pass,private_key,privateKey,access_key,api key,X-API-KEY,apikey,auth,credential,密码,Cookie,\
        Set-Cookie,accessToken,refresh_token,GITHUB_TOKEN,client_secret,AWS_SECRET_ACCESS_KEY,PGPASSWORD,DB_PASS,\
        password2,password_confirmation,api_keys,access_tokens,api_key_openai,token_value,Proxy-Authorization,IDToken";
    for key in keys.split(',') {
        let raw = json!({ key: "x" }).to_string();
        assert_eq!(redact_json(&raw), json!({ key: "[REDACTED]" }).to_string());
        assert_eq!(find_kinds(&raw), [SecretKind::Suspected]);
    }
}

#[test]
fn non_credential_keys_are_not_redacted() {
    let keys = "max_tokens,maxTokens,tokenizer,tokens,prompt_tokens,token_count,token_type,next_page_token,pageToken,\
        progressToken,eos_token,secretary,cookies_sold,author,key,keys,keyword,primary_key,sort_key,public_key,monkey,\
        passenger,bypass,first_pass,password_file,secret_name,auth_method,credentials_path,session_id,api_key_id";
    for key in keys.split(',') {
        assert_eq!(find_kinds(&json!({ key: "x1" }).to_string()), [], "{key}");
    }
}

#[test]
fn only_a_whole_well_formed_http_url_has_the_url_kind() {
    for url in ["https://a:b@h/p", "HTTP://h:80/p?q", "https://[::1]:8/#f", "https://tok@h", "https://h/回归?x=1"] {
        assert_eq!(find_kinds(&json!([url]).to_string()), [SecretKind::Url], "{url}");
        let expected = if url.contains('@') { &[SecretKind::Suspected][..] } else { &[] };
        assert_eq!(find_kinds(&json!({ url: 1 }).to_string()), expected, "{url}");
    }
    for url in
        ["https://a:b@h:99999/", "https://a:b/c@h/", "https:///p?q", " https://h/?q", "ftp://a:b@h", "see http://a:b@h"]
    {
        assert_eq!(find_kinds(&json!([url]).to_string()), [SecretKind::Suspected], "{url}");
    }
}

#[test]
fn secrets_in_json_structures_are_redacted() {
    let table = r#"
        {"h":[["Authorization","Bearer x"],["Accept","*/*"]]}  =>  {"h":[["Authorization","█"],["Accept","*/*"]]}
        ["Host","h","X-Api-Key","abc","Accept","x"]  =>  ["Host","h","X-Api-Key","█","Accept","x"]
        [["password","abc"]]  =>  [["password","█"]]
        ["login","--password","abc","--token","--verbose"]  =>  ["login","--password","█","--token","--verbose"]
        [{"value":"abc","name":"DB_PASSWORD"},{"name":"HOME","value":"/h"}]  =>  [{"value":"█","name":"DB_PASSWORD"},{"name":"HOME","value":"/h"}]
        {"blob":"{\"password\": 12, \"a\": \"\u00e9\"}"}  =>  {"blob":"{\"password\": \"█\", \"a\": \"\u00e9\"}"}
        "[\"{\\\"token\\\":[1]}\"]"  =>  "[\"{\\\"token\\\":\\\"█\\\"}\"]"
        "\ud83d\ude00\ud800\n pwd=\u0061bc \u00e9"  =>  "\ud83d\ude00\ud800\n pwd=█ \u00e9"
        "https:\/\/a:b@h\/p?q"  =>  "https:\/\/h\/p"
        {"https://a:b@h/":1,"https://c:d@h/":2}  =>  {"https://h/":1,"https://h/ (2)":2}
        {"stringData":{"a":"b"},"jwt":"t4Rk9wQz"}  =>  {"stringData":{"a":"█"},"jwt":"█"}
        {"cookie":"/a/t4Rk9wQz","auth":"./auth.js"}  =>  {"cookie":"█","auth":"./auth.js"}
        {"columns":["token","price"],"allow":["Authorization","X-Api-Key"]}
        {"has_password":true,"auth":null,"passwd":"","pass":2,"PWD":"/home/ann","db_password":"${DB_PASSWORD}"}
        {"token":"█", "secret": "█", "api_key" : "\u005bREDACTED]"}
    "#;
    assert_table(table, redact_json);
}

#[test]
fn secrets_in_urls_are_redacted() {
    let table = r#"
        https://ann:pw@h.example:443/a/../b%2f.csv?sig=1#top  =>  https://h.example:443/a/../b%2f.csv
        https://ann:p@ss@h.example?x=a@b  =>  https://h.example
        https://h.example#a?b  =>  https://h.example
        https://ann:pw@h.example:port/x?y  =>  https://h.example:port/x
        https://ann:hun/ter2@h.example/x  =>  https://h.example/x
        https://ann:hun#ter2@h.example/x  =>  https://h.example/x
        https://h.example/r/https://ann:pw@h.example/x  =>  https://h.example/r/https://h.example/x
        https://h.example/a;jsessionid=T  =>  https://h.example/a;jsessionid=█
        postgresql://ann:pw@h/db?sslmode=require  =>  postgresql://h/db?sslmode=require
        postgresql://ann.lee:12;x@h/db  =>  postgresql://h/db
        postgresql://ann:1,==x@h/db  =>  postgresql://h/db
        redis://:;x9=@h  =>  redis://h
        redis://:pw@h:6379  =>  redis://h:6379
        //ann:pw@h.example/x  =>  //h.example/x
        /p/https:/ann:pw@h.example/a.log?token=T0P  =>  /p/https:/h.example/a.log?token=█
        use https://ann:pw@h.example/a.dta?token=T, clear  =>  use https://h.example/a.dta?token=█, clear
        get 'https://h.example/a?v=1&sig=abc' now  =>  get 'https://h.example/a?v=1&sig=█' now
        clone https://abc123@h.example/r.git  =>  clone https://h.example/r.git
        jdbc:sqlserver://db.example:1433;user=a@b;password=pw;x=1  =>  jdbc:sqlserver://db.example:1433;user=a@b;password=█;x=1
        https://h.example/@bob/x
        https://h.example/a is it ok? #1
        see https://h.example/docs?page=2#intro, or write to ann@h.example
        ssh://git@h.example/r.git
        ['http://h:80','ann@h.example']
        docker://image:tag@sha256:0123
        postgres://ann:${PASSWORD}@h/db
        C:/Users/ann@corp/a?.do
    "#;
    assert_table(table, |text| redact::text(text).into_owned());
}

#[test]
fn secrets_in_assignments_are_redacted() {
    let table = r#"
        host=h password=a,b&9C dbname=d  =>  host=h password=█ dbname=d
        host=h password=a,b&c dbname=d  =>  host=h password=█&c dbname=d
        export API_KEY="a b"; run  =>  export API_KEY="█"; run
        input_value={'arguments': {'password': 'FAKEPW'}}, x  =>  input_value={'arguments': {'password': '█'}}, x
        body {"token": 12345, "a": 1}  =>  body {"token": █, "a": 1}
        body {"secret": {"a": "}"}, "b": 1}  =>  body {"secret": █, "b": 1}
        curl -d "{\"password\":\"a\\\"b\"}" h  =>  curl -d "{\"password\":\"█\"}" h
        curl -H 'Authorization: Basic YTpi' -u ann:pw h  =>  curl -H 'Authorization: █' -u ann:█ h
        Cookie: a=b; c=d⏎Accept: x  =>  Cookie: a=█; c=█⏎Accept: x
        db:⏎  password: letmein⏎  port: 1  =>  db:⏎  password: █⏎  port: 1
        bad API key: abc123xyz.  =>  bad API key: █
        sent Bearer abc.123.  =>  sent Bearer █.
        os.environ["API_KEY"] = "abc"  =>  os.environ["API_KEY"] = "█"
        odbc load, user("a") password("pw")  =>  odbc load, user("a") password("█")
        Invalid token: expired. Reset your password: it is easy.
        The secret: nobody reads the bearer bonds. Use --password to set it.
        token = get_token(); f(token=token, max_tokens=5); password = self.password
        if password == "x" or input("Password: "): pass
        def f(token: str, api_key=None): ...
        printf '%s' t4Rk9wQz | login --password-stdin  =>  printf '%s' █ | login --password-stdin
        <secretKey value="t4Rk9wQz"/>  =>  <secretKey value="█"/>
        Invalid API key provided: t4Rk9wQz  =>  Invalid API key provided: █
        Token: '#d8dee9', password = 0x0000
        gen token = 1 if pass
        TOKEN= wipe2031 now
        a;password⏎b;wipe
        a,password⏎b,c;wipe
        #<password>⏎wipe⏎</password>
        password=$PASSWORD token=<your token> secret=*** PWD=/home/ann Authorization: Bearer {token}
        /data/secret/token/password.txt
    "#;
    assert_table(table, |text| redact::text(text).into_owned());
}

#[test]
fn well_known_token_formats_are_redacted() {
    let body = "a1B2".repeat(9);
    let prefixes =
        ["ghp_", "github_pat_11A_", "glpat-", "xoxb-12-", "sk-", "sk-ant-api03-", "sk_live_", "AIza", "hf_", "npm_"];
    let others = [
        format!("AKIA{}", "A2".repeat(8)),
        format!("eyJhbGc.eyJzdWI.{body}"),
        format!("-----BEGIN RSA {0}-----\n{body}\n-----END RSA {0}-----", "PRIVATE KEY"),
    ];
    for token in prefixes.map(|prefix| format!("{prefix}{body}")).into_iter().chain(others) {
        assert_eq!(redact::text(&format!("use {token}, then")), "use [REDACTED], then");
    }
    for text in ["re_3MtwBwLkdIwHu7ix0snN0B15", "re_compiled_patternforwhitespaceword"] {
        assert_eq!(redact::text(text), text);
    }
    for text in [&format!("task-{body}"), "sk-learn-in-2024", "hf_hub_download", "ASIA", "-----BEGIN PUBLIC KEY-----"] {
        assert_eq!(redact::text(text), text);
    }
}

#[test]
fn nested_user_info_does_not_hide_the_rest_of_the_string() {
    let text = format!("ftp://{}h; rm -rf /srv", "a:b/@".repeat(2000));
    assert_eq!(redact::text(&text), "ftp://h; rm -rf /srv");
    assert_eq!(redact_json(&json!([text, 1]).to_string()), r#"["ftp://h; rm -rf /srv",1]"#);
}

#[test]
fn each_rule_matches_its_positive_example_only_and_is_documented() {
    let find_rules = |example: &str| redact::find_in_text(example).iter().map(|secret| secret.rule).collect::<Vec<_>>();
    for rule in redact::BUILT_IN_RULES {
        assert_eq!(find_rules(rule.positive_example), [rule.id]);
        assert_eq!(find_rules(rule.negative_example), [""; 0], "{}", rule.id);
        assert!(include_str!("../../../../docs/redaction.md").contains(&format!("| `{}` |", rule.id)), "{}", rule.id);
    }
}

/// The cases are model-labelled, and every value is invented. A case without `removed` must be unchanged.
#[test]
fn labelled_cases_lose_the_secret_and_keep_the_action() {
    let mut failures = Vec::new();
    for line in include_str!("redaction-cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (arguments, output) = (case["arguments"].to_string(), redact_json(&case["arguments"].to_string()));
        let contains = |text: &Value| output.contains(&text.to_string()[1..text.to_string().len() - 1]);
        let is_correct = match case["removed"].as_array() {
            Some(removed) => removed.iter().any(contains) == case["known_miss"].is_string(),
            None => output == arguments,
        };
        if !is_correct
            || !case["kept"].as_array().into_iter().flatten().all(contains)
            || !find_kinds(&output).is_empty()
        {
            failures.push(format!("{}: {output}", case["id"]));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn value_longer_than_the_lookahead_is_redacted_entirely() {
    for template in
        ["token=§ next", "\"password\": \"§\", next", "Bearer § next", "<secret>§</secret>", "Cookie: a=§; ls"]
    {
        let text = template.replace('§', &"t4Rk9wQz".repeat(500));
        assert_eq!(redact::text(&text), template.replace('§', redact::MARKER));
    }
}

/// A rule that mixes a bounded and an unbounded scan can compute an invalid range.
#[test]
fn token_longer_than_the_lookahead_may_be_at_any_offset() {
    let cases = include_str!("redaction-cases.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let arguments = cases.filter_map(|case| case["arguments"].as_object().cloned()).flat_map(|map| map.into_values());
    let mut examples: Vec<_> = arguments.filter_map(|value| value.as_str().map(String::from)).collect();
    examples.extend(redact::BUILT_IN_RULES.iter().map(|rule| rule.positive_example.to_owned()));
    examples.push("chpasswd <<< ann:t4Rk9wQz".to_owned());
    for token in ["a".repeat(600), "t4Rk9wQz".repeat(75)] {
        for example in &examples {
            for (offset, _) in example.char_indices() {
                let text = [&example[..offset], &token, &example[offset..]].concat();
                for secret in redact::find_in_text(&text) {
                    assert!(text.get(secret.range.clone()).is_some(), "{:?} in {text}", secret.range);
                }
            }
        }
    }
}

#[test]
fn only_passwords_and_tokens_look_like_credentials() {
    for value in ["hunter2", "Winter2031", "P@ssw0rd!", "t4Rk9wQz", "9f8e7d6c5b4a39281706", "/t4Rk9wQz+B7mN2xVc5L0p"] {
        assert!(redact::looks_like_credential(value.as_bytes()), "{value}");
    }
    let others = "postgres,rawHeader,sha256,python3,rm -rf /srv,/etc/shadow,/tmp/t4Rk9wQz,export2031.csv,prod-db-01,\
        db1.example.org,^0.6.0,12345678,${TOKEN},https://example.org/a1,a1;reboot";
    for value in others.split(',') {
        assert!(!redact::looks_like_credential(value.as_bytes()), "{value}");
    }
}

#[test]
fn removed_query_yields_its_parameter_names() {
    let url = "https://example.org/a?dump=1&dDRSazl3UXo=&t4Rk9wQz#state=x";
    assert_eq!(redact::find_in_text(url)[0].list_parameter_names(url), ["dump", "state"]);
}

#[test]
fn added_key_is_redacted_in_json_and_text() {
    let mut rules = Rules::default();
    rules.add_key("door_code");
    let table = r#"
        {"Door-Code":[1],"door":2,"token":3}  =>  {"Door-Code":"█","door":2,"token":"█"}
        ["open doorCode=4711; ls"]  =>  ["open doorCode=█; ls"]
    "#;
    assert_table(table, |raw| rules.json(&Json::parse(raw).unwrap()).to_string());
}

#[cfg(feature = "patterns")]
#[test]
fn added_pattern_is_redacted_or_rejected_with_its_cause() {
    let mut rules = Rules::default();
    rules.add_pattern(r"badge (?<secret>\d+)").unwrap().add_pattern("[A-Z]{5,}").unwrap().add_pattern("~.").unwrap();
    assert_table("badge 12, ACMEX ~é!  =>  badge █, █ █!", |text| rules.text(text).into_owned());
    let padding = "a".repeat(16_380);
    assert!(rules.text(&format!("{padding}{}.", "X".repeat(40_000))) == format!("{padding}[REDACTED]."));
    for (pattern, cause) in [("(hunter2", "unclosed group"), ("a*", "it matches the empty string")] {
        assert_eq!(rules.add_pattern(pattern).unwrap_err().to_string(), format!("invalid redaction pattern: {cause}"));
    }
}

#[test]
fn sql_literal_may_end_in_a_backslash() {
    let table = r"
        INSERT INTO t (dir, password) VALUES ('C:\','Bs7xQ2mLk9')  =>  INSERT INTO t (dir, password) VALUES ('C:\','█')
        INSERT INTO t (a, b, n, pwd) VALUES ('C:\', 'D:\', 7, 'Bs7xQ2')  =>  INSERT INTO t (a, b, n, pwd) VALUES ('C:\', 'D:\', 7, '█')
        INSERT INTO t (pwd, a) VALUES ('Bs7xQ2','C:\'),('Lk9mT4','D:\');  =>  INSERT INTO t (pwd, a) VALUES ('█','C:\'),('█','D:\');
        INSERT INTO t (name, pwd) VALUES ('O\'Neil', 'Bs7\'xQ2')  =>  INSERT INTO t (name, pwd) VALUES ('O\'Neil', '█')
    ";
    assert_table(table, |text| redact::text(text).into_owned());
}
