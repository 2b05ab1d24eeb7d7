//! JSON, as Go's `encoding/json` reads and writes it.

use serde_json::Value as Json;

use super::{members, pay_for_reading};
use crate::budget::Budget;
use crate::bytes;
use crate::error::{Fallible, invalid};
use crate::go::{print, time};
use crate::value::Value;

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) pretty: bool,
    pub(crate) escape_html: bool,
}

/// Every number becomes a float, as in Go.
pub(crate) fn read(text: &str, budget: &Budget) -> Fallible {
    pay_for_reading(text, budget)?;
    serde_json::from_str(text)
        .map(|json| convert(json, false))
        .map_err(|error| invalid(format!("bad JSON: {error}")))
}

pub(crate) fn convert(json: Json, integers: bool) -> Value {
    let convert = |json| convert(json, integers);
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => value.into(),
        Json::Number(number) => match number.as_i64().filter(|_| integers) {
            Some(whole) => Value::Int(whole),
            None => number.as_f64().map_or(Value::Nil, Value::Float),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => Value::list(items.into_iter().map(convert)),
        Json::Object(entries) => Value::map(entries.into_iter().map(|(key, item)| (key, convert(item)))),
    }
}

pub(crate) fn write(value: &Value, style: Style) -> Fallible {
    let mut out = String::new();
    write_value(value, style, 0, &mut out).map(|()| out.into())
}

fn write_value(value: &Value, style: Style, depth: usize, out: &mut String) -> Fallible<()> {
    let (brackets, items): (_, Vec<_>) = match (value, members(value)) {
        (Value::List(list), _) => (['[', ']'], list.iter().map(|item| (None, item.clone())).collect()),
        (_, Some(members)) if value.as_text().is_none() => {
            (['{', '}'], members.into_iter().map(|(key, item)| (Some(key), item)).collect())
        }
        _ => return scalar(value, style).map(|text| *out += &text),
    };
    let new_line = |depth| {
        if style.pretty && !items.is_empty() { format!("\n{}", "  ".repeat(depth)) } else { String::new() }
    };
    out.push(brackets[0]);
    for (index, (key, item)) in items.iter().enumerate() {
        out.extend([if index > 0 { "," } else { "" }, &new_line(depth + 1)]);
        if let Some(key) = key {
            out.extend([string(key, style.escape_html).as_str(), if style.pretty { ": " } else { ":" }]);
        }
        write_value(item, style, depth + 1, out)?;
        crate::budget::fits(1, out.len())?;
    }
    *out += &new_line(depth);
    out.push(brackets[1]);
    Ok(())
}

fn scalar(value: &Value, style: Style) -> Fallible<String> {
    Ok(match value {
        Value::Nil => "null".into(),
        Value::Float(number) if !number.is_finite() => return Err(invalid("JSON has no infinity or NaN")),
        Value::Float(number) if *number == 0.0 || (1e-6..1e21).contains(&number.abs()) => number.to_string(),
        Value::Float(number) => format!("{number:e}").replace('e', "e+").replace("+-", "-"),
        Value::Nanos(number) => number.to_string(),
        Value::Time(moment) => string(&time::format(moment, time::RFC3339_NANO), false),
        _ => value.as_text().map_or_else(|| print::plain(value), |text| string(text, style.escape_html)),
    })
}

pub(super) fn string(text: &str, escape_html: bool) -> String {
    let mut out = String::new();
    for c in Json::from(text).to_string().chars() {
        if bytes::raw_byte(c).is_some() {
            out += "\\ufffd";
        } else if matches!(c, '\u{2028}' | '\u{2029}') || (escape_html && matches!(c, '<' | '>' | '&')) {
            out += &format!("\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}
