//! Mounts that go by descriptors, so that no symbolic link can redirect them.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, StatxFlags};
use rustix::io::Errno;
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};

/// No file grants a privilege, and no device file works.
pub(super) const INERT: MountAttrFlags =
    MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
pub(super) const READ_ONLY: MountAttrFlags = INERT.union(MountAttrFlags::MOUNT_ATTR_RDONLY);

/// Which of the later mounts below its source a copy takes part in.
#[derive(Clone, Copy)]
pub(super) enum Sharing {
    None,
    Receive,
    AsSource,
}

/// A mount, with those below it, that is attached nowhere yet.
pub(super) struct Tree(OwnedFd);

impl Tree {
    /// A private copy of what is at a path that no task can change.
    pub(super) fn of_path(path: &Path, attributes: MountAttrFlags) -> io::Result<Self> {
        Self::of(open_trusted(path)?, attributes, Sharing::None)
    }

    /// A copy of what `source` is open on.
    pub(super) fn of(source: impl AsFd, attributes: MountAttrFlags, sharing: Sharing) -> io::Result<Self> {
        let whole = OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE;
        let flags = whole | OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let tree = mount::open_tree(source, "", flags)?;
        set_attributes(tree.as_fd(), attributes, sharing)?;
        Ok(Self(tree))
    }

    /// A new file system.
    pub(super) fn new(kind: &str, options: &[(&str, &str)], attributes: MountAttrFlags) -> io::Result<Self> {
        let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
        for (key, value) in [("source", kind)].iter().chain(options) {
            mount::fsconfig_set_string(&context, *key, *value)?;
        }
        mount::fsconfig_create(&context)?;
        Ok(Self(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?))
    }

    /// Mounts the tree on what `target` is open on, and returns its top.
    pub(super) fn cover(self, target: impl AsFd) -> io::Result<OwnedFd> {
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        mount::move_mount(&self.0, "", target, "", flags)?;
        Ok(self.0)
    }

    /// Mounts the tree at `path` below `top`, making what is missing, and returns the tree's top.
    pub(super) fn attach(self, top: impl AsFd, path: impl AsRef<Path>) -> io::Result<OwnedFd> {
        let target = make_point(top, path.as_ref(), self.is_folder()?)?;
        self.cover(target)
    }

    pub(super) fn is_folder(&self) -> io::Result<bool> {
        Ok(kind(&self.0)?.is_dir())
    }
}

/// Whether the kernel can change a whole tree of mounts at once, as Linux can since 5.12.
#[expect(unsafe_code)]
pub(crate) fn is_supported() -> bool {
    // SAFETY: a size of zero is refused before any pointer is read.
    unsafe { libc::syscall(libc::SYS_mount_setattr, -1, c"".as_ptr(), 0, std::ptr::null::<u8>(), 0usize) };
    io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

#[expect(unsafe_code)]
fn set_attributes(tree: BorrowedFd<'_>, attributes: MountAttrFlags, sharing: Sharing) -> io::Result<()> {
    let propagation = match sharing {
        Sharing::None => mount::MountPropagationFlags::PRIVATE.bits(),
        Sharing::Receive => mount::MountPropagationFlags::DOWNSTREAM.bits(),
        Sharing::AsSource => 0,
    };
    let change = libc::mount_attr {
        attr_set: attributes.bits().into(),
        attr_clr: 0,
        propagation: propagation.into(),
        userns_fd: 0,
    };
    let (flags, size) = (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, size_of_val(&change));
    // SAFETY: the path is a C string, and `change` is as long as the call is told.
    let outcome = unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &raw const change, size)
    };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Opens a path whose links may be followed.
pub(super) fn open_trusted(path: &Path) -> io::Result<OwnedFd> {
    Ok(fs::openat(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
}

/// Opens an entry of a folder, if there is one. A link is opened itself.
pub(super) fn open_entry(folder: impl AsFd, name: &OsStr) -> io::Result<Option<OwnedFd>> {
    match fs::openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Opens `path` below `top`, if it can be reached without a link.
pub(super) fn find(top: impl AsFd, path: impl AsRef<Path>) -> io::Result<Option<OwnedFd>> {
    let mut found = top.as_fd().try_clone_to_owned()?;
    for name in path.as_ref() {
        let Some(next) = open_entry(&found, name)? else { return Ok(None) };
        found = next;
    }
    Ok(Some(found))
}

/// Opens `path` below `top` as a place to mount on, making what is missing. No link is followed: a file
/// covers one, and where a folder is needed it is an error.
pub(super) fn make_point(top: impl AsFd, path: &Path, is_folder: bool) -> io::Result<OwnedFd> {
    let mut found = top.as_fd().try_clone_to_owned()?;
    let mut names = path.iter().peekable();
    while let Some(name) = names.next() {
        let wants_folder = is_folder || names.peek().is_some();
        let made = match wants_folder {
            true => fs::mkdirat(&found, name, Mode::from_raw_mode(0o755)),
            false => fs::mknodat(&found, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0),
        };
        found = open_entry(&found, name)?.ok_or(made.err().unwrap_or(Errno::NOENT))?;
        let obstacle = match kind(&found)? {
            kind if kind.is_dir() == wants_folder => continue,
            FileType::Symlink => "a symbolic link, which is never followed",
            FileType::Directory => "a folder, where a file is needed",
            _ => "a file, where a folder is needed",
        };
        return Err(io::Error::other(format!(
            "{name:?} is {obstacle}: remove it, or replace the allocation"
        )));
    }
    Ok(found)
}

pub(super) fn kind(file: impl AsFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(fs::fstat(file)?.st_mode))
}

/// The number of the mount that a file lies in.
pub(super) fn id(file: impl AsFd) -> io::Result<u64> {
    Ok(fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_is_never_made_through_a_link() {
        let dir = tempfile::tempdir().unwrap();
        let (root, outside) = (dir.path().join("root"), dir.path().join("outside"));
        [&root, &outside].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        std::os::unix::fs::symlink(&outside, root.join("folder")).unwrap();
        std::os::unix::fs::symlink(outside.join("unmade"), root.join("file")).unwrap();
        let top = open_trusted(&root).unwrap();
        for (path, is_folder) in [("folder", true), ("folder/in", true), ("folder/in", false)] {
            let error = make_point(&top, path.as_ref(), is_folder).unwrap_err();
            assert!(error.to_string().contains("symbolic link"), "{path}: {error}");
        }
        assert_eq!(kind(make_point(&top, "file".as_ref(), false).unwrap()).unwrap(), FileType::Symlink);
        assert!(find(&top, "folder/.").unwrap().is_some_and(|link| kind(link).unwrap().is_symlink()));
        assert_eq!(outside.read_dir().unwrap().count(), 0);
        make_point(&top, "a/b/c".as_ref(), false).unwrap();
        assert!(root.join("a/b/c").is_file());
    }
}
