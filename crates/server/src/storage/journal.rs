//! Raft's log, vote and commit index, in a `fjall` database.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode};
use openraft::LogIdOptionExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::records::{EntryRecord, LogIdRecord, VoteRecord};
use super::synced::SyncedMark;
use crate::StorageError;
use crate::consensus::{Entry, LogId, Vote};

const VOTE: &str = "vote";
const COMMITTED: &str = "committed";
const PURGED: &str = "purged";

// The log is read again only at a start or for a peer that lags, so little of it is worth holding in memory.
const CACHE_BYTES: u64 = 256 << 10;
const ENTRIES_BUFFER_BYTES: u64 = 2 << 20;
const MARKS_BUFFER_BYTES: u64 = 512 << 10;
/// The least that `fjall` allows.
const WRITE_AHEAD_BYTES: u64 = 64 << 20;

type Result<T> = std::result::Result<T, StorageError>;

/// The log on disk. A write is durable only once [`Journal::sync`] has returned, unless it says otherwise.
pub(crate) struct Journal {
    /// By index, in big-endian order.
    entries: Keyspace,
    marks: Keyspace,
    database: Database,
    path: PathBuf,
    synced: SyncedMark,
    /// The indexes of the entries that are kept.
    kept: Range<u64>,
    /// Declared last, so that it is released last.
    _lock: File,
}

impl Journal {
    pub(super) fn open(path: &Path, mark: &Path, lock: File) -> Result<Self> {
        let failed = |error| explain(path, error);
        let database = Database::builder(path)
            .cache_size(CACHE_BYTES)
            .worker_threads(1)
            .max_journaling_size(WRITE_AHEAD_BYTES)
            .manual_journal_persist(true)
            .open()
            .map_err(failed)?;
        let keyspace = |name, buffer| {
            let options =
                KeyspaceCreateOptions::default().max_memtable_size(buffer).manual_journal_persist(true);
            database.keyspace(name, || options).map_err(failed)
        };
        let (entries, marks) =
            (keyspace("entries", ENTRIES_BUFFER_BYTES)?, keyspace("marks", MARKS_BUFFER_BYTES)?);
        let purged = read::<LogIdRecord>(path, &marks, PURGED)?.map(LogId::from);
        let last = last_id(path, &entries)?.or(purged);
        let kept = purged.next_index()..last.next_index();
        let synced = SyncedMark::open(mark, kept.end)?;
        Ok(Self { entries, marks, database, path: path.to_owned(), synced, kept, _lock: lock })
    }

    /// Adds entries at the end, and returns their size in bytes.
    pub(crate) fn append(&mut self, entries: &[Entry]) -> Result<u64> {
        let mut batch = self.database.batch();
        let mut size = 0;
        for entry in entries {
            let bytes =
                EntryRecord::encode(entry).map_err(io::Error::other).map_err(StorageError::at(&self.path))?;
            size += bytes.len() as u64;
            batch.insert(&self.entries, entry.log_id.index.to_be_bytes(), bytes);
            self.kept.end = entry.log_id.index + 1;
        }
        batch.commit().map_err(|error| explain(&self.path, error))?;
        Ok(size)
    }

    /// Makes all earlier writes durable.
    pub(crate) fn sync(&mut self) -> Result<()> {
        self.database.persist(PersistMode::SyncData).map_err(|error| explain(&self.path, error))?;
        self.synced.set(self.kept.end)
    }

    /// The entries in `range` that are kept.
    pub(crate) fn entries(&self, range: Range<u64>) -> Result<Vec<Entry>> {
        let rows = self.entries.range(range.start.to_be_bytes()..range.end.to_be_bytes());
        rows.map(|row| entry_in(&self.path, row)).collect()
    }

    /// Removes the entries from `index` on, durably.
    pub(crate) fn truncate(&mut self, index: u64) -> Result<()> {
        let end = index.max(self.kept.start).min(self.kept.end);
        self.sync()?;
        self.synced.lower(end)?;
        self.removal(end..self.kept.end).commit().map_err(|error| explain(&self.path, error))?;
        self.kept.end = end;
        self.sync()
    }

