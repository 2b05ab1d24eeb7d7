//! Each region's part of a job that has a `multiregion` block.

use crate::{Job, JobDraft, MultiregionStrategy};

impl JobDraft {
    /// The regions that it rolls out to, in order. A job that was read back from a server has none: it is one
    /// region's part, whose count and `meta` would be wrong in the others.
    pub fn rollout_regions(&self) -> Vec<String> {
        let block = self.multiregion.as_ref().filter(|_| self.create_index.unwrap_or(0) == 0);
        let regions = block.into_iter().flat_map(|block| block.regions.iter().flatten());
        regions.map(|region| region.name.clone().unwrap_or_default()).collect()
    }
}

impl Job {
    /// The regions of its `multiregion` block, in order.
    pub fn regions(&self) -> impl Iterator<Item = &str> {
        self.multiregion.iter().flat_map(|block| &block.regions).map(|region| region.name.as_str())
    }
}

impl MultiregionStrategy {
    /// Whether the region at the place `other` in the order fails because the one at `failed` has.
    pub fn spreads_failure(&self, failed: usize, other: usize) -> bool {
        match self.on_failure.as_str() {
            "fail_all" => true,
            "fail_local" => false,
            _ => other > failed,
        }
    }
}

/// Lays the values of the job's region over it. Away from all of its regions, as when a file is checked, those of
/// the first stand in.
pub(super) fn localize(job: &mut JobDraft, default_region: &str) {
    let names = job.rollout_regions();
    let here = job.region.as_deref().filter(|name| !["", "global"].contains(name)).unwrap_or(default_region);
    let place = names.iter().position(|name| name == here).unwrap_or(0);
    let block = job.multiregion.as_ref().filter(|_| !names.is_empty());
    let Some(region) = block.and_then(|block| block.regions.as_ref()?.get(place)).cloned() else { return };
    for group in job.task_groups.iter_mut().flatten().filter(|group| group.count == Some(0)) {
        // A negative count is reported where it is written.
        group.count = Some(region.count.unwrap_or(1).max(0));
    }
    job.datacenters = region.datacenters.filter(|names| !names.is_empty()).or(job.datacenters.take());
    job.node_pool = region.node_pool.filter(|name| !name.is_empty()).or(job.node_pool.take());
    if let Some(meta) = region.meta.filter(|meta| !meta.is_empty()) {
        job.meta.get_or_insert_default().extend(meta);
    }
}
