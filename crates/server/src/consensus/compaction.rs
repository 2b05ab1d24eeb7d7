//! Bounds the log in bytes. Raft itself bounds it in entries.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::Notify;

/// How much log is written before a snapshot replaces it, unless the snapshot is larger still.
pub(super) const LOG_BYTES: u64 = 64 << 20;

/// How far the log has grown since the last snapshot.
#[derive(Default)]
pub(super) struct Growth {
    bytes: AtomicU64,
    snapshot_bytes: AtomicU64,
    passed_limit: Notify,
}

impl Growth {
    pub(super) fn add(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
        if self.is_excessive() {
            self.passed_limit.notify_one();
        }
    }

    /// A snapshot is being taken.
    pub(super) fn restart(&self) {
        self.bytes.store(0, Relaxed);
    }

    /// Lets the log grow as large as the snapshot, so that snapshots never cost more than the writes between them.
    pub(super) fn allow(&self, snapshot_bytes: u64) {
        self.snapshot_bytes.store(snapshot_bytes, Relaxed);
    }

    /// Waits until the log should be replaced by a snapshot.
    pub(super) async fn excessive(&self) {
        while !self.is_excessive() {
            self.passed_limit.notified().await;
        }
    }

    fn is_excessive(&self) -> bool {
        self.bytes.load(Relaxed) > self.snapshot_bytes.load(Relaxed).max(LOG_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_large_snapshot_allows_as_large_a_log() {
        let growth = Growth::default();
        growth.add(LOG_BYTES);
        assert!(growth.excessive().now_or_never().is_none());
        growth.add(1);
        assert!(growth.excessive().now_or_never().is_some());
        growth.allow(2 * LOG_BYTES);
        assert!(growth.excessive().now_or_never().is_none());
    }
}
