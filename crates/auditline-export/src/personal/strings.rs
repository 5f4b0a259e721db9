//! Scrubs one string according to its treatment.

use std::ops::Range;

use auditline::json::{Json, Text};
use auditline::record::session::is_session_id;
use auditline::redact::MARKER;

use super::cache::StringCache;
use super::keys::KeyClassifier;
use super::known_values::KnownValues;
use super::markers::write_escaped;
use super::matches::{Category, PersonalMatch, merge_overlapping};
use super::operational::{self, find_location_content, looks_like_location};
use super::policy::{Level, Policy};
use super::tally::RunTally;
use super::treatment::{Section, Treatment};
use super::words::has_only_common_words;
use super::{shell, sql, text};

pub(super) struct StringScrubber<'p> {
    pub policy: &'p Policy,
    pub classifier: KeyClassifier,
    pub known_values: KnownValues,
    pub tally: RunTally,
    /// The escaped name of the prompt that the current run gets, or else empty.
    pub prompt_name: String,
    /// Strings that stayed unchanged under a treatment, by their escaped form.
    clean_strings: StringCache<Treatment>,
}

impl<'p> StringScrubber<'p> {
    pub(super) fn new(policy: &'p Policy) -> Self {
        let (known_values, tally, prompt_name) = Default::default();
        Self {
            policy,
            classifier: KeyClassifier::new(policy),
            known_values,
            tally,
            prompt_name,
            clean_strings: StringCache::new(),
        }
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.policy.level == Level::Submission
    }

    #[inline]
    pub(super) fn is_oversized(&self, string: &Text<'_>) -> bool {
        self.policy.max_content.is_some_and(|limit| string.escaped().len() > limit && string.to_wtf8().len() > limit)
    }

    /// Appends the marker for `value`, which then becomes a known value.
    pub(super) fn withhold(&mut self, category: Category, value: &[u8], out: &mut String) {
        self.known_values.add(value, category);
        self.write_marker(category, value, out);
    }

    /// Counts `value` as withheld and adds it to the known values, for a caller that writes its metadata.
    pub(super) fn withhold_silently(&mut self, value: &[u8]) {
        if self.is_enabled() {
            self.known_values.add(value, Category::Withheld);
            self.count(Category::Withheld, value);
        }
    }

    fn write_marker(&mut self, category: Category, value: &[u8], out: &mut String) {
        self.count(category, value);
        self.policy.write_marker(category, value, out);
    }

    fn count(&mut self, category: Category, value: &[u8]) {
        let counts = &mut self.tally.withheld;
        match category {
            Category::Withheld => {
                (counts.strings, counts.bytes) = (counts.strings + 1, counts.bytes + value.len() as u64)
            }
            _ => counts.personal_values += 1,
        }
    }

    /// Appends the scrubbed `string` without quotes. Oversized text is truncated and followed by its original size.
    /// That happens after scrubbing, since the rules would not match a truncated address.
    pub(super) fn write_truncated(&mut self, string: &Text<'_>, treatment: Treatment, out: &mut String) {
        let (start, limit) = (out.len(), self.policy.max_content.unwrap_or(usize::MAX));
        self.write(string, treatment, out);
        if out.len() - start <= limit || !self.is_oversized(string) {
            return;
        }
        let scrubbed = decode_string(&out[start..]);
        let kept = &scrubbed[..scrubbed.floor_char_boundary(limit)];
        out.truncate(start);
        out.extend([Text::from(kept).escaped(), "… [", &string.to_wtf8().len().to_string(), " bytes in all]"]);
    }

    /// Appends the scrubbed `string` without quotes.
    #[inline]
    pub(super) fn write(&mut self, string: &Text<'_>, treatment: Treatment, out: &mut String) {
        let escaped = string.escaped();
        let is_generated = || match treatment {
            Treatment::Label | Treatment::Identifier => operational::is_generated(escaped),
            Treatment::SessionId => is_session_id(escaped),
            _ => false,
        };
        if !self.is_enabled() || escaped.is_empty() || escaped == MARKER || is_generated() {
            return out.push_str(escaped);
        }
        let treatment = match treatment {
            Treatment::FieldName if escaped == self.prompt_name => Treatment::Resource,
            // Another writer may give an actor or a server as a plain string.
            Treatment::Section(Section::Actor) => Treatment::ActorId,
            Treatment::Section(Section::Software) | Treatment::SessionId => Treatment::Resource,
            other => other,
        };
        let is_cacheable = treatment == Treatment::Label || !self.known_values.is_matching();
        if matches!(treatment, Treatment::Message | Treatment::Kept) {
            self.known_values.add_kept_text();
        }
        self.known_values.has_error_message |= treatment == Treatment::Message;
        if !is_cacheable || self.clean_strings.get(escaped) != Some(treatment) {
            let content = string.to_wtf8();
            let withheld = match (treatment, find_withheld_ranges(&content, treatment)) {
                (_, Some(ranges)) => ranges,
                (Treatment::ActorId, _) => return self.write_actor(&content, out),
                (Treatment::Personal(category) | Treatment::Entity(category), _) => {
                    return self.withhold(category, &content, out);
                }
                _ => return self.withhold(Category::Withheld, &content, out),
            };
            if let Some(category) = self.known_values.find_personal_path(&content).filter(|_| !is_cacheable) {
                return self.write_marker(category, &content, out);
            }
            let matches = self.find_matches(&content, treatment, withheld);
            if !matches.is_empty() {
                return self.write_replaced(&content, matches, out);
            } else if is_cacheable {
                self.clean_strings.insert(escaped, treatment);
            }
        }
        if treatment != Treatment::Label {
            self.known_values.add_kept_path(&string.to_wtf8());
        }
        out.push_str(escaped);
    }

