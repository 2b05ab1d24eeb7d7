//! What Yurta adds, under the key `Yurta`, to the replies about plans, registrations and versions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yurta_job::{GroupChange, OnChange};

use crate::DesiredUpdates;

/// What registering a job does, over the whole of its rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Forecast {
    /// The version that it makes. `None` if the job is the same as the current one.
    pub new_version: Option<u64>,
    /// The cluster's `on_change` setting.
    pub on_change: OnChange,
    /// By name. A periodic or parameterized job has none, since it does not run itself.
    pub groups: Vec<GroupForecast>,
}

impl Forecast {
    /// Whether neither the job nor any allocation changes.
    pub fn is_empty(&self) -> bool {
        self.new_version.is_none() && self.groups.iter().all(GroupForecast::is_empty)
    }
}

/// What happens to the allocations of one group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct GroupForecast {
    pub name: String,
    /// How many allocations are reloaded, restarted or replaced at a time. Zero is all of them.
    pub max_parallel: u32,
    pub updates: DesiredUpdates,
    /// The running allocations that take the new version. There are several sets if they now run different ones.
    pub cohorts: Vec<Cohort>,
}

impl GroupForecast {
    /// Whether no allocation is started, stopped or updated.
    pub fn is_empty(&self) -> bool {
        let DesiredUpdates { place, migrate, stop, canary, .. } = self.updates;
        self.cohorts.is_empty() && [place, migrate, stop, canary] == [0; 4]
    }
}

/// Allocations to which the same happens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Cohort {
    /// The version that they run now.
    pub from_version: u64,
    pub allocations: u32,
    pub change: GroupChange,
}

/// What is known about a job's versions besides their specs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct History {
    /// Newest first.
    pub versions: Vec<VersionNotes>,
}

/// What a version does to the tasks of the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct VersionNotes {
    pub version: u64,
    /// By group, for those that it changes. Empty if the version before it is no longer kept.
    pub groups: BTreeMap<String, GroupChange>,
}
