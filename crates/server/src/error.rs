//! How a server fails.

use std::io;
use std::path::{Path, PathBuf};

use yurta_state::Refusal;

/// Why a write did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    /// The write was considered and turned down.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The write certainly did not happen. The same write may work later.
    #[error("nothing was written: {0}")]
    Unavailable(String),
    /// The write may have happened, or may yet.
    #[error("the write may or may not have taken effect, so look before you repeat it: {0}")]
    Unknown(String),
}

/// The server has stopped for good, and takes no more writes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server has stopped: {0}")]
pub struct Fatal(pub(crate) String);

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("the server cannot start: {0}")]
    Consensus(String),
}

impl StartError {
    pub(crate) fn consensus(cause: impl ToString) -> Self {
        Self::Consensus(cause.to_string())
    }
}

/// A voter that has forgotten writes could help elect a leader without them, so it must come back as a new server.
const REJOIN: &str = "If the cluster has other servers, remove this server's folder and start it again";

/// What is wrong with the server's folder.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot use {}: {source}. Check its owner, and that its disk has room", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("another agent is using {}: stop it, or give this one another data_dir", .0.display())]
    Locked(PathBuf),
    #[error(
        "{} has format {found}, and this version of Yurta reads formats up to {known}: run the version that \
         wrote it, or a newer one",
        path.display()
    )]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("{} belongs to Nomad, whose data Yurta cannot read: give Yurta a data_dir of its own", .0.display())]
    Foreign(PathBuf),
    #[error("{} is damaged: {cause}. {REJOIN}. If not, restore that folder from a backup", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "the log has lost writes: it had {had} entries on disk and now has {has}. {REJOIN}. If not, \
         restore that folder from a backup, or delete {} to go on without those writes",
        mark.display()
    )]
    LostWrites { mark: PathBuf, had: u64, has: u64 },
}

impl StorageError {
    /// Names the file that an I/O error is about.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }

    /// Refuses a format that this version does not know.
    pub(crate) fn unless_known(path: &Path, found: u32, known: u32) -> Result<(), Self> {
        if found > known { Err(Self::Newer { path: path.to_owned(), found, known }) } else { Ok(()) }
    }
}

impl From<StorageError> for io::Error {
    fn from(error: StorageError) -> Self {
        Self::other(error.to_string())
    }
}
