//! The arguments of one call, and their conversions.

use std::borrow::Cow;

use crate::budget::Budget;
use crate::error::{Fallible, invalid};
use crate::go::{number, print};
use crate::runtime::Runtime;
use crate::value::{Map, Value};
use crate::{ErrorKind, bytes};

pub(crate) struct Call<'a> {
    pub(super) runtime: &'a Runtime<'a>,
    pub(super) arguments: &'a [Value],
    /// 1 for a method, whose first argument the template did not write.
    pub(super) receivers: usize,
}

impl<'a> Call<'a> {
    pub(super) fn budget(&self) -> &'a Budget {
        &self.runtime.budget
    }

    /// An argument that was left out is nil.
    pub(crate) fn any(&self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(&Value::Nil)
    }

    pub(super) fn rest(&self, index: usize) -> &'a [Value] {
        self.arguments.get(index..).unwrap_or_default()
    }

    /// Converts every argument from `index` on.
    pub(super) fn each<T>(&self, index: usize, convert: fn(&Self, usize) -> Fallible<T>) -> Fallible<Vec<T>> {
        (index..self.arguments.len()).map(|index| convert(self, index)).collect()
    }

    pub(crate) fn mismatch(&self, index: usize, wanted: &str) -> ErrorKind {
        let (place, found) = (index + 1 - self.receivers, self.any(index).type_name());
        invalid(format!("argument {place} must be {wanted}, not {found}"))
    }

    pub(super) fn text(&self, index: usize) -> Fallible<&'a str> {
        self.any(index).as_text().ok_or_else(|| self.mismatch(index, "a string"))
    }

    pub(super) fn text_or(&self, index: usize, default: &'a str) -> Fallible<&'a str> {
        if index < self.arguments.len() { self.text(index) } else { Ok(default) }
    }

    pub(super) fn bytes(&self, index: usize) -> Fallible<Cow<'a, [u8]>> {
        self.text(index).map(bytes::encode)
    }

    pub(crate) fn int(&self, index: usize) -> Fallible<i64> {
        self.any(index).as_int().ok_or_else(|| self.mismatch(index, "an integer"))
    }

    pub(super) fn count(&self, index: usize) -> Fallible<usize> {
        usize::try_from(self.int(index)?).map_err(|_| invalid("the count must not be negative"))
    }

    pub(super) fn float(&self, index: usize) -> Fallible<f64> {
        self.any(index).as_float().ok_or_else(|| self.mismatch(index, "a number"))
    }

    pub(super) fn list(&self, index: usize) -> Fallible<&'a [Value]> {
        if let Value::List(list) = self.any(index) { Ok(list) } else { Err(self.mismatch(index, "a list")) }
    }

    /// A map to read. As in Go, nil is an empty one.
    pub(super) fn map(&self, index: usize) -> Fallible<&'a Map> {
        if let Value::Nil = self.any(index) { Ok(&self.runtime.nil_map) } else { self.map_to_change(index) }
    }

    pub(super) fn map_to_change(&self, index: usize) -> Fallible<&'a Map> {
        if let Value::Map(map) = self.any(index) { Ok(map) } else { Err(self.mismatch(index, "a map")) }
    }
}

/// Sprig's conversion, for which what is not a number is 0.
pub(super) fn loose_int(value: &Value) -> i64 {
    match value.as_text() {
        Some(text) => {
            let whole = text.trim_end_matches('0').strip_suffix('.').unwrap_or(text);
            number::parse_literal(whole).unwrap_or(0)
        }
        None => value.as_int().unwrap_or_else(|| loose_float(value) as i64),
    }
}

pub(super) fn loose_float(value: &Value) -> f64 {
    match value {
        Value::Bool(value) => u8::from(*value).into(),
        _ => value.as_float().or_else(|| value.as_text()?.parse().ok()).unwrap_or(0.0),
    }
}

/// Sprig's conversion to a list of strings: nils are dropped, and a lone value is a list of one.
pub(super) fn loose_texts(value: &Value) -> Vec<String> {
    printed(if let Value::List(list) = value { list } else { std::slice::from_ref(value) })
}

pub(super) fn printed(values: &[Value]) -> Vec<String> {
    values.iter().filter(|value| !matches!(value, Value::Nil)).map(print::plain).collect()
}
