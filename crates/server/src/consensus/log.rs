//! Raft's view of the log.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, Mutex};

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};

use super::writer::Writer;
use super::{Entry, LogId, Types, Vote};
use crate::lock;

/// The entries at the end of the log that have not been applied. Applying them need not wait for the disk, or
/// decode them again.
#[derive(Clone, Default)]
pub(super) struct Tail(Arc<Mutex<BTreeMap<u64, Entry>>>);

impl Tail {
    /// Leaves the entries up to and including `last` to the disk.
    pub(super) fn release(&self, last: Option<LogId>) {
        let mut entries = lock(&self.0);
        *entries = entries.split_off(&last.next_index());
    }

    /// Divides a range into the part that must come from disk, and the entries that follow it.
    fn divide(&self, range: Range<u64>) -> (Range<u64>, Vec<Entry>) {
        let entries = lock(&self.0);
        let first = entries.first_key_value().map_or(u64::MAX, |(index, _)| *index);
        (range.start..range.end.min(first), entries.range(range).map(|(_, entry)| entry.clone()).collect())
    }
}

#[derive(Clone)]
pub(super) struct Log {
    pub writer: Writer,
    pub tail: Tail,
}

fn half_open(range: impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(start) => *start,
        Bound::Excluded(start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(end) => end.saturating_add(1),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => u64::MAX,
    };
    start..end.max(start)
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let (on_disk, held) = self.tail.divide(half_open(range));
        if on_disk.is_empty() {
            return Ok(held);
        }
        let mut entries = self.writer.call(|journal| journal.entries(on_disk)).await?;
        entries.extend(held);
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        self.writer.call(|journal| journal.vote()).await
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let ends = self.writer.call(|journal| Ok((journal.purged()?, journal.last()?)));
        let (last_purged_log_id, last_log_id) = ends.await?;
        Ok(LogState { last_purged_log_id, last_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, &vote: &Vote) -> io::Result<()> {
        self.writer.call(move |journal| journal.set_vote(vote)).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.writer.commit(committed).await
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        self.writer.call(|journal| journal.committed()).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        lock(&self.tail.0).extend(entries.iter().map(|entry| (entry.log_id.index, entry.clone())));
        self.writer.append(entries, flushed).await
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let end = last.next_index();
        lock(&self.tail.0).retain(|index, _| *index < end);
        self.writer.call(move |journal| journal.truncate(end)).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.tail.release(Some(last));
        self.writer.call(move |journal| journal.purge(last)).await
    }
}
