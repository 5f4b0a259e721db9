//! The seal and `prune` over `session/`.

use auditline::{Digest, Timestamp};
use auditline_evidence::session::SessionLog;
use auditline_evidence::{Evidence, Filter};
use auditline_seal::prune::{PruneOptions, PruneReport, prune};

use crate::tree::{
    NO_FINDINGS, READ, REMOVED, RUN, Tree, assert_refused, check, format_events, format_findings, format_run_id,
    get_object_name,
};

const SESSIONS: &str = "session/sessions.jsonl";
const DEFINITIONS: &str = "session/definitions.jsonl";
const START: &str = "2024-12-31T00:00:00Z";
const END: &str = "2025-01-02T00:00:00Z";

impl Tree {
    /// The session's server is `server-<id>`, and its client `client-<id>`.
    fn add_session_event(&self, id: &str, phase: &str, time: &str, actor: &str) {
        let fields = format!(
            r#""actor":{{"id":"{actor}"}},"server":{{"name":"server-{id}"}},"client":{{"name":"client-{id}"}}"#
        );
        self.append(SESSIONS, format!(
            r#"{{"schema_version":1,"session_id":"{id}","event":"session_{phase}","timestamp":"{time}","transport":"stdio",{fields}}}"#
        ) + "\n");
    }

    fn add_session(&self, id: &str, actor: &str) {
        self.add_session_event(id, "started", START, actor);
        self.add_session_event(id, "ended", END, actor);
    }

    fn add_definition(&self, time: &str, description: &str) {
        let digest = Digest::from_bytes(description.as_bytes());
        self.append(DEFINITIONS, format!(
            r#"{{"schema_version":1,"session_id":"a","timestamp":"{time}","kind":"tool","name":"read","sha256":"{digest}","definition":{{"description":"{description}"}}}}"#
        ) + "\n");
    }

