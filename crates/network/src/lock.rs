//! Locks on files, which a program that outlives the agent can go on holding.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(10);

/// An exclusive lock. It lasts until it is dropped and no program has its file open any more.
pub struct Lock(pub(crate) File);

impl Lock {
    /// Waits for the lock on `path`, and makes that file if need be. It is safe to cancel.
    pub async fn take(path: &Path) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}
