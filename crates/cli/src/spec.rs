//! The small files that describe a namespace, a node pool or a variable, turned into the API's JSON.

use serde_json::{Map, Value};
use yurta_hcl::{Body, Diagnostic, Diagnostics, Sources, Span, Style};

use crate::error::{Error, Result};
use crate::input::display_name;

/// A key of a file: its name there, its name in JSON, and what it holds.
pub(crate) struct Key(pub(crate) &'static str, pub(crate) &'static str, pub(crate) Shape);

pub(crate) enum Shape {
    Text,
    Texts,
    Integer,
    Bool,
    /// A block of any keys, each with text.
    Map,
    Block(&'static [Key]),
    /// A block whose label is its `Name`.
    Named(&'static [Key]),
}

/// Reads `text`, which came from `path` and may have only these `keys`.
pub(crate) fn from_hcl(path: &str, text: &str, keys: &[Key], style: Style) -> Result<Map<String, Value>> {
    let (mut sources, mut found) = (Sources::new(), Diagnostics::new());
    let file = sources.add(display_name(path), unless_empty(path, text)?);
    let object = yurta_hcl::read_hcl1(&sources, file, &mut found).map(|body| object(&body, keys, &mut found));
    object.filter(|_| !found.has_errors()).ok_or_else(|| Error::Invalid(found.render(&sources, style)))
}

/// Reads `text`, which came from `path` and is already in the API's form.
pub(crate) fn from_json(path: &str, text: &str) -> Result<Map<String, Value>> {
    let text = unless_empty(path, text)?;
    serde_json::from_str(text).map_err(|error| {
        // The line itself may hold a secret, so it is described and not shown.
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default().trim_start();
        let hint = match line.chars().next() {
            Some('/' | '#') => "; JSON has no comments",
            Some('`') => "; remove the Markdown fence around it",
            _ => "",
        };
        Error::refused(format!("{} is not a JSON object: {error}{hint}", display_name(path)))
    })
}

/// `text` less its byte-order mark. An empty file is what a failed command leaves, and describes nothing.
fn unless_empty<'a>(path: &str, text: &'a str) -> Result<&'a str> {
    let text = Some(text.trim_start_matches('\u{feff}')).filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| Error::refused(format!("{} is empty", display_name(path))))
}

fn object(body: &Body, keys: &[Key], found: &mut Diagnostics) -> Map<String, Value> {
    let mut members = Map::new();
    let mut add = |name: &str,
                   span: Span,
                   found: &mut Diagnostics,
                   read: &dyn Fn(&Shape, &mut Diagnostics) -> Option<Value>| {
        let Some(Key(_, member, shape)) = keys.iter().find(|key| key.0 == name) else {
            let unknown = Diagnostic::error(format!("unknown key `{name}`")).at(span);
            return found.push(unknown.suggesting(name, keys.iter().map(|key| key.0)));
        };
        if read(shape, found).is_some_and(|value| members.insert((*member).into(), value).is_some()) {
            found.push(Diagnostic::error(format!("`{name}` is given twice")).at(span));
        }
    };
    for attribute in &body.attributes {
        add(&attribute.name, attribute.name_span, found, &|shape, found| match shape {
            Shape::Text => attribute.read(found, yurta_hcl::Value::to_text).map(Value::from),
            Shape::Texts => attribute.read(found, yurta_hcl::Value::to_texts).map(Value::from),
            Shape::Integer => attribute.read(found, yurta_hcl::Value::to_integer::<u64>).map(Value::from),
            Shape::Bool => attribute.read(found, yurta_hcl::Value::to_bool).map(Value::from),
            _ => misshapen(&attribute.name, "a block", attribute.name_span, found),
        });
    }
    for block in &body.blocks {
        add(&block.kind, block.span, found, &|shape, found| match (shape, &block.labels[..]) {
            (Shape::Map, []) => Some(map(&block.body, found)),
            (Shape::Block(keys), []) => Some(object(&block.body, keys, found).into()),
            (Shape::Named(keys), [name]) => {
                let mut members = object(&block.body, keys, found);
                members.insert("Name".into(), name.text.as_str().into());
                Some(members.into())
            }
            (Shape::Map | Shape::Block(_), _) => {
                misshapen(&block.kind, "a block without labels", block.span, found)
            }
            (Shape::Named(_), _) => misshapen(&block.kind, "a block with one label", block.span, found),
            _ => misshapen(&block.kind, "a value, not a block", block.span, found),
        });
    }
    members
}

fn map(body: &Body, found: &mut Diagnostics) -> Value {
    for block in &body.blocks {
        misshapen(&block.kind, "text, not a block", block.span, found);
    }
    let entries = body.attributes.iter();
    entries.filter_map(|entry| Some((&entry.name, entry.read(found, yurta_hcl::Value::to_text)?))).collect()
}

fn misshapen(name: &str, expected: &str, span: Span, found: &mut Diagnostics) -> Option<Value> {
    found.push(Diagnostic::error(format!("`{name}` must be {expected}")).at(span));
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const INNER: &[Key] = &[Key("meta", "Meta", Shape::Map), Key("drivers", "Drivers", Shape::Texts)];
    const KEYS: &[Key] = &[Key("pool", "Pool", Shape::Named(INNER))];

    #[test]
    fn keys_take_their_json_names() {
        let text = "pool \"gpu\" {\n drivers = [\"docker\"]\n meta { rack = 4 }\n}";
        let expected = json!({"Pool": {"Name": "gpu", "Drivers": ["docker"], "Meta": {"rack": "4"}}});
        assert_eq!(Value::from(from_hcl("-", text, KEYS, Style::Plain).unwrap()), expected);
    }

    #[test]
    fn what_keeps_a_file_from_being_read_is_named() {
        for (text, cause) in [
            ("\u{feff}\r\n", "p.json is empty"),
            ("{\n  // mine\n}", "no comments"),
            ("```json\n{}", "Markdown"),
        ] {
            assert!(from_json("p.json", text).unwrap_err().to_string().contains(cause), "{text}");
        }
        assert!(from_hcl("p.hcl", "", KEYS, Style::Plain).unwrap_err().to_string().contains("is empty"));
    }

    #[test]
    fn every_mistake_is_reported() {
        let text = "pool \"a\" {\n driver = []\n meta = 1\n}\npool \"b\" {}";
        let report = from_hcl("p.hcl", text, KEYS, Style::Plain).unwrap_err().report();
        for part in ["p.hcl:2", "did you mean `drivers`?", "`meta` must be a block", "`pool` is given twice"]
        {
            assert!(report.contains(part), "{part} is not in {report}");
        }
    }
}
