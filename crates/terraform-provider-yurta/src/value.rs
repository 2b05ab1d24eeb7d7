//! The values of configurations, plans and states.

use std::collections::BTreeMap;
use std::ops::Index;

use serde_json::{Number, Value as Json};

/// A Terraform value. Its type is in the schema, so a set is a `List` and an object or a block is a `Map`.
///
/// An attribute that a `Map` lacks is sent as null, and a list of blocks that it lacks as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Null,
    /// Known only after apply.
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

impl Value {
    /// An object or a map with these entries.
    pub(crate) fn object<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether no part of it is unknown.
    pub(crate) fn is_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_known),
            Self::Map(entries) => entries.values().all(Self::is_known),
            _ => true,
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// Its text, which is empty unless it is a string.
    pub(crate) fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// Its text, unless there is none.
    pub(crate) fn given(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    /// The items of a list or a set. Anything else has none.
    pub(crate) fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// The first of a list of blocks, or null.
    pub(crate) fn first(&self) -> &Value {
        self.items().first().unwrap_or(&Self::Null)
    }

    /// The entries of a map or an object. Anything else has none.
    pub(crate) fn entries(&self) -> &BTreeMap<String, Value> {
        static NONE: BTreeMap<String, Value> = BTreeMap::new();
        match self {
            Self::Map(entries) => entries,
            _ => &NONE,
        }
    }

    /// Sets an entry, first turning anything but a map into an empty one.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Value>) {
        match self {
            Self::Map(entries) => drop(entries.insert(key.to_owned(), value.into())),
            _ => *self = Self::object([(key, value.into())]),
        }
    }

    /// The same as JSON, in which what is unknown is null.
    pub(crate) fn to_json(&self) -> Json {
        match self {
            Self::Null | Self::Unknown => Json::Null,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(number) => Json::Number(number.clone()),
            Self::String(text) => Json::String(text.clone()),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        }
    }
}

/// An entry, or null if there is no such entry.
impl Index<&str> for Value {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.entries().get(key).unwrap_or(&Self::Null)
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) => Self::Number(number),
            Json::String(text) => Self::String(text),
            Json::Array(items) => items.into_iter().collect(),
            Json::Object(entries) => {
                Self::object(entries.into_iter().map(|(key, value)| (key, value.into())))
            }
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
