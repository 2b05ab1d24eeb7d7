//! Drains: moving all work off a node.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yurta_job::Duration;

use crate::Timestamp;
use crate::encoding::rfc3339;

/// How an operator wants a node drained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DrainSpec {
    /// How long work may take to leave. Zero is no limit, and a negative time stops all at once.
    pub deadline: Duration,
    /// Whether system jobs keep running.
    pub ignore_system_jobs: bool,
}

impl DrainSpec {
    /// The deadline that has passed before the drain begins.
    pub const FORCE: Duration = Duration::from_secs(-1);
}

/// A drain that is under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DrainStrategy {
    /// See [`DrainSpec::deadline`].
    pub deadline: Duration,
    pub ignore_system_jobs: bool,
    /// When whatever is left is stopped.
    #[serde(with = "rfc3339")]
    pub force_deadline: Option<Timestamp>,
    #[serde(with = "rfc3339")]
    pub started_at: Option<Timestamp>,
}

words! {
    /// How far a drain has come.
    DrainStatus {
        Draining = "draining",
        Complete = "complete",
        Canceled = "canceled",
    }
}

/// A node's latest drain, under way or ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DrainRecord {
    #[serde(with = "rfc3339")]
    pub started_at: Option<Timestamp>,
    #[serde(with = "rfc3339")]
    pub updated_at: Option<Timestamp>,
    pub status: DrainStatus,
    /// The token of whoever last changed it.
    #[serde(rename = "AccessorID")]
    pub accessor_id: String,
    /// What operators said of it.
    pub meta: BTreeMap<String, String>,
}
