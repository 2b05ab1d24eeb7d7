//! The bounds that keep a template from hanging an agent or exhausting its memory or stack.

use std::cell::Cell;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::value::Value;

/// The most bytes of source text.
pub(crate) const MAX_SOURCE: usize = 4 << 20;
/// The most levels of blocks and parentheses in a source text, and of lists and maps in a value.
pub(crate) const MAX_NESTING: usize = 128;
/// The most levels of blocks, parentheses and template calls at run time.
const MAX_CALL_DEPTH: usize = 256;
/// The most bytes in one value, and in the output.
pub(crate) const MAX_SIZE: usize = 32 << 20;
const MAX_STEPS: usize = 10_000_000;
const MAX_MEMORY: usize = 256 << 20;
/// Steps cannot count how far each search of a regular expression reads, so its processor time is measured.
const MAX_SEARCHING: Duration = Duration::from_secs(2);
/// What one element of a list or map counts as.
pub(crate) const ELEMENT: usize = 32;

/// A bound that a template went past.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("the template is larger than the limit of {} MiB", MAX_SOURCE >> 20)]
    Source,
    #[error("nesting is deeper than the limit of {MAX_NESTING} levels")]
    Nesting,
    #[error(
        "calls are deeper than the limit of {MAX_CALL_DEPTH} levels; does a template call itself forever?"
    )]
    CallDepth,
    #[error("a value or the output is larger than the limit of {} MiB", MAX_SIZE >> 20)]
    Size,
    #[error("rendering takes more than the limit of {MAX_STEPS} steps")]
    Steps,
    #[error("regular expressions take more than the limit of {MAX_SEARCHING:?} of processor time")]
    Searching,
    #[error("rendering allocates more than the limit of {} MiB", MAX_MEMORY >> 20)]
    Memory,
    #[error("the template reads more than the limit of {0} variables, services and files")]
    Queries(usize),
}

/// What one rendering has used. Memory is never given back, so its count is an upper bound.
#[derive(Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
    memory: Cell<usize>,
    depth: Cell<usize>,
    searching: Cell<Duration>,
}

/// Unlike the wall clock's, it does not pass while a busy machine keeps the thread waiting.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn spend(used: &Cell<usize>, amount: usize, most: usize, limit: Limit) -> Result<(), Limit> {
    used.set(used.get().saturating_add(amount));
    if used.get() > most { Err(limit) } else { Ok(()) }
}

impl Budget {
    pub(crate) fn work(&self, steps: usize) -> Result<(), Limit> {
        spend(&self.steps, steps, MAX_STEPS, Limit::Steps)
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<(), Limit> {
        self.work(bytes / ELEMENT)?;
        spend(&self.memory, bytes, MAX_MEMORY, Limit::Memory)
    }

    /// Runs one search of a regular expression, and pays for its time.
    pub(crate) fn search<T>(&self, search: impl FnOnce() -> T) -> Result<T, Limit> {
        let start = processor_time();
        let found = search();
        self.searching.set(self.searching.get() + processor_time().saturating_sub(start));
        if self.searching.get() > MAX_SEARCHING { Err(Limit::Searching) } else { Ok(found) }
    }

    /// Goes one level deeper, until the guard is dropped.
    pub(crate) fn descend(&self) -> Result<Level<'_>, Limit> {
        let level = Level(&self.depth);
        spend(&self.depth, 1, MAX_CALL_DEPTH, Limit::CallDepth).map(|()| level)
    }

    /// Pays for a walk over all of a value, and gives its size. A value that passes is small and shallow
    /// enough for plain recursion, however much of it is shared.
    pub(crate) fn inspect(&self, value: &Value) -> Result<usize, Limit> {
        let mut size = 0;
        weigh(value, 0, &mut size)?;
        self.work(size / ELEMENT).map(|()| size)
    }
}

pub(crate) struct Level<'a>(&'a Cell<usize>);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get().saturating_sub(1));
    }
}

/// Checks, before it is made, that a value of `count` parts of `each` bytes would not be too large.
pub(crate) fn fits(count: usize, each: usize) -> Result<(), Limit> {
    if count.saturating_mul(each) > MAX_SIZE { Err(Limit::Size) } else { Ok(()) }
}

fn weigh(value: &Value, depth: usize, size: &mut usize) -> Result<(), Limit> {
    if depth > MAX_NESTING {
        return Err(Limit::Nesting);
    }
    *size += ELEMENT + if let Value::Text(text) = value { text.len() } else { 0 };
    fits(1, *size)?;
    match value {
        Value::List(list) => list.iter().try_for_each(|item| weigh(item, depth + 1, size)),
        Value::Map(map) => map.entries().iter().try_for_each(|(key, item)| {
            *size += key.len();
            weigh(item, depth + 1, size)
        }),
        Value::Record(record) => record.fields.iter().try_for_each(|(_, item)| weigh(item, depth + 1, size)),
        _ => Ok(()),
    }
}
