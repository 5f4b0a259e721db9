//! Tests users' probe files and schemas, and the corpus version.

use auditline::Kind;
use auditline_check::SchemaArgument;
use auditline_conformance::report::CaseStatus;
use auditline_conformance::{SchemaVerifier, Settings, Target};
use libtest_mimic::Failed;

use crate::harness::{Project, build_settings, build_target, get_case};
use crate::mock::CALLS;

const HEADER: &str = r#"{"case":"own/a","tests":"input","about":"A probe"}"#;

pub fn invalid_probe_names_its_line_and_cause() -> Result<(), Failed> {
    for (steps, expected) in [
        ("", "own.jsonl:2: the case `own/a` has no step"),
        (r#"{"do":"dance"}"#, "own.jsonl:3: unknown variant `dance`"),
        (r#"{"do":"call","argument":{}}"#, "own.jsonl:3: unknown field `argument`"),
        (r#"{"do":"call","arguments":[]}"#, "own.jsonl:3: `arguments` and `input` must be objects"),
        (r#"{"do":"call","arguments":{"a":"${secret}"}}"#, "own.jsonl:3: a call with `${secret}` needs an `input`"),
        (r#"{"do":"call","arguments":{"a":"${secret1}"}}"#, "own.jsonl:3: a probe has no numbered canaries"),
        (r#"{"do":"call","arguments":{"call_number":1}}"#, "own.jsonl:3: the argument `call_number` is reserved"),
        (r#"{"do":"call-listed","tool":"destroy"}"#, "own.jsonl:3: `tool` does not apply to `call-listed`"),
        (r#"{"do":"call","id":1.5}"#, "own.jsonl:3: `id` must be a string or an integer"),
        (r#"{"do":"call","id":1,"times":2,"overlap":true}"#, "own.jsonl:3: two overlapping calls have the same `id`"),
        (r#"{"do":"call","malformed":"no-id","input":{}}"#, "own.jsonl:3: the `input` of a malformed call"),
        (r#"{"do":"call","tool":"raise"}"#, r#"own.jsonl:3: the calls file lists "raise" only with `once`"#),
        (r#"{"do":"call","variation":"gzip"}"#, "own.jsonl:3: the step is for HTTP"),
        (r#"{"do":"disconnect"}"#, "own.jsonl:3: the step is for HTTP"),
        (r#"{"do":"call","times":0}"#, "own.jsonl:3: `times` must be from 1 to 1000"),
        (r#"{"do":"call","times":99999999999}"#, "own.jsonl:3: `times` must be from 1 to 1000"),
        (&"{\"do\":\"call\",\"times\":1000}\n".repeat(11), "own.jsonl:13: the probes make over 10000 calls"),
        (r#"{"do":"call","times":1000,"arguments":{"a":"${times:99999:x}"}}"#, "own.jsonl:3: the probes hold over 64"),
    ] {
        let mut project = Project::with_probes(&format!("{HEADER}\n{steps}"));
        project.calls = CALLS.replace(r#""raise","#, r#""raise", "once": true,"#);
        let error = format!("{:#}", project.load_corpus().map(drop).expect_err(steps));
        assert!(error.contains(expected), "{error}");
    }
    Ok(())
}

pub fn own_probe_calls_only_listed_tools() -> Result<(), Failed> {
    let project = Project::with_probes(
        r#"{"requirement":"acme/mask-iban","level":"must","about":"An IBAN is redacted."}
        {"case":"own/listed","tests":"input","about":"A listed tool"}
        {"do":"call","tool":"echo","arguments":{"text":"other"}}
        {"case":"own/iban","tests":"acme/mask-iban","about":"An IBAN"}
        {"do":"call","tool":"echo","arguments":{"iban":"DE02"},"input":{"iban":"[REDACTED]"}}
        {"case":"own/unlisted","tests":"input","about":"A real tool"}
        {"do":"call","tool":"destroy"}
        {"case":"own/variant","tests":"input","about":"A variant of its name"}
        {"do":"cancel","tool":" Destroy"}"#,
    );
    let report = project.run("plain", |id| id.starts_with("own/"))?;
    let statuses: Vec<_> = report.cases.iter().map(|case| case.status).collect();
    assert_eq!(statuses, [CaseStatus::Passed, CaseStatus::Failed, CaseStatus::Skipped, CaseStatus::Skipped]);
    assert_eq!(get_case(&report, "own/iban").problems[0].requirement, "acme/mask-iban");
    assert!(std::fs::read_to_string(project.root().join("audit/echo.jsonl"))?.contains(r#""input":{"text":"other"}"#));
    Ok(())
}

pub fn version_depends_on_every_input() -> Result<(), Failed> {
    let get_version = |step: &str, calls: &str| {
        let mut project = Project::with_probes(&format!("{HEADER}\n{step}"));
        project.calls = calls.to_owned();
        project.load_corpus().unwrap().info.version
    };
    let step = r#"{"do":"call","arguments":{"a":"${random}${root}"}}"#;
    let version = get_version(step, CALLS);
    assert_eq!(get_version(&format!("\r\n{step}\r\n"), &CALLS.replace("\n", "\r\n\t")), version);
    assert_ne!(get_version(&step.replace(r#""a""#, r#""b""#), CALLS), version);
    for (old, new) in [("hi there", "hithere"), ("blocked", "failed"), ("true", "false"), (r#""slow""#, r#""once""#)] {
        assert_ne!(get_version(step, &CALLS.replace(old, new)), version, "{old}");
    }
    Ok(())
}

pub fn http_probes_exist_only_for_a_url() -> Result<(), Failed> {
    let mut project = Project::with_probes(
        r#"{"case":"own/gzip","tests":"input","about":"A probe","needs":["http"]}
        {"do":"call","variation":"gzip"}"#,
    );
    project.sources.push("built-in".into());
    let (stdio, http) = (project.load_corpus()?, project.load_http_corpus()?);
    for id in ["own/gzip", "http/gzip"] {
        assert_eq!([&stdio, &http].map(|corpus| corpus.cases.iter().any(|case| case.id == id)), [false, true]);
    }
    assert_ne!(stdio.info.version, http.info.version);
    Ok(())
}

pub fn schema_applies_only_to_new_records() -> Result<(), Failed> {
    let project = Project::with_probes(&format!("{HEADER}\n{}", r#"{"do":"call","arguments":{"a":1}}"#));
    let root = project.root();
    project.run("plain", |_| true)?;
    std::fs::create_dir_all(root.join("debug"))?;
    std::fs::write(root.join("debug/traces.jsonl"), "{}\n")?;
    let path = root.with_file_name("tenant.json");
    std::fs::write(&path, r#"{"required":["tenant_id"]}"#)?;
    let schemas =
        SchemaVerifier::load(&[Kind::ToolEvent, Kind::Span].map(|kind| SchemaArgument { kind, path: path.clone() }))?;
    let settings = Settings { schemas, ..build_settings("plain", &root)? };
    let report = build_target(&root, r#"{"calls_version":1,"calls":[]}"#)?.run(&settings, &project.load_corpus()?)?;
    let problems = &get_case(&report, "trail/user-schema").problems;
    assert!(
        problems.len() == 1 && problems[0].line > Some(1) && problems[0].message.contains("tenant_id"),
        "{problems:?}"
    );
    assert_eq!(get_case(&report, "user-schema/span").status, CaseStatus::Skipped);
    Ok(())
}
