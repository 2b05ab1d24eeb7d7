//! Values as Go's `%v` prints them. Callers have the budget inspect a value first.

use super::{number, time};
use crate::value::{RecordKind, Value};

pub(crate) fn plain(value: &Value) -> String {
    match stringer(value) {
        Some(text) => text,
        None => match value {
            Value::Nil => "<nil>".into(),
            Value::Bool(value) => value.to_string(),
            Value::Int(value) => value.to_string(),
            Value::Float(value) => number::float(*value, 'g', None),
            _ => composite(value, false, &mut plain).unwrap_or_else(|| "{}".into()),
        },
    }
}

/// The text of a string, or of a value that has a `String` method.
pub(crate) fn stringer(value: &Value) -> Option<String> {
    match value {
        Value::Time(time) => Some(time::display(time)),
        Value::Nanos(nanos) => time::from_nanos((*nanos).into()).ok().map(|time| time::display(&time)),
        Value::Record(record) => match &record.kind {
            RecordKind::VariableMeta => record.field("Path").and_then(stringer),
            RecordKind::Version(version) => Some(version.to_string()),
            _ => value.as_text().map(String::from),
        },
        _ => value.as_text().map(String::from),
    }
}

/// Lays out a list, map or struct whose elements `show` prints.
pub(crate) fn composite(
    value: &Value,
    field_names: bool,
    show: &mut dyn FnMut(&Value) -> String,
) -> Option<String> {
    let (open, parts, close): (_, Vec<_>, _) = match value {
        Value::List(list) => ("[", list.iter().map(show).collect(), "]"),
        Value::Map(map) => {
            let entry =
                |(key, item): (&std::rc::Rc<str>, _)| format!("{}:{}", show(&key.clone().into()), show(item));
            ("map[", map.entries().iter().map(entry).collect(), "]")
        }
        Value::Record(record) => {
            let field = |(name, item): &(_, _)| {
                if field_names { format!("{name}:{}", show(item)) } else { show(item) }
            };
            ("{", record.fields.iter().map(field).collect(), "}")
        }
        _ => return None,
    };
    Some([open, &parts.join(" "), close].concat())
}

/// Go's `Sprint`, which puts a space only between two operands that are not strings.
pub(crate) fn sprint(values: &[Value]) -> String {
    let mut out = String::new();
    let mut after_text = true;
    for value in values {
        let is_text = matches!(value, Value::Text(_));
        if !is_text && !after_text {
            out.push(' ');
        }
        out += &plain(value);
        after_text = is_text;
    }
    out
}
