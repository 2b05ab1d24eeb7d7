//! Makes the task's folder the root of a new mount namespace. Nothing is copied, and the host sees no mount.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use rustix::fs::{Dir, FileType, Mode, OFlags};
use rustix::mount::{MountAttrFlags, MountPropagationFlags, UnmountFlags};
use rustix::process;
use rustix::thread::{self, UnshareFlags};

use super::mount::{self, INERT, READ_ONLY, Sharing, Tree};
use super::{Lent, Sandbox, system};
use crate::os::step;
use crate::{Propagation, VolumeMount};

/// Folders of the task that are mounted on themselves, so that it cannot put anything else in their place.
const PINNED: [&str; 3] = ["local", "secrets", "tmp"];

/// Builds the root and moves this process into it.
#[expect(unsafe_code)]
pub(super) fn enter(sandbox: &Sandbox, scratch: &Path) -> Result<(), String> {
    process::umask(Mode::from_raw_mode(0o022));
    // SAFETY: the table of descriptors is not among the things unshared.
    step("make a mount namespace", unsafe { thread::unshare_unsafe(UnshareFlags::NEWNS) })?;
    // Volumes are copied while this namespace still shares mounts with the host's.
    let volumes = sandbox.volumes.iter().map(|volume| at(&volume.destination, copy_volume(volume)));
    let volumes = volumes.collect::<Result<Vec<_>, _>>()?;
    let apart = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    step("part from the host's mounts", rustix::mount::mount_change("/", apart))?;

    let root = at("", mount_on_itself(&sandbox.root))?;
    make_room(&root, sandbox)?;
    for lent in &sandbox.lent {
        at(&lent.destination, lend(&root, lent))?;
    }
    for path in &sandbox.hidden {
        at(path, system::hide(&root, path))?;
    }
    for name in PINNED {
        let folder = at(name, mount::make_point(&root, name.as_ref(), true))?;
        at(name, Tree::of(&folder, INERT, Sharing::None).and_then(|tree| tree.cover(&folder)))?;
    }
    at("alloc", Tree::of_path(&sandbox.shared, INERT).and_then(|tree| tree.attach(&root, "alloc")))?;
    at("dev", system::mount_dev(&root))?;
    at("proc", system::mount_proc(&root))?;
    at("sys", system::mount_sys(&root))?;
    for (name, text) in &sandbox.etc_files {
        let (file, path) = (scratch.join(name), Path::new("etc").join(name));
        at(
            &path,
            fs::write(&file, text).and_then(|()| Tree::of_path(&file, READ_ONLY)?.attach(&root, &path)),
        )?;
    }
    for (tree, volume) in volumes.into_iter().zip(&sandbox.volumes) {
        at(&volume.destination, tree.attach(&root, &volume.destination))?;
    }
    step("change to the task's root", change_root(&root, sandbox.no_pivot_root))
}

fn at<T>(path: impl AsRef<Path>, outcome: io::Result<T>) -> Result<T, String> {
    step(&format!("mount /{} in the task", path.as_ref().display()), outcome)
}

fn mount_on_itself(folder: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::open(folder, flags, Mode::empty())?;
    Tree::of(&folder, INERT, Sharing::None)?.cover(&folder)
}

/// Makes the mount points that will lie in lent folders, where nothing can be made once they are read-only.
fn make_room(root: &OwnedFd, sandbox: &Sandbox) -> Result<(), String> {
    let lent = sandbox.lent.iter().map(|lent| (lent.destination.clone(), lent.host_path.is_dir()));
    let volumes =
        sandbox.volumes.iter().map(|volume| (volume.destination.clone(), volume.host_path.is_dir()));
    let files = sandbox.etc_files.iter().map(|(name, _)| (Path::new("etc").join(name), false));
    for (path, is_folder) in lent.chain(volumes).chain(files) {
        let is_lacking = |outer: &Lent| {
            let Ok(rest) = path.strip_prefix(&outer.destination) else { return false };
            let found = mount::open_trusted(&outer.host_path).and_then(|top| mount::find(top, rest));
            let kind = found.ok().flatten().and_then(|found| mount::kind(found).ok());
            kind.is_none_or(|kind| kind.is_dir() != is_folder)
        };
        if sandbox.lent.iter().any(is_lacking) {
            at(&path, mount::make_point(root, &path, is_folder))?;
        }
    }
    Ok(())
}

fn lend(root: &OwnedFd, lent: &Lent) -> io::Result<()> {
    let point = mount::make_point(root, &lent.destination, lent.host_path.is_dir())?;
    if mount::id(&point)? == mount::id(root)? {
        return merge(&lent.host_path, &point);
    }
    Tree::of_path(&lent.host_path, READ_ONLY)?.cover(point).map(drop)
}

