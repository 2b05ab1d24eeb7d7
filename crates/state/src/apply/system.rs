//! Has system and sysbatch jobs follow the nodes.

use std::collections::BTreeSet;

use yurta_model::{ALL_POOL, JobStatus, Node, trigger};

use super::Write;

impl Write<'_> {
    /// Evaluates the jobs that may gain or lose a place when `node` is stored. A sysbatch job that has ended
    /// stays ended.
    pub(super) fn evaluate_system_jobs(&mut self, node: &Node) {
        let before = self.state.nodes().get(&node.id).map(|known| known.node_pool.clone());
        let pools = before.into_iter().chain([node.node_pool.clone(), ALL_POOL.to_owned()]);
        let jobs: BTreeSet<_> = pools.flat_map(|pool| self.state.indexes.system_jobs.get(&pool)).collect();
        for key in jobs {
            if self.state.jobs().get(&key).is_some_and(|job| job.status != JobStatus::Dead) {
                self.evaluate(&key, trigger::NODE_UPDATE, |eval| eval.node_id = Some(node.id));
            }
        }
    }
}
