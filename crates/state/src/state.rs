//! The state, and the ways to read it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use yurta_model::{
    ALL_POOL, AllocId, Allocation, DEFAULT_NAMESPACE, DEFAULT_POOL, Deployment, DeploymentId, EvalId,
    Evaluation, Index, JobKey, JobVersion, Namespace, Node, NodeId, NodePool, SchedulerSettings,
    ServiceRegistration, Timestamp,
};

use crate::indexes::Indexes;
use crate::{JobRecord, NodeUsage, SealedVariable, ServiceKey, Table};

/// Everything that the servers agree on. A clone is a cheap snapshot that later writes leave alone.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub(crate) tables: Tables,
    pub(crate) indexes: Indexes,
}

/// The part of the state that is stored. It may gain fields, and must not change otherwise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tables {
    pub index: Index,
    pub capacity_index: Index,
    /// A write copies the neighbours of its key too, so keys are shared.
    pub jobs: Table<Arc<JobKey>, JobRecord>,
    /// Versions that their jobs no longer keep and that allocations still point to.
    pub retired_versions: Table<Index, JobVersion>,
    #[serde(deserialize_with = "crate::sharing::read_allocs")]
    pub allocs: Table<AllocId, Allocation>,
    pub evals: Table<EvalId, Evaluation>,
    pub deployments: Table<DeploymentId, Deployment>,
    pub nodes: Table<NodeId, Node>,
    pub node_secret_hashes: Table<NodeId, String>,
    pub namespaces: Table<String, Namespace>,
    pub node_pools: Table<String, NodePool>,
    pub variables: Table<(String, String), SealedVariable>,
    /// When each removed root key was removed.
    pub retired_keys: Table<String, Timestamp>,
    pub credentials: Table<crate::CredentialKey, crate::Credential>,
    pub scheduler_settings: SchedulerSettings,
    pub autopilot: Option<yurta_model::api::AutopilotSettings>,
    /// The parts of a saved state that is about to be restored.
    pub upload: Table<(u64, usize), bytes::Bytes>,
    pub restored_index: Index,
    pub acl: crate::AclTables,
    pub rollouts: Table<JobKey, crate::Rollout>,
    /// By the ID of the rollout.
    pub grants: Table<String, crate::Grant>,
    pub services: Table<ServiceKey, ServiceRegistration>,
}

impl Tables {
    /// Until the scheduler is configured, system jobs preempt, as in Nomad.
    fn default_settings(&mut self) {
        let settings = &mut self.scheduler_settings;
        settings.preemption_config.system_scheduler_enabled |= settings.modify_index == 0;
    }
}

impl Default for State {
    /// A new cluster, with its built-in namespace and node pools. Its index is 1, since clients take an index
    /// of 0 to mean "do not wait".
    fn default() -> Self {
        let mut tables = Tables { index: 1, ..Tables::default() };
        tables.default_settings();
        let namespace = Namespace {
            name: DEFAULT_NAMESPACE.into(),
            description: "Default shared namespace".into(),
            create_index: 1,
            modify_index: 1,
            ..Namespace::default()
        };
        tables.namespaces.put(namespace.name.clone(), namespace.into(), 1);
        for (name, description) in
            [(ALL_POOL, "Node pool with all nodes in the cluster."), (DEFAULT_POOL, "Default node pool.")]
        {
            let (name, description) = (name.to_owned(), description.to_owned());
            let pool =
                NodePool { name, description, create_index: 1, modify_index: 1, ..NodePool::default() };
            tables.node_pools.put(pool.name.clone(), pool.into(), 1);
        }
        Self { tables, indexes: Indexes::default() }
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.tables.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tables::deserialize(deserializer).map(Self::of)
    }
}

impl State {
    pub(crate) fn of(mut tables: Tables) -> Self {
        tables.default_settings();
        Self { indexes: Indexes::of(&tables), tables }
    }

    /// The last command that was applied.
    pub fn index(&self) -> Index {
        self.tables.index
    }

    /// The last write after which something might fit that did not before. A blocked evaluation that has
    /// seen this index need not be tried again.
    pub fn capacity_index(&self) -> Index {
        self.tables.capacity_index
    }

    /// The scheduler's settings. Their indexes are 0 until they are first written.
    pub fn scheduler_settings(&self) -> &SchedulerSettings {
        &self.tables.scheduler_settings
    }

    /// The jobs.
    pub fn jobs(&self) -> &Table<Arc<JobKey>, JobRecord> {
        &self.tables.jobs
    }

    /// The allocations.
    pub fn allocs(&self) -> &Table<AllocId, Allocation> {
        &self.tables.allocs
    }

    /// The evaluations.
    pub fn evals(&self) -> &Table<EvalId, Evaluation> {
        &self.tables.evals
    }

    /// The deployments.
    pub fn deployments(&self) -> &Table<DeploymentId, Deployment> {
        &self.tables.deployments
    }

    /// The nodes.
    pub fn nodes(&self) -> &Table<NodeId, Node> {
        &self.tables.nodes
    }

    /// The namespaces.
    pub fn namespaces(&self) -> &Table<String, Namespace> {
        &self.tables.namespaces
    }

    /// The node pools.
    pub fn node_pools(&self) -> &Table<String, NodePool> {
        &self.tables.node_pools
    }

    /// The variables, by namespace and path.
    pub fn variables(&self) -> &Table<(String, String), SealedVariable> {
        &self.tables.variables
    }

    /// The instances of all services.
    pub fn services(&self) -> &Table<ServiceKey, ServiceRegistration> {
        &self.tables.services
    }

