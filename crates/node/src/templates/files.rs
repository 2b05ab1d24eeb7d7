//! A task's files, by the paths that its job writes.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::os::beneath::{self, Found, OpenError};
use crate::os::place::{self, Access};
use crate::task::Handle;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Reads and writes within one allocation's folder, whatever links its tasks plant there.
#[derive(Clone)]
pub(crate) struct Files {
    root: PathBuf,
    task: String,
    /// Whether the task's folder is its root, where `alloc` is the folder that the tasks share.
    is_root: bool,
}

impl Files {
    pub(crate) fn of(task: &Handle, driver: &str) -> Self {
        let mut root = task.folders().task;
        root.pop();
        Self { root, task: task.name.clone(), is_root: matches!(driver, "exec" | "java") }
    }

    /// The whole machine's files.
    pub(super) fn unconfined() -> Self {
        Self { root: "/".into(), task: String::new(), is_root: false }
    }

    /// Where a path leads, from the allocation's folder. Even an absolute one starts at the task's folder,
    /// unless it spells out the allocation's.
    pub(crate) fn locate(&self, path: &str) -> PathBuf {
        if let Ok(within) = Path::new(path).strip_prefix(&self.root) {
            return within.to_owned();
        }
        let path = Path::new(path.trim_start_matches('/'));
        if self.is_shared(path) { path.to_owned() } else { Path::new(&self.task).join(path) }
    }

    fn is_shared(&self, relative: &Path) -> bool {
        self.is_root && relative.starts_with("alloc")
    }

    /// A written path, changed if need be so that on the machine it leads where it does for the task.
    pub(crate) fn as_seen(&self, path: String) -> String {
        let relative = path.trim_start_matches('/');
        let is_spelled_out = Path::new(&path).starts_with(&self.root);
        if !is_spelled_out && self.is_shared(relative.as_ref()) { format!("../{relative}") } else { path }
    }

    /// The account that is given the files of a task with this `user`, unless they stay the agent's. Jobs count
    /// on Nomad's `exec` letting any user override file modes, which ours does not.
    pub(crate) fn user(&self, user: &str) -> Option<String> {
        self.is_root.then(|| if user.is_empty() { "nobody" } else { user }.to_owned())
    }

    /// Finds a located path. The secrets of other tasks are out of reach.
    pub(super) fn find(&self, path: &Path) -> Result<Found, OpenError> {
        let hidden = |names: &[OsString]| match names {
            [task, name] if task != "alloc" && !self.task.is_empty() => {
                name == "private" || (name == "secrets" && *task != *self.task)
            }
            _ => false,
        };
        beneath::find(&self.root, path, hidden)
    }

    pub(super) fn read(&self, path: &Path) -> Result<Vec<u8>, OpenError> {
        let mut bytes = Vec::new();
        if self.find(path)?.open()?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
        {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)).into());
        }
        Ok(bytes)
    }

    pub(crate) fn write(&self, path: &Path, bytes: &[u8], access: Access) -> Result<(), OpenError> {
        place::file(&self.root, path, bytes, access)
    }

    pub(crate) fn listen(
        &self,
        path: &Path,
        access: Access,
    ) -> Result<std::os::unix::net::UnixListener, OpenError> {
        place::socket(&self.root, path, access)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_at_the_tasks_folder() {
        let files = |is_root| Files { root: "/data/a1".into(), task: "web".to_owned(), is_root };
        for (is_root, written, located) in [
            (false, "local/x", "web/local/x"),
            (false, "/etc/x", "web/etc/x"),
            (false, "/data/a1/alloc/x", "alloc/x"),
            (false, "/data/a2/x", "web/data/a2/x"),
            (false, "alloc/x", "web/alloc/x"),
            (true, "/alloc/x", "alloc/x"),
        ] {
            assert_eq!(files(is_root).locate(written), Path::new(located));
        }
    }

    #[test]
    fn only_the_tasks_own_secrets_are_read() {
        let top = tempfile::tempdir().unwrap();
        for task in ["web", "db"] {
            std::fs::create_dir_all(top.path().join(task).join("secrets")).unwrap();
            std::fs::write(top.path().join(task).join("secrets/key"), task).unwrap();
        }
        let files = Files { root: top.path().to_owned(), task: "web".to_owned(), is_root: false };
        assert_eq!(files.read(&files.locate("secrets/key")).unwrap(), b"web");
        assert!(matches!(files.read(&files.locate("../db/secrets/key")), Err(OpenError::Hidden)));
    }
}
