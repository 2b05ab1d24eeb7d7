//! Puts files and sockets into a folder that others can write to, with the guarantees of [`beneath`].

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::beneath::{self, Found, OpenError};

/// Whose a file is, and who may use it. An absent ID stays the agent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) mode: u32,
    pub(crate) uid: Option<u32>,
    pub(crate) gid: Option<u32>,
}

impl Access {
    fn apply(self, file: &File) -> io::Result<()> {
        let path = super::path_of(file);
        // The owner comes first, as changing it clears the set-ID bits.
        if self.uid.is_some() || self.gid.is_some() {
            std::os::unix::fs::chown(&path, self.uid, self.gid)?;
        }
        std::fs::set_permissions(&path, Permissions::from_mode(self.mode))
    }
}

/// The agent keeps things of its own in each task's `private` folder.
fn is_private(names: &[OsString]) -> bool {
    matches!(names, [task, name] if task != "alloc" && name == "private")
}

/// The folder that is to hold `path`, made for the same owner if it is missing, and the name within it.
fn parent<'a>(root: &Path, path: &'a Path, access: Access) -> Result<(Found, &'a OsStr), OpenError> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(OpenError::NotAFile)?;
    let mut found = beneath::find(root, Path::new(""), is_private)?;
    let mut walked = std::path::PathBuf::new();
    for step in folder {
        walked.push(step);
        found = match beneath::find(root, &walked, is_private) {
            Err(OpenError::Io(error)) if error.kind() == ErrorKind::NotFound => {
                make_folder(&found, step, Access { mode: 0o755, ..access })?;
                beneath::find(root, &walked, is_private)?
            }
            other => other?,
        };
    }
    Ok((found, name))
}

fn make_folder(parent: &Found, name: &OsStr, access: Access) -> io::Result<()> {
    match rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(access.mode)) {
        Err(Errno::EXIST) => return Ok(()),
        other => other?,
    }
    // The agent's umask must not shut the task out.
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    access.apply(&rustix::fs::openat(parent, name, flags, Mode::empty())?.into())
}

/// Replaces a file under `root` as a whole. A link in its place is replaced, not followed.
pub(crate) fn file(root: &Path, path: &Path, bytes: &[u8], access: Access) -> Result<(), OpenError> {
    let (folder, name) = parent(root, path, access)?;
    let draft = format!(".{:016x}.new", rand::random::<u64>());
    let replace = || -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&folder, &draft, flags, Mode::RUSR | Mode::WUSR)?);
        file.write_all(bytes)?;
        access.apply(&file)?;
        // A program cannot be run while it is open for writing.
        drop(file);
        Ok(rustix::fs::renameat(&folder, &draft, &folder, name)?)
    };
    let outcome = replace();
    if outcome.is_err() {
        rustix::fs::unlinkat(&folder, &draft, AtFlags::empty()).ok();
    }
    Ok(outcome?)
}

/// Listens at a path under `root`, in place of whatever was there. The path may be of any length.
pub(crate) fn socket(root: &Path, path: &Path, access: Access) -> Result<UnixListener, OpenError> {
    let (folder, name) = parent(root, path, access)?;
    let listen = || -> io::Result<_> {
        match rustix::fs::unlinkat(&folder, name, AtFlags::empty()) {
            Err(Errno::NOENT) => {}
            other => other?,
        }
        // An address holds 108 bytes, which the folder's own path may exceed.
        let listener = UnixListener::bind(Path::new(&super::path_of(&folder)).join(name))?;
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let bound = File::from(rustix::fs::openat(&folder, name, flags, Mode::empty())?);
        let metadata = bound.metadata()?;
        if !metadata.file_type().is_socket() || metadata.nlink() != 1 {
            return Err(io::Error::other("something else took its place"));
        }
        access.apply(&bound)?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    };
    Ok(listen()?)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    const ACCESS: Access = Access { mode: 0o640, uid: None, gid: None };

    #[test]
    fn folders_are_made_and_no_draft_is_left() {
        let top = tempfile::tempdir().unwrap();
        file(top.path(), Path::new("a/../b/c/out"), b"text", ACCESS).unwrap();
        let written = top.path().join("b/c/out");
        assert_eq!(fs::read(&written).unwrap(), b"text");
        assert_eq!(fs::metadata(&written).unwrap().mode() & 0o7777, 0o640);
        assert!(file(top.path(), Path::new("b/c"), b"text", ACCESS).is_err());
        assert_eq!(fs::read_dir(top.path().join("b")).unwrap().count(), 1);
    }

    #[test]
    fn no_link_leads_a_write_outside() {
        let top = tempfile::tempdir().unwrap();
        let (root, outside) = (top.path().join("root"), top.path().join("outside"));
        [&root, &outside].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        symlink(&outside, root.join("away")).unwrap();
        symlink(outside.join("file"), root.join("file")).unwrap();
        for path in ["away/file", "away/new/file", "../outside/file", "new/../../outside/file"] {
            assert!(matches!(file(&root, Path::new(path), b"", ACCESS), Err(OpenError::Escapes)), "{path}");
        }
        file(&root, Path::new("file"), b"text", ACCESS).unwrap();
        assert!(fs::symlink_metadata(root.join("file")).unwrap().is_file());
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    }

    #[test]
    fn a_socket_is_bound_again_at_a_path_too_long_for_an_address() {
        let top = tempfile::tempdir().unwrap();
        let path = Path::new(&"long".repeat(40)).join("api.sock");
        drop(socket(top.path(), &path, ACCESS).unwrap());
        let listener = socket(top.path(), &path, ACCESS).unwrap();
        symlink(top.path().join(&path), top.path().join("short")).unwrap();
        let _client = std::os::unix::net::UnixStream::connect(top.path().join("short")).unwrap();
        assert!(listener.accept().is_ok());
    }
}
