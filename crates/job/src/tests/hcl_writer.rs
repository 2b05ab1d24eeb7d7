//! Writes a job as a job file, from the schema. What HCL cannot say is left out.

use std::fmt::Write;

use crate::Job;
use crate::schema::{Field, Record, Shape, View};

pub(super) fn write(job: &Job) -> String {
    let mut text = String::new();
    block(&mut text, "job \"j\"", job);
    text
}

fn block(text: &mut String, header: &str, record: &dyn Record) {
    let label = record.fields().find(|(field, _)| field.flags.label).map(|(_, label)| expression(&label));
    writeln!(text, "{header} {} {{", label.unwrap_or_default()).unwrap();
    for (field, value) in record.fields().filter(|(field, _)| !field.flags.label) {
        match value {
            View::Absent => {}
            View::Record(identity) if field.json == "Identity" => block(text, "identity", identity),
            _ if field.flags.json_only => {}
            _ if field.flags.block && !field.flags.or_argument => blocks(text, field, &value),
            _ => writeln!(text, "{} = {}", field.hcl, expression(&value)).unwrap(),
        }
    }
    text.push_str("}\n");
}

fn blocks(text: &mut String, field: &Field, value: &View<'_>) {
    match value {
        View::Record(record) => block(text, &field.hcl.replace("reserved_ports", "port"), *record),
        View::List(items) => items.iter().for_each(|item| blocks(text, field, item)),
        View::Map(entries) if matches!(entries.first(), Some((_, View::Record(_)))) => {
            for (key, item) in entries {
                let View::Record(record) = item else { continue };
                match record.fields().any(|(field, _)| field.flags.label) {
                    true => block(text, field.hcl, *record),
                    false => block(
                        text,
                        &format!("{} {}", field.hcl, expression(&View::Text((*key).into()))),
                        *record,
                    ),
                }
            }
        }
        View::Map(entries) if field.shape == Shape::Map && !entries.is_empty() => {
            let named =
                entries.iter().filter(|(key, _)| key.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
            let body: Vec<_> = named.map(|(key, value)| format!("{key} = {}\n", expression(value))).collect();
            writeln!(text, "{} {{\n{}}}", field.hcl, body.concat()).unwrap();
        }
        _ => {}
    }
}

/// JSON is an HCL expression, once interpolation is escaped.
fn expression(value: &View<'_>) -> String {
    serde_json::to_string(value).unwrap().replace("${", "$${")
}
