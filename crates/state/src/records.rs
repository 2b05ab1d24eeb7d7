//! Rows that only servers see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use yurta_model::api::ChildrenSummary;
use yurta_model::{
    Allocation, GroupSummary, Index, JobStatus, JobVersion, ScalingEvent, ServiceRegistration, Timestamp,
    VariableMeta,
};

/// A job: its versions and how it is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    /// The newest version.
    pub current: Arc<JobVersion>,
    /// The older versions that are kept, newest first.
    pub earlier: Vec<Arc<JobVersion>>,
    /// How many untagged versions are kept.
    pub tracked_versions: usize,
    pub status: JobStatus,
    /// The last write to its versions or status.
    pub modify_index: Index,
    pub modify_time: Timestamp,
    /// By group.
    pub summary: BTreeMap<String, GroupSummary>,
    /// The last write to anything in this record.
    pub summary_index: Index,
    /// By group, newest first.
    pub scaling_events: BTreeMap<String, Vec<Arc<ScalingEvent>>>,
    /// The jobs that it has launched. Dead ones still count after collection.
    #[serde(default)]
    pub children: ChildrenSummary,
    /// The ticks of its `periodic` block have been dealt with up to this time.
    #[serde(default)]
    pub ticked_until: Option<Timestamp>,
    #[serde(default)]
    pub part: Option<crate::Part>,
}

impl JobRecord {
    /// The versions that are kept, newest first.
    pub fn versions(&self) -> impl Iterator<Item = &Arc<JobVersion>> {
        std::iter::once(&self.current).chain(&self.earlier)
    }

    /// The version that is in force: the newest, unless that waits for its turn among regions.
    pub fn released(&self) -> Option<&Arc<JobVersion>> {
        self.versions().find(|version| !version.held)
    }

    /// The regions that may have the job: those of its newest version, and those of its last rollout.
    pub fn regions(&self) -> BTreeSet<&str> {
        let of_rollout = self.part.iter().flat_map(|part| &part.regions).map(String::as_str);
        self.current.spec.regions().chain(of_rollout).collect()
    }

    /// The version with this number, if it is kept.
    pub fn version(&self, number: u64) -> Option<&Arc<JobVersion>> {
        self.versions().find(|version| version.version == number)
    }

    /// The version with this tag.
    pub fn tagged(&self, name: &str) -> Option<&Arc<JobVersion>> {
        self.versions().find(|version| version.tag.as_ref().is_some_and(|tag| tag.name == name))
    }

    /// The first tick that has had no launch, if the job launches on a schedule. It may be in the past.
    pub fn next_tick(&self) -> Option<crate::Tick> {
        let after = self.ticks_after();
        Some(crate::Tick { time: after.next_tick(self.released()?.spec.timetable()?)?, after })
    }

    pub(crate) fn ticks_after(&self) -> Timestamp {
        self.ticked_until.unwrap_or(self.current.submission.time)
    }

    /// Whether an allocation is this job's own, and not that of a purged job with the same ID.
    pub fn owns(&self, alloc: &Allocation) -> bool {
        alloc.spec.job_create_index == self.current.create_index
    }

    /// Gives each of the current version's groups a summary, and forgets groups that are gone and idle.
    pub(crate) fn follow_groups(&mut self) {
        let spec = &self.current.spec;
        self.summary.retain(|name, summary| spec.group(name).is_some() || summary.has_live_allocs());
        self.scaling_events.retain(|name, _| spec.group(name).is_some());
        for group in &spec.task_groups {
            self.summary.entry(group.name.clone()).or_default();
        }
    }

    /// Takes out the versions beyond the number to keep. Tagged versions stay, and so does the newest stable
    /// one, which `auto_revert` needs. In a job that spans regions, so does the one that may stay in force.
    pub(crate) fn trim_versions(&mut self) -> Vec<Arc<JobVersion>> {
        let stable = self.versions().find(|version| version.stable).map(|version| version.index);
        let in_force = self.earlier.iter().find(|version| !version.held).map(|version| version.index);
        let needed = [stable, in_force.filter(|_| self.current.spec.multiregion.is_some())];
        let mut untagged = 1;
        let surplus = |version: &mut Arc<JobVersion>| {
            untagged += usize::from(version.tag.is_none());
            version.tag.is_none()
                && untagged > self.tracked_versions
                && !needed.contains(&Some(version.index))
        };
        self.earlier.extract_if(.., surplus).collect()
    }

    pub(crate) fn version_mut(&mut self, number: u64) -> Option<&mut JobVersion> {
        let mut versions = std::iter::once(&mut self.current).chain(&mut self.earlier);
        versions.find(|version| version.version == number).map(Arc::make_mut)
    }
}

/// Names an instance of a service. Keys sort by namespace, then by service.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ServiceKey {
    pub namespace: String,
    pub name: String,
    pub id: String,
}

impl ServiceKey {
    /// The key that `service` is stored under.
    pub fn of(service: &ServiceRegistration) -> Self {
        Self {
            namespace: service.namespace.clone(),
            name: service.service_name.clone(),
            id: service.id.clone(),
        }
    }
}

/// A variable whose items are encrypted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SealedVariable {
    /// Storing it fills in the indexes and times.
    pub meta: VariableMeta,
    /// The key that opens `ciphertext`.
    pub key_id: String,
    pub ciphertext: Bytes,
}

impl SealedVariable {
    /// Its namespace and path, which it is stored under.
    pub fn key(&self) -> (String, String) {
        (self.meta.namespace.clone(), self.meta.path.clone())
    }
}
