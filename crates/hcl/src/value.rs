//! Values, and the conversions that HCL makes without being asked.

use std::collections::{BTreeMap, BTreeSet};

use crate::Number;
use crate::render::clip;

/// The result of an expression. Tuples are lists and objects are maps.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Bool(bool),
    Number(Number),
    String(String),
    List(Vec<Value>),
    Set(BTreeSet<Value>),
    Map(BTreeMap<String, Value>),
    Null,
}

/// A value is not of the type that its place asks for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, found {found}")]
pub struct Mismatch {
    /// With its article: "a whole number".
    pub expected: String,
    pub found: String,
}

impl Value {
    /// The error for finding this value where `expected` should be.
    pub fn mismatch(&self, expected: impl Into<String>) -> Mismatch {
        let found = match self {
            Self::Null => "null".to_owned(),
            Self::Bool(bool) => format!("`{bool}`"),
            Self::Number(number) => format!("the number {}", clip(&number.to_string(), 40)),
            Self::String(text) => format!("the string {:?}", clip(text, 60)),
            Self::List(_) => "a list".to_owned(),
            Self::Set(_) => "a set".to_owned(),
            Self::Map(_) => "a map".to_owned(),
        };
        Mismatch { expected: expected.into(), found }
    }

    /// Whether this is `null`, which in an attribute means the same as leaving it out.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// A string, or a number or bool written out.
    pub fn to_text(&self) -> Result<String, Mismatch> {
        match self {
            Self::String(text) => Ok(text.clone()),
            Self::Number(number) => Ok(number.to_string()),
            Self::Bool(bool) => Ok(bool.to_string()),
            _ => Err(self.mismatch("a string")),
        }
    }

    /// A number, or a string that holds one.
    pub fn to_number(&self) -> Result<Number, Mismatch> {
        match self {
            Self::Number(number) => Some(*number),
            Self::String(text) => Number::parse(text),
            _ => None,
        }
        .ok_or_else(|| self.mismatch("a number"))
    }

    /// A whole number that fits in `T`, or a string that holds one.
    pub fn to_integer<T: TryFrom<i128>>(&self) -> Result<T, Mismatch> {
        let whole = self.to_number().ok().and_then(Number::as_i128);
        let whole = whole.ok_or_else(|| self.mismatch("a whole number"))?;
        let expected = match (whole < 0, T::try_from(-1).is_ok()) {
            (true, false) => "a number that is not negative",
            (true, true) => "a larger number",
            (false, _) => "a smaller number",
        };
        T::try_from(whole).map_err(|_| self.mismatch(expected))
    }

    /// A bool, or one of the strings "true", "false", "1" and "0".
    pub fn to_bool(&self) -> Result<bool, Mismatch> {
        match self {
            Self::Bool(bool) => Ok(*bool),
            Self::String(text) if text == "true" || text == "1" => Ok(true),
            Self::String(text) if text == "false" || text == "0" => Ok(false),
            _ => Err(self.mismatch("`true` or `false`")),
        }
    }

    /// The elements of a list or a set.
    pub fn to_list(&self) -> Result<Vec<&Value>, Mismatch> {
        match self {
            Self::List(items) => Ok(items.iter().collect()),
            Self::Set(items) => Ok(items.iter().collect()),
            _ => Err(self.mismatch("a list")),
        }
    }

    pub(crate) fn into_list(self) -> Result<Vec<Value>, Mismatch> {
        match self {
            Self::List(items) => Ok(items),
            Self::Set(items) => Ok(items.into_iter().collect()),
            _ => Err(self.mismatch("a list")),
        }
    }

    /// The entries of a map.
    pub fn to_map(&self) -> Result<&BTreeMap<String, Value>, Mismatch> {
        match self {
            Self::Map(entries) => Ok(entries),
            _ => Err(self.mismatch("a map")),
        }
    }

    /// A list or a set, with each element as a string.
    pub fn to_texts(&self) -> Result<Vec<String>, Mismatch> {
        self.to_list()?.into_iter().map(Self::to_text).collect()
    }

    /// The same value in JSON. A set becomes an array.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(bool) => (*bool).into(),
            Self::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Into::into),
            Self::String(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Set(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        }
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(bool) => Self::Bool(bool),
            Json::Number(number) => Number::parse(&number.to_string()).map_or(Self::Null, Self::Number),
            Json::String(text) => Self::String(text),
            Json::Array(items) => items.into_iter().collect(),
            Json::Object(entries) => Self::Map(entries.into_iter().map(|(k, v)| (k, v.into())).collect()),
        }
    }
}

impl From<bool> for Value {
    fn from(bool: bool) -> Self {
        Self::Bool(bool)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<i64> for Value {
    fn from(whole: i64) -> Self {
        Self::Number(whole.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// `text` in Unicode's composed form, in which HCL holds its strings.
pub(crate) fn normalised(text: String) -> String {
    use unicode_normalization::UnicodeNormalization;
    if text.is_ascii() { text } else { text.nfc().collect() }
}
