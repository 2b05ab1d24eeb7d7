//! The server's folder: its lock, its format and the identity of its owner.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::files::{draft_of, private_file, private_folder, publish_draft, write_draft};
use super::{Journal, Snapshots};
use crate::StorageError;
use crate::consensus::ServerId;

/// The version of the folder's layout, and of the records in the log and the keyring.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    /// Optional, so that the format of a label without it can still be read and named.
    id: Option<String>,
}

/// An open folder. It stays locked for as long as its journal is open.
pub(crate) struct Folder {
    pub id: ServerId,
    pub journal: Journal,
    pub snapshots: Snapshots,
    /// Where the keyring lives.
    pub keys: PathBuf,
}

impl Folder {
    /// Opens the folder at `path`, or makes it.
    pub(crate) fn open(path: &Path) -> Result<Self, StorageError> {
        if ["raft/raft.db", "raft/wal"].iter().any(|name| path.join(name).exists()) {
            return Err(StorageError::Foreign(path.to_owned()));
        }
        private_folder(path)?;
        let lock = lock(path)?;
        let (label, log) = (path.join("server.json"), path.join("log"));
        let known = read_label(&label)?;
        let id = match known {
            Some(_) if !log.exists() => return Err(StorageError::damaged(&log, "it is missing")),
            Some(id) => id,
            None => begin(&label, &log)?,
        };
        let journal = Journal::open(&log, &path.join("synced"), lock)?;
        if known.is_none() {
            publish_draft(&label)?;
        }
        Ok(Self { id, journal, snapshots: Snapshots::at(path.join("snapshot")), keys: path.join("keys") })
    }
}

fn lock(folder: &Path) -> Result<File, StorageError> {
    let path = folder.join("lock");
    let file = private_file(&path).map_err(StorageError::at(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StorageError::Locked(folder.to_owned())),
        Err(TryLockError::Error(source)) => Err(StorageError::Io { path, source }),
    }
}

fn read_label(path: &Path) -> Result<Option<ServerId>, StorageError> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(StorageError::at(path))?,
    };
    let label: Label = serde_json::from_slice(&bytes).map_err(|error| StorageError::damaged(path, error))?;
    StorageError::unless_known(path, label.format, FORMAT)?;
    let id =
        Uuid::try_parse(&label.id.unwrap_or_default()).map_err(|error| StorageError::damaged(path, error))?;
    Ok(Some(id.as_u128()))
}

/// Drafts the label of a new folder. It is published once the log has been made, so a log that has only a draft
/// beside it is the remains of an interrupted first start, and holds nothing.
fn begin(label: &Path, log: &Path) -> Result<ServerId, StorageError> {
    if log.exists() {
        if !draft_of(label).exists() {
            return Err(StorageError::damaged(label, "it is missing"));
        }
        fs::remove_dir_all(log).map_err(StorageError::at(log))?;
    }
    let id = Uuid::new_v4();
    write_draft(label, |file| {
        serde_json::to_writer(&mut *file, &Label { format: FORMAT, id: Some(id.to_string()) })?;
        writeln!(file)
    })?;
    Ok(id.as_u128())
}