    /// The instances of one service, or with `None` of all services in the namespace.
    pub fn instances<'a>(
        &'a self,
        namespace: &'a str,
        name: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Arc<ServiceRegistration>> {
        let first = ServiceKey {
            namespace: namespace.into(),
            name: name.unwrap_or_default().into(),
            id: String::new(),
        };
        let wanted =
            move |key: &ServiceKey| key.namespace == namespace && name.is_none_or(|name| key.name == name);
        self.tables
            .services
            .range(first..)
            .take_while(move |(key, _)| wanted(key))
            .map(|(_, service)| service)
    }

    /// The instances that an allocation has registered.
    pub fn services_of_alloc(&self, alloc: AllocId) -> impl Iterator<Item = &Arc<ServiceRegistration>> {
        self.indexes.services_by_alloc.get(&alloc).filter_map(|key| self.tables.services.get(&key))
    }

    /// The jobs of one namespace.
    pub(crate) fn jobs_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Arc<JobRecord>> {
        let rows = self.tables.jobs.range(Arc::new(JobKey::new(namespace, ""))..);
        rows.take_while(move |(key, _)| key.namespace == namespace).map(|(_, job)| job)
    }

    /// The jobs that a periodic or parameterized job has launched and that are still stored.
    pub fn children_of<'a>(&'a self, parent: &'a JobKey) -> impl Iterator<Item = &'a Arc<JobRecord>> {
        // `0` is the character after the slash that follows the parent's ID.
        let [first, end] =
            ['/', '0'].map(|next| Arc::new(JobKey::new(&parent.namespace, format!("{}{next}", parent.id))));
        self.tables
            .jobs
            .range(first..end)
            .map(|(_, job)| job)
            .filter(|job| job.current.spec.parent_id == parent.id)
    }

    /// The version that an allocation points to. It is there for as long as the allocation is.
    pub fn version_of(&self, alloc: &Allocation) -> Option<&Arc<JobVersion>> {
        let index = alloc.spec.job_modify_index;
        let job = self.tables.jobs.get(&alloc.job_key());
        job.and_then(|job| job.versions().find(|version| version.index == index))
            .or_else(|| self.tables.retired_versions.get(&index))
    }

    /// A job's allocations, including those of purged jobs with its ID.
    pub fn allocs_of_job<'a>(&'a self, job: &JobKey) -> impl Iterator<Item = &'a Arc<Allocation>> + use<'a> {
        self.indexes.allocs_by_job.get(job).filter_map(|id| self.tables.allocs.get(&id))
    }

    /// A node's allocations.
    pub fn allocs_on_node(&self, node: NodeId) -> impl Iterator<Item = &Arc<Allocation>> {
        self.assignments(node).filter_map(|(id, _)| self.tables.allocs.get(&id))
    }

    /// The ID and `alloc_modify_index` of each of a node's allocations, in order, without reading them.
    pub fn assignments(&self, node: NodeId) -> impl Iterator<Item = (AllocId, Index)> {
        self.indexes.allocs_by_node.get(&node)
    }

    /// Each node, with what its allocations hold if they hold anything.
    pub fn nodes_with_usage(&self) -> impl Iterator<Item = (&Node, Option<&NodeUsage>)> {
        let mut usages = self.indexes.usage.iter().peekable();
        self.tables.nodes.range(..).map(move |(id, node)| {
            // The allocations of a purged node hold something until they are marked lost.
            while usages.next_if(|(other, _)| *other < id).is_some() {}
            (node.as_ref(), usages.next_if(|(other, _)| *other == id).map(|(_, usage)| usage))
        })
    }

    /// Counts allocations as held on their nodes, and does not store them. That is all that planning another job
    /// needs, at a fraction of the cost. The state is fit for nothing else afterwards.
    pub fn set_aside(&mut self, allocs: &[Allocation]) {
        for alloc in allocs {
            self.indexes.usage.entry(alloc.node_id).or_default().add(&alloc.allocated_resources);
        }
    }

    /// What a node's allocations hold.
    pub fn usage(&self, node: NodeId) -> NodeUsage {
        self.indexes.usage.get(&node).cloned().unwrap_or_default()
    }

    /// A job's evaluations.
    pub fn evals_of_job<'a>(&'a self, job: &JobKey) -> impl Iterator<Item = &'a Arc<Evaluation>> + use<'a> {
        self.indexes.evals_by_job.get(job).filter_map(|id| self.tables.evals.get(&id))
    }

    /// A job's pending and blocked evaluations.
    pub fn open_evals_of_job<'a>(
        &'a self,
        job: &JobKey,
    ) -> impl Iterator<Item = &'a Arc<Evaluation>> + use<'a> {
        self.indexes.open_evals.get(job).filter_map(|id| self.tables.evals.get(&id))
    }

    /// All pending and blocked evaluations.
    pub fn open_evals(&self) -> impl Iterator<Item = &Arc<Evaluation>> {
        self.indexes.open_evals.all().filter_map(|id| self.tables.evals.get(&id))
    }

    /// A job's deployments, including those of purged jobs with its ID.
    pub fn deployments_of_job<'a>(
        &'a self,
        job: &JobKey,
    ) -> impl Iterator<Item = &'a Arc<Deployment>> + use<'a> {
        self.indexes.deployments_by_job.get(job).filter_map(|id| self.tables.deployments.get(&id))
    }

    /// The newest of [`deployments_of_job`](Self::deployments_of_job).
    pub fn latest_deployment(&self, job: &JobKey) -> Option<&Arc<Deployment>> {
        self.deployments_of_job(job).max_by_key(|deployment| deployment.create_index)
    }

    /// All deployments that have not ended.
    pub fn active_deployments(&self) -> impl Iterator<Item = &Arc<Deployment>> {
        self.indexes.active_deployments.all().filter_map(|id| self.tables.deployments.get(&id))
    }
}
