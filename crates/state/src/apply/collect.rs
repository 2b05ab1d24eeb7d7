//! Removes garbage. It was found in an earlier state, so whatever can come back into use is checked again.

use yurta_model::JobKey;

use super::Write;
use crate::Garbage;
use crate::garbage::{job_is_spent, node_is_spent};

impl Write<'_> {
    pub(super) fn collect(&mut self, garbage: Garbage) {
        for key in &garbage.jobs {
            if self.state.jobs().get(key).is_some_and(|job| job_is_spent(self.state, job)) {
                self.remove_with_history(key);
            }
        }
        garbage.allocs.into_iter().for_each(|id| self.remove_alloc(id));
        garbage.evals.into_iter().for_each(|id| self.remove_eval(id));
        garbage.deployments.into_iter().for_each(|id| self.remove_deployment(id));
        for id in garbage.nodes {
            if self.state.nodes().get(&id).is_some_and(|node| node_is_spent(self.state, node)) {
                self.purge_node(id);
            }
        }
    }

    fn remove_with_history(&mut self, job: &JobKey) {
        // Indexes are persistent, so this copy is cheap and lets them be read while rows are removed.
        let indexes = self.state.indexes.clone();
        indexes.allocs_by_job.get(job).for_each(|id| self.remove_alloc(id));
        indexes.evals_by_job.get(job).for_each(|id| self.remove_eval(id));
        indexes.deployments_by_job.get(job).for_each(|id| self.remove_deployment(id));
        self.remove_job(job);
    }
}
