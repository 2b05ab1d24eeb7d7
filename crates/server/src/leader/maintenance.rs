//! The loop that advances drains, and gives up on nodes that stay away.

use std::collections::{BTreeMap, BTreeSet};

use yurta_model::{NodeId, Timestamp};
use yurta_scheduler::drain::next_step;
use yurta_state::{Change, Op};

use super::{Host, RETRY_DELAY, sleep_until};
use crate::ambient;
use crate::consensus::Proposal;

/// The nodes that need attention, so that the others are never looked at.
#[derive(Default)]
struct Concerns {
    draining: BTreeSet<NodeId>,
    expiries: BTreeMap<NodeId, Timestamp>,
}

fn node_of(change: &Change) -> Option<NodeId> {
    match change {
        Change::Node(node) | Change::Alloc { node, .. } => Some(*node),
        _ => None,
    }
}

pub(super) async fn run(server: &dyn Host) {
    let changed = server.view().feed(node_of);
    let mut concerns = Concerns::default();
    let mut nodes = server.snapshot().nodes().values().map(|node| node.id).collect();
    loop {
        let (ops, mut wake) = concerns.review(server, nodes);
        if !ops.is_empty() {
            // A write that takes effect brings the loop back sooner.
            wake = Some(ambient::now() + RETRY_DELAY);
            let results = server.propose(ops.into_iter().map(Proposal::new).collect()).await;
            for error in results.into_iter().filter_map(Result::err) {
                tracing::debug!(%error, "a drain or an absence could not be advanced");
            }
        }
        tokio::select! {
            biased;
            () = changed.changed() => {}
            () = sleep_until(wake) => {}
        }
        nodes = changed.take();
    }
}

impl Concerns {
    /// The writes that are due, and when the next may be.
    fn review(&mut self, server: &dyn Host, changed: BTreeSet<NodeId>) -> (Vec<Op>, Option<Timestamp>) {
        let (state, now) = (server.snapshot(), ambient::now());
        for id in changed {
            self.draining.remove(&id);
            self.draining.extend(state.nodes().get(&id).filter(|node| node.drain).map(|_| id));
            self.expiries.remove(&id);
            self.expiries.extend(state.next_expiry(id).map(|time| (id, time)));
        }
        let (step, deadline) = next_step(&state, self.draining.iter().copied(), now);
        let due = self.expiries.iter().filter(|(_, time)| **time <= now);
        let ops = due
            .map(|(id, _)| Op::ExpireAbsence(*id))
            .chain((!step.is_empty()).then(|| Op::AdvanceDrains(step)));
        (ops.collect(), self.expiries.values().copied().chain(deadline).min())
    }
}
