//! A record, outside the log, of how long the log is known to have been.
//!
//! The log's database takes any unreadable record for the torn end of a write and drops all that follows it.
//! That is right after a crash, and silent loss after damage. This mark tells the two apart. It is written after
//! each sync of the log and needs no sync of its own, because a mark that lags is still true.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::files::private_file;
use crate::StorageError;

pub(super) struct SyncedMark {
    path: PathBuf,
    file: File,
}

impl SyncedMark {
    /// Opens the mark, and checks it against a log that has `length` entries, counting purged ones.
    pub(super) fn open(path: &Path, length: u64) -> Result<Self, StorageError> {
        let file = private_file(path).map_err(StorageError::at(path))?;
        let mut words = [[0; 8]; 2];
        let whole = file.read_exact_at(words.as_flattened_mut(), 0).is_ok();
        let [had, check] = words.map(u64::from_be_bytes);
        if whole && had == !check && had > length {
            return Err(StorageError::LostWrites { mark: path.to_owned(), had, has: length });
        }
        Ok(Self { path: path.to_owned(), file })
    }

    /// Notes that the first `length` entries are on disk.
    pub(super) fn set(&self, length: u64) -> Result<(), StorageError> {
        let words = [length, !length].map(u64::to_be_bytes);
        self.file.write_all_at(words.as_flattened(), 0).map_err(StorageError::at(&self.path))
    }

    /// Makes way for a log that is about to be shortened on purpose.
    pub(super) fn lower(&self, length: u64) -> Result<(), StorageError> {
        self.set(length)?;
        self.file.sync_data().map_err(StorageError::at(&self.path))
    }
}
