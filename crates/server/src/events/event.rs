//! Events, and how a write turns into them. They share the state's rows, and copy nothing.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::sync::Arc;

use yurta_model::{
    Allocation, Deployment, DeploymentId, Evaluation, Index, JobKey, Node, NodeId, NodePool,
    ServiceRegistration,
};
use yurta_state::{AclTables, Change, DeploymentAction, JobRecord, Op, RegionOp, ServiceKey, State, Table};

use super::acl::{self, AclRow};

const NODE_DRAIN: &str = "NodeDrain";
const PLAN_RESULT: &str = "PlanResult";

/// The events of one write.
#[derive(Clone, Debug, PartialEq)]
pub struct Events {
    pub index: Index,
    pub events: Vec<Event>,
}

/// What a write did to one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Nomad's `Type`. It mostly names the write, whatever the row.
    pub kind: &'static str,
    /// As the write left it, or as it was before it was deleted.
    pub row: Row,
    pub deleted: bool,
}

/// What an event is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    Job(Arc<JobRecord>),
    Alloc(Arc<Allocation>),
    Eval(Arc<Evaluation>),
    Deployment(Arc<Deployment>),
    Node(Arc<Node>),
    NodePool(Arc<NodePool>),
    Service(Arc<ServiceRegistration>),
    Acl(AclRow),
}

impl Event {
    /// The kind of row.
    pub fn topic(&self) -> &'static str {
        match &self.row {
            Row::Job(_) => "Job",
            Row::Alloc(_) => "Allocation",
            Row::Eval(_) => "Evaluation",
            Row::Deployment(_) => "Deployment",
            Row::Node(_) => "Node",
            Row::NodePool(_) => "NodePool",
            Row::Service(_) => "Service",
            Row::Acl(row) => row.words()[0],
        }
    }

    /// The row's ID.
    pub fn key(&self) -> String {
        match &self.row {
            Row::Job(job) => job.current.spec.id.clone(),
            Row::Alloc(alloc) => alloc.id.to_string(),
            Row::Eval(eval) => eval.id.to_string(),
            Row::Deployment(deployment) => deployment.id.to_string(),
            Row::Node(node) => node.id.to_string(),
            Row::NodePool(pool) => pool.name.clone(),
            Row::Service(service) => service.id.clone(),
            Row::Acl(row) => row.key().to_owned(),
        }
    }

    /// Empty for a row that is in no namespace.
    pub fn namespace(&self) -> &str {
        match &self.row {
            Row::Job(job) => &job.current.spec.namespace,
            Row::Alloc(alloc) => &alloc.namespace,
            Row::Eval(eval) => &eval.namespace,
            Row::Deployment(deployment) => &deployment.namespace,
            Row::Service(service) => &service.namespace,
            Row::Node(_) | Row::NodePool(_) | Row::Acl(_) => "",
        }
    }

    /// The other keys that a subscription finds it by.
    pub fn filter_keys(&self) -> Vec<String> {
        let text = |id: Option<DeploymentId>| id.map(|id| id.to_string()).unwrap_or_default();
        match &self.row {
            Row::Alloc(alloc) => vec![alloc.job_id.clone(), text(alloc.deployment_id)],
            Row::Eval(eval) => vec![eval.job_id.clone(), text(eval.deployment_id)],
            Row::Deployment(deployment) => vec![deployment.job_id.clone()],
            Row::Service(service) => vec![service.job_id.clone(), service.service_name.clone()],
            Row::Acl(row) => row.filter_key().into_iter().cloned().collect(),
            Row::Job(_) | Row::Node(_) | Row::NodePool(_) => Vec::new(),
        }
    }
}

/// The type of an operation's events, or `None` if it has none.
pub(super) fn kind_of(op: &Op) -> Option<&'static str> {
    Some(match op {
        Op::RegisterJob(_)
        | Op::RevertJob { .. }
        | Op::ScaleJob { .. }
        | Op::LaunchPeriodic { .. }
        | Op::DispatchJob(_)
        | Op::MarkStable { .. }
        | Op::TagVersion { .. }
        | Op::UntagVersion { .. } => "JobRegistered",
        Op::StopJob { .. } => "JobDeregistered",
        Op::Collect(_) => "JobBatchDeregistered",
        Op::EvaluateJob { .. } | Op::EvaluateNode(_) | Op::DeleteEvals(_) => "EvaluationUpdated",
        Op::ApplyPlan(_) => PLAN_RESULT,
        Op::StopAlloc { .. } => "AllocationUpdateDesiredStatus",
        Op::ReportAllocs { .. } => "AllocationUpdated",
        Op::UpdateDeployment { action: DeploymentAction::Promote { .. }, .. } => "DeploymentPromotion",
        Op::UpdateDeployment { action: DeploymentAction::SetHealth { .. }, .. } => "DeploymentAllocHealth",
        Op::UpdateDeployment { .. } => "DeploymentStatusUpdate",
        Op::RegisterNode { .. } => "NodeRegistration",
        Op::MissHeartbeat(_) | Op::ExpireAbsence(_) => "NodeStreamEvent",
        Op::SetDrain { .. } | Op::AdvanceDrains(_) => NODE_DRAIN,
        Op::SetEligibility { .. } => "NodeEligibility",
        Op::PurgeNode(_) => "NodeDeregistration",
        Op::PutNodePool(_) => "NodePoolUpserted",
        Op::DeleteNodePool(_) => "NodePoolDeleted",
        // Each of its events has a type of its own.
        Op::Acl(_) => "",
        Op::DeleteService(_) => "ServiceDeregistration",
        Op::Regions(op) => match **op {
            RegionOp::Register { .. } => "JobRegistered",
            RegionOp::Start { .. } => "DeploymentStatusUpdate",
            RegionOp::Replicate(_) => "NodePoolUpserted",
            RegionOp::Begin(_) | RegionOp::Note { .. } | RegionOp::End { .. } => return None,
        },
        Op::PutNamespace(_)
        | Op::DeleteNamespace(_)
        | Op::PutVariable { .. }
        | Op::DeleteVariable { .. }
        | Op::AcquireLock { .. }
        | Op::ReleaseLock { .. }
        | Op::ResealVariables(_)
        | Op::Cluster(_)
        | Op::ConfigureScheduler { .. }
        | Op::RetireKey(_)
        | Op::Ledger(_) => return None,
    })
}

