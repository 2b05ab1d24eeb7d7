//! The values that templates compute with.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use jiff::ZonedDateTime;

use crate::budget::{Budget, ELEMENT};
use crate::error::{Fallible, invalid};
use crate::{Variable, bytes};

pub(crate) type Entries = BTreeMap<Rc<str>, Value>;

/// Cloning shares. As in Go, a change to a map is seen by everything that holds it.
#[derive(Clone, Default)]
pub(crate) enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<List>),
    Map(Rc<Map>),
    Record(Rc<Record>),
    Time(Rc<ZonedDateTime>),
    /// A point in time that counts as nanoseconds since the epoch and prints as a date.
    Nanos(i64),
    /// The rendering's one scratchpad.
    Scratch,
}

pub(crate) struct List(Vec<Value>);

#[derive(Default)]
pub(crate) struct Map {
    entries: RefCell<Entries>,
    pub(crate) kind: MapKind,
}

/// What Go would know of a map's elements, which decides what a missing key gives.
#[derive(Default)]
pub(crate) enum MapKind {
    #[default]
    Any,
    Texts,
    Items(Rc<Variable>),
}

/// A Go struct.
pub(crate) struct Record {
    pub(crate) kind: RecordKind,
    pub(crate) fields: Vec<(&'static str, Value)>,
}

pub(crate) enum RecordKind {
    /// Only fields. It holds the name of the type.
    Plain(&'static str),
    Item(Rc<Variable>),
    Variable(Rc<Variable>),
    VariableMeta,
    Version(semver::Version),
}

impl Value {
    /// Text from outside the template.
    pub(crate) fn from_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self::Text(bytes::decode(bytes.as_ref()).into())
    }

    pub(crate) fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(Rc::new(List(items.into_iter().map(Into::into).collect())))
    }

    pub(crate) fn map<K: Into<Rc<str>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::map_of(MapKind::Any, entries)
    }

    pub(crate) fn map_of<K: Into<Rc<str>>>(
        kind: MapKind,
        entries: impl IntoIterator<Item = (K, Self)>,
    ) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Self::Map(Rc::new(Map { entries: RefCell::new(entries), kind }))
    }

    pub(crate) fn record(kind: RecordKind, fields: impl Into<Vec<(&'static str, Self)>>) -> Self {
        Self::Record(Rc::new(Record { kind, fields: fields.into() }))
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(value) | Self::Nanos(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.entries().is_empty(),
            Self::Record(_) | Self::Time(_) | Self::Scratch => true,
        }
    }

    /// The string that this is. An item of a variable counts as its value.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Record(item) if matches!(item.kind, RecordKind::Item(_)) => item.field("Value")?.as_text(),
            _ => None,
        }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) | Self::Nanos(value) = self { Some(*value) } else { None }
    }

    pub(crate) fn as_float(&self) -> Option<f64> {
        if let Self::Float(value) = self { Some(*value) } else { self.as_int().map(|value| value as f64) }
    }

    /// The name of the type in Go.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(map) => match map.kind {
                MapKind::Any => "map[string]interface {}",
                MapKind::Texts => "map[string]string",
                MapKind::Items(_) => "dependency.NomadVarItems",
            },
            Self::Record(record) => match record.kind {
                RecordKind::Plain(name) => name,
                RecordKind::Item(_) => "dependency.NomadVarItem",
                RecordKind::Variable(_) => "*dependency.NomadVariable",
                RecordKind::VariableMeta => "*dependency.NomadVarMeta",
                RecordKind::Version(_) => "*semver.Version",
            },
            Self::Time(_) => "time.Time",
            Self::Nanos(_) => "dependency.nanoTime",
            Self::Scratch => "*template.Scratch",
        }
    }

    /// The bytes of a function's result that nothing else shares, and so that the function made.
    pub(crate) fn fresh_size(&self) -> usize {
        let slot = |item: &Self| ELEMENT + item.fresh_size();
        match self {
            Self::Text(text) if Rc::strong_count(text) == 1 => text.len(),
            Self::List(list) if Rc::strong_count(list) == 1 => ELEMENT + list.iter().map(slot).sum::<usize>(),
            // The smallest tree has room for a dozen entries.
            Self::Map(map) if Rc::strong_count(map) == 1 => {
                12 * ELEMENT + map.entries().iter().map(|(key, item)| key.len() + slot(item)).sum::<usize>()
            }
            Self::Record(record) if Rc::strong_count(record) == 1 => {
                2 * ELEMENT + record.fields.iter().map(|(_, item)| slot(item)).sum::<usize>()
            }
            _ => 0,
        }
    }

    fn holds(&self, target: &Map) -> bool {
        match self {
            Self::Map(map) => std::ptr::eq(&**map, target) || map.entries().values().any(|v| v.holds(target)),
            Self::List(list) => list.iter().any(|item| item.holds(target)),
            Self::Record(record) => record.fields.iter().any(|(_, item)| item.holds(target)),
            _ => false,
        }
    }
}

