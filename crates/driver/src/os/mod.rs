//! Everything that depends on Linux.

pub(crate) mod cgroup;
pub(crate) mod child;
pub(crate) mod privileges;
pub(crate) mod procfs;
pub(crate) mod sandbox;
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

/// Words the failure of one step of starting a task.
fn step<T>(what: &str, outcome: Result<T, impl Into<std::io::Error>>) -> Result<T, String> {
    outcome.map_err(|error| format!("cannot {what}: {}", error.into()))
}
