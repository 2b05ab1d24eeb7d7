//! The namespaces and the root folder of an isolated task. Only the supervisor, which has one thread, calls this.
//!
//! The supervisor itself joins the task's network, IPC and UTS namespaces, and has its children born in the
//! task's PID namespace. Its first child builds the root in a mount namespace and stays as process 1. So the
//! task is still the supervisor's own child, and is not process 1, which the kernel shields from signals.

mod init;
mod mount;
mod program;
mod root;
mod system;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::process::{self, DumpableBehavior};
use rustix::thread::{self, LinkNameSpaceType, UnshareFlags};
use serde::{Deserialize, Serialize};

pub(crate) use self::mount::is_supported;
use super::step;
use crate::VolumeMount;

/// What an isolated task sees. Every path inside the task is relative to its root, and has no `..`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sandbox {
    /// The task's folder, which becomes `/`.
    pub(crate) root: PathBuf,
    /// The folder that becomes `/alloc`.
    pub(crate) shared: PathBuf,
    /// What the host lends read-only, outermost first.
    pub(crate) lent: Vec<Lent>,
    /// Paths inside the task that are covered up, if they exist.
    pub(crate) hidden: Vec<PathBuf>,
    /// Files in `/etc`, by name, and their text.
    pub(crate) etc_files: Vec<(String, String)>,
    /// Outermost first.
    pub(crate) volumes: Vec<VolumeMount>,
    pub(crate) hostname: Option<String>,
    pub(crate) own_pids: bool,
    pub(crate) own_ipc: bool,
    pub(crate) no_pivot_root: bool,
}

/// An entry of `chroot_env`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Lent {
    pub(crate) destination: PathBuf,
    pub(crate) host_path: PathBuf,
}

/// The way into a sandbox that has been built.
pub(crate) struct Entrance(OwnedFd);

impl Sandbox {
    /// Builds the sandbox, and finds `command` in it. `scratch` is a folder that no task can reach.
    #[expect(unsafe_code)]
    pub(crate) fn build(&self, command: &str, scratch: &Path) -> Result<(Entrance, String), String> {
        // Children hold this process's memory and descriptors for a while, in sight of the task.
        step("shield the supervisor", process::set_dumpable_behavior(DumpableBehavior::NotDumpable))?;
        let mut own = UnshareFlags::NEWUTS;
        own.set(UnshareFlags::NEWPID, self.own_pids);
        own.set(UnshareFlags::NEWIPC, self.own_ipc);
        // SAFETY: the table of descriptors is not among the things unshared.
        step("make the task's namespaces", unsafe { thread::unshare_unsafe(own) })?;
        if let Some(hostname) = &self.hostname {
            step(
                &format!("set the host name {hostname:?}"),
                rustix::system::sethostname(hostname.as_bytes()),
            )?;
        }
        let (init, program) = init::start(|| {
            root::enter(self, scratch)?;
            program::find(command, &self.volumes)
        })?;
        let mounts = File::open(format!("/proc/{}/ns/mnt", init.as_raw_pid()));
        Ok((Entrance(step("open the task's mount namespace", mounts)?.into()), program))
    }
}

impl Entrance {
    /// Moves the calling process, a new child of the supervisor, into the task's root.
    ///
    /// It closes the supervisor's files and folders, or a path through `/proc/self/fd` would lead out again.
    pub(super) fn enter(&self) -> io::Result<()> {
        let files = super::child::descriptors(|kind| kind.is_dir() || kind.is_file())?;
        thread::move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Mount))?;
        super::child::close(files);
        Ok(())
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }
}

/// Moves this process, and so its later children, into the network namespace at `path`.
pub(crate) fn join_network(path: &Path) -> Result<(), String> {
    let what = format!("join the network namespace {}", path.display());
    let namespace = step(&what, File::open(path))?;
    step(&what, thread::move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)))
}
