//! Nomad's JSON, for both stored jobs and drafts.

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::problem::suggestion;
use crate::schema::{Field, Node, Record, Shape, Slot, View};
use crate::{Findings, JobDraft, MAX_BLOCKS, Path, Problem};

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            View::Absent => serializer.serialize_none(),
            View::Bool(value) => serializer.serialize_bool(*value),
            View::Number(value) => serializer.serialize_i64(*value),
            View::Duration(value) => serializer.serialize_i64(value.as_nanos()),
            View::Text(text) => serializer.serialize_str(text),
            View::Any(value) => value.serialize(serializer),
            View::List(items) => serializer.collect_seq(items),
            View::Map(entries) => serialize_entries(entries, serializer),
            // JSON needs no length, so each field is written as it is read.
            View::Record(record) if serializer.is_human_readable() => {
                let mut map = serializer.serialize_map(None)?;
                for (field, value) in record.fields() {
                    if let Some(key) = key_of(field, &value, record.is_draft()) {
                        map.serialize_entry(key, &as_go_writes_it(field, value))?;
                    }
                }
                map.end()
            }
            View::Record(record) => serialize_entries(&present_entries(*record), serializer),
        }
    }
}

fn serialize_entries<S: Serializer>(entries: &[(&str, View<'_>)], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(entries.len()))?;
    for (key, value) in entries {
        map.serialize_entry(key, value)?;
    }
    map.end()
}

/// Reading takes a null for a field that is not there, so only Nomad's JSON needs them.
fn present_entries(record: &dyn Record) -> Vec<(&'static str, View<'_>)> {
    let mut entries = Vec::with_capacity(record.table().len());
    for (field, value) in record.fields() {
        let Some(key) = key_of(field, &value, record.is_draft()) else { continue };
        match as_go_writes_it(field, value) {
            View::Absent => {}
            value => entries.push((key, value)),
        }
    }
    entries
}

/// The key of a field, unless it is left out.
fn key_of(field: &Field, value: &View<'_>, is_draft: bool) -> Option<&'static str> {
    let flags = &field.flags;
    let is_left_out = match is_draft {
        true => flags.hcl_only || ((flags.stored_only || flags.omit_unset) && matches!(value, View::Absent)),
        false => flags.omit_empty && value.is_zero(),
    };
    (!is_left_out).then_some(if flags.stored_as_diff && !is_draft { field.diff } else { field.json })
}

fn as_go_writes_it<'a>(field: &Field, value: View<'a>) -> View<'a> {
    match (&value, field.shape) {
        (_, Shape::List | Shape::Map) if value.is_zero() => View::Absent,
        (View::Absent, _) if field.flags.nullable => value,
        (View::Absent, Shape::Bool) => View::Bool(false),
        (View::Absent, Shape::Number | Shape::Duration) => View::Number(0),
        (View::Absent, Shape::Text) => View::Text("".into()),
        _ => value,
    }
}

/// Reads JSON into the model, noting all that it cannot place.
#[derive(Default)]
pub(crate) struct Decoder {
    /// The warnings are about keys that the model lacks. Only a draft has any.
    pub findings: Findings,
    blocks: usize,
}

impl Decoder {
    pub(crate) fn decode(&mut self, value: &Value, target: &mut dyn Node, path: &Path) {
        if value.is_null() {
            return;
        }
        let mut outcome = Ok(());
        match (target.slot(), value, value.as_i64()) {
            (Slot::Any(slot), ..) => slot.clone_from(value),
            (Slot::Bool(slot), Value::Bool(value), _) => *slot = *value,
            (Slot::Number(slot), _, Some(number)) => outcome = slot.set(number),
            (Slot::Duration(slot), _, Some(nanos)) => *slot = crate::Duration::from_nanos(nanos),
            // Nomad stores a check's type in whatever case it was given.
            (Slot::Text(slot), Value::String(text), _) => {
                outcome = slot.set(text).or_else(|misfit| slot.set(&text.to_lowercase()).or(Err(misfit)));
            }
            (Slot::List(list), Value::Array(items), _) => {
                list.clear();
                for (index, item) in items.iter().enumerate() {
                    let target = list.grow();
                    if !self.count(target, path) {
                        break;
                    }
                    self.decode(item, target, &path.index(index));
                }
            }
            (Slot::Map(map), Value::Object(entries), _) => {
                for (key, value) in entries {
                    let target = map.at(key);
                    if !self.count(target, path) {
                        break;
                    }
                    self.decode(value, target, &path.key(key));
                }
            }
            (Slot::Record(record), Value::Object(entries), _) => self.decode_record(entries, record, path),
            (slot, ..) => {
                let message = format!("must be {}, but is {}", expectation(&slot), description(value));
                self.findings.error(Problem::new(path.clone(), message));
            }
        }
        if let Err(misfit) = outcome {
            self.findings.error(Problem::misfit(path.clone(), &misfit));
        }
    }

    /// Whether a new item is within the limit. Two bytes of JSON can ask for a struct of a thousand.
    fn count(&mut self, item: &dyn Node, path: &Path) -> bool {
        if matches!(item.view(), View::Record(record) if record.is_draft()) {
            self.blocks += 1;
            if self.blocks == MAX_BLOCKS + 1 {
                let message = format!("is past the limit of {MAX_BLOCKS} blocks in a job");
                self.findings.error(Problem::new(path.clone(), message));
            }
        }
        self.blocks <= MAX_BLOCKS
    }

    fn decode_record(
        &mut self,
        entries: &serde_json::Map<String, Value>,
        record: &mut dyn Record,
        path: &Path,
    ) {
        let is_draft = record.is_draft();
        let mut fields: Vec<_> = record.fields_mut().filter(|(field, _)| !field.flags.hcl_only).collect();
        for (key, value) in entries.iter().filter(|(_, value)| !value.is_null()) {
            match fields.iter_mut().find(|(field, _)| field.json.eq_ignore_ascii_case(key)) {
                Some((field, target)) if is_absence(field, value, &**target) => {}
                Some((field, target)) => self.decode(value, *target, &path.field(field.json)),
                None if is_draft && key != "Yurta" && value != "" => self.findings.warn(Problem {
                    help: suggestion(key, fields.iter().map(|(field, _)| field.json)),
                    ..Problem::new(path.key(key), "is not a field of a job, and is ignored")
                }),
                None => {}
            }
        }
    }
}

/// Whether `value` is how [`as_go_writes_it`] spells an optional value that is not there.
fn is_absence(field: &Field, value: &Value, target: &dyn Node) -> bool {
    let is_zero = match field.shape {
        Shape::Bool => value == false,
        Shape::Number | Shape::Duration => value == 0,
        Shape::Text => value == "",
        Shape::Any | Shape::List | Shape::Map | Shape::Record => false,
    };
    is_zero && !field.flags.nullable && matches!(target.view(), View::Absent)
}

fn expectation(slot: &Slot<'_>) -> &'static str {
    match slot {
        Slot::Bool(_) => "true or false",
        Slot::Number(_) => "a whole number",
        Slot::Duration(_) => "a whole number of nanoseconds",
        Slot::Text(_) => "a string",
        Slot::List(_) => "a list",
        Slot::Any(_) | Slot::Map(_) | Slot::Record(_) => "an object",
    }
}

fn description(value: &Value) -> String {
    match value {
        Value::String(_) => "a string".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// Fills a stored struct, or says why the value is none.
pub(crate) fn decode_stored(value: &Value, target: &mut dyn Node) -> Result<(), Problem> {
    let mut decoder = Decoder::default();
    decoder.decode(value, target, &Path::default());
    decoder.findings.errors.into_iter().next().map_or(Ok(()), Err)
}

impl Serialize for JobDraft {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        View::Record(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JobDraft {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut draft, mut decoder) = (Self::default(), Decoder::default());
        decoder.decode(&Value::deserialize(deserializer)?, &mut draft, &Path::default());
        if !decoder.findings.errors.is_empty() {
            return Err(serde::de::Error::custom(decoder.findings));
        }
        let unknown = decoder.findings.warnings;
        draft.unknown_fields =
            (!unknown.is_empty()).then(|| unknown.iter().map(Problem::to_string).collect());
        Ok(draft)
    }
}

/// Implements serde through [`Node`], so that no code is generated per field and per format.
macro_rules! serde_for_record {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $crate::schema::View::Record(self).serialize(serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let mut record = Self::default();
                $crate::json::decode_stored(&serde_json::Value::deserialize(deserializer)?, &mut record)
                    .map_err(serde::de::Error::custom)?;
                Ok(record)
            }
        }
    };
}

pub(crate) use serde_for_record;
