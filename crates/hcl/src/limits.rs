//! The bounds that keep any input from exhausting the stack, the memory or the patience of an agent.

use std::cell::Cell;

use crate::{Diagnostic, Span, Value};

/// How deeply blocks, expressions and values may nest.
pub(crate) const MAX_DEPTH: usize = 128;
/// How many blocks, attributes and terms one file may have.
pub(crate) const MAX_TERMS: usize = 500_000;
/// Names and labels are copied into messages and for each repeated block.
pub(crate) const MAX_NAME_BYTES: usize = 1024;
const MAX_STEPS: usize = 1_000_000;
const MAX_BYTES: usize = 128 << 20;
/// What each value counts for, beside its text.
pub(crate) const VALUE_BYTES: usize = 64;

/// A bound that was passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Limit {
    #[error("nesting is deeper than the limit of {MAX_DEPTH} levels")]
    Depth,
    #[error("the file is over the limit of {MAX_TERMS} terms")]
    Terms,
    #[error("evaluation takes more than the limit of {MAX_STEPS} steps")]
    Steps,
    #[error("evaluation makes more than the limit of {} MiB of values", MAX_BYTES >> 20)]
    Memory,
}

impl Limit {
    pub(crate) fn at(self, span: Span) -> Diagnostic {
        let help = match self {
            Self::Depth => "flatten it, or move parts of it into `locals`",
            Self::Terms | Self::Steps | Self::Memory => {
                "make the data smaller, or split it among several jobs"
            }
        };
        Diagnostic::error(self.to_string()).at(span).help(help)
    }
}

/// What one evaluation has spent. Nothing is given back, so the memory bound also bounds copying.
#[derive(Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
}

impl Budget {
    pub(crate) fn work(&self, steps: usize) -> Result<(), Limit> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > MAX_STEPS { Err(Limit::Steps) } else { Ok(()) }
    }

    /// To be called before the memory is taken.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<(), Limit> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > MAX_BYTES { Err(Limit::Memory) } else { Ok(()) }
    }

    pub(crate) fn bytes_left(&self) -> usize {
        MAX_BYTES.saturating_sub(self.bytes.get())
    }

    /// Pays for one copy of `value`, and checks its depth.
    pub(crate) fn hold(&self, value: &Value) -> Result<(), Limit> {
        self.allocate(weight(value)?)
    }

    pub(crate) fn copy(&self, value: &Value) -> Result<Value, Limit> {
        self.hold(value)?;
        Ok(value.clone())
    }
}

/// Roughly the bytes that `value` takes.
pub(crate) fn weight(value: &Value) -> Result<usize, Limit> {
    weight_within(value, MAX_DEPTH)
}

/// A B-tree takes room for eleven entries as soon as it has one.
pub(crate) const TREE_BYTES: usize = 11 * VALUE_BYTES;

fn weight_within(value: &Value, depth: usize) -> Result<usize, Limit> {
    let inner = |item| weight_within(item, depth.checked_sub(1).ok_or(Limit::Depth)?);
    let contents = match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        Value::String(text) => text.len(),
        Value::List(items) => items.iter().map(inner).sum::<Result<_, _>>()?,
        Value::Set(items) => TREE_BYTES + items.iter().map(inner).sum::<Result<usize, _>>()?,
        Value::Map(entries) => {
            let sizes = entries.iter().map(|(key, item)| Ok(VALUE_BYTES + key.len() + inner(item)?));
            TREE_BYTES + sizes.sum::<Result<usize, _>>()?
        }
    };
    Ok(VALUE_BYTES + contents)
}
