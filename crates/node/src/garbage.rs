//! Removes finished allocations when there are too many, or the disk is filling.

use std::sync::Arc;

use yurta_config::ClientConfig;
use yurta_model::HostDisk;

use crate::alloc::Alloc;
use crate::allocations::Allocations;
use crate::os::{blocking, machine};

/// Collects whenever allocations arrive or end, and at `gc_interval` for a disk that fills otherwise.
pub(crate) async fn collect_as_needed(allocations: Arc<Allocations>) {
    let context = &allocations.context;
    loop {
        tokio::time::timeout(context.config.gc_interval, context.garbage.notified()).await.ok();
        let mut count = allocations.all().len();
        let mut candidates = candidates(&allocations);
        candidates.retain(|alloc| {
            !crate::alloc::handover::is_promised(&alloc.read(), yurta_model::Timestamp::now())
        });
        for alloc in candidates {
            let folder = context.alloc_dir.clone();
            let disk = blocking(move || machine::disk_usage(&folder)).await.unwrap_or_default();
            let discarded = alloc.read().discarded;
            let Some(reason) = pressure(&context.config, count, &disk).or(discarded.then_some("removed"))
            else {
                break;
            };
            tracing::debug!(alloc = %alloc.id, reason, "removing a finished allocation");
            match allocations.collect(&alloc).await {
                Ok(()) => count = count.saturating_sub(1),
                Err(error) => tracing::warn!(alloc = %alloc.id, "cannot remove the allocation: {error}"),
            }
        }
    }
}

/// The allocations that can be removed without losing anything that is still owed to anyone.
///
/// Those that the servers have forgotten come first, and then the oldest.
pub(crate) fn candidates(allocations: &Allocations) -> Vec<Arc<Alloc>> {
    let mut all = allocations.all();
    all.retain(|alloc| alloc.has_ended());
    all.retain(|alloc| allocations.context.outbox.is_recorded(alloc.id) || alloc.read().discarded);
    all.sort_by_cached_key(|alloc| {
        let record = alloc.read();
        (!record.discarded, record.tasks.values().map(|task| task.state.finished_at).max())
    });
    all
}

/// The setting that calls for a removal, if any does.
fn pressure(config: &ClientConfig, allocations: usize, disk: &HostDisk) -> Option<&'static str> {
    let limits = [
        ("gc_max_allocs", allocations > config.gc_max_allocs),
        ("gc_disk_usage_threshold", disk.used_percent > config.gc_disk_usage_threshold),
        ("gc_inode_usage_threshold", disk.inodes_used_percent > config.gc_inode_usage_threshold),
    ];
    limits.into_iter().find_map(|(setting, exceeded)| exceeded.then_some(setting))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_calls_for_a_removal_only_once_it_is_passed() {
        let check = |count, used_percent, inodes_used_percent| {
            let disk = HostDisk { used_percent, inodes_used_percent, ..HostDisk::default() };
            pressure(&ClientConfig::default(), count, &disk)
        };
        assert_eq!(check(50, 80.0, 70.0), None);
        assert_eq!(check(51, 0.0, 0.0), Some("gc_max_allocs"));
        assert_eq!(check(1, 80.5, 0.0), Some("gc_disk_usage_threshold"));
        assert_eq!(check(1, 0.0, 70.5), Some("gc_inode_usage_threshold"));
    }
}
