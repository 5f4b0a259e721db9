//! What a server appends during a check is not damage.

use std::thread;

use auditline::record::Decision;
use auditline::{Call, Ending, Syncing, Verdict, Writer};
use auditline_check::{Options, check};

use crate::sample::Tree;

#[test]
fn live_tree_reports_only_unfinished_runs() {
    let tree = Tree::create_valid();
    let writer = Writer::open_with(tree.root(), Syncing::Never).unwrap();
    thread::scope(|scope| {
        let server = scope.spawn(|| {
            for number in 0..600 {
                tree.write("source", number.to_string());
                let arguments = serde_json::json!({"text": "-".repeat(number * 10)});
                let mut run = writer.start(Call::new(format!("tool{}", number / 20)).arguments(&arguments)).unwrap();
                run.security(Verdict::new(Decision::Warning, "guard", "risky")).unwrap();
                run.snapshot(tree.path("source")).unwrap();
                run.finish(Ending::returned(false)).unwrap();
            }
        });
        while !server.is_finished() {
            let report = check(&[tree.root()], &Options::default()).unwrap();
            assert!(
                report.findings.iter().all(|finding| finding.rule.id == "unfinished-run"),
                "{:#?}",
                report.findings
            );
        }
    });
    assert_eq!((tree.findings(), tree.check().summary.runs), (Vec::new(), 603));
}
