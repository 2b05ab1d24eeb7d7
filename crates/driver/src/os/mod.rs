//! Everything that depends on Linux.

pub(crate) mod cgroup;
pub(crate) mod child;
pub(crate) mod procfs;
pub(crate) mod signal;
pub(crate) mod socket;
pub(crate) mod terminal;
pub(crate) mod user;

/// This very program, even after its file was replaced by an upgrade.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";

/// Whether this process has root's privileges.
pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
