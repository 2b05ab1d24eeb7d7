//! Makes and removes folders that tasks can write to.

use std::ffi::CString;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, UnmountFlags};

use super::at;

/// Makes a folder with exactly `mode`, if it is missing. A link that a task put in its place is an error.
pub(crate) fn make(path: &Path, mode: u32) -> io::Result<()> {
    let mode = Mode::from_raw_mode(mode);
    let made = match rustix::fs::mkdir(path, mode) {
        Err(Errno::EXIST) => false,
        other => other.map(|()| true).map_err(at(path))?,
    };
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::open(path, flags, Mode::empty()).map_err(at(path))?;
    if made {
        rustix::fs::fchmod(folder, mode).map_err(at(path))?;
    }
    Ok(())
}

/// Puts the file `new` in the place of `path` in one step, and leaves it to the kernel when to write it out.
///
/// A rename over another file makes ext4 start writing at once, which costs a task's start several milliseconds.
pub(crate) fn replace_lazily(new: &Path, path: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE) {
        Ok(()) => fs::remove_file(new),
        // There is nothing to exchange with, or the file system cannot.
        Err(_) => fs::rename(new, path),
    }
}

/// Removes a folder and all in it, if it is there. Links are not followed.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let outcome = match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !super::machine::is_root() => {
            make_writable(path);
            fs::remove_dir_all(path)
        }
        other => other,
    };
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.map_err(at(path)),
    }
}

/// Removes all that is in a folder, but for `kept`. Links are not followed.
pub(crate) fn empty(folder: &Path, kept: Option<&Path>) -> io::Result<()> {
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let entry = entry.map_err(at(folder))?;
        let path = entry.path();
        match entry.file_type().map_err(at(&path))?.is_dir() {
            true if kept == Some(&path) => {}
            true => remove(&path)?,
            false => fs::remove_file(&path).map_err(at(&path))?,
        }
    }
    Ok(())
}

/// Tasks leave read-only folders behind, such as a Go module cache, which only root can empty as they are.
fn make_writable(top: &Path) {
    let mut ahead = vec![top.to_owned()];
    while let Some(folder) = ahead.pop() {
        if fs::set_permissions(&folder, Permissions::from_mode(0o700)).is_ok() {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            ahead.extend(folders.map(|entry| entry.path()));
        }
    }
}

fn is_mount_point(path: &Path) -> bool {
    let device = |path: &Path| fs::symlink_metadata(path).ok().map(|metadata| metadata.dev());
    device(path).zip(path.parent().and_then(device)).is_some_and(|(own, parents)| own != parents)
}

/// Keeps a folder's contents in memory, and so off the disk.
pub(crate) fn mount_memory(path: &Path, size_mb: u64) -> io::Result<()> {
    if is_mount_point(path) {
        return Ok(());
    }
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::open(path, flags, Mode::empty()).map_err(at(path))?;
    let options = CString::new(format!("size={size_mb}m,mode=777"))?;
    let flags = MountFlags::NOEXEC | MountFlags::NOSUID | MountFlags::NODEV;
    rustix::mount::mount("tmpfs", super::path_of(&folder), "tmpfs", flags, options.as_c_str())
        .map_err(at(path))
}

/// Undoes [`mount_memory`], if it was done.
pub(crate) fn unmount(path: &Path) -> io::Result<()> {
    if !is_mount_point(path) {
        return Ok(());
    }
    rustix::mount::unmount(path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW).map_err(at(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_in_place_of_a_folder_is_refused_and_its_target_untouched() {
        let top = tempfile::tempdir().unwrap();
        let (target, link) = (top.path().join("target"), top.path().join("link"));
        make(&target, 0o700).unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        assert!(make(&link, 0o777).is_err());
        assert_eq!(fs::metadata(&target).unwrap().mode() & 0o777, 0o700);
    }

    #[test]
    fn read_only_folders_are_removed() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("folder");
        fs::create_dir_all(folder.join("cache/module")).unwrap();
        fs::set_permissions(folder.join("cache"), Permissions::from_mode(0o500)).unwrap();
        remove(&folder).unwrap();
        assert!(!folder.exists());
    }
}