/// The tables whose deleted rows are told of, as they were before a write.
pub(super) struct Before {
    jobs: Table<Arc<JobKey>, JobRecord>,
    nodes: Table<NodeId, Node>,
    pools: Table<String, NodePool>,
    services: Table<ServiceKey, ServiceRegistration>,
    acl: AclTables,
}

impl Before {
    /// Holding a table makes the write copy what it changes there, so the common writes, which delete no job, do
    /// without that one.
    pub(super) fn of(state: &State, op: &Op) -> Self {
        let keeps_jobs = matches!(op, Op::RegisterJob(_) | Op::ApplyPlan(_) | Op::ReportAllocs { .. });
        Self {
            jobs: if keeps_jobs { Table::default() } else { state.jobs().clone() },
            nodes: state.nodes().clone(),
            pools: state.node_pools().clone(),
            services: state.services().clone(),
            acl: state.acl().clone(),
        }
    }
}

/// One event for each row that a write changed. As in Nomad, the removal of finished allocations, evaluations and
/// deployments is not told, nor is a change to a job's summary.
pub(super) fn events_of(
    kind: &'static str,
    before: &Before,
    after: &State,
    changes: &[Change],
) -> Vec<Event> {
    let mut seen = HashSet::new();
    let mut events = Vec::new();
    if changes.contains(&Change::Acl) {
        events = acl::events_between(&before.acl, after.acl());
    }
    for change in changes.iter().filter(|change| seen.insert(*change)) {
        let Some((row, deleted)) = row_of(change, before, after) else { continue };
        let own_kind = match (&row, deleted) {
            (Row::Service(_), false) => "ServiceRegistration",
            (Row::Service(_), true) => "ServiceDeregistration",
            (Row::NodePool(_), false) => "NodePoolUpserted",
            (Row::Node(_), true) => "NodeDeregistration",
            (Row::Alloc(_) | Row::Eval(_), _) if kind == NODE_DRAIN => "AllocationUpdateDesiredStatus",
            // A plan also finishes its evaluation, which is a write of its own in Nomad.
            (Row::Eval(_), _) if kind == PLAN_RESULT => "EvaluationUpdated",
            _ => kind,
        };
        events.push(Event { kind: own_kind, row, deleted });
    }
    events
}

fn row_of(change: &Change, before: &Before, after: &State) -> Option<(Row, bool)> {
    match change {
        Change::Job(key) => {
            let (job, deleted) = latest(&before.jobs, after.jobs(), key)?;
            (deleted || job.modify_index == after.index()).then_some((Row::Job(job), deleted))
        }
        Change::Alloc { id, .. } => Some((Row::Alloc(after.allocs().get(id)?.clone()), false)),
        Change::Eval { id, .. } => Some((Row::Eval(after.evals().get(id)?.clone()), false)),
        Change::Deployment { id, .. } => Some((Row::Deployment(after.deployments().get(id)?.clone()), false)),
        Change::Node(id) => {
            latest(&before.nodes, after.nodes(), id).map(|(row, gone)| (Row::Node(row), gone))
        }
        Change::NodePool(name) => {
            latest(&before.pools, after.node_pools(), name).map(|(row, gone)| (Row::NodePool(row), gone))
        }
        Change::Service { key, .. } => {
            latest(&before.services, after.services(), key).map(|(row, gone)| (Row::Service(row), gone))
        }
        Change::Acl
        | Change::Ledger(_)
        | Change::Rollout(_)
        | Change::Namespace(_)
        | Change::Variable { .. } => None,
    }
}

/// A row, and whether the write deleted it.
fn latest<K: Ord + Clone + Borrow<Q>, Q: Ord, V>(
    before: &Table<K, V>,
    after: &Table<K, V>,
    key: &Q,
) -> Option<(Arc<V>, bool)> {
    after.get(key).map(|row| (row.clone(), false)).or_else(|| Some((before.get(key)?.clone(), true)))
}
