//! The two shapes that state is kept in.

use std::borrow::Borrow;
use std::ops::RangeBounds;
use std::sync::Arc;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};
use yurta_model::Index;

/// Rows in the order of their keys. A copy costs one pointer, and shares all rows that neither side changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table<K: Ord + Clone, V> {
    rows: OrdMap<K, Arc<V>>,
    index: Index,
}

impl<K: Ord + Clone, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: OrdMap::new(), index: 0 }
    }
}

impl<K: Ord + Clone, V> Table<K, V> {
    pub(crate) fn of(rows: OrdMap<K, Arc<V>>, index: Index) -> Self {
        Self { rows, index }
    }

    /// The last write that changed or removed a row.
    pub fn index(&self) -> Index {
        self.index
    }

    /// Whether one is a copy of the other, and neither has been written to since. It compares no rows.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.rows.ptr_eq(&other.rows)
    }

    /// The row with this key.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&Arc<V>>
    where
        K: Borrow<Q>,
    {
        self.rows.get(key)
    }

    /// The rows whose keys are in `range`.
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &Arc<V>)> {
        self.rows.range(range)
    }

    /// All rows.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Arc<V>> {
        self.rows.values()
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The rows that differ from those of an `earlier` copy, each with whether it has been removed. What the two
    /// still share is not looked at.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (&'a Arc<V>, bool)>
    where
        V: PartialEq,
    {
        earlier.rows.diff(&self.rows).map(|change| match change {
            DiffItem::Add(_, row) | DiffItem::Update { new: (_, row), .. } => (row, false),
            DiffItem::Remove(_, row) => (row, true),
        })
    }

    pub(crate) fn put(&mut self, key: K, row: Arc<V>, index: Index) -> Option<Arc<V>> {
        self.index = index;
        self.rows.insert(key, row)
    }

    /// Notes that any row may have changed.
    pub(crate) fn touch(&mut self, index: Index) {
        self.index = index;
    }

    pub(crate) fn get_mut<Q: Ord>(&mut self, key: &Q, index: Index) -> Option<&mut V>
    where
        K: Borrow<Q>,
        V: Clone,
    {
        let row = self.rows.get_mut(key)?;
        self.index = index;
        Some(Arc::make_mut(row))
    }

    pub(crate) fn remove<Q: Ord>(&mut self, key: &Q, index: Index) -> Option<Arc<V>>
    where
        K: Borrow<Q>,
    {
        let row = self.rows.remove(key)?;
        self.index = index;
        Some(row)
    }
}

/// An index from one key to many IDs. A write copies the neighbours of its key too, so keys are shared.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Groups<K: Ord + Clone, V: Ord + Clone>(OrdMap<Arc<K>, OrdSet<V>>);

impl<K: Ord + Clone, V: Ord + Clone> Default for Groups<K, V> {
    fn default() -> Self {
        Self(OrdMap::new())
    }
}

impl<K: Ord + Clone, V: Ord + Clone> Groups<K, V> {
    pub(crate) fn get<'a>(&'a self, key: &K) -> impl Iterator<Item = V> + use<'a, K, V> {
        self.0.get(key).into_iter().flatten().cloned()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = V> {
        self.0.values().flatten().cloned()
    }

    /// Adds `id` under `key` if `member`, and otherwise takes it out.
    pub(crate) fn set(&mut self, key: &K, id: V, member: bool) {
        if self.0.get(key).is_some_and(|ids| ids.contains(&id)) == member {
            return;
        }
        let Some(ids) = self.0.get_mut(key) else {
            self.0.insert(Arc::new(key.clone()), OrdSet::unit(id));
            return;
        };
        if member {
            ids.insert(id);
        } else if ids.remove(&id).is_some() && ids.is_empty() {
            self.0.remove(key);
        }
    }
}
