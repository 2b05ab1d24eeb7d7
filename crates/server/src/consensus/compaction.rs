//! Says when the log has grown enough for a snapshot.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::Notify;

/// How much log is written before a snapshot replaces it, unless the snapshot is larger still.
pub(super) const LOG_BYTES: u64 = 64 << 20;
/// A snapshot up to this size costs so little that it is taken after any amount of log.
const CHEAP_SNAPSHOT_BYTES: u64 = 8 << 20;

/// How far the log has grown since the last snapshot.
#[derive(Default)]
pub(super) struct Growth {
    most_entries: u64,
    entries: AtomicU64,
    bytes: AtomicU64,
    snapshot_bytes: AtomicU64,
    passed_limit: Notify,
}

/// In what the log has grown too much.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Excess {
    Entries,
    Bytes,
}

impl Growth {
    pub(super) fn new(most_entries: u64) -> Self {
        Self { most_entries: most_entries.max(1), ..Self::default() }
    }

    pub(super) fn add(&self, entries: u64, bytes: u64) {
        self.entries.fetch_add(entries, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
        if self.excess().is_some() {
            self.passed_limit.notify_one();
        }
    }

    /// A snapshot is being taken.
    pub(super) fn restart(&self) {
        self.entries.store(0, Relaxed);
        self.bytes.store(0, Relaxed);
    }

    /// Lets the log grow as large as the snapshot, so that snapshots never cost more than the writes between them.
    pub(super) fn allow(&self, snapshot_bytes: u64) {
        self.snapshot_bytes.store(snapshot_bytes, Relaxed);
    }

    /// Waits until a snapshot is due.
    pub(super) async fn excessive(&self) -> Excess {
        loop {
            match self.excess() {
                Some(excess) => return excess,
                None => self.passed_limit.notified().await,
            }
        }
    }

    fn excess(&self) -> Option<Excess> {
        let [entries, bytes, snapshot] =
            [&self.entries, &self.bytes, &self.snapshot_bytes].map(|count| count.load(Relaxed));
        if bytes > snapshot.max(LOG_BYTES) {
            return Some(Excess::Bytes);
        }
        (entries >= self.most_entries && snapshot <= bytes.max(CHEAP_SNAPSHOT_BYTES))
            .then_some(Excess::Entries)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_large_snapshot_allows_as_large_a_log() {
        let growth = Growth::new(10);
        growth.add(9, LOG_BYTES);
        assert_eq!(growth.excessive().now_or_never(), None);
        growth.add(1, 0);
        assert_eq!(growth.excessive().now_or_never(), Some(Excess::Entries));
        growth.add(1, 1);
        assert_eq!(growth.excessive().now_or_never(), Some(Excess::Bytes));
        growth.allow(2 * LOG_BYTES);
        assert_eq!(growth.excessive().now_or_never(), None);
    }
}
