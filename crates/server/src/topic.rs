//! The parts of the state that can be watched.

use yurta_model::{AllocId, DeploymentId, EvalId, JobKey, NodeId};
use yurta_state::Change;

/// A table, a row, or the rows that belong to one job or node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Jobs,
    Allocs,
    Evals,
    Deployments,
    Nodes,
    Namespaces,
    NodePools,
    Variables,
    /// Policies, roles, tokens, auth methods, binding rules and the credentials of rollouts.
    Acl,
    /// The entries of the revocation ledger.
    Ledger,
    /// The rollouts over several regions that this one steers.
    Rollouts,
    Services,
    Service {
        namespace: String,
        name: String,
    },
    /// A job's versions, status, summary and scaling events.
    Job(JobKey),
    JobAllocs(JobKey),
    JobEvals(JobKey),
    JobDeployments(JobKey),
    Alloc(AllocId),
    Eval(EvalId),
    Deployment(DeploymentId),
    Node(NodeId),
    NodeAllocs(NodeId),
    Variable {
        namespace: String,
        path: String,
    },
    /// See [`yurta_state::State::capacity_index`].
    Capacity,
}

impl Topic {
    /// Visits each topic that a change belongs to.
    pub(crate) fn each_of(change: &Change, visit: impl FnMut(Self)) {
        match change.clone() {
            Change::Job(job) => [Self::Jobs, Self::Job(job)].into_iter().for_each(visit),
            Change::Alloc { id, job, node } => {
                [Self::Allocs, Self::Alloc(id), Self::JobAllocs(job), Self::NodeAllocs(node)]
                    .into_iter()
                    .for_each(visit);
            }
            Change::Eval { id, job } => {
                [Self::Evals, Self::Eval(id), Self::JobEvals(job)].into_iter().for_each(visit)
            }
            Change::Deployment { id, job } => {
                [Self::Deployments, Self::Deployment(id), Self::JobDeployments(job)]
                    .into_iter()
                    .for_each(visit);
            }
            Change::Service { key, .. } => {
                let one = Self::Service { namespace: key.namespace, name: key.name };
                [Self::Services, one].into_iter().for_each(visit);
            }
            Change::Acl => [Self::Acl].into_iter().for_each(visit),
            Change::Rollout(_) => [Self::Rollouts].into_iter().for_each(visit),
            Change::Ledger(_) => [Self::Ledger].into_iter().for_each(visit),
            Change::Node(id) => [Self::Nodes, Self::Node(id)].into_iter().for_each(visit),
            Change::Namespace(_) => [Self::Namespaces].into_iter().for_each(visit),
            Change::NodePool(_) => [Self::NodePools].into_iter().for_each(visit),
            Change::Variable { namespace, path } => {
                [Self::Variables, Self::Variable { namespace, path }].into_iter().for_each(visit);
            }
        }
    }
}
