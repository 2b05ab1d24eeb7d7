//! The fields and methods of values: what `.Name` means.

use std::rc::Rc;

use crate::budget::ELEMENT;
use crate::error::{Fallible, invalid, suggest};
use crate::functions::{Call, Function, METHODS_OF_SCRATCH, METHODS_OF_TIME, METHODS_OF_VERSION, shallow};
use crate::go::{print, time};
use crate::runtime::Runtime;
use crate::value::{MapKind, RecordKind, Value};
use crate::{ErrorKind, Variable, VariableMeta};

const METADATA: Function = shallow("Metadata", 1..=1, |c| Ok(metadata(&owner(c)?.meta)));
const PARENT: Function = shallow("Parent", 1..=1, |c| Ok(parent(owner(c)?)));
const STRING: Function = shallow("String", 1..=1, |c| Ok(print::plain(c.any(0)).into()));

const METHODS_OF_ITEMS: &[Function] = &[
    METADATA,
    PARENT,
    shallow("Keys", 1..=1, |c| Ok(Value::list(owner(c)?.items.keys().map(Value::from_bytes)))),
    shallow("Values", 1..=1, |c| Ok(Value::list(owner(c)?.items.values().map(Value::from_bytes)))),
    shallow("ItemsMap", 1..=1, |c| {
        let entries = owner(c)?.items.iter().map(|(key, value)| (key.as_str(), Value::from_bytes(value)));
        Ok(Value::map(entries))
    }),
    shallow("Tuples", 1..=1, |c| {
        Ok(Value::list(owner(c)?.items.iter().map(|(key, value)| {
            let fields = [("K", Value::from_bytes(key)), ("V", Value::from_bytes(value))];
            Value::record(RecordKind::Plain("dependency.NomadVarTuple"), fields)
        })))
    }),
];

const METHODS_OF_NANOS: &[Function] =
    &[STRING, shallow("Time", 1..=1, |c| Ok(time::from_nanos(c.int(0)?.into())?.into()))];

/// A method takes its receiver as its first argument.
fn methods(value: &Value) -> &'static [Function] {
    match value {
        Value::Map(map) if matches!(map.kind, MapKind::Items(_)) => METHODS_OF_ITEMS,
        Value::Record(record) => match record.kind {
            RecordKind::Item(_) => const { &[METADATA, PARENT, STRING] },
            RecordKind::Variable(_) => const { &[METADATA] },
            RecordKind::VariableMeta => const { &[STRING] },
            RecordKind::Version(_) => METHODS_OF_VERSION,
            RecordKind::Plain(_) => &[],
        },
        Value::Time(_) => METHODS_OF_TIME,
        Value::Nanos(_) => METHODS_OF_NANOS,
        Value::Scratch => METHODS_OF_SCRATCH,
        _ => &[],
    }
}

/// Follows a chain of names. The arguments go to the last.
pub(crate) fn follow(
    runtime: &Runtime<'_>,
    mut value: Value,
    names: &[String],
    arguments: &[Value],
) -> Fallible {
    let Some((last, path)) = names.split_last() else {
        return match arguments {
            [] => Ok(value),
            _ => Err(invalid("this is not a function, so it takes no arguments")),
        };
    };
    if matches!(value, Value::Nil) && !runtime.context.error_on_missing_key {
        return Ok(value);
    }
    for name in path {
        value = member(runtime, value, name, &[])?;
    }
    member(runtime, value, last, arguments)
}

fn member(runtime: &Runtime<'_>, value: Value, name: &str, arguments: &[Value]) -> Fallible {
    runtime.budget.work(1 + name.len() / ELEMENT)?;
    if let Some(method) = methods(&value).iter().find(|method| method.name == name) {
        return method.call_on(value, runtime, arguments);
    }
    let field = match &value {
        Value::Map(map) => match map.get(name) {
            None if runtime.context.error_on_missing_key => return Err(ErrorKind::MissingKey(name.into())),
            found => Some(found.unwrap_or_else(|| absent(&map.kind))),
        },
        Value::Record(record) => record.field(name).cloned(),
        _ => None,
    };
    match (field, arguments) {
        (Some(field), []) => Ok(field),
        (Some(_), _) => Err(invalid(format!("{name} is not a method, so it takes no arguments"))),
        (None, _) => {
            let fields = if let Value::Record(record) = &value { record.fields.as_slice() } else { &[] };
            let known = fields.iter().map(|(name, _)| *name).chain(methods(&value).iter().map(|m| m.name));
            Err(ErrorKind::UnknownField {
                owner: value.type_name(),
                name: name.into(),
                suggestion: suggest(name, known),
            })
        }
    }
}

/// What a map gives for a key that it lacks: Go's zero value of its elements.
pub(crate) fn absent(kind: &MapKind) -> Value {
    match kind {
        MapKind::Any => Value::Nil,
        MapKind::Texts => "".into(),
        MapKind::Items(variable) => item(variable, "", ""),
    }
}

fn owner<'a>(call: &Call<'a>) -> Fallible<&'a Rc<Variable>> {
    match call.any(0) {
        Value::Map(map) if let MapKind::Items(variable) = &map.kind => Ok(variable),
        Value::Record(record)
            if let RecordKind::Item(variable) | RecordKind::Variable(variable) = &record.kind =>
        {
            Ok(variable)
        }
        _ => Err(call.mismatch(0, "part of a variable")),
    }
}

fn item(variable: &Rc<Variable>, key: &str, value: &str) -> Value {
    let fields = [("Key", Value::from_bytes(key)), ("Value", Value::from_bytes(value))];
    Value::record(RecordKind::Item(variable.clone()), fields)
}

/// What `nomadVar` gives.
pub(crate) fn items(variable: &Rc<Variable>) -> Value {
    let entries = variable.items.iter().map(|(key, value)| (key.as_str(), item(variable, key, value)));
    Value::map_of(MapKind::Items(variable.clone()), entries)
}

fn meta_fields(meta: &VariableMeta) -> Vec<(&'static str, Value)> {
    vec![
        ("Namespace", Value::from_bytes(&meta.namespace)),
        ("Path", Value::from_bytes(&meta.path)),
        ("CreateIndex", meta.create_index.into()),
        ("ModifyIndex", meta.modify_index.into()),
        ("CreateTime", Value::Nanos(meta.create_time)),
        ("ModifyTime", Value::Nanos(meta.modify_time)),
    ]
}

pub(crate) fn metadata(meta: &VariableMeta) -> Value {
    Value::record(RecordKind::VariableMeta, meta_fields(meta))
}

fn parent(variable: &Rc<Variable>) -> Value {
    let mut fields = meta_fields(&variable.meta);
    fields.push(("Items", items(variable)));
    Value::record(RecordKind::Variable(variable.clone()), fields)
}
