//! The folder that an allocation's tasks see.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use yurta_driver::Folders;
use yurta_model::AllocId;

use crate::context::Context;
use crate::os::beneath::{self, Found, OpenError};
use crate::os::folders;

const SHARED: &str = "alloc";
const SECRETS: &str = "secrets";
const PRIVATE: &str = "private";
pub(crate) const LOGS: &str = "alloc/logs";
/// A task may run as any user.
const OPEN_TO_ALL: u32 = 0o777;
const SECRETS_MB: u64 = 1;

#[derive(Clone)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn of(context: &Context, id: AllocId) -> Self {
        Self(context.alloc_dir.join(id.to_string()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.0.join(LOGS)
    }

    pub(crate) fn of_task(&self, name: &str) -> Folders {
        let task = self.0.join(name);
        Folders { shared: self.0.join(SHARED), local: task.join("local"), secrets: task.join(SECRETS), task }
    }

    /// Makes what the tasks share.
    pub(crate) fn make(&self) -> io::Result<()> {
        folders::make(&self.0, 0o755)?;
        let shared = [SHARED, "alloc/data", LOGS, "alloc/tmp"];
        shared.iter().try_for_each(|path| folders::make(&self.0.join(path), OPEN_TO_ALL))
    }

    pub(super) fn make_top(&self, name: &str) -> io::Result<()> {
        if name == SHARED || Path::new(name).file_name().is_none_or(|whole| whole != name) {
            return Err(io::Error::other(format!(
                "a task's folder cannot be called {name:?}: rename the task"
            )));
        }
        self.make()?;
        folders::make(&self.0.join(name), OPEN_TO_ALL)
    }

    /// Makes a task's folders, keeping what they hold. With `secrets_mb`, its secrets are kept in that much memory,
    /// where zero is the default.
    pub(crate) fn make_task(&self, name: &str, secrets_mb: Option<u64>) -> io::Result<()> {
        self.make_top(name)?;
        let Folders { task, local, secrets, .. } = self.of_task(name);
        [&local, &secrets].into_iter().try_for_each(|path| folders::make(path, OPEN_TO_ALL))?;
        folders::make(&task.join("tmp"), 0o1777)?;
        folders::make(&task.join(PRIVATE), 0o700)?;
        if let Some(size) = secrets_mb
            && let Err(error) = folders::mount_memory(&secrets, size.max(SECRETS_MB))
        {
            tracing::warn!("the task's secrets folder is on disk and not in memory: {error}");
        }
        Ok(())
    }

    /// Puts a dispatch's payload at `file`, from the task's `local` folder.
    pub(crate) fn write_payload(&self, name: &str, file: &str, payload: &[u8]) -> io::Result<()> {
        let path = Path::new(name).join("local").join(file.trim_start_matches('/'));
        let access = crate::os::place::Access { mode: 0o755, uid: None, gid: None };
        crate::os::place::file(&self.0, &path, payload, access)
            .map_err(|error| io::Error::other(format!("cannot write the payload to {file:?}: {error}")))
    }

    /// Removes all that is in a task's folder, if need be but for `local`.
    pub(crate) fn empty_task(&self, name: &str, keep_local: bool) -> io::Result<()> {
        // This also refuses a name or a link that leads elsewhere.
        self.make_top(name)?;
        let Folders { task, local, secrets, .. } = self.of_task(name);
        folders::unmount(&secrets)?;
        folders::empty(&task, keep_local.then_some(&local))
    }

    /// Undoes every mount in it.
    pub(crate) fn unmount(&self) -> io::Result<()> {
        crate::store::names_in(&self.0)?
            .iter()
            .try_for_each(|name| folders::unmount(&self.of_task(name).secrets))
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        self.unmount()?;
        folders::remove(&self.0)
    }

    /// Finds a path that may be shown to an operator.
    pub(crate) fn find(&self, path: &str) -> Result<Found, OpenError> {
        let hidden: fn(&[OsString]) -> bool =
            |names| matches!(names, [task, name] if task != SHARED && (name == SECRETS || name == PRIVATE));
        beneath::find(&self.0, Path::new(path), hidden)
    }
}
