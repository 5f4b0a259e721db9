//! The Prometheus feed and its alert rules

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{CommandOutput, Project, assert_contains_all, assert_contains_none, run_with_stdin};

/// A call at a time in seconds since 1970, which is where the clock of `promtool test rules` starts.
#[derive(Clone, Copy)]
struct Call<'a> {
    server: &'a str,
    tool: &'a str,
    event: &'a str,
    start_second: u32,
    duration_seconds: u32,
}

impl<'a> Call<'a> {
    fn new(tool: &'a str, event: &'a str, start_second: u32) -> Self {
        Self { server: "files", tool, event, start_second, duration_seconds: 0 }
    }

    /// Returns the `started` and the terminal event. `index` makes the run id unique. The error type is the tool.
    fn create_records(self, index: usize) -> [Value; 2] {
        let format_time = |second: u32| format!("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
        let id = format!("19700101T{}000000Z_{index:016x}", format_time(self.start_second).replace(':', ""));
        let create_fields = |second, key: &str, value: Value| json!({"run_id": id, "tool": self.tool, "timestamp": format!("1970-01-01T{}Z", format_time(second)), key: value});
        let error = json!({"type": self.tool, "message": ""});
        let (key, ending) = if self.event == "completed" { ("output", json!({})) } else { ("error", error) };
        let (run, end_second) = (RunFixture(0, ""), self.start_second + self.duration_seconds);
        [
            run.started(create_fields(self.start_second, "server", json!({"name": self.server}))),
            run.ended(self.event, f64::from(self.duration_seconds) * 1e3, create_fields(end_second, key, ending)),
        ]
    }

    fn append_to(self, project: &Project, count: usize) {
        project.append("audit/t.jsonl", (0..count).flat_map(|index| self.create_records(index)));
    }
}

fn export_samples(project: &Project, options: &str) -> BTreeMap<String, f64> {
    let text = project.text(&format!("export prometheus {options}"));
    let samples = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[test]
fn prometheus_counts_outcomes_durations_and_decisions() {
    let samples = [
        "\nauditline_runs_total{tool=\"a\",outcome=\"completed\"} 1\n",
        "\nauditline_runs_total{tool=\"b\",outcome=\"completed\"} 0\n",
        "\nauditline_unfinished_runs{tool=\"a\"} 1\n",
        "\nauditline_run_duration_seconds_bucket{tool=\"a\",le=\"0.005\"} 0\n",
        "\nauditline_run_duration_seconds_bucket{tool=\"a\",le=\"0.01\"} 1\n",
        "\nauditline_run_duration_seconds_bucket{tool=\"a\",le=\"0.05\"} 3\n",
        "\nauditline_run_duration_seconds_sum{tool=\"a\"} 0.090000\n",
        "\nauditline_run_duration_seconds_count{tool=\"a\"} 3\n",
        "\nauditline_errors_total{type=\"ValueError\"} 1\n",
        "_decisions_total{decision=\"blocked\",stage=\"guard\",risk_type=\"dangerous_command\"} 1\n",
        "\nauditline_last_run_timestamp_seconds 1788141600\n",
    ];
    assert_contains_all(&Project::with_all_outcomes().text("export prometheus"), &samples);
}

#[test]
fn prometheus_labels_are_bounded() {
    let metrics = Project::with_all_outcomes().text("export prometheus --max-label-values 1");
    assert_contains_all(
        &metrics,
        &["{tool=\"(other)\",outcome=\"timeout\"} 1\n", "errors_total{type=\"(other)\"} 3\n"],
    );
    assert_contains_none(&metrics, &["tool=\"b\"", "Timeout"]);
}

#[test]
#[ignore = "needs promtool: cargo xtask ci promtool"]
fn promtool_accepts_the_metrics() {
    let check = |metrics: &str| {
        let mut promtool = Command::new("promtool");
        promtool.args(["check", "metrics"]);
        run_with_stdin(promtool, metrics.as_bytes())
    };
    for project in [Project::from_fixture("ordinary"), Project::with_all_outcomes().with_markup()] {
        for options in ["", "--max-label-values 1", "--tool none"] {
            check(&project.text(&format!("export prometheus {options}"))).assert_exit_code(0, "");
        }
    }
    check("runs{tool=\"a\"b\"} 1\n").assert_exit_code(1, "error");
}

#[test]
fn mistyped_names_leave_a_series_for_each_real_tool_of_each_server() {
    let project = Project::new();
    (0..60).for_each(|second| Call::new(&format!("raed_{second}"), "failed", second).append_to(&project, 1));
    Call::new("read_file", "completed", 100).append_to(&project, 2);
    Call { server: "wiki", ..Call::new("read_file", "completed", 101) }.append_to(&project, 3);
    Call::new("read_file", "failed", 102).append_to(&project, 4);
    let samples = export_samples(&project, "--max-label-values 50");
    for (labels, expected) in [
        (r#"server="files",tool="read_file",outcome="completed""#, 2.0),
        (r#"server="wiki",tool="read_file",outcome="completed""#, 3.0),
        (r#"server="files",tool="read_file",outcome="failed""#, 4.0),
        (r#"tool="(other)",outcome="failed""#, 10.0),
    ] {
        assert_eq!(samples[&format!("auditline_runs_total{{{labels}}}")], expected, "{labels}");
    }
}

#[test]
fn no_counter_decreases_while_overlapping_runs_are_recorded() {
    // The strides spread the tools, outcomes and durations, so that runs end in another order than they start.
    let mut records = Vec::new();
    for index in 0..40 {
        let tool = format!("t{}", index * 5 % 7);
        let call = Call::new(&tool, if index % 4 == 3 { "completed" } else { "failed" }, index);
        let duration_seconds = (40 - index) * 11 % 29;
        let [started, ended] = Call { duration_seconds, ..call }.create_records(index as usize);
        let id = started["run_id"].as_str().unwrap();
        let fields = json!({"run_id": id, "security_event_id": format!("sec_{id}_01"), "decision": "warning", "risk_type": tool});
        let (decision, end_second) = (RunFixture(0, "t").block(fields), index + duration_seconds);
        records.extend([(index, "t", started), (end_second, "security", decision), (end_second, "t", ended)]);
    }
    records.sort_by_key(|&(second, ..)| second);
    let (project, mut maxima) = (Project::new(), BTreeMap::new());
    for chunk in records.chunks(3) {
        chunk.iter().for_each(|(_, ledger, record)| _ = project.append(&format!("audit/{ledger}.jsonl"), [record]));
        let samples = export_samples(&project, "--max-label-values 2").into_iter();
        for (series, value) in samples.filter(|(series, _)| series.contains("_total") || series.contains("_duration_"))
        {
            let previous = maxima.insert(series.clone(), value);
            assert!(previous.is_none_or(|previous| previous <= value), "{series} fell from {previous:?} to {value}");
        }
    }
    let samples = export_samples(&project, "--max-label-values 2");
    for (name, expected) in [("runs_total", 40.0), ("errors_total", 30.0), ("security_decisions_total", 40.0)] {
        let family = || samples.iter().filter(|(series, _)| series.starts_with(&format!("auditline_{name}")));
        assert_eq!(family().map(|(_, value)| value).sum::<f64>(), expected, "{name}");
        assert!(family().any(|(series, &value)| series.contains("(other)") && value > 0.0), "{name}");
    }
}

#[test]
fn counters_become_new_series_instead_of_decreasing() {
    let project = Project::new();
    Call::new("read", "completed", 100).append_to(&project, 3);
    Call::new("write", "completed", 200).append_to(&project, 2);
    Call::new("write", "completed", 300).append_to(&project, 1);
    let export = || {
        project.text("export prometheus --max-label-values 1 --output a.prom");
        project.read("a.prom")
    };
    assert_contains_all(&export(), &[r#"{tool="(other)",outcome="completed"} 3"#, "\nauditline_evidence_lines 12\n"]);

    project.text("prune .statamcp --since 1970-01-01T00:05Z --reason test --yes");
    let expected = [
        r#"runs_total{tool="(other)",outcome="completed",generation="1"} 2"#,
        r#"seconds_count{tool="(other)",generation="1"} 2"#,
        r#"evidence_lines{generation="1"} 10"#,
        r#"unfinished_runs{tool="(other)"} 0"#,
    ];
    assert_contains_all(&project.text("export prometheus --max-label-values 1"), &expected);
    assert_contains_all(&export(), &expected);

    // An earlier run of `write` takes the only series, and `(other)` becomes `read`, which has more runs.
    Call::new("write", "completed", 1).append_to(&project, 1);
    assert_contains_all(&export(), &[r#"{tool="(other)",outcome="completed",generation="1"} 3"#]);
    Call::new("read", "completed", 400).append_to(&project, 1);
    assert_contains_all(&export(), &[r#"{tool="(other)",outcome="completed",generation="1"} 4"#]);
    // The reverse would decrease `(other)`.
    Call::new("read", "completed", 0).append_to(&project, 1);
    for _ in 0..2 {
        assert_contains_all(&export(), &[r#"{tool="(other)",outcome="completed",generation="2"} 3"#]);
    }
}

#[test]
fn prometheus_refuses_a_period_that_moves() {
    let project = Project::with_all_outcomes();
    project.run("export prometheus --since 7d").assert_exit_code(2, "an age in --since makes counters decrease");
    project.run("export prometheus --since 2026-08-31").assert_exit_code(0, "auditline_runs_total");
}

/// Exports once a minute for 80 minutes, and returns the series in the notation of `promtool test rules`.
fn record_series() -> Vec<Value> {
    let (project, mut series) = (Project::new(), BTreeMap::<String, Vec<String>>::new());
    for minute in 0..80 {
        let append = |tool, event, count| Call::new(tool, event, minute * 60).append_to(&project, count);
        match minute {
            // A history at the first scrape is no burst.
            0 => append("read_file", "completed", 700),
            5 => append("delete_file", "blocked", 1),
            6 => append("search", "completed", 600),
            20 => append("fetch", "failed", 25),
            35 => append("read_file", "completed", 500),
            // Nor are the runs that remain after a prune, or after a deletion that decreases the counters.
            47 => _ = project.text("prune .statamcp --tool fetch --reason test --yes"),
            50 => {
                let ledger = project.read(".statamcp/audit/t.jsonl");
                project.write(".statamcp/audit/t.jsonl", String::from_iter(ledger.split_inclusive('\n').skip(200)));
            }
            60 => _ = project.append("audit/t.jsonl", ["torn"]),
            _ => {}
        }
        for (name, value) in export_samples(&project, "") {
            series.entry(name).or_insert_with(|| vec!["_".to_owned(); minute as usize]).push(value.to_string());
        }
    }
    series.into_iter().map(|(name, values)| json!({"series": name, "values": values.join(" ")})).collect()
}

#[test]
#[ignore = "needs promtool: cargo xtask ci promtool"]
fn alerts_fire_on_the_first_block_and_burst_of_a_tool() {
    let blocked = r#"alertname="AuditlineToolBlocked",server="files",tool="delete_file""#;
    let damaged = r#"alertname="AuditlineEvidenceDamaged",limit="damaged_lines""#;
    let expected_alerts: [(u32, &[&str]); 10] = [
        (4, &[]),
        (5, &[blocked]),
        (7, &[blocked, r#"alertname="AuditlineCallBurst",server="files",tool="search""#]),
        (18, &[blocked]),
        (21, &[blocked, r#"alertname="AuditlineFailureBurst",server="files",tool="fetch""#]),
        (36, &[blocked, r#"alertname="AuditlineCallBurst",server="files",tool="read_file""#]),
        (48, &[blocked]),
        (51, &[blocked]),
        (70, &[damaged]),
        (79, &[damaged, r#"alertname="AuditlineExportStale",file="/metrics/auditline.prom""#]),
    ];
    let assertions = expected_alerts.map(|(minute, alerts)| {
        let samples =
            Vec::from_iter(alerts.iter().map(|labels| json!({"labels": format!("{{{labels}}}"), "value": 1})));
        let query = r#"sum without (alertstate, severity) (ALERTS{alertstate="firing"})"#;
        json!({"expr": query, "eval_time": format!("{minute}m"), "exp_samples": samples})
    });
    let mut series = record_series();
    // node_exporter adds this one. The file is last replaced in minute 60.
    series.push(json!({"series": r#"node_textfile_mtime_seconds{file="/metrics/auditline.prom"}"#, "values": "0+60x60 3600x20"}));
    let project = Project::new();
    let test = json!({"interval": "1m", "input_series": series, "promql_expr_test": assertions});
    project.write("rules.yml", project.text("export alert-rules"));
    project.write("test.yml", json!({"rule_files": ["rules.yml"], "tests": [test]}).to_string());
    let output = Command::new("promtool").args(["test", "rules"]).arg(project.path("test.yml")).output().unwrap();
    CommandOutput::from(output).assert_exit_code(0, "SUCCESS");
}
