//! Base64, CSV, JSON and URL encodings.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Arguments, Blame, Function, Outcome, yaml_read, yaml_write};
use crate::limits::{Budget, Limit};
use crate::{Value, value::normalised};

pub(super) const FUNCTIONS: &[Function] = &[
    ("base64decode", 1..=1, |a| {
        String::from_utf8(base64_bytes(&a, 0)?).map(|text| normalised(text).into()).blame(0)
    }),
    ("base64encode", 1..=1, |a| Ok(BASE64_STANDARD.encode(&*a.text(0)?).into())),
    ("csvdecode", 1..=1, csvdecode),
    ("jsondecode", 1..=1, jsondecode),
    ("jsonencode", 1..=1, |a| Ok(json(a.get(0), a.budget)?.into())),
    ("urlencode", 1..=1, urlencode),
    ("yamldecode", 1..=1, yaml_read::decode),
    ("yamlencode", 1..=1, yaml_write::encode),
];

pub(super) fn base64_bytes(arguments: &Arguments<'_>, index: usize) -> Outcome<Vec<u8>> {
    BASE64_STANDARD
        .decode(arguments.text(index)?.replace(['\r', '\n'], ""))
        .map_err(|_| arguments.wrong(index, "Base64"))
}

/// The first line names the columns, and each line after it gives one map.
fn csvdecode(arguments: Arguments<'_>) -> Outcome {
    let text = arguments.text(0)?;
    arguments.budget.work(text.len() / 2)?;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names = reader.headers().blame(0)?.clone();
    if names.is_empty() || names.iter().collect::<BTreeSet<_>>().len() != names.len() {
        return Err("the first line must give each column a name of its own").blame(0);
    }
    let row = |record: csv::Result<csv::StringRecord>| {
        let row = Value::Map(
            names.iter().zip(&record.blame(0)?).map(|(name, cell)| (name.to_owned(), cell.into())).collect(),
        );
        arguments.budget.hold(&row)?;
        Ok(row)
    };
    reader.records().map(row).collect()
}

fn jsondecode(arguments: Arguments<'_>) -> Outcome {
    let text = arguments.text(0)?;
    // A value starts after each of these, and an object takes the room of many.
    let steps = text.bytes().map(|byte| match byte {
        b'{' => 16,
        b'[' | b',' | b':' => 1,
        _ => 0,
    });
    arguments.budget.work(steps.sum())?;
    serde_json::from_str::<serde_json::Value>(&text).map(Value::from).blame(0)
}

/// Compact JSON with sorted keys, escaped as Go escapes it, so that it is safe inside HTML.
pub(super) fn json(value: &Value, budget: &Budget) -> Result<String, Limit> {
    let mut out = String::new();
    write_json(value, budget, &mut out)?;
    Ok(out)
}

fn write_json(value: &Value, budget: &Budget, out: &mut String) -> Result<(), Limit> {
    budget.work(1)?;
    let (brackets, members): (_, Vec<_>) = match value {
        Value::Map(entries) => (['{', '}'], entries.iter().map(|(key, item)| (Some(key), item)).collect()),
        Value::List(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Set(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::String(text) => return write_json_string(text, budget, out),
        scalar => {
            out.push_str(&scalar.to_text().unwrap_or_else(|_| "null".to_owned()));
            return Ok(());
        }
    };
    out.push(brackets[0]);
    for (index, (key, item)) in members.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        if let Some(key) = key {
            write_json_string(key, budget, out)?;
            out.push(':');
        }
        write_json(item, budget, out)?;
    }
    out.push(brackets[1]);
    Ok(())
}

fn write_json_string(text: &str, budget: &Budget, out: &mut String) -> Result<(), Limit> {
    budget.work(text.len() / 16)?;
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(c)))
            }
            _ => out.push(c),
        }
    }
    out.push('"');
    Ok(())
}

fn urlencode(arguments: Arguments<'_>) -> Outcome {
    let text = arguments.text(0)?;
    arguments.budget.work(text.len() / 4)?;
    let mut encoded = String::new();
    for byte in text.bytes() {
        match byte {
            b' ' => encoded.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => encoded.push(byte.into()),
            _ => encoded.push_str(&format!("%{byte:02X}")),
        }
    }
    Ok(encoded.into())
}