    /// Removes the entries up to and including `last`, durably.
    pub(crate) fn purge(&mut self, last: LogId) -> Result<()> {
        let start = last.index + 1;
        let mut batch = self.removal(self.kept.start..start.min(self.kept.end));
        batch.insert(&self.marks, PURGED, self.encode(&LogIdRecord::from(last))?);
        batch.commit().map_err(|error| explain(&self.path, error))?;
        self.kept = start..start.max(self.kept.end);
        self.sync()
    }

    /// The last entry that was purged.
    pub(crate) fn purged(&self) -> Result<Option<LogId>> {
        Ok(read::<LogIdRecord>(&self.path, &self.marks, PURGED)?.map(Into::into))
    }

    /// The last entry, even if it was purged.
    pub(crate) fn last(&self) -> Result<Option<LogId>> {
        Ok(last_id(&self.path, &self.entries)?.or(self.purged()?))
    }

    pub(crate) fn vote(&self) -> Result<Option<Vote>> {
        Ok(read::<VoteRecord>(&self.path, &self.marks, VOTE)?.map(Into::into))
    }

    /// Stores the vote, durably.
    pub(crate) fn set_vote(&mut self, vote: Vote) -> Result<()> {
        self.mark(VOTE, &VoteRecord::from(vote))?;
        self.sync()
    }

    pub(crate) fn committed(&self) -> Result<Option<LogId>> {
        Ok(read::<Option<LogIdRecord>>(&self.path, &self.marks, COMMITTED)?.flatten().map(Into::into))
    }

    /// Hands the commit index to the operating system. One that lags after a power cut catches up at the next
    /// election, so it is not worth a sync.
    pub(crate) fn set_committed(&mut self, committed: Option<LogId>) -> Result<()> {
        self.mark(COMMITTED, &committed.map(LogIdRecord::from))?;
        self.database.persist(PersistMode::Buffer).map_err(|error| explain(&self.path, error))
    }

    fn mark(&self, key: &str, record: &impl Serialize) -> Result<()> {
        self.marks.insert(key, self.encode(record)?).map_err(|error| explain(&self.path, error))
    }

    fn removal(&self, indexes: Range<u64>) -> fjall::OwnedWriteBatch {
        let mut batch = self.database.batch();
        indexes.for_each(|index| batch.remove(&self.entries, index.to_be_bytes()));
        batch
    }

    fn encode(&self, record: &impl Serialize) -> Result<Vec<u8>> {
        rmp_serde::to_vec_named(record).map_err(io::Error::other).map_err(StorageError::at(&self.path))
    }
}

fn read<T: DeserializeOwned>(path: &Path, marks: &Keyspace, key: &str) -> Result<Option<T>> {
    let bytes = marks.get(key).map_err(|error| explain(path, error))?;
    bytes.map(|bytes| decode(path, &bytes)).transpose()
}

fn last_id(path: &Path, entries: &Keyspace) -> Result<Option<LogId>> {
    entries.last_key_value().map(|row| Ok(entry_in(path, row)?.log_id)).transpose()
}

fn entry_in(path: &Path, row: fjall::Guard) -> Result<Entry> {
    let bytes = row.value().map_err(|error| explain(path, error))?;
    decode::<EntryRecord>(path, &bytes)?.restore().map_err(|error| StorageError::damaged(path, error))
}

fn decode<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| {
        StorageError::damaged(
            path,
            format!("a record cannot be read, unless a newer Yurta wrote it ({error})"),
        )
    })
}

fn explain(path: &Path, error: fjall::Error) -> StorageError {
    let source = match error {
        fjall::Error::Io(source) | fjall::Error::Storage(fjall::LsmError::Io(source)) => source,
        fjall::Error::Poisoned => io::Error::other("a write to the log failed"),
        fjall::Error::Locked => return StorageError::Locked(path.to_owned()),
        other => return StorageError::damaged(path, other),
    };
    StorageError::Io { path: path.to_owned(), source }
}
