//! JUnit XML. It contains a `<failure>` or an `<error>` if and only if the run fails, because CI systems derive
//! their status from those elements.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::escape::{escape_line, escape_lines};
use super::summary::get_outdated_hint;
use crate::result::{Classification, GateResult, OutdatedEntry};
use crate::test_run::{FailureLocation, TestItem};

struct TestCase<'a> {
    class_name: &'a str,
    name: &'a str,
    location: Option<&'a FailureLocation>,
    /// The name and `message` attribute of the child element. A passed case has none.
    outcome: Option<(&'static str, String)>,
    details: &'a str,
}

/// Formats one test case for each item, and one for each outdated baseline entry.
pub fn format_junit(result: &GateResult<'_>) -> anyhow::Result<String> {
    let suite = format!("auditline {}", result.run.mode);
    let mut cases: Vec<_> =
        result.items.iter().map(|&(item, classification)| TestCase::from_item(&suite, item, classification)).collect();
    let (class_name, hint) = ("auditline gate", get_outdated_hint(result));
    for OutdatedEntry { id, change } in &result.outdated {
        let outcome = Some(("failure", format!("`{id}` {change}")));
        cases.push(TestCase { class_name, name: id, location: None, outcome, details: hint });
    }
    if let Some(cause) = result.rejection_cause() {
        let outcome = Some(("error", cause.to_owned()));
        cases.push(TestCase { class_name, name: "the run", location: None, outcome, details: cause });
    }

    let elements = || cases.iter().filter_map(|case| Some(case.outcome.as_ref()?.0));
    let count_elements = |name| elements().filter(|&element| element == name).count().to_string();
    let counts = [
        ("tests", cases.len().to_string()),
        ("failures", count_elements("failure")),
        ("errors", count_elements("error")),
        ("skipped", count_elements("skipped")),
    ];
    let count_attributes = || counts.iter().map(|(name, count)| (*name, count.as_str()));
    let name = escape_line(&format!("{suite}: {}", result.run.subject));

    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(count_attributes().take(3)).write_inner_content(|xml| {
        let element =
            xml.create_element("testsuite").with_attribute(("name", name.as_str())).with_attributes(count_attributes());
        element.write_inner_content(|xml| cases.iter().try_for_each(|case| case.write(xml))).map(drop)
    })?;
    Ok(String::from_utf8(xml.into_inner())? + "\n")
}

impl<'a> TestCase<'a> {
    fn from_item(class_name: &'a str, item: &'a TestItem, classification: Classification<'a>) -> Self {
        let details = item.failure().map_or("", |failure| &failure.details);
        let outcome = match classification {
            Classification::Passed => None,
            Classification::Skipped(cause) => Some(("skipped", cause.to_owned())),
            Classification::Known(known) => Some(("skipped", format!("known failure: {}", known.reason))),
            Classification::Tolerated(failure) => {
                Some(("skipped", format!("fails with --strict: {}", failure.summary)))
            }
            Classification::Blocking(failure) => Some(("failure", failure.summary.clone())),
        };
        let location = item.failure().and_then(|failure| failure.location.as_ref());
        Self { class_name, name: &item.id, location, outcome, details }
    }

    fn write(&self, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let mut attributes = vec![("classname", self.class_name.to_owned()), ("name", escape_line(self.name))];
        if let Some(location) = self.location {
            attributes.push(("file", escape_line(&location.file)));
            attributes.extend(location.line.map(|number| ("line", number.to_string())));
        }
        let attributes = attributes.iter().map(|(name, value)| (*name, value.as_str()));
        let case = xml.create_element("testcase").with_attributes(attributes);
        let Some((element, message)) = &self.outcome else {
            return case.write_empty().map(drop);
        };
        case.write_inner_content(|xml| {
            let outcome = xml.create_element(*element).with_attribute(("message", escape_line(message).as_str()));
            outcome.write_text_content(BytesText::new(&escape_lines(self.details))).map(drop)
        })?;
        Ok(())
    }
}