    /// Whether `id` can stand for an actor that is not a person.
    pub(super) fn is_plain_name(&mut self, id: &[u8]) -> bool {
        operational::is_resource_name(id) && text::find_matches(id, &mut self.classifier).is_empty()
    }

    fn write_actor(&mut self, id: &[u8], out: &mut String) {
        // A duplicate `started` event may name a second actor, which must not get the number of the first.
        let is_first = **self.tally.actor_id.get_or_insert_with(|| id.into()) == *id;
        self.known_values.add(id, Category::User);
        self.write_marker(if is_first { Category::Actor } else { Category::User }, id, out);
    }

    /// Returns the `withheld` ranges of `content`, and the personal forms and known values in the rest.
    fn find_matches(
        &mut self,
        content: &[u8],
        treatment: Treatment,
        withheld: Vec<Range<usize>>,
    ) -> Vec<PersonalMatch> {
        if matches!(treatment, Treatment::Label | Treatment::Version) && operational::is_version(content) {
            return Vec::new();
        }
        let (mut matches, mut start) = (Vec::new(), 0);
        for range in withheld.into_iter().chain(std::iter::once(content.len()..content.len())) {
            let kept = &content[start..range.start.max(start)];
            let mut found = text::find_matches(kept, &mut self.classifier);
            found.extend(match treatment {
                Treatment::Label => Vec::new(),
                Treatment::Message => self.known_values.find_repetitions(kept),
                // The operator asked for this text, so only personal values are removed from it.
                Treatment::Kept => {
                    let repetitions = self.known_values.find_repetitions(kept).into_iter();
                    repetitions.filter(|matched| matched.category != Category::Withheld).collect()
                }
                _ => self.known_values.find_segments(kept),
            });
            found.iter_mut().for_each(|matched| matched.range = start + matched.range.start..start + matched.range.end);
            matches.append(&mut found);
            start = start.max(range.end);
            matches.extend((!range.is_empty()).then(|| PersonalMatch::from_context(range, Category::Withheld)));
        }
        merge_overlapping(matches)
    }

    fn write_replaced(&mut self, content: &[u8], matches: Vec<PersonalMatch>, out: &mut String) {
        let mut copied = 0;
        for matched in matches {
            self.write_kept(&content[copied..matched.range.start], out);
            copied = matched.range.end;
            match &content[matched.range] {
                value if matched.needs_context => self.withhold(matched.category, value, out),
                value => self.write_marker(matched.category, value, out),
            }
        }
        self.write_kept(&content[copied..], out);
    }

    fn write_kept(&mut self, content: &[u8], out: &mut String) {
        self.known_values.add_kept_path(content);
        write_escaped(content, out);
    }
}

/// Returns the sorted ranges of `content` to withhold, or `None` to withhold all of it.
fn find_withheld_ranges(content: &[u8], treatment: Treatment) -> Option<Vec<Range<usize>>> {
    let keep_if = |is_operational: bool| is_operational.then(Vec::new);
    let find_if_location = |is_location: bool| is_location.then(|| find_location_content(content)).flatten();
    match treatment {
        Treatment::Kept | Treatment::Label | Treatment::Message | Treatment::CommandWord => keep_if(true),
        // A JSON Pointer escapes the slashes of a key that is a path, which hides a user name from the rules.
        Treatment::Section(Section::Redactions) if let Some(escape) = memchr::memchr(b'~', content) => {
            let start = memchr::memrchr(b'/', &content[..escape]).map_or(0, |slash| slash + 1);
            Some(find_location_content(&content[..start])?.into_iter().chain(Some(start..content.len())).collect())
        }
        Treatment::Location | Treatment::Section(Section::Redactions) => find_location_content(content),
        Treatment::PossibleLocation => {
            find_if_location(looks_like_location(content) || operational::has_extension(content))
        }
        Treatment::Resource | Treatment::Version if !looks_like_location(content) => {
            keep_if(operational::is_resource_name(content))
        }
        Treatment::Resource | Treatment::Version => find_location_content(content),
        Treatment::Unknown => find_if_location(looks_like_location(content) && !content.contains(&b' ')),
        Treatment::Identifier => keep_if(operational::is_digest(content)),
        Treatment::Keyword => keep_if(has_only_common_words(content, 3)),
        Treatment::Sql | Treatment::Query => sql::find_content(content, treatment == Treatment::Sql),
        Treatment::Command | Treatment::Commands => {
            Some(sql::find_content(content, false).unwrap_or_else(|| shell::find_content(content)))
        }
        _ => None,
    }
}

/// Unescapes the content of a JSON string that the scrubber wrote.
pub(super) fn decode_string(escaped: &str) -> String {
    let text = Json::parse(["\"", escaped, "\""].concat()).ok().and_then(Json::into_text);
    text.expect("the scrubber writes valid JSON").into_decoded().into_owned()
}
