//! What the provider remembers of a job between runs, in Terraform's private state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use yurta_model::Index;

use super::jobspec::Seed;
use super::snapshot::{Preserve, Snapshot, preserving};

/// Everything is optional, since an import or the state of another provider brings none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// The job that was last applied with success, as it was submitted.
    pub applied: Option<Value>,
    /// What the server made of `applied`.
    pub baseline: Option<Value>,
    /// The job as it was last read, if it has been written to since `baseline`.
    pub seen: Option<Value>,
    /// The source of the randomness in `applied`.
    pub seed: Seed,
    /// Whether the job has finished and the server has since forgotten it.
    pub collected: bool,
    /// The index of a write whose rollout was not seen to succeed.
    pub unsettled: Option<Index>,
    /// The version that was applied without waiting, until its deployment is seen to succeed.
    pub watched: Option<u64>,
    /// From a plan to its apply: the index of the job that a new resource takes over, or 0 for none.
    pub takes_over: Option<Index>,
    /// The same for each other region of a job that has several.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub elsewhere: BTreeMap<String, Record>,
}

/// The index that changes with each write to a job's spec.
pub(super) fn modify_index(job: &Value) -> Index {
    job["JobModifyIndex"].as_u64().unwrap_or_default()
}

/// Whether two reads of a job have no write between them.
fn is_same_write(a: &Value, b: &Value) -> bool {
    modify_index(a) == modify_index(b) && a["CreateIndex"] == b["CreateIndex"]
}

/// Whether `live` asks for anything other than what `earlier` did, the preserved parts aside.
pub(super) fn has_changed(earlier: &Value, live: &Value, preserve: Preserve) -> bool {
    !is_same_write(earlier, live)
        && !Snapshot::stored(earlier).same_as(&Snapshot::stored(&preserving(live, earlier, preserve)))
}

impl Record {
    /// Private state that is not ours, such as that of hashicorp/nomad, is as good as none.
    pub(super) fn from_private(private: &Value) -> Self {
        Self::deserialize(private).unwrap_or_default()
    }

    pub(super) fn to_private(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// Whether the job is still the one that a failed apply left behind.
    pub(super) fn is_unsettled(&self) -> bool {
        self.live().is_some_and(|live| self.unsettled == Some(modify_index(live)))
    }

    /// The job as it was last read.
    pub(super) fn live(&self) -> Option<&Value> {
        self.seen.as_ref().or(self.baseline.as_ref())
    }

    /// Notes a read of the job.
    pub(super) fn observe(&mut self, live: &Value) {
        let untouched = self.baseline.as_ref().is_some_and(|baseline| is_same_write(baseline, live));
        self.seen = (!untouched).then(|| live.clone());
        self.collected = false;
    }

    /// Whether the job has been changed since it was applied.
    pub(super) fn has_drifted(&self, preserve: Preserve) -> bool {
        self.baseline
            .as_ref()
            .zip(self.seen.as_ref())
            .is_some_and(|(old, new)| has_changed(old, new, preserve))
    }

    /// Whether the job's absence is the ordinary end of batch work, which must not be run a second time.
    pub(super) fn may_be_collected(&self, preserve: Preserve) -> bool {
        self.live().or(self.applied.as_ref()).is_some_and(|job| {
            let launches_children = !job["Periodic"].is_null() || !job["ParameterizedJob"].is_null();
            let is_batch = job["Type"] == "batch" || job["Type"] == "sysbatch";
            is_batch && !launches_children && job["Stop"] != true && !self.has_drifted(preserve)
        })
    }

    /// Whether `wanted` differs from what was last applied, if that is known.
    pub(super) fn is_reconfigured(&self, wanted: &Value, preserve: Preserve) -> Option<bool> {
        let applied = self.applied.as_ref()?;
        let wanted = preserving(wanted, applied, preserve);
        Some(wanted != *applied && !Snapshot::submitted(applied).same_as(&Snapshot::submitted(&wanted)))
    }

    /// Whether the preserved parts were taken from the cluster at the last write, and are no longer to be.
    pub(super) fn reclaims(&self, before: Preserve, now: Preserve) -> bool {
        let released =
            Preserve { counts: before.counts && !now.counts, resources: before.resources && !now.resources };
        self.applied.as_ref().zip(self.live()).is_some_and(|(applied, live)| {
            let scaled = preserving(applied, live, released);
            scaled != *applied && !Snapshot::submitted(applied).same_as(&Snapshot::submitted(&scaled))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Record>("provider-private");
    }
}
