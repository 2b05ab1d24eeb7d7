//! Gives the JSON of Consul and Vault the types that templates know it by.

use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::Call;
use crate::encoding::json::convert;
use crate::error::Fallible;
use crate::value::{MapKind, RecordKind, Value};
use crate::{Answer, Query};

/// The type of a field. What is absent or of another type reads as Go's zero value.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Text,
    Int,
    Bool,
    Time,
    /// A list of strings, in its own order.
    Texts,
    /// The same, sorted.
    Tags,
    /// A map of strings.
    Labels,
    /// A map of anything.
    Object,
    Record(&'static Layout),
    /// A record that may be nil.
    Optional(&'static Layout),
    List(&'static Layout),
    Map(&'static Layout),
}

/// A struct: the name of its type, and each field with the JSON pointer to its value.
pub(super) struct Layout(pub(super) &'static str, pub(super) &'static [(&'static str, &'static str, Shape)]);

impl Layout {
    pub(super) fn of(&self, json: &Json) -> Value {
        self.with(json, [])
    }

    /// `computed` gives the fields that are not simply copied.
    pub(super) fn with<const N: usize>(&self, json: &Json, computed: [(&str, Value); N]) -> Value {
        let fields = self.1.iter().map(|(name, pointer, shape)| {
            let given = computed.iter().find(|(field, _)| field == name).map(|(_, value)| value.clone());
            (*name, given.unwrap_or_else(|| shape.of(json.pointer(pointer).unwrap_or(&Json::Null))))
        });
        Value::record(RecordKind::Plain(self.0), Vec::from_iter(fields))
    }
}

impl Shape {
    pub(super) fn of(self, json: &Json) -> Value {
        let string = |json| Value::from_bytes(text(json));
        match self {
            Self::Text => string(json),
            Self::Int => json.as_i64().unwrap_or_default().into(),
            Self::Bool => json.as_bool().unwrap_or_default().into(),
            Self::Time => {
                let time: jiff::Timestamp = text(json).parse().unwrap_or_default();
                time.to_zoned_datetime(TimeZone::UTC).into()
            }
            Self::Texts => Value::list(items(json).iter().map(string)),
            Self::Tags => Value::list(sorted(json, text).into_iter().map(string)),
            Self::Labels => Value::map_of(MapKind::Texts, entries(json).map(|(key, it)| (key, string(it)))),
            Self::Object => Value::map(entries(json).map(|(key, it)| (key, convert(it.clone(), true)))),
            Self::Optional(_) if json.is_null() => Value::Nil,
            Self::Record(layout) | Self::Optional(layout) => layout.of(json),
            Self::List(layout) => Value::list(items(json).iter().map(|it| layout.of(it))),
            Self::Map(layout) => Value::map(entries(json).map(|(key, it)| (key, layout.of(it)))),
        }
    }
}

pub(super) fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

pub(super) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn entries(json: &Json) -> impl Iterator<Item = (&str, &Json)> {
    json.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

pub(super) fn sorted<'a, K: Ord>(json: &'a Json, key: impl Fn(&'a Json) -> K) -> Vec<&'a Json> {
    let mut all = Vec::from_iter(items(json));
    all.sort_by_key(|item| key(item));
    all
}

/// The answer to `query`. It is null, and waited for, until there is one that is `enough`.
pub(super) fn ask<'a>(call: &Call<'a>, query: &Query, enough: impl Fn(&Json) -> bool) -> Fallible<&'a Json> {
    let found = call.runtime.ask(query, |answer| match answer {
        Answer::Document(document) => Some(&*document.0).filter(|json| enough(json)),
        _ => None,
    })?;
    // What a function filters out of a long list is in no result, and must be paid for all the same.
    call.budget().work(found.map_or(0, |json| 4 * items(json).len()))?;
    Ok(found.unwrap_or(&Json::Null))
}
