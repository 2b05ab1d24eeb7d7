//! What an edit does to running work.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a change does to a running task, from the least disruptive to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// Nothing changes.
    #[default]
    None,
    /// The process keeps running, and the new value takes effect at once.
    InPlace,
    /// A file is rendered again and the process is told.
    Reload,
    /// The task starts again in its allocation.
    Restart,
    /// A new allocation takes the place of the old one.
    Replace,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "untouched",
            Self::InPlace => "in place",
            Self::Reload => "reload",
            Self::Restart => "restart",
            Self::Replace => "replace",
        })
    }
}