    /// Adds a run of `user<number>` that refers to the definition with this `description`.
    fn add_session_run(&self, number: usize, id: &str, description: &str) {
        let digest = Digest::from_bytes(description.as_bytes());
        let fields = format!(
            r#""session_id":"{id}","server":{{"name":"server-{id}"}},"client":{{"name":"client-{id}"}},"definition_sha256":"{digest}","interface""#
        );
        self.append(READ, format_events(number, "read", "").concat().replace(r#""interface""#, &fields));
    }

    fn read_session_log(&self) -> SessionLog {
        SessionLog::read(&Evidence::find(&[self.root()]).unwrap()).unwrap()
    }

    fn list_session_ids(&self) -> Vec<String> {
        self.read_session_log().sessions().iter().map(|session| session.id.clone()).collect()
    }

    fn list_descriptions(&self) -> Vec<String> {
        let log = self.read_session_log();
        let definitions = log.definitions().iter().flat_map(|history| &history.versions).flat_map(|it| &it.definition);
        definitions.map(|definition| definition.get("description").unwrap().as_text().unwrap().to_string()).collect()
    }

    fn create_options<'a>(&'a self, filter: &'a Filter) -> PruneOptions<'a> {
        PruneOptions { key: Some(&self.key), ..PruneOptions::new(filter, "test") }
    }
}

fn select_actor(id: &str) -> Filter {
    Filter { actors: vec![id.to_owned()], ..Filter::default() }
}

fn select_before(time: &str) -> Filter {
    Filter { until: Some(time.parse().unwrap()), ..Filter::default() }
}

fn select_text(text: &str) -> Filter {
    Filter { grep: Some(text.to_owned()), ..Filter::default() }
}

fn list_retained(report: &PruneReport) -> Vec<String> {
    report.retained.iter().map(|it| format!("{}:{}", it.file, it.line.unwrap_or(0))).collect()
}

#[test]
fn edited_or_deleted_session_record_violates_the_seal() {
    type Edit = fn(&Tree);
    let edits: [(Edit, &str); 5] = [
        (|tree| tree.replace(SESSIONS, "user1", "user2"), "seal-changed session/sessions.jsonl:1"),
        (|tree| tree.edit_lines(SESSIONS, |lines| drop(lines.pop())), "seal-missing session/sessions.jsonl:2"),
        (|tree| tree.replace(DEFINITIONS, "Reads", "Sends"), "seal-changed session/definitions.jsonl:1"),
        (|tree| tree.remove(DEFINITIONS), "seal-missing session/definitions.jsonl"),
        (|tree| tree.write(DEFINITIONS, "{\"of\":\"another program\"}\n"), "seal-missing session/definitions.jsonl"),
    ];
    for (edit, expected) in edits {
        let tree = Tree::new(1);
        tree.add_session("a", "user1");
        tree.add_definition(START, "Reads");
        tree.seal();
        edit(&tree);
        assert_eq!(tree.list_findings(), [expected]);
    }
}

#[test]
fn earlier_seal_verifies_and_continues_over_rotated_session_ledgers() {
    let tree = Tree::create_sealed(1);
    tree.add_session("a", "user1");
    assert_eq!(tree.list_findings(), ["not-sealed-yet session/sessions.jsonl:1"]);
    tree.seal();
    tree.rename(SESSIONS, "session/sessions.jsonl.1");
    tree.compress("session/sessions.jsonl.1");
    tree.add_session("b", "user2");
    tree.write("session/chat.jsonl", "{\"role\":\"user\"}\n");
    tree.seal();
    tree.remove("session/chat.jsonl");
    assert_eq!(tree.list_findings(), NO_FINDINGS);
}

#[test]
fn erasure_takes_the_sessions_of_the_actor_and_no_other() {
    let tree = Tree::new(0);
    for (id, actor) in [("a", "user1"), ("idle", "user1"), ("other", "user2"), ("shared", "gateway")] {
        tree.add_session(id, actor);
    }
    tree.add_definition(START, "Reads");
    tree.add_session_run(1, "a", "Reads");
    tree.add_session_run(2, "shared", "Reads");
    tree.add_session_run(3, "shared", "Reads");
    tree.replace(READ, "user3", "user1");
    tree.seal();
    let report = tree.prune(&select_actor("user1")).unwrap();
    assert_eq!(report.removal.map(|it| (it.runs, it.sessions, it.definitions, it.lines)), Some((2, 2, 0, 8)));
    assert_eq!((tree.find_bytes("user1"), report.retained), (vec![], vec![]));
    assert_eq!(tree.list_session_ids(), ["other", "shared"]);
    assert_eq!(tree.list_descriptions(), ["Reads"]);
    assert_eq!(tree.list_findings(), [REMOVED]);
}

#[test]
fn session_that_is_open_or_keeps_a_run_stays_and_is_reported() {
    let (tree, filter) = (Tree::new(0), select_actor("user1"));
    tree.add_session_event("open", "started", START, "user1");
    tree.add_session("shared", "user1");
    tree.add_session_run(1, "open", "Reads");
    tree.add_session_run(2, "shared", "Reads");
    let report = tree.prune(&filter).unwrap();
    assert_eq!(list_retained(&report), [1, 2, 3].map(|line| format!("{SESSIONS}:{line}")));
    assert_eq!((report.open_sessions, tree.list_session_ids()), (1, vec!["open".to_owned(), "shared".to_owned()]));
    prune(tree.root(), &PruneOptions { assumes_no_open_runs: true, ..tree.create_options(&filter) }).unwrap();
    assert_eq!(tree.list_session_ids(), ["shared"]);
}

#[test]
fn retention_takes_only_what_ended_before_its_limit() {
    let tree = Tree::new(0);
    tree.add_session("a", "user1");
    tree.add_session_event("long", "started", START, "user2");
    tree.add_session_event("long", "ended", "2025-03-01T00:00:00Z", "user2");
    tree.add_session_run(1, "a", "first");
    tree.add_session_run(2, "long", "first");
    for (day, description) in [("01-01", "first"), ("01-02", "in use"), ("01-03", "at the limit"), ("03-01", "latest")]
    {
        tree.add_definition(&format!("2025-{day}T00:00:00Z"), description);
    }
    tree.add_session_run(3, "later", "in use");
    tree.write(
        READ,
        tree.read(READ)
            .replace("0101T000000000003", "0401T000000000003")
            .replace("01-01T00:00:00.000003", "04-01T00:00:00.000003"),
    );
    tree.seal();
    let report = tree.prune(&select_before("2025-02-01T00:00:00Z")).unwrap();
    assert_eq!(report.removal.map(|it| (it.runs, it.sessions, it.definitions)), Some((2, 1, 1)));
    assert_eq!(tree.list_session_ids(), ["long"]);
    assert_eq!(tree.list_descriptions(), ["in use", "at the limit", "latest"]);
    assert_eq!(tree.list_findings(), [REMOVED]);
}

#[test]
fn replaced_definition_stays_for_an_open_session_and_for_a_damaged_run() {
    let (tree, filter) = (Tree::new(1), select_before("2025-02-01T00:00:00Z"));
    tree.add_session_event("open", "started", START, "user1");
    for (day, description) in [(1, "of a damaged run"), (2, "unused"), (3, "latest")] {
        tree.add_definition(&format!("2025-01-0{day}T00:00:00Z"), description);
    }
    tree.append(READ, format!("{{\"definition_sha256\": \"{}\",\n", Digest::from_bytes(b"of a damaged run")));
    assert_eq!(tree.prune(&filter).unwrap().retained, []);
    assert_eq!(tree.list_descriptions(), ["of a damaged run", "unused", "latest"]);
    tree.add_session_event("open", "ended", END, "user1");
    tree.prune(&filter).unwrap();
    assert_eq!(tree.list_descriptions(), ["of a damaged run", "latest"]);
}

#[test]
fn young_session_needs_an_erasure() {
    let (tree, filter) = (Tree::new(1), select_actor("user1"));
    ["started", "ended"]
        .iter()
        .for_each(|phase| tree.add_session_event("a", phase, &Timestamp::now().to_string(), "user1"));
    assert_refused(tree.prune(&filter), "1 matching session is younger than six calendar months");
    prune(tree.root(), &PruneOptions { is_erasure: true, ..tree.create_options(&filter) }).unwrap();
    assert_eq!(tree.find_bytes("user1"), NO_FINDINGS);
}

#[test]
fn server_client_and_session_select_their_runs_and_session() {
    let names = |name: &str| vec![name.to_owned()];
    for filter in [
        Filter { servers: names("server-a"), ..Filter::default() },
        Filter { clients: names("client-a"), ..Filter::default() },
        Filter { sessions: names("a"), ..Filter::default() },
    ] {
        let tree = Tree::new(1);
        for (number, id) in [(2, "a"), (3, "ab")] {
            tree.add_session(id, "gateway");
            tree.add_session_run(number, id, "Reads");
        }
        let report = tree.prune(&filter).unwrap();
        assert_eq!((report.kept_runs, report.unknown_names), (2, vec![]));
        assert_eq!((tree.find_bytes(format_run_id(2)), tree.list_session_ids()), (vec![], names("ab")));
        let unknown = tree.prune(&filter).unwrap().unknown_names;
        assert!(unknown[0].to_string().starts_with("no run has the "), "{unknown:?}");
    }
}

#[test]
fn text_is_erased_from_sessions_and_from_definitions_that_no_run_uses() {
    let tree = Tree::new(0);
    tree.add_session("a", "müller");
    tree.append(SESSIONS, b"{\"schema_version\":1,\"actor\":{\"id\":\"m\xfcller\n");
    tree.add_definition(START, "Ask Müller");
    tree.add_definition(END, "Ask Mr Müller");
    tree.add_session_run(1, "b", "Ask Mr Müller");
    assert_eq!(list_retained(&tree.prune(&select_text("Müller")).unwrap()), [format!("{DEFINITIONS}:2")]);
    assert_eq!(tree.find_bytes("ller"), [DEFINITIONS]);
    assert_eq!(tree.list_descriptions(), ["Ask Mr Müller"]);
}

#[test]
fn young_definition_needs_an_erasure() {
    let (tree, filter) = (Tree::new(1), select_text("id_rsa"));
    tree.add_definition(&Timestamp::now().to_string(), "Read id_rsa");
    let report = prune(tree.root(), &tree.create_options(&filter)).unwrap();
    assert_eq!((list_retained(&report), tree.list_descriptions().len()), (vec![format!("{DEFINITIONS}:1")], 1));
    prune(tree.root(), &PruneOptions { is_erasure: true, ..tree.create_options(&filter) }).unwrap();
    assert_eq!(tree.list_descriptions(), [""; 0]);
}

#[test]
fn archive_gets_each_session_and_each_used_definition_once() {
    let (tree, archive) = (Tree::new(0), Tree::new(0));
    for (day, description) in [(1, "one"), (2, "two"), (3, "three")] {
        tree.add_definition(&format!("2025-01-0{day}T00:00:00Z"), description);
    }
    for (number, id, description) in
        [(1, "a", "one"), (2, "a", "two"), (3, "a", "three"), (4, "b", "one"), (5, "b", "three")]
    {
        tree.add_session_run(number, id, description);
    }
    for id in ["a", "b"] {
        tree.add_session(id, "gateway");
        let filter = Filter { sessions: vec![id.to_owned()], ..Filter::default() };
        prune(tree.root(), &PruneOptions { archive: Some(archive.root()), ..tree.create_options(&filter) }).unwrap();
    }
    assert_eq!(archive.list_session_ids(), ["a", "b"]);
    assert_eq!(archive.list_descriptions(), ["one", "two", "three"]);
    let report = check(archive.root(), &tree.trust(&[]));
    assert_eq!((format_findings(&report), report.summary.session_lines), (vec![], 7));
}

#[test]
fn text_in_a_latin_1_or_gbk_snapshot_is_erased() {
    for (text, source) in [("Müller", &b"* M\xfcller"[..]), ("张三", b"* \xd5\xc5\xc8\xfd")] {
        let tree = Tree::new(1);
        let [placeholder, digest] =
            [b"12345678"[..source.len()].as_ref(), source].map(|bytes| Digest::from_bytes(bytes).to_string());
        tree.add_full_run(2, &"12345678"[..source.len()]);
        tree.remove(&get_object_name(&"12345678"[..source.len()]));
        tree.write(&format!("snapshot/objects/{digest}.do"), source);
        for file in [RUN, crate::tree::METADATA] {
            tree.write(file, tree.read(file).replace(&placeholder, &digest).replace(&placeholder[..8], &digest[..8]));
        }
        assert_eq!(tree.prune(&select_text(text)).unwrap().removal.map(|it| (it.runs, it.objects)), Some((1, 1)));
        assert_eq!(tree.find_bytes(source), NO_FINDINGS);
    }
}

#[test]
fn object_that_cannot_be_searched_is_reported() {
    let (tree, name) = (Tree::new(1), get_object_name("source") + ".gz");
    tree.write(&name, b"\x1f\x8b damaged");
    assert_eq!(list_retained(&tree.prune(&select_text("ann")).unwrap()), [format!("{name}:0")]);
}
