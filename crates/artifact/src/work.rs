//! The private folder where an artifact is downloaded, checked and unpacked.

use std::fs::{DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::error::{Cause, Result, doing};

/// No task can reach it, so paths in it are safe to use. It is removed when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Work {
    folder: Arc<Folder>,
    abandoned: CancellationToken,
}

struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        // What cannot be removed now goes with the allocation.
        let remove = move || drop(std::fs::remove_dir_all(path));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(remove)),
            Err(_) => remove(),
        }
    }
}

impl Work {
    pub(crate) async fn create(parent: PathBuf, abandoned: CancellationToken) -> Result<Self> {
        let make = move || {
            DirBuilder::new().recursive(true).mode(0o700).create(&parent)?;
            let folder =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
            io::Result::Ok(Folder(folder.keep()))
        };
        let made = tokio::task::spawn_blocking(make).await.map_err(|_| Cause::Cancelled)?;
        Ok(Self { folder: Arc::new(made.map_err(doing("make a folder to download to"))?), abandoned })
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.0.join(name)
    }

    /// Fails once nobody waits for the result. Blocking work asks between its steps.
    pub(crate) fn go_on(&self) -> Result<()> {
        if self.abandoned.is_cancelled() { Err(Cause::Cancelled) } else { Ok(()) }
    }

    /// Runs `step` off the async threads.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        step: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = self.clone();
        tokio::task::spawn_blocking(move || step(&work)).await.map_err(doing("process the download"))?
    }
}
