//! Reports on their way to a server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use tokio::sync::Notify;
use yurta_model::AllocId;

use crate::context::lock;

/// Messages that may await their commit. Changes that happen meanwhile merge into one report.
const MAX_IN_FLIGHT: usize = 4;
const MAX_REPORTS: usize = 256;

/// Tracks which allocations have changed since the servers last recorded them.
#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    sendable: Notify,
    recorded: Notify,
}

#[derive(Default)]
struct Queue {
    unsent: BTreeSet<AllocId>,
    in_flight: BTreeMap<u64, Vec<AllocId>>,
    sequence: u64,
}

impl Outbox {
    /// Notes that an allocation has something to report.
    pub(crate) fn push(&self, id: AllocId) {
        lock(&self.queue).unsent.insert(id);
        self.sendable.notify_one();
    }

    /// The next message's sequence number and allocations. Cancelling loses nothing.
    pub(crate) async fn next(&self) -> (u64, Vec<AllocId>) {
        loop {
            if let Some(batch) = self.take() {
                return batch;
            }
            self.sendable.notified().await;
        }
    }

    fn take(&self) -> Option<(u64, Vec<AllocId>)> {
        let queue = &mut *lock(&self.queue);
        if queue.unsent.is_empty() || queue.in_flight.len() >= MAX_IN_FLIGHT {
            return None;
        }
        let ids: Vec<_> = std::iter::from_fn(|| queue.unsent.pop_first()).take(MAX_REPORTS).collect();
        queue.sequence += 1;
        queue.in_flight.insert(queue.sequence, ids.clone());
        Some((queue.sequence, ids))
    }

    /// The servers have committed this message, and so those before it.
    pub(crate) fn record(&self, sequence: u64) {
        lock(&self.queue).in_flight.retain(|sent, _| *sent > sequence);
        self.sendable.notify_one();
        self.recorded.notify_waiters();
    }

    /// Begins a session, in which `ids` are reported whatever was sent before.
    pub(crate) fn restart(&self, ids: impl IntoIterator<Item = AllocId>) {
        let queue = &mut *lock(&self.queue);
        queue.unsent.extend(std::mem::take(&mut queue.in_flight).into_values().flatten().chain(ids));
    }

    /// Whether the servers have all that there is to say of an allocation.
    pub(crate) fn is_recorded(&self, id: AllocId) -> bool {
        let queue = lock(&self.queue);
        !queue.unsent.contains(&id) && !queue.in_flight.values().any(|ids| ids.contains(&id))
    }

    /// Waits until [`Outbox::is_recorded`].
    pub(crate) async fn until_recorded(&self, id: AllocId) {
        loop {
            let recorded = self.recorded.notified();
            if self.is_recorded(id) {
                return;
            }
            recorded.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: AllocId = AllocId::from_u128(1);

    #[test]
    fn changes_merge_while_the_server_is_behind() {
        let outbox = Outbox::default();
        let sent = (0..100).filter_map(|_| {
            outbox.push(ID);
            outbox.take()
        });
        assert_eq!(sent.count(), MAX_IN_FLIGHT);
        outbox.record(MAX_IN_FLIGHT as u64);
        let (last, ids) = outbox.take().unwrap();
        assert_eq!((ids, outbox.take(), outbox.is_recorded(ID)), (vec![ID], None, false));
        outbox.record(last);
        assert!(outbox.is_recorded(ID));
    }

    #[test]
    fn what_was_not_recorded_is_sent_again_in_the_next_session() {
        let outbox = Outbox::default();
        outbox.push(ID);
        outbox.take().unwrap();
        outbox.restart([]);
        assert_eq!(outbox.take().unwrap().1, [ID]);
    }
}
