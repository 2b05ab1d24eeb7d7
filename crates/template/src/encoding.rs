//! Data formats, written as the Go libraries write them so that files come out the same as under Nomad.
//!
//! The writers recurse, and take only values that the budget has inspected.

pub(crate) mod json;
pub(crate) mod toml;
pub(crate) mod yaml_read;
pub(crate) mod yaml_write;

use std::rc::Rc;

use crate::budget::{Budget, fits};
use crate::error::Fallible;
use crate::go::{print, quote};
use crate::value::Value;

/// The entries of a map, or the fields of a struct.
fn members(value: &Value) -> Option<Vec<(Rc<str>, Value)>> {
    match value {
        Value::Map(map) => Some(map.entries().clone().into_iter().collect()),
        Value::Record(record) => {
            Some(record.fields.iter().map(|(name, item)| ((*name).into(), item.clone())).collect())
        }
        _ => None,
    }
}

/// A parsed document is many times larger than its text.
fn pay_for_reading(text: &str, budget: &Budget) -> Fallible<()> {
    fits(text.len(), 16)?;
    Ok(budget.work(text.len() / 2)?)
}

/// A value with its types and lengths, in the layout of Go's spew.
pub(crate) fn dump(value: &Value, depth: usize) -> String {
    let name = value.type_name();
    let lines: Vec<_> = match (value, members(value)) {
        (Value::Text(text), _) => {
            return format!("({name}) (len={}) {}", text.len(), quote::quote(text, '"', false));
        }
        (Value::List(list), _) => list.iter().map(|item| dump(item, depth + 1)).collect(),
        (_, Some(members)) => members
            .into_iter()
            .map(|(key, item)| format!("{}: {}", dump(&key.into(), 0), dump(&item, depth + 1)))
            .collect(),
        _ => return format!("({name}) {}", print::plain(value)),
    };
    let margin = " ".repeat(depth);
    format!(
        "({name}) (len={}) {{\n{margin} {}\n{margin}}}",
        lines.len(),
        lines.join(&format!(",\n{margin} "))
    )
}
