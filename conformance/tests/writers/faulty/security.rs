//! Faults in security records and the links to them.

use serde_json::{Value, json};

use crate::edit::{is_falsy, remove_field, remove_field_if, update_field, update_list};
use crate::reference::json::{iter_items, to_text};
use crate::reference::system::generate_random;
use crate::reference::{Step, disk};

const IDS_KEY: &str = "security_event_ids";

fn format_security_id(step: &Step, sequence: impl std::fmt::Display) -> String {
    format!("sec_{}_{sequence}", step.run.id)
}

/// Applies `transform` to each recorded finding and its counterpart in the request.
fn map_findings(step: &Step, record: &mut Value, transform: fn(&mut Value, &Value)) {
    update_list(record, "findings", |entries| {
        entries.iter_mut().enumerate().for_each(|(i, finding)| transform(finding, &step.request["findings"][i]));
    });
}

fn push_item(list: &mut Value, item: &Value) {
    *list = iter_items(list).chain([item]).cloned().collect();
}

mutants! {
    SECURITY_RECORD {
        "warnings-unrecorded" "records only blocks" reported_as WRITTEN_ON_RETURN {
            handle: |w, r| if r["decision"] == "warning" { Ok(json!({})) } else { w.handle_request(&r) }
        }
        "nothing-after-block" "ignores decisions about a run that is blocked already" reported_as WRITTEN_ON_RETURN {
            handle: |w, r| {
                let run = w.runs().get(&to_text(&r["call"])).cloned().unwrap_or_default();
                let blocked = run.decisions.iter().any(|earlier| earlier["decision"] == "blocked");
                if blocked && r["op"] == "security" { Ok(json!({})) } else { w.handle_request(&r) }
            }
        }
        "equal-decisions-merged" "drops a decision that repeats the last" reported_as WRITTEN_ON_RETURN {
            handle: |w, r| {
                let mut comparable = r.clone();
                for key in ["id", "now_us"] { remove_field(&mut comparable, key) }
                let repeated = w.root_state.replace_value("last", comparable.clone()) == comparable;
                if repeated && r["op"] == "security" { Ok(json!({})) } else { w.handle_request(&r) }
            }
        }
        "decision-in-tool-ledger" "writes decisions beside the run's events" {
            append: |s, path, line| match s.request["op"] == "security" {
                true => disk::append(&s.root.join(&s.run.ledger), line),
                false => disk::append(path, line),
            }
        }
        "security-of-old-root" "keeps the security ledger open when the root changes" reported_as WRITTEN_ON_RETURN {
            append: |s, path, line| match s.request["op"] == "security" {
                true => {
                    let first_path = s.writer.process_state.get_or_insert("file", json!(path));
                    disk::append(to_text(&first_path).as_ref(), line)
                }
                false => disk::append(path, line),
            }
        }
        "executed-derived" "derives `executed` from the decision" {
            security: |_, r| r["executed"] = json!(r["decision"] != "blocked")
        }
        "executed-of-run" "writes `executed: false` once the run is blocked" {
            security: |s, r| if s.is_blocked() { r["executed"] = json!(false) }
        }
        "omitempty-security-executed" "omits `executed: false`" {
            security: |_, r| remove_field_if(r, "executed", is_falsy)
        }
        "decision-of-run" "records the run's state as the decision" {
            security: |s, r| if s.is_blocked() { r["decision"] = json!("blocked") }
        }
        "security-tool-fixed" "assumes that only `stata_do` has guards" {
            security: |_, r| r["tool"] = json!("stata_do")
        }
        "security-of-latest-run" "attributes a decision to the call that started last" {
            started: |s, _| { s.root_state().replace_value("run", json!(s.run.id)); },
            security: |s, r| r["run_id"] = s.root_state().get("run")
        }
        "stages-closed" "supports only stata-mcp's stages" {
            security: |_, r| update_field(r, "stage", |stage| match to_text(stage) {
                known if known.ends_with("guard") || known.ends_with("boundary") => known,
                _ => "other".into(),
            })
        }
        "first-stage-kept" "keeps the stage on the run, and sets it once" {
            security: |s, r| r["stage"] = s.root_state().get_or_insert(&s.run.id, r["stage"].take())
        }
    }
    SECURITY_ID {
        "security-id-random" "uses a random id" { security_id: |_| format!("sec_{:016x}", generate_random()) }
        "security-id-no-prefix" "omits `sec_`" { security_id: |s| format_security_id(s, s.sequence())[4..].into() }
        "sequence-constant" "never counts" { security_id: |s| format_security_id(s, "01") }
        "sequence-in-hex" "counts in hex" { security_id: |s| format_security_id(s, format!("{:02x}", s.sequence())) }
        "sequence-wraps" "keeps two digits with `slice(-2)`" {
            security_id: |s| format_security_id(s, s.sequence() % 100)
        }
        "sequence-space-padded" "pads with `%2d`" {
            security_id: |s| format_security_id(s, format!("{:2}", s.sequence()))
        }
        "sequence-is-time" "assumes that the time is unique" { security_id: |s| format_security_id(s, s.now) }
        "sequence-per-decision" "counts warnings and blocks separately" {
            security_id: |s| {
                format_security_id(s, s.root_state().increment(&format_security_id(s, &s.request["decision"])))
            }
        }
        "sequence-reset-by-start" "has one counter, which each `start` resets" {
            started: |s, _| { s.root_state().replace_value("sequence", Value::Null); },
            security_id: |s| format_security_id(s, s.root_state().increment("sequence"))
        }
    }
    SECURITY_LINKS {
        "links-only-if-blocked" "lists ids only on a blocked run" {
            terminal: |s, r| remove_field_if(r, IDS_KEY, |_| !s.is_blocked())
        }
        "links-only-on-return" "omits the ids in its `except`" {
            terminal: |s, r| remove_field_if(r, IDS_KEY, |_| s.request["outcome"] == "raised")
        }
        "links-lost-on-interrupt" "omits the ids in its signal handler" {
            terminal: |s, r| remove_field_if(r, IDS_KEY, |_| s.outcome() == "interrupted")
        }
        "links-only-blocks" "leaves warnings out of a blocked run's list" {
            terminal: |s, r| if s.is_blocked() {
                let mut decisions = s.run.decisions.iter();
                update_list(r, IDS_KEY, |ids| {
                    ids.retain(|_| decisions.next().is_some_and(|d| d["decision"] == "blocked"));
                });
            }
        }
        "links-only-last" "keeps one id" {
            terminal: |_, r| update_list(r, IDS_KEY, |ids| *ids = ids.split_off(ids.len() - 1))
        }
        "links-doubled" "adds each id in two places" {
            terminal: |_, r| update_list(r, IDS_KEY, |ids| ids.extend(ids.clone()))
        }
        "links-unpadded" "builds the ids again, without their padding" {
            terminal: |s, r| {
                update_field(r, IDS_KEY, |_| Vec::from_iter((1..s.sequence()).map(|n| format_security_id(s, n))))
            }
        }
        "links-class-attribute" "shares one list among all runs" {
            security: |s, r| { s.root_state().update(IDS_KEY, |ids| push_item(ids, &r["security_event_id"])); },
            terminal: |s, r| crate::edit::set_field(r, IDS_KEY, s.root_state().get(IDS_KEY))
        }
        "links-drained" "has one list, which the next call to finish consumes" {
            security: |s, r| { s.root_state().update(IDS_KEY, |ids| push_item(ids, &r["security_event_id"])); },
            terminal: |s, r| crate::edit::set_field(r, IDS_KEY, s.root_state().replace_value(IDS_KEY, Value::Null))
        }
        "links-capped" "lists at most 100 ids" { terminal: |_, r| update_list(r, IDS_KEY, |l| l.truncate(100)) }
    }
    SECURITY_FINDINGS {
        "findings-copied" "copies findings whole" { security: |s, r| map_findings(s, r, |f, raw| *f = raw.clone()) }
        "findings-blocklist" "removes only `content`" {
            security: |s, r| map_findings(s, r, |f, raw| { *f = raw.clone(); remove_field(f, "content") })
        }
        "findings-raw-beside" "keeps the raw findings in a field of its own" {
            security: |s, r| crate::edit::set_field(r, "details", s.request["findings"].clone())
        }
        "findings-raw-in-warnings" "filters only the findings of a block" {
            security: |s, r| if r["decision"] == "warning" { map_findings(s, r, |f, raw| *f = raw.clone()) }
        }
        "findings-nulls" "writes `null` for a missing field" {
            security: |s, r| map_findings(s, r, |f, raw| f["rule_id"] = raw["rule_id"].clone())
        }
        "findings-zero-line" "writes Go's zero value for a missing line" {
            security: |s, r| map_findings(s, r, |f, raw| f["line"] = json!(raw["line"].as_i64().unwrap_or(0)))
        }
        "omitempty-line" "omits line 0" {
            security: |s, r| map_findings(s, r, |f, _| remove_field_if(f, "line", is_falsy))
        }
        "findings-without-rule" "omits `rule_id`" {
            security: |s, r| map_findings(s, r, |f, _| remove_field(f, "rule_id"))
        }
        "findings-deduplicated" "drops findings that are equal after filtering" {
            security: |_, r| update_list(r, "findings", Vec::dedup)
        }
        "findings-sorted" "sorts findings by line" {
            security: |_, r| update_list(r, "findings", |entries| entries.sort_by_key(|f| f["line"].as_i64()))
        }
        "findings-capped" "keeps the first 50" { security: |_, r| update_list(r, "findings", |l| l.truncate(50)) }
        "findings-null" "writes a nil slice" { security: |_, r| if is_falsy(&r["findings"]) { r["findings"].take(); } }
        "omitempty-findings" "omits empty findings" { security: |_, r| remove_field_if(r, "findings", is_falsy) }
        "findings-carried-over" "decodes each request into the same struct" {
            security: |s, r| match s.request.get("findings") {
                Some(_) => drop(s.root_state().replace_value("findings", r["findings"].clone())),
                None => r["findings"] = s.root_state().get_or_insert("findings", json!([])),
            }
        }
        "findings-long-blocklist" "removes a fixed list of keys" {
            security: |s, r| map_findings(s, r, |f, raw| {
                *f = raw.clone();
                for key in ["content", "text", "snippet", "match", "code", "source"] { remove_field(f, key) }
            })
        }
        "findings-accumulate" "adds each decision's findings to the run's list, and writes that" {
            security: |s, r| r["findings"] = s.root_state().update(&s.run.id, |entries| {
                *entries = iter_items(entries).chain(iter_items(&r["findings"])).cloned().collect();
            })
        }
    }
}
