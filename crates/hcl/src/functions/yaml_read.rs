//! `yamldecode`.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{Arguments, Blame, Outcome};
use crate::limits::{Budget, Limit, MAX_DEPTH, TREE_BYTES};
use crate::{Number, Value};

pub(super) fn decode(arguments: Arguments<'_>) -> Outcome {
    let text = arguments.text(0)?;
    arguments.budget.work(text.len())?;
    let mut reader =
        Reader { events: Parser::new_from_str(&text), anchors: BTreeMap::new(), budget: arguments.budget };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            Event::StreamEnd if documents.len() > 1 => {
                return Err("it holds more than one document").blame(0);
            }
            Event::StreamEnd => return Ok(documents.pop().unwrap_or(Value::Null)),
            Event::DocumentStart(_) => documents.extend(reader.node(0)?),
            _ => {}
        }
    }
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: BTreeMap<usize, Value>,
    budget: &'a Budget,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Outcome<Event<'a>> {
        Ok(self.events.next().transpose().blame(0)?.map_or(Event::StreamEnd, |(event, _)| event))
    }

    /// The next value, or `None` at the end of the collection that it would be in.
    fn node(&mut self, depth: usize) -> Outcome<Option<Value>> {
        if depth > MAX_DEPTH {
            return Err(Limit::Depth.into());
        }
        let (value, anchor) = match self.next()? {
            Event::Scalar(text, style, anchor, tag) => (scalar(&text, style, tag.as_deref())?, anchor),
            Event::SequenceStart(anchor, _) => {
                (std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Outcome>()?, anchor)
            }
            Event::MappingStart(anchor, _) => (self.mapping(depth + 1)?, anchor),
            Event::Alias(anchor) => (
                self.budget.copy(
                    self.anchors.get(&anchor).ok_or("an alias refers to a value that holds it").blame(0)?,
                )?,
                0,
            ),
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, self.budget.copy(&value)?);
        }
        Ok(Some(value))
    }

    fn mapping(&mut self, depth: usize) -> Outcome {
        self.budget.allocate(TREE_BYTES)?;
        let mut entries = BTreeMap::new();
        while let Some(key) = self.node(depth)? {
            match (key.to_text().blame(0)?, self.node(depth)?.unwrap_or(Value::Null)) {
                (key, Value::Map(merged)) if key == "<<" => entries.extend(merged),
                (key, value) => entries.extend([(key, value)]),
            }
        }
        Ok(Value::Map(entries))
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Outcome {
    match tag.map(|tag| (tag.is_yaml_core_schema(), tag.suffix.as_str())) {
        None if style == ScalarStyle::Plain => Ok(plain(text)),
        None | Some((true, "str" | "binary")) => Ok(text.into()),
        Some((true, "int" | "float" | "bool" | "null" | "timestamp")) => Ok(plain(text)),
        Some((_, other)) => Err(format!("the tag `{other}` is not supported")).blame(0),
    }
}

/// What an unquoted scalar means. The words for true and false are those of YAML 1.1.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ => number(text)
            .map(Value::Number)
            .or_else(|| timestamp(text).map(Value::String))
            .unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Number> {
    let in_base = |prefix, base| i64::from_str_radix(text.strip_prefix(prefix)?, base).ok().map(Number::from);
    in_base("0x", 16).or_else(|| in_base("0o", 8)).or_else(|| Number::parse(text))
}

fn timestamp(text: &str) -> Option<String> {
    text.get(4..5).filter(|dash| *dash == "-")?;
    let zoned = super::time::parse(text).or_else(|| {
        let spaced = text.len() == "2001-01-01".len() || text.get(10..11) == Some(" ");
        text.parse::<jiff::civil::DateTime>()
            .ok()
            .filter(|_| spaced)?
            .to_zoned_datetime(jiff::tz::TimeZone::UTC)
            .ok()
    });
    zoned.map(|zoned| super::time::rfc3339(&zoned))
}
