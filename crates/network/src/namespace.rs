//! Network namespaces that a file keeps alive, where `ip netns` finds them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::io::Errno;
use rustix::mount::{self, MountPropagationFlags, UnmountFlags};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use rustix::thread::UnshareFlags;

use crate::Error;
use crate::error::unless_missing;

const FOLDER: &str = "/run/netns";
const NSFS_MAGIC: rustix::fs::FsWord = 0x6e73_6673;

/// The file of the namespace called `name`.
pub fn path(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

/// Whether `path` holds a namespace. A crash can leave a plain file there.
pub fn exists(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|found| found.f_type == NSFS_MAGIC)
}

/// Makes a namespace whose only interface is loopback, and that is up. It appears whole or not at all.
pub fn create(path: &Path) -> Result<(), Error> {
    // The thread ends inside the namespace, so that nothing else ever runs there.
    let made = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || {
            share_folder()?;
            File::create(path)?;
            enter_new()?;
            raise_loopback()?;
            Ok(mount::mount_bind("/proc/thread-self/ns/net", path)?)
        });
        thread?.join().unwrap_or_else(|_| Err(io::Error::other("its thread panicked")))
    });
    made.map_err(Error::at("make the network namespace", path))
}

/// Lets go of the namespace, if there is one.
pub fn remove(path: &Path) -> Result<(), Error> {
    if exists(path) {
        mount::unmount(path, UnmountFlags::DETACH).map_err(Error::at("unmount", path))?;
    }
    unless_missing(fs::remove_file(path)).map(drop).map_err(Error::at("remove", path))
}

/// Makes the folder a shared mount, as `ip netns` expects. Were that done later, it would bury our mounts.
fn share_folder() -> io::Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    fs::create_dir_all(FOLDER)?;
    let share = || mount::mount_change(FOLDER, MountPropagationFlags::SHARED | MountPropagationFlags::REC);
    if share() == Err(Errno::INVAL) {
        mount::mount_bind_recursive(FOLDER, FOLDER)?;
    }
    Ok(share()?)
}

#[expect(unsafe_code, reason = "there is no safe way to make a namespace")]
fn enter_new() -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsound, and this flag leaves that shared.
    Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?)
}

fn raise_loopback() -> io::Result<()> {
    const RTM_NEWLINK: u16 = 16;
    const REQUEST_WITH_ACK: u16 = 1 | 4;
    const LOOPBACK_INDEX: u32 = 1;
    const IFF_UP: u32 = 1;
    // A `nlmsghdr` and an `ifinfomsg`, as rtnetlink(7) lays them out.
    let header =
        [&32_u32.to_ne_bytes()[..], &RTM_NEWLINK.to_ne_bytes(), &REQUEST_WITH_ACK.to_ne_bytes(), &[0; 8]];
    let link = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes);
    let socket = net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    net::send(&socket, &[header.concat(), link.concat()].concat(), SendFlags::empty())?;
    // The acknowledgement is a header and then a negated error number.
    let mut reply = [0; 20];
    net::recv(&socket, &mut reply, RecvFlags::empty())?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(negated.saturating_neg())),
    }
}
