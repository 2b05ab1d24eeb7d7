//! Marks nodes down when they have been silent for too long. A closed connection alone means nothing.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use yurta_config::ServerConfig;
use yurta_model::{NodeId, NodeStatus};
use yurta_state::Op;

use super::{Host, RETRY_DELAY};
use crate::consensus::Proposal;
use crate::{WriteError, lock};

/// Keeps sums of configured durations from overflowing the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);
/// A timer that fires this late shows that the server itself was not running.
const STALL: Duration = Duration::from_secs(1);

/// When each node that is not down must next be heard from.
#[derive(Default)]
pub(crate) struct Heartbeats(Mutex<BTreeMap<NodeId, Instant>>);

impl Heartbeats {
    /// How often a node should report, in a cluster of this size.
    pub(crate) fn interval(config: &ServerConfig, nodes: usize) -> Duration {
        let spread = Duration::try_from_secs_f64(nodes as f64 / config.max_heartbeats_per_second);
        spread.unwrap_or(LONGEST_WAIT).max(config.min_heartbeat_ttl).min(LONGEST_WAIT)
    }

    /// How long a node that reports at `interval` may be silent.
    pub(crate) fn patience(config: &ServerConfig, interval: Duration) -> Duration {
        interval.saturating_add(config.heartbeat_grace).min(LONGEST_WAIT)
    }

    /// The node is alive, and must be heard from again within `patience`.
    pub(crate) fn heard(&self, node: NodeId, patience: Duration) {
        lock(&self.0).insert(node, Instant::now() + patience);
    }

    /// Nodes cannot be blamed for a time without a leader, so no deadline outlasts a reign.
    pub(super) fn forget(&self) {
        lock(&self.0).clear();
    }

    /// Gives each of `nodes` at least until `deadline`.
    fn spare(&self, nodes: impl IntoIterator<Item = NodeId>, deadline: Instant) {
        let mut deadlines = lock(&self.0);
        for node in nodes {
            deadlines.entry(node).and_modify(|known| *known = deadline.max(*known)).or_insert(deadline);
        }
    }

    fn take_overdue(&self, now: Instant) -> Vec<NodeId> {
        lock(&self.0).extract_if(.., |_, deadline| *deadline <= now).map(|(node, _)| node).collect()
    }

    /// Nodes that have already reported to this leader keep their deadlines. The rest get `grace` to find it.
    fn begin_term(&self, nodes: impl Iterator<Item = NodeId>, grace: Duration) {
        let (now, mut deadlines) = (Instant::now(), lock(&self.0));
        deadlines.retain(|_, deadline| *deadline > now);
        nodes.for_each(|node| _ = deadlines.entry(node).or_insert(now + grace.min(LONGEST_WAIT)));
    }
}

pub(super) async fn run(server: &dyn Host) {
    let (config, heartbeats) = (server.config(), server.heartbeats());
    let shortest = Heartbeats::patience(config, config.min_heartbeat_ttl);
    let state = server.snapshot();
    let alive = state.nodes().values().filter(|node| node.status != NodeStatus::Down);
    heartbeats.begin_term(alive.map(|node| node.id), config.failover_heartbeat_ttl.max(shortest));
    drop(state);
    loop {
        // No deadline that is set during this sleep can fall before its end.
        let wake = lock(&heartbeats.0).values().copied().fold(Instant::now() + shortest, Instant::min);
        tokio::time::sleep_until(wake).await;
        let now = Instant::now();
        let overdue = heartbeats.take_overdue(now);
        if now > wake + STALL {
            heartbeats.spare(overdue, now + shortest);
        } else {
            mark_down(server, overdue).await;
        }
    }
}

async fn mark_down(server: &dyn Host, nodes: Vec<NodeId>) {
    let down = |&node| Proposal::new(Op::MissHeartbeat(node));
    let results = server.propose(nodes.iter().map(down).collect()).await;
    for (node, result) in nodes.into_iter().zip(results) {
        match result {
            Ok(_) => tracing::warn!(%node, "a node missed its heartbeat"),
            Err(WriteError::Refused(_)) => tracing::debug!(%node, "a silent node has been purged already"),
            Err(_) => server.heartbeats().spare([node], Instant::now() + RETRY_DELAY.to_std()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heartbeats_slow_down_as_the_cluster_grows() {
        let interval = |nodes| Heartbeats::interval(&ServerConfig::default(), nodes).as_secs();
        assert_eq!([0, 500, 10_000].map(interval), [10, 10, 200]);
    }

    #[test]
    fn a_new_term_gives_grace_to_nodes_that_have_not_reported_yet() {
        let heartbeats = Heartbeats::default();
        let [reported, stale, unheard] = [1, 2, 3].map(NodeId::from_u128);
        heartbeats.heard(reported, Duration::from_secs(1000));
        heartbeats.heard(stale, Duration::ZERO);
        heartbeats.begin_term([reported, stale, unheard].into_iter(), Duration::from_secs(3000));
        let after = |seconds| heartbeats.take_overdue(Instant::now() + Duration::from_secs(seconds));
        assert_eq!((after(0), after(2000), after(4000).len()), (vec![], vec![reported], 2));
    }
}
