//! Reads the first document of a YAML text, with the scalars of YAML 1.1.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::pay_for_reading;
use crate::Limit;
use crate::budget::{Budget, ELEMENT, MAX_NESTING};
use crate::error::{Fallible, invalid};
use crate::go::{number, print};
use crate::value::{Entries, Value};

pub(crate) fn read(text: &str, budget: &Budget) -> Fallible {
    pay_for_reading(text, budget)?;
    let mut anchors = HashMap::new();
    // The collections that are open, each with its anchor and what it holds so far.
    let mut open: Vec<(usize, Vec<Value>)> = Vec::new();
    for event in Parser::new_from_str(text) {
        let event = event.map_err(|error| invalid(format!("bad YAML: {error}")))?.0;
        let (anchor, value) = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() >= MAX_NESTING => {
                return Err(Limit::Nesting.into());
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, items) = open.pop().unwrap_or_default();
                (anchor, if event == Event::SequenceEnd { Value::list(items) } else { mapping(items) })
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag)
                if tag.as_ref().is_none_or(|tag| tag.suffix != "str") =>
            {
                (anchor, typed(&text).unwrap_or_else(|| (*text).into()))
            }
            Event::Scalar(text, _, anchor, _) => (anchor, (*text).into()),
            Event::Alias(anchor) => {
                let value = anchors
                    .get(&anchor)
                    .cloned()
                    .ok_or_else(|| invalid("bad YAML: an anchor holds itself"))?;
                budget.allocate(budget.inspect(&value)?)?;
                (0, value)
            }
            _ => continue,
        };
        budget.allocate(ELEMENT)?;
        if anchor != 0 {
            anchors.insert(anchor, value.clone());
        }
        match open.last_mut() {
            Some((_, items)) => items.push(value),
            None => return Ok(value),
        }
    }
    Ok(Value::Nil)
}

/// Pairs up keys and values. A map's own keys win over those that `<<` brings in.
fn mapping(items: Vec<Value>) -> Value {
    let mut entries = Entries::new();
    for [key, value] in items.as_chunks().0 {
        if key.as_text() != Some("<<") {
            entries.insert(print::plain(key).into(), value.clone());
            continue;
        }
        for merged in if let Value::List(list) = value { list } else { std::slice::from_ref(value) } {
            for (key, value) in super::members(merged).into_iter().flatten() {
                entries.entry(key).or_insert(value);
            }
        }
    }
    Value::map(entries)
}

/// What an unquoted scalar is, unless it is a string.
pub(super) fn typed(text: &str) -> Option<Value> {
    let spelled = |words: &str| words.split(' ').any(|word| word == text);
    if text.is_empty() || spelled("~ null Null NULL") {
        Some(Value::Nil)
    } else if spelled("y Y yes Yes YES on On ON true True TRUE") {
        Some(true.into())
    } else if spelled("n N no No NO off Off OFF false False FALSE") {
        Some(false.into())
    } else if spelled(".inf .Inf .INF +.inf -.inf -.Inf -.INF .nan .NaN .NAN") {
        text.replace('.', "").parse().ok().map(Value::Float)
    } else if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        let float = || text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
        number::parse_literal(text).map(Value::Int).or_else(|| float().map(Value::Float))
    } else {
        None
    }
}
