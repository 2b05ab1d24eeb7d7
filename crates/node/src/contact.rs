//! Stops the allocations that must not run on while the node is cut off: `stop_on_client_after`.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::alloc::{Alloc, Record};
use crate::context::lock;
use crate::task::events::{Event, event};

/// When a server was last heard from, and how often one speaks.
pub(crate) struct Contact(Mutex<(Instant, Duration)>);

impl Default for Contact {
    /// An agent that has just started counts from now.
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), Duration::ZERO)))
    }
}

impl Contact {
    /// A session has begun, in which a server speaks at least once in each `interval`.
    pub(crate) fn begin(&self, interval: Duration) {
        *lock(&self.0) = (Instant::now(), interval);
    }

    pub(crate) fn heard(&self) {
        lock(&self.0).0 = Instant::now();
    }

    /// How long until a heartbeat's answer has been overdue for `limit`. The servers wait `heartbeat_grace` longer.
    fn time_left(&self, limit: Duration) -> Duration {
        let (heard, interval) = *lock(&self.0);
        interval.saturating_add(limit).saturating_sub(heard.elapsed())
    }
}

fn limit(record: &Record) -> Option<yurta_job::Duration> {
    let limit = record.spec.group().disconnect.as_ref()?.stop_on_client_after;
    limit.filter(|limit| !limit.is_zero() && !record.is_unwanted())
}

pub(crate) async fn stop_when_cut_off(alloc: &Alloc) -> Infallible {
    loop {
        let after = alloc.until(limit).await;
        let left = alloc.context.contact.time_left(after.to_std());
        if left.is_zero() {
            alloc.update(|record| stop(record, after));
        } else {
            tokio::time::timeout(left, alloc.when(|record| limit(record) != Some(after))).await.ok();
        }
    }
}

/// Batch work fails, since it would otherwise pass for done.
fn stop(record: &mut Record, after: yurta_job::Duration) {
    let reason = format!("No server has answered for the stop_on_client_after of {after}");
    tracing::warn!(alloc = %record.allocation.id, "stopping the allocation: {reason}");
    let fails = record.spec.job().kind.is_batch();
    record.evicted = true;
    for task in record.tasks.values_mut().filter(|task| !task.is_dead()) {
        task.log(match fails {
            true => Event::Fatal(reason.clone()).into(),
            false => event("Killing", &reason, &[("kill_reason", &reason)]),
        });
    }
}
