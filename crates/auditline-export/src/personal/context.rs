//! Scrubs the context of a run, so that it shows nothing that the run's scrubbed records do not show.

use auditline::json::{Json, Object, Text};
use auditline::record::Started;
use auditline_evidence::{LoadedRun, RunContext};

use super::scrubber::{Scrubber, TextKind};

impl Scrubber<'_> {
    /// Returns [`LoadedRun::context`] without what the policy withholds. Call it after
    /// [`start_run`](Self::start_run). A withheld actor is `[ACTOR]`, which [`ActorNumbers`](super::ActorNumbers)
    /// numbers. The subject is not counted as withheld, because it repeats an argument.
    pub(crate) fn scrub_context<'r>(&mut self, run: &'r LoadedRun<'_>) -> RunContext<'r> {
        let mut context = run.context();
        if self.keeps_everything() {
            return context;
        }
        let actor = run.started().and_then(|started| started.unknown_field("actor"));
        let actor_type = actor.as_ref().and_then(|actor| actor.get("type")?.into_text());
        for (value, kind) in [
            (&mut context.actor, TextKind::ActorId(actor_type.as_ref())),
            (&mut context.server, self.classify_name("server")),
            (&mut context.client, self.classify_name("client")),
            (&mut context.session_id, TextKind::RecordField("session_id")),
            (&mut context.user_intent, TextKind::RecordMember("invocation", "user_intent")),
            (&mut context.reason, TextKind::RecordMember("invocation", "reason")),
            (&mut context.model, TextKind::RecordMember("invocation", "model")),
            (&mut context.turn_id, TextKind::RecordMember("invocation", "turn_id")),
            (&mut context.traceparent, TextKind::RecordMember("context", "traceparent")),
        ] {
            *value = value.take().map(|text| self.scrub_text(text.into_decoded(), kind).into());
        }
        if let (Some(started), Some(key)) = (run.started(), &context.subject_key) {
            let subject = self.scrub_uncounted(|scrubber| scrubber.scrub_subject(started, key));
            (context.subject_key, context.subject) = subject.unzip();
        }
        context
    }

    /// Returns the key and the subject of the scrubbed arguments. Scrubbing the original subject instead would lose
    /// the keys of the lists, objects and pairs of arguments that it was joined from.
    fn scrub_subject(&mut self, started: &Started<'_>, key: &Text<'_>) -> Option<(Text<'static>, Text<'static>)> {
        let mut scrubbed = started.clone();
        if *key == "source_reference" {
            let kind = TextKind::RecordField("source_reference");
            scrubbed.source_reference = self.scrub_text(started.source_reference.decode(), kind).into();
        }
        scrubbed.input = Object::new(Json::parse(self.scrub_json(&started.input)).ok()?)?;
        let context = RunContext::from_events(Some(&scrubbed), None);
        Some((context.subject_key?.into_owned(), context.subject?.into_owned()))
    }
}
