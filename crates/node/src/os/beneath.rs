//! Opens paths inside a folder that others can write to.
//!
//! A path is walked one name at a time from open descriptors, and the kernel never follows a link or `..`.
//! So what was checked is what gets opened, whatever is renamed meanwhile.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use rustix::fs::{Mode, OFlags};

const MAX_LINKS: usize = 40;
/// Each level of a path holds a descriptor open.
const MAX_DEPTH: usize = 128;

/// Why a path was not opened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("it leads outside the allocation's folder")]
    Escapes,
    #[error("a task's secrets and private folders are never served")]
    Hidden,
    #[error("it has too many levels of folders or symbolic links")]
    TooDeep,
    #[error("it is not a regular file")]
    NotAFile,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Something that was found, and not yet opened for reading: a pipe or a device cannot block or act.
pub(crate) struct Found(File);

/// Finds `path` under `root`. `hidden` sees the real names that lead to each step, before it is taken.
pub(crate) fn find(
    root: &Path,
    path: &Path,
    hidden: impl Fn(&[OsString]) -> bool,
) -> Result<Found, OpenError> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let top = File::from(rustix::fs::open(root, flags, Mode::empty()).map_err(io::Error::from)?);
    let (mut names, mut opened) = (Vec::new(), Vec::<File>::new());
    let mut ahead = steps(path);
    let mut links = 0;
    while let Some(name) = ahead.pop() {
        if name == ".." {
            names.pop();
            opened.pop().ok_or(OpenError::Escapes)?;
            continue;
        }
        names.push(name.clone());
        if hidden(&names) {
            return Err(OpenError::Hidden);
        }
        if links > MAX_LINKS || names.len() > MAX_DEPTH {
            return Err(OpenError::TooDeep);
        }
        let parent = opened.last().unwrap_or(&top);
        let next = rustix::fs::openat(parent, &name, flags | OFlags::NOFOLLOW, Mode::empty());
        let next = File::from(next.map_err(io::Error::from)?);
        if !next.metadata()?.is_symlink() {
            opened.push(next);
            continue;
        }
        links += 1;
        names.pop();
        let target = rustix::fs::readlinkat(&next, "", Vec::new()).map_err(io::Error::from)?;
        let mut target = Path::new(OsStr::from_bytes(target.as_bytes()));
        if target.is_absolute() {
            target = target.strip_prefix(root).map_err(|_| OpenError::Escapes)?;
            names.clear();
            opened.clear();
        }
        ahead.extend(steps(target));
    }
    Ok(Found(opened.pop().unwrap_or(top)))
}

/// The names in a path, last first.
fn steps(path: &Path) -> Vec<OsString> {
    let named = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    named.rev().map(|part| part.as_os_str().to_owned()).collect()
}

impl Found {
    pub(crate) fn metadata(&self) -> io::Result<Metadata> {
        self.0.metadata()
    }

    /// Opens a regular file for reading.
    pub(crate) fn open(&self) -> Result<File, OpenError> {
        if !self.metadata()?.is_file() {
            return Err(OpenError::NotAFile);
        }
        Ok(File::open(super::path_of(&self.0))?)
    }

    /// The entries of a folder. Links are not followed, and what vanishes meanwhile is left out.
    pub(crate) fn entries(&self) -> io::Result<impl Iterator<Item = (String, Metadata)> + use<>> {
        Ok(std::fs::read_dir(super::path_of(&self.0))?.filter_map(|entry| {
            let entry = entry.ok()?;
            Some((entry.file_name().to_string_lossy().into_owned(), entry.metadata().ok()?))
        }))
    }
}

impl std::os::fd::AsFd for Found {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree() -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("root");
        std::fs::create_dir_all(root.join("open")).unwrap();
        std::fs::create_dir_all(root.join("shut")).unwrap();
        for file in ["outside", "root/open/file", "root/shut/file"] {
            std::fs::write(top.path().join(file), file).unwrap();
        }
        symlink("../open/file", root.join("open/near")).unwrap();
        symlink(root.join("open/file"), root.join("open/whole")).unwrap();
        symlink("../../outside", root.join("open/up")).unwrap();
        symlink(top.path().join("outside"), root.join("open/away")).unwrap();
        symlink(root.join("../outside"), root.join("open/through")).unwrap();
        symlink("../shut", root.join("open/peek")).unwrap();
        symlink("ring", root.join("open/ring")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, root.join("open/pipe"), Mode::RWXU).unwrap();
        top
    }

    fn read(top: &tempfile::TempDir, path: &str) -> Result<String, OpenError> {
        let found = find(&top.path().join("root"), Path::new(path), |names| names == ["shut"])?;
        Ok(io::read_to_string(found.open()?)?)
    }

    #[test]
    fn paths_and_links_that_stay_inside_are_followed() {
        let top = tree();
        for path in ["open/file", "/open/./file", "open/../open/file", "open/near", "open/whole"] {
            assert_eq!(read(&top, path).unwrap(), "root/open/file", "{path}");
        }
    }

    #[test]
    fn nothing_outside_is_reached() {
        let top = tree();
        for path in ["../outside", "open/../../outside", "open/up", "open/away", "open/through"] {
            assert!(matches!(read(&top, path), Err(OpenError::Escapes)), "{path}");
        }
    }

    #[test]
    fn a_hidden_folder_is_hidden_by_every_route() {
        let top = tree();
        for path in ["shut", "shut/file", "shut/missing", "open/../shut/file", "open/peek/file"] {
            assert!(matches!(read(&top, path), Err(OpenError::Hidden)), "{path}");
        }
    }

    #[test]
    fn a_pipe_and_a_ring_of_links_are_refused_at_once() {
        let top = tree();
        assert!(matches!(read(&top, "open/pipe"), Err(OpenError::NotAFile)));
        assert!(matches!(read(&top, "open/ring"), Err(OpenError::TooDeep)));
    }
}