/// Deep equality, for values that the budget has inspected.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nil, Self::Nil) | (Self::Scratch, Self::Scratch) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a) | Self::Nanos(a), Self::Int(b) | Self::Nanos(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::List(a), Self::List(b)) => a.0 == b.0,
            (Self::Map(a), Self::Map(b)) => *a.entries() == *b.entries(),
            (Self::Record(a), Self::Record(b)) => a.fields == b.fields,
            (Self::Time(a), Self::Time(b)) => a == b,
            _ => self.as_text().is_some_and(|text| Some(text) == other.as_text()),
        }
    }
}

impl Map {
    pub(crate) fn entries(&self) -> Ref<'_, Entries> {
        self.entries.borrow()
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value> {
        self.entries().get(key).cloned()
    }

    /// Refuses to make a cycle, which would never be freed.
    pub(crate) fn insert(&self, key: &str, value: Value, budget: &Budget) -> Fallible<()> {
        budget.allocate(2 * ELEMENT + key.len())?;
        budget.inspect(&value)?;
        if value.holds(self) {
            return Err(invalid("a map cannot hold itself"));
        }
        self.entries.borrow_mut().insert(key.into(), value);
        Ok(())
    }

    /// The map at `key`, made if the key is absent. `None` if something else is there.
    pub(crate) fn child(&self, key: &str, budget: &Budget) -> Fallible<Option<Rc<Self>>> {
        if self.get(key).is_none() {
            budget.allocate(12 * ELEMENT)?;
            self.insert(key, Value::Map(Rc::default()), budget)?;
        }
        Ok(if let Some(Value::Map(child)) = self.get(key) { Some(child) } else { None })
    }

    pub(crate) fn remove(&self, key: &str) {
        self.entries.borrow_mut().remove(key);
    }
}

impl Record {
    pub(crate) fn field(&self, name: &str) -> Option<&Value> {
        self.fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

/// Frees without recursion: by changing maps in place, a template can build a chain of any depth.
fn dismantle(mut pending: Vec<Value>) {
    while let Some(mut value) = pending.pop() {
        match &mut value {
            Value::List(list) => {
                pending.extend(Rc::get_mut(list).into_iter().flat_map(|list| list.0.drain(..)))
            }
            Value::Map(map) if Rc::strong_count(map) == 1 => pending.extend(map.entries.take().into_values()),
            _ => {}
        }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        dismantle(std::mem::take(&mut self.0));
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        dismantle(self.entries.take().into_values().collect());
    }
}

macro_rules! value_from {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}

value_from! {
    bool => Self::Bool,
    i64 => Self::Int,
    f64 => Self::Float,
    u64 => |n| Self::Int(i64::try_from(n).unwrap_or(i64::MAX)),
    usize => |n| Self::Int(i64::try_from(n).unwrap_or(i64::MAX)),
    &str => |text| Self::Text(Rc::from(text)),
    String => |text| Self::Text(Rc::from(text)),
    Rc<str> => Self::Text,
    ZonedDateTime => |time| Self::Time(Rc::new(time)),
}
