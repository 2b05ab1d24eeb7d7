//! The capabilities of an isolated task.

use rustix::io::{Errno, Result};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

/// Two sets of capabilities, as the kernel's bits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Privileges {
    /// What no process of the task can go beyond.
    pub(crate) bound: u64,
    /// What its processes start with.
    pub(crate) held: u64,
}

impl Privileges {
    /// Gives up all else for good, around `become_user`, which needs capabilities that may be among those.
    pub(super) fn assume(self, become_user: impl FnOnce() -> Result<()>) -> Result<()> {
        for capability in each(!self.bound) {
            match thread::remove_capability_from_bounding_set(capability) {
                // The kernel knows no further ones.
                Err(Errno::INVAL) => break,
                other => other?,
            }
        }
        thread::set_keep_capabilities(true)?;
        become_user()?;
        let held = CapabilitySet::from_bits_retain(self.held);
        thread::set_capabilities(
            None,
            CapabilitySets { effective: held, permitted: held, inheritable: held },
        )?;
        // Only ambient capabilities outlast `exec` for a user other than root.
        each(self.held)
            .try_for_each(|capability| thread::configure_capability_in_ambient_set(capability, true))?;
        thread::set_no_new_privs(true)
    }
}

fn each(set: u64) -> impl Iterator<Item = CapabilitySet> {
    (0..u64::BITS)
        .map(|place| 1 << place)
        .filter(move |bit| set & bit != 0)
        .map(CapabilitySet::from_bits_retain)
}

/// The bit of a capability, named as in `NET_RAW`.
pub(crate) fn bit(name: &str) -> Option<u64> {
    CapabilitySet::from_name(name).map(|capability| capability.bits())
}

/// The capabilities that this process has, and so can pass on.
pub(crate) fn available() -> u64 {
    thread::capabilities(None).map_or(0, |sets| sets.effective.bits())
}
