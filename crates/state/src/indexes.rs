//! What is derived from the tables to make reading quick. It is rebuilt on loading, never stored.

use imbl::OrdMap;
use yurta_model::{AllocId, Allocation, Deployment, DeploymentId, EvalId, Evaluation, Index, JobKey, NodeId};

use crate::state::Tables;
use crate::table::Groups;
use crate::{JobRecord, NodeUsage, ServiceKey};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Indexes {
    /// The system and sysbatch jobs that follow the nodes, by the node pool of the version in force.
    pub system_jobs: Groups<String, JobKey>,
    /// The dispatched jobs that have an idempotency token, by their parent and that token.
    pub dispatches: Groups<(JobKey, String), JobKey>,
    pub allocs_by_job: Groups<JobKey, AllocId>,
    /// Each with its `alloc_modify_index`.
    pub allocs_by_node: Groups<NodeId, (AllocId, Index)>,
    pub usage: OrdMap<NodeId, NodeUsage>,
    /// How many allocations point to each job version.
    pub version_users: OrdMap<Index, u64>,
    pub services_by_alloc: Groups<AllocId, ServiceKey>,
    pub secrets: crate::acl::Secrets,
    pub evals_by_job: Groups<JobKey, EvalId>,
    pub open_evals: Groups<JobKey, EvalId>,
    pub deployments_by_job: Groups<JobKey, DeploymentId>,
    pub active_deployments: Groups<JobKey, DeploymentId>,
}

impl Indexes {
    pub(crate) fn of(tables: &Tables) -> Self {
        let mut indexes = Self::default();
        tables.jobs.values().for_each(|job| indexes.track_job(job, true));
        tables.allocs.values().for_each(|alloc| indexes.alloc_changed(None, Some(alloc)));
        tables.evals.values().for_each(|eval| indexes.track_eval(eval, true));
        tables.deployments.values().for_each(|deployment| indexes.track_deployment(deployment, true));
        for (key, service) in tables.services.range(..) {
            indexes.services_by_alloc.set(&service.alloc_id, key.clone(), true);
        }
        tables.acl.tokens.values().for_each(|token| indexes.secrets.track(token, true));
        indexes
    }

    /// An allocation never changes its job, node or resources.
    pub(crate) fn alloc_changed(&mut self, old: Option<&Allocation>, new: Option<&Allocation>) {
        let Some(alloc) = new.or(old) else { return };
        if old.is_some() != new.is_some() {
            self.allocs_by_job.set(&alloc.job_key(), alloc.id, new.is_some());
        }
        let [was, is] = [old, new].map(|alloc| alloc.map(|alloc| (alloc.id, alloc.alloc_modify_index)));
        for (assignment, exists) in [(is, true), (was, false)] {
            if let Some(assignment) = assignment.filter(|_| was != is) {
                self.allocs_by_node.set(&alloc.node_id, assignment, exists);
            }
        }
        let holds =
            |alloc: Option<&Allocation>| alloc.is_some_and(|alloc| !alloc.client_status.is_terminal());
        if holds(old) != holds(new) {
            let usage = self.usage.entry(alloc.node_id).or_default();
            if holds(new) {
                usage.add(&alloc.allocated_resources);
            } else {
                usage.remove(&alloc.allocated_resources);
            }
            if *usage == NodeUsage::default() {
                self.usage.remove(&alloc.node_id);
            }
        }
        let version = |alloc: Option<&Allocation>| alloc.map(|alloc| alloc.spec.job_modify_index);
        if version(old) != version(new) {
            self.move_user(version(old), version(new));
        }
    }

    fn move_user(&mut self, from: Option<Index>, to: Option<Index>) {
        if let Some(version) = to {
            *self.version_users.entry(version).or_default() += 1;
        }
        if let Some(version) = from
            && let Some(users @ 2..) = self.version_users.remove(&version)
        {
            self.version_users.insert(version, users - 1);
        }
    }

    pub(crate) fn track_job(&mut self, record: &JobRecord, exists: bool) {
        if let Some(job) = record.released().map(|version| &*version.spec)
            && job.kind.is_system()
            && !job.stop
            && !job.is_periodic()
            && !job.is_parameterized()
        {
            self.system_jobs.set(&job.node_pool, JobKey::of(job), exists);
        }
        let job = &*record.current.spec;
        // A periodic child inherits the token, but no dispatch can name its parent.
        if !job.dispatch_idempotency_token.is_empty() {
            let parent = JobKey::new(&job.namespace, &job.parent_id);
            self.dispatches.set(&(parent, job.dispatch_idempotency_token.clone()), JobKey::of(job), exists);
        }
    }

    pub(crate) fn track_eval(&mut self, eval: &Evaluation, exists: bool) {
        let job = eval.job_key();
        self.evals_by_job.set(&job, eval.id, exists);
        self.open_evals.set(&job, eval.id, exists && !eval.status.is_terminal());
    }

    pub(crate) fn track_deployment(&mut self, deployment: &Deployment, exists: bool) {
        let job = deployment.job_key();
        self.deployments_by_job.set(&job, deployment.id, exists);
        self.active_deployments.set(&job, deployment.id, exists && deployment.status.is_active());
    }
}
