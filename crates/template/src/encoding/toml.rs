//! Writes TOML: a table's plain keys first, then its tables, indented.

use super::{json, members};
use crate::budget::fits;
use crate::error::{Fallible, invalid};
use crate::go::{print, time};
use crate::value::Value;

pub(crate) fn write(value: &Value) -> Fallible<String> {
    let mut out = String::new();
    table(value, &mut Vec::new(), &mut out).map(|()| out)
}

fn is_table(value: &Value) -> bool {
    matches!(value, Value::Map(_) | Value::Record(_)) && value.as_text().is_none()
}

fn is_section(value: &Value) -> bool {
    is_table(value) || matches!(value, Value::List(list) if !list.is_empty() && list.iter().all(is_table))
}

fn key(name: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if bare { name.into() } else { json::string(name, false) }
}

fn table(value: &Value, path: &mut Vec<String>, out: &mut String) -> Fallible<()> {
    let margin = "  ".repeat(path.len());
    let present = members(value).into_iter().flatten().filter(|(_, item)| !matches!(item, Value::Nil));
    let (sections, plain): (Vec<_>, Vec<_>) = present.partition(|(_, item)| is_section(item));
    for (name, item) in plain {
        *out += &format!("{margin}{} = {}\n", key(&name), inline(&item)?);
    }
    for (name, item) in sections {
        path.push(key(&name));
        let (title, tables) = match &item {
            Value::List(list) => (format!("\n{margin}[[{}]]\n", path.join(".")), &***list),
            _ => (
                format!("{}{margin}[{}]\n", if margin.is_empty() { "\n" } else { "" }, path.join(".")),
                std::slice::from_ref(&item),
            ),
        };
        for inner in tables {
            *out += &title;
            fits(1, out.len())?;
            table(inner, path, out)?;
        }
        path.pop();
    }
    Ok(())
}

fn inline(value: &Value) -> Fallible<String> {
    Ok(match value {
        Value::Nil => return Err(invalid("a TOML array cannot hold nil")),
        Value::Float(number) if number.fract() == 0.0 => format!("{number:.1}"),
        Value::Float(number) => number.to_string().to_lowercase(),
        Value::Nanos(number) => number.to_string(),
        Value::Time(moment) => time::format(moment, time::RFC3339_NANO),
        Value::List(list) => {
            format!("[{}]", list.iter().map(inline).collect::<Fallible<Vec<_>>>()?.join(", "))
        }
        _ if is_table(value) => {
            let pair =
                |(name, item): (std::rc::Rc<str>, _)| Ok(format!("{} = {}", key(&name), inline(&item)?));
            format!(
                "{{{}}}",
                members(value).into_iter().flatten().map(pair).collect::<Fallible<Vec<_>>>()?.join(", ")
            )
        }
        _ => value.as_text().map_or_else(|| print::plain(value), |text| json::string(text, false)),
    })
}
