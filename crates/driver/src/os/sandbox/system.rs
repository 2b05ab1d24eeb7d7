//! A task's `/dev`, `/proc` and `/sys`.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::FileType;
use rustix::mount::MountAttrFlags;

use super::mount::{self, INERT, READ_ONLY, Sharing, Tree};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Through these, root could change the host even with no capability.
const PROC_READ_ONLY: [&str; 5] = ["bus", "fs", "irq", "sys", "sysrq-trigger"];
/// These tell of the host's memory, keys, hardware and processes.
const PROC_HIDDEN: &str =
    "acpi asound interrupts kcore keys latency_stats sched_debug scsi timer_list timer_stats";
const SYS_HIDDEN: [&str; 2] = ["firmware", "devices/virtual/powercap"];

const NO_PROGRAMS: MountAttrFlags = INERT.union(MountAttrFlags::MOUNT_ATTR_NOEXEC);
/// The device can be written to, but its file, which is the host's, cannot be changed.
const DEVICE: MountAttrFlags = READ_ONLY.difference(MountAttrFlags::MOUNT_ATTR_NODEV);

/// Each device is a mount of its own, so one that the task makes with `mknod` does not work.
pub(super) fn mount_dev(root: &OwnedFd) -> io::Result<()> {
    let dev = Tree::new("tmpfs", &[("mode", "755"), ("size", "64k")], NO_PROGRAMS)?.attach(root, "dev")?;
    for name in DEVICES {
        Tree::of_path(&Path::new("/dev").join(name), DEVICE)?.attach(&dev, name)?;
    }
    for (name, target) in DEVICE_LINKS {
        rustix::fs::symlinkat(target, &dev, name)?;
    }
    let terminals = NO_PROGRAMS.difference(MountAttrFlags::MOUNT_ATTR_NODEV);
    Tree::new("devpts", &[("mode", "620"), ("ptmxmode", "666")], terminals)?.attach(&dev, "pts")?;
    Tree::new("tmpfs", &[("mode", "1777"), ("size", "64m")], NO_PROGRAMS)?.attach(&dev, "shm")?;
    match Tree::new("mqueue", &[], NO_PROGRAMS) {
        // The kernel was built without message queues.
        Err(error) if error.raw_os_error() == Some(libc::ENODEV) => Ok(()),
        queues => queues?.attach(&dev, "mqueue").map(drop),
    }
}

pub(super) fn mount_proc(root: &OwnedFd) -> io::Result<()> {
    let proc = Tree::new("proc", &[], NO_PROGRAMS)?.attach(root, "proc")?;
    for name in PROC_READ_ONLY {
        if let Some(entry) = mount::find(&proc, name)? {
            Tree::of(&entry, READ_ONLY, Sharing::None)?.cover(&entry)?;
        }
    }
    PROC_HIDDEN.split(' ').try_for_each(|name| hide(&proc, name.as_ref()))
}

pub(super) fn mount_sys(root: &OwnedFd) -> io::Result<()> {
    let sys = Tree::new("sysfs", &[], NO_PROGRAMS | READ_ONLY)?.attach(root, "sys")?;
    SYS_HIDDEN.iter().try_for_each(|path| hide(&sys, path.as_ref()))
}

/// Makes what is at `path` below `top` look empty.
pub(super) fn hide(top: &OwnedFd, path: &Path) -> io::Result<()> {
    let Some(entry) = mount::find(top, path)? else { return Ok(()) };
    let blank = match mount::kind(&entry)? {
        FileType::Directory => Tree::new("tmpfs", &[("mode", "555")], READ_ONLY)?,
        _ => Tree::of_path("/dev/null".as_ref(), DEVICE)?,
    };
    blank.cover(entry).map(drop)
}
