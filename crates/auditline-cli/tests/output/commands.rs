//! The output of every command, on recorded, real and damaged evidence.

use crate::command::capture_transcript;

/// Values that differ between two runs of one command.
const VOLATILE_VALUES: [(&str, &str); 2] =
    [(r#"("export_timestamp": ?")[^"]+"#, "${1}[TIME]"), (r"[0-9-]{10} [0-9:]{8} UTC by", "[TIME] UTC by")];

macro_rules! snapshot_tests {
    ($($name:ident: $command_lines:expr;)+) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ filters => VOLATILE_VALUES, omit_expression => true }, {
                insta::assert_snapshot!(capture_transcript(&$command_lines));
            });
        }
    )+};
}

snapshot_tests! {
    check: ["check recorded", "check $REAL/ordinary", "check $REAL/killed --format json", "check absent"];
    check_damaged: ["check damaged"];
    rules: ["rules", "rules missing-started"];
    list: ["list recorded", "list $REAL/ordinary", "list $REAL/killed --format json"];
    list_damaged: ["list damaged"];
    show: [
        "show 20270107T213141242009Z_88825d6c9ee16873 recorded",
        "show 20270105T044638147892Z_002692cc3a9bf55d $REAL/ordinary",
        "show 20270105T044638215118Z_ccf4b44c62c82af7 $REAL/ordinary --format json",
    ];
    stats: ["stats recorded", "stats $REAL/ordinary", "stats $REAL/ordinary --format json", "stats damaged"];
    report: ["report $REAL/killed"];
    export_article12: [
        "export article12 recorded --system Notes",
        "export article12 $REAL/ordinary --system Study --level full",
    ];
    export_csv: ["export csv recorded", "export csv $REAL/ordinary", "export csv damaged"];
    export_ecs: ["export ecs recorded", "export ecs $REAL/ordinary"];
    export_otlp: ["export otlp recorded --arguments", "export otlp $REAL/killed"];
    export_prometheus: ["export prometheus $REAL/killed"];
    schema: ["schema"];
    schema_diff: ["schema diff ../../schemas/old.json ../../schemas/new.json"];
    conformance: [
        "conformance --corpus corpus own",
        "conformance --corpus corpus own --format json",
        "conformance --corpus corpus --list",
    ];
    record: ["record --dir unused"];
}
