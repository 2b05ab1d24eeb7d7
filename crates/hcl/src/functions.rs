//! The functions that a job file may call. The set is Nomad's.
//!
//! The evaluator pays for each result once it exists. A function whose result can be much larger than its
//! arguments, or that is slow, pays before it starts.

mod collections;
mod crypto;
mod encoding;
mod files;
mod format;
mod network;
mod numbers;
mod strings;
mod time;
mod yaml_read;
mod yaml_write;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::limits::{Budget, Limit};
use crate::types::ConversionError;
use crate::{Host, Mismatch, Number, Value};

/// A name, how many arguments it takes, and what it does.
pub(crate) type Function = (&'static str, RangeInclusive<usize>, fn(Arguments<'_>) -> Outcome);

type Outcome<T = Value> = Result<T, CallError>;

const MANY: usize = usize::MAX;

fn all() -> impl Iterator<Item = &'static Function> {
    const GROUPS: [&[Function]; 9] = [
        strings::FUNCTIONS,
        format::FUNCTIONS,
        collections::FUNCTIONS,
        numbers::FUNCTIONS,
        encoding::FUNCTIONS,
        files::FUNCTIONS,
        crypto::FUNCTIONS,
        network::FUNCTIONS,
        time::FUNCTIONS,
    ];
    GROUPS.into_iter().flatten()
}

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    all().find(|(known, ..)| *known == name)
}

pub(crate) fn names<'a>() -> impl Iterator<Item = &'a str> {
    all().map(|(name, ..)| *name)
}

#[derive(Debug)]
pub(crate) enum CallError {
    /// The fault of the argument with this index.
    Argument(usize, String),
    Failed(String),
    Limit(Limit),
}

impl From<Limit> for CallError {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<ConversionError> for CallError {
    fn from(error: ConversionError) -> Self {
        match error {
            ConversionError::Limit(limit) => Self::Limit(limit),
            mismatch => failed(mismatch),
        }
    }
}

fn failed(reason: impl ToString) -> CallError {
    CallError::Failed(reason.to_string())
}

/// Blames an error on the argument with some index.
trait Blame<T> {
    fn blame(self, index: usize) -> Outcome<T>;
}

impl<T, E: std::fmt::Display> Blame<T> for Result<T, E> {
    fn blame(self, index: usize) -> Outcome<T> {
        self.map_err(|error| CallError::Argument(index, error.to_string()))
    }
}

/// The arguments of one call, whose number is in the function's range.
pub(crate) struct Arguments<'a> {
    values: Vec<Value>,
    budget: &'a Budget,
    host: &'a dyn Host,
}

/// What a call counts for, beside the length of its texts.
const CALL_STEPS: usize = 4;

impl<'a> Arguments<'a> {
    pub(crate) fn new(values: Vec<Value>, budget: &'a Budget, host: &'a dyn Host) -> Result<Self, Limit> {
        let bytes: usize =
            values.iter().map(|value| if let Value::String(text) = value { text.len() } else { 0 }).sum();
        budget.work(CALL_STEPS + bytes / 32)?;
        Ok(Self { values, budget, host })
    }

    fn indices(&self) -> std::ops::Range<usize> {
        0..self.values.len()
    }

    fn get(&self, index: usize) -> &Value {
        self.values.get(index).unwrap_or(&Value::Null)
    }

    fn take(&mut self, index: usize) -> Value {
        self.values.get_mut(index).map_or(Value::Null, |value| std::mem::replace(value, Value::Null))
    }

    fn wrong(&self, index: usize, expected: &str) -> CallError {
        CallError::Argument(index, self.get(index).mismatch(expected).to_string())
    }

    fn text(&self, index: usize) -> Outcome<Cow<'_, str>> {
        match self.get(index) {
            Value::String(text) => Ok(text.into()),
            other => other.to_text().map(Cow::Owned).blame(index),
        }
    }

    fn number(&self, index: usize) -> Outcome<Number> {
        self.get(index).to_number().blame(index)
    }

    fn integer<T: TryFrom<i128>>(&self, index: usize) -> Outcome<T> {
        self.get(index).to_integer().blame(index)
    }

    fn texts(&self, index: usize) -> Outcome<Vec<String>> {
        let texts = self.get(index).to_texts().blame(index)?;
        self.budget.work(texts.len() / 4)?;
        Ok(texts)
    }

    fn take_list(&mut self, index: usize) -> Outcome<Vec<Value>> {
        self.take(index).into_list().blame(index)
    }

    fn take_map(&mut self, index: usize) -> Outcome<BTreeMap<String, Value>> {
        match self.take(index) {
            Value::Map(entries) => Ok(entries),
            other => Err::<_, Mismatch>(other.mismatch("a map")).blame(index),
        }
    }
}

fn count(length: usize) -> Value {
    i64::try_from(length).unwrap_or(i64::MAX).into()
}