/// Shows `host_path` at `point` in the task's folder. What the task has there, such as a template's file in
/// `etc/`, stays in view: then the host's entries are mounted one by one around it.
fn merge(host_path: &Path, point: &OwnedFd) -> io::Result<()> {
    // Taking apart a folder that not everybody may read would give away what it guards.
    let is_public_folder =
        host_path.metadata().is_ok_and(|found| found.is_dir() && found.mode() & 0o005 == 0o005);
    if is_vacant(point)? || (host_path.is_dir() && !is_public_folder) {
        return Tree::of_path(host_path, READ_ONLY)?.cover(point).map(drop);
    }
    if !is_public_folder {
        return Ok(());
    }
    for entry in host_path.read_dir()? {
        let entry = entry?;
        match merge_entry(&entry, point) {
            // The host has removed it meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            other => other?,
        }
    }
    Ok(())
}

fn merge_entry(entry: &fs::DirEntry, folder: &OwnedFd) -> io::Result<()> {
    let (name, kind) = (entry.file_name(), entry.file_type()?);
    match mount::open_entry(folder, &name)? {
        None if kind.is_symlink() => Ok(rustix::fs::symlinkat(fs::read_link(entry.path())?, folder, &name)?),
        None => merge(&entry.path(), &mount::make_point(folder, name.as_ref(), kind.is_dir())?),
        Some(own) if !kind.is_symlink() && mount::kind(&own)?.is_dir() == kind.is_dir() => {
            merge(&entry.path(), &own)
        }
        Some(_) => Ok(()),
    }
}

/// Whether this is an empty file or folder, as a mount point of an earlier run is.
fn is_vacant(point: &OwnedFd) -> io::Result<bool> {
    if mount::kind(point)? != FileType::Directory {
        return Ok(rustix::fs::fstat(point)?.st_size == 0);
    }
    let folder =
        rustix::fs::openat(point, OsStr::new("."), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(Dir::new(folder)?.flatten().all(|entry| [c".", c".."].contains(&entry.file_name())))
}

fn copy_volume(volume: &VolumeMount) -> io::Result<Tree> {
    let host_path = volume.host_path.display();
    let source = mount::open_trusted(&volume.host_path)
        .map_err(|error| io::Error::other(format!("the volume's path {host_path}: {error}")))?;
    let (sharing, needs) = match volume.propagation {
        Propagation::Private => (Sharing::None, [].as_slice()),
        Propagation::HostToTask => (Sharing::Receive, ["shared:", "master:"].as_slice()),
        Propagation::Bidirectional => (Sharing::AsSource, ["shared:"].as_slice()),
    };
    if !needs.is_empty() && !has_tag(&fs::read_to_string("/proc/self/mountinfo")?, mount::id(&source)?, needs)
    {
        return Err(io::Error::other(format!(
            "{host_path} is not on a shared mount: run `mount --make-shared` on it, or remove `propagation_mode`"
        )));
    }
    let mut attributes = if volume.read_only { READ_ONLY } else { INERT };
    // Elsewhere a device file could only be one that a task made.
    attributes.set(MountAttrFlags::MOUNT_ATTR_NODEV, !volume.host_path.starts_with("/dev"));
    Tree::of(source, attributes, sharing)
}

/// Whether the mount `id` has one of `tags` among the optional fields of its line in `mountinfo`.
fn has_tag(mountinfo: &str, id: u64, tags: &[&str]) -> bool {
    let line = mountinfo.lines().find(|line| line.split(' ').next() == Some(&id.to_string()));
    let mut fields = line.unwrap_or_default().split(' ').skip(6).take_while(|field| *field != "-");
    fields.any(|field| tags.iter().any(|tag| field.starts_with(tag)))
}

fn change_root(root: &OwnedFd, no_pivot_root: bool) -> io::Result<()> {
    process::fchdir(root)?;
    if no_pivot_root {
        rustix::mount::mount_move(".", "/")?;
        process::chroot(".")?;
    } else {
        // The old root lands on top of the new one, and so needs no folder to be put in.
        process::pivot_root(".", ".")?;
        rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    }
    Ok(process::chdir("/")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sharing_is_read_from_the_optional_fields_alone() {
        let table = "2 1 8:1 / / rw shared:1 - ext4 a rw\n21 2 0:5 / /shared:x rw - tmpfs shared:9 rw\n";
        assert!(has_tag(table, 2, &["shared:"]));
        assert!(!has_tag(table, 2, &["master:"]));
        assert!(!has_tag(table, 21, &["shared:"]));
    }
}
