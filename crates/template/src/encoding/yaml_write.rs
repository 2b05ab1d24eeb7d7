//! Writes YAML in block style. Long lines are not folded.

use base64::Engine;

use super::{members, yaml_read};
use crate::budget::fits;
use crate::bytes;
use crate::error::Fallible;
use crate::go::{print, quote, time};
use crate::value::Value;

pub(crate) fn write(value: &Value) -> Fallible<String> {
    let mut out = String::new();
    node(value, 0, &mut out).map(|()| out)
}

/// Writes from the current place on; further lines get `depth` levels of indentation.
fn node(value: &Value, depth: usize, out: &mut String) -> Fallible<()> {
    let margin = "  ".repeat(depth);
    let items = if let Value::List(list) = value { &***list } else { &[] };
    let mut entries = members(value).unwrap_or_default();
    if items.is_empty() && entries.is_empty() {
        out.extend([&scalar(value, depth.max(1))?, "\n"]);
        return Ok(fits(1, out.len())?);
    }
    for (index, item) in items.iter().enumerate() {
        out.extend([if index > 0 { &margin } else { "" }, "- "]);
        node(item, depth + 1, out)?;
    }
    match value {
        Value::Map(_) => entries.sort_by_cached_key(|(key, _)| natural(key)),
        _ => entries.iter_mut().for_each(|(name, _)| *name = name.to_lowercase().into()),
    }
    for (index, (key, item)) in entries.iter().enumerate() {
        out.extend([if index > 0 { &margin } else { "" }, &string(key), ":"]);
        let (lead, depth) = match item {
            Value::List(list) if !list.is_empty() => (format!("\n{margin}"), depth),
            Value::Map(_) | Value::Record(_) if item.is_true() => (format!("\n{margin}  "), depth + 1),
            _ => (" ".into(), depth + 1),
        };
        *out += &lead;
        node(item, depth, out)?;
    }
    Ok(())
}

/// Orders `k9` before `k10`.
fn natural(key: &str) -> (String, usize) {
    let stem = key.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.into(), key.len())
}

fn scalar(value: &Value, depth: usize) -> Fallible<String> {
    Ok(match value {
        Value::Nil => "null".into(),
        Value::Map(_) => "{}".into(),
        Value::Nanos(number) => number.to_string(),
        Value::Float(number) if !number.is_finite() => {
            number.to_string().replace("inf", ".inf").replace("NaN", ".nan")
        }
        Value::Time(moment) => time::format(moment, time::RFC3339_NANO),
        Value::Text(text) if fits_a_block(text) => block(text, depth)?,
        Value::Text(text) => string(text),
        _ => print::plain(value),
    })
}

/// A block cannot end with blank lines here, since the whole document is trimmed.
fn fits_a_block(text: &str) -> bool {
    let printable = text.chars().all(|c| c == '\n' || quote::is_printable(c));
    let awkward = text.starts_with([' ', '\n'])
        || text.ends_with(' ')
        || text.ends_with("\n\n")
        || text.contains(" \n");
    text.contains('\n') && printable && !awkward
}

fn block(text: &str, depth: usize) -> Fallible<String> {
    fits(text.lines().count(), 2 * depth)?;
    let mut out = String::from(if text.ends_with('\n') { "|" } else { "|-" });
    for line in text.lines() {
        out.extend(["\n", &"  ".repeat(if line.is_empty() { 0 } else { depth }), line]);
    }
    Ok(out)
}

fn string(text: &str) -> String {
    let numeric =
        |separator| text.contains(separator) && text.split(separator).all(|part| part.parse::<u32>().is_ok());
    let is_date =
        text.get(..10).is_some_and(|start| start.contains('-') && start.parse::<jiff::civil::Date>().is_ok());
    let indicator = text.starts_with(|c| "#,[]{}&*!|>'\"%@` ".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?" | "<<");
    if text.chars().any(|c| bytes::raw_byte(c).is_some()) {
        format!("!!binary {}", base64::engine::general_purpose::STANDARD.encode(bytes::encode(text)))
    } else if yaml_read::typed(text).is_some()
        || numeric(':')
        || is_date
        || !text.chars().all(quote::is_printable)
    {
        quote::quote(text, '"', false)
    } else if indicator || text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #") {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        text.into()
    }
}
