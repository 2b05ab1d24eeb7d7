//! Has allocations that are alike hold one copy of their resources and metrics.
//!
//! The scheduler makes them that way, but each is stored and sent whole. So the sharing is made again wherever
//! they are read back.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use yurta_model::{AllocId, AllocMetric, AllocatedResources, Allocation, EvalId, Index};

use crate::Table;

/// The parts of the last allocation of some kind, which the next is likely to equal.
#[derive(Default)]
pub(crate) struct Likeness {
    resources: Arc<AllocatedResources>,
    metrics: Arc<AllocMetric>,
}

impl Likeness {
    pub(crate) fn share_with(&mut self, alloc: &mut Allocation) {
        share(&mut self.resources, &mut alloc.allocated_resources);
        // An account with scores is about one placement.
        if alloc.metrics.score_meta_data.is_empty() {
            share(&mut self.metrics, &mut alloc.metrics);
        }
    }
}

fn share<T: PartialEq>(last: &mut Arc<T>, next: &mut Arc<T>) {
    if Arc::ptr_eq(last, next) {
        return;
    }
    if last == next { *next = Arc::clone(last) } else { *last = Arc::clone(next) }
}

/// Reads the table of allocations, sharing as it goes, so that loading never needs more memory than running.
pub(crate) fn read_allocs<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Table<AllocId, Allocation>, D::Error> {
    #[derive(Deserialize)]
    struct Stored {
        #[serde(deserialize_with = "read_rows")]
        rows: Rows,
        index: Index,
    }
    Stored::deserialize(input).map(|Stored { rows, index }| Table::of(rows, index))
}

type Rows = OrdMap<AllocId, Arc<Allocation>>;

fn read_rows<'de, D: Deserializer<'de>>(input: D) -> Result<Rows, D::Error> {
    input.deserialize_map(RowReader)
}

struct RowReader;

impl<'de> Visitor<'de> for RowReader {
    type Value = Rows;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("allocations by their IDs")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Rows, A::Error> {
        let (mut rows, mut kinds) = (Rows::new(), HashMap::<(EvalId, String), Likeness>::new());
        while let Some((id, mut alloc)) = entries.next_entry::<AllocId, Allocation>()? {
            kinds.entry((alloc.eval_id, alloc.task_group.clone())).or_default().share_with(&mut alloc);
            rows.insert(id, Arc::new(alloc));
        }
        Ok(rows)
    }
}
