//! The writes that the log holds.
//!
//! These types are stored. They may gain variants and optional fields, and must not change otherwise.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::Job;
use yurta_model::{
    AllocId, AllocReport, DeploymentId, Eligibility, EvalId, Index, JobKey, Namespace, Node, NodeId,
    NodePool, ScalingEvent, Submission, Timestamp,
};

use crate::{Garbage, Plan, SealedVariable, ServiceKey};

/// One write, with everything that applying it would otherwise ask the world for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The leader's clock when it proposed the write.
    pub now: Timestamp,
    /// Random bits, from which the IDs of any new evaluations are derived.
    pub entropy: [u64; 2],
    pub op: Op,
}

/// What a command does. Each write that calls for scheduling also makes its evaluations, so that no crash
/// can come between the two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// Stores a job. It becomes a new version only if it differs from the current one.
    RegisterJob(Box<Registration>),
    /// Stops a job with a new version, or with `purge` forgets it.
    StopJob {
        job: JobKey,
        purge: bool,
        no_shutdown_delay: bool,
        eval_priority: Option<i32>,
        accessor: String,
    },
    /// Makes an earlier version the newest.
    RevertJob {
        job: JobKey,
        version: u64,
        expect_version: Option<u64>,
        accessor: String,
    },
    /// Records a scaling event, and if it has a count, makes a version with that count.
    ScaleJob {
        job: JobKey,
        group: String,
        event: ScalingEvent,
        expect_index: Option<Index>,
        accessor: String,
    },
    /// Launches the child of a periodic job for `tick`, or without one a child that an operator asks for.
    LaunchPeriodic {
        job: JobKey,
        tick: Option<Tick>,
        accessor: String,
    },
    DispatchJob(Box<Dispatch>),
    MarkStable {
        job: JobKey,
        version: u64,
        stable: bool,
    },
    /// Tags a version, by default the newest.
    TagVersion {
        job: JobKey,
        version: Option<u64>,
        name: String,
        description: String,
    },
    UntagVersion {
        job: JobKey,
        name: String,
    },
    EvaluateJob {
        job: JobKey,
        force_reschedule: bool,
    },
    DeleteEvals(Vec<EvalId>),

    /// Carries out what the scheduler decided, wholly or not at all.
    ApplyPlan(Box<Plan>),
    /// Asks for an allocation to be stopped and replaced.
    StopAlloc {
        alloc: AllocId,
        no_shutdown_delay: bool,
    },
    /// Records what a node has observed. Reports about other nodes' allocations are dropped.
    ReportAllocs {
        node: NodeId,
        reports: Vec<AllocReport>,
    },
    UpdateDeployment {
        deployment: DeploymentId,
        action: DeploymentAction,
    },

    /// Stores a node's fingerprint and marks it ready. A known node must bring the same `secret_hash`.
    RegisterNode {
        node: Box<Node>,
        secret_hash: String,
    },
    SetEligibility {
        node: NodeId,
        eligibility: Eligibility,
    },
    /// Marks a silent node down, or disconnected if any of its allocations has a `lost_after`.
    MissHeartbeat(NodeId),
    /// Carries out what is due by [`State::next_expiry`](crate::State::next_expiry).
    ExpireAbsence(NodeId),
    /// Begins, changes or cancels a drain.
    SetDrain {
        node: NodeId,
        request: yurta_model::api::DrainRequest,
        accessor: String,
    },
    AdvanceDrains(crate::DrainStep),
    /// Evaluates each job that has a live allocation on the node.
    EvaluateNode(NodeId),
    PurgeNode(NodeId),

    PutNamespace(Namespace),
    DeleteNamespace(String),
    PutNodePool(NodePool),
    DeleteNodePool(String),

    /// With `expect_index`, writes only if that is the variable's modify index, or 0 and there is none.
    /// A locked variable takes its lock's ID, and keeps its lock.
    PutVariable {
        variable: Box<SealedVariable>,
        expect_index: Option<Index>,
    },
    DeleteVariable {
        namespace: String,
        path: String,
        expect_index: Option<Index>,
        #[serde(default)]
        lock_id: Option<String>,
    },
    /// Stores a variable with its lock, unless it has another. With `keep_items`, one that exists keeps its items.
    AcquireLock {
        variable: Box<SealedVariable>,
        expect_index: Option<Index>,
        keep_items: bool,
    },
    ReleaseLock {
        namespace: String,
        path: String,
        lock_id: String,
    },
    /// Swaps in the same items under another key, for each variable that has not been written since.
    ResealVariables(Vec<SealedVariable>),
    /// Refuses a key from now on, so that it can be destroyed. No variable may be under it.
    RetireKey(String),
    Ledger(crate::LedgerOp),

    /// Takes an instance out of the catalog, until its node reports it again.
    DeleteService(ServiceKey),

    /// With `expect_index`, writes only if that is the modify index of the settings.
    ConfigureScheduler {
        settings: yurta_model::SchedulerSettings,
        expect_index: Option<Index>,
    },
    Cluster(ClusterOp),
    Acl(Box<crate::AclOp>),
    Regions(Box<crate::RegionOp>),

    /// Removes what [`garbage`](crate::garbage) found, except for anything that has come back into use.
    Collect(Garbage),
}

/// A write about the servers, or about the state as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClusterOp {
    /// With `expect_index`, writes only if that is the modify index of the settings.
    ConfigureAutopilot { settings: yurta_model::api::AutopilotSettings, expect_index: Option<Index> },
    /// Keeps one part of an encoded [`State`](crate::State), which may be too large for one entry of the log.
    Upload { upload: u64, part: usize, bytes: bytes::Bytes },
    /// Replaces the state with the one that was uploaded.
    Restore { upload: u64, parts: usize },
}

/// A job to store. It has been resolved and validated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Registration {
    pub job: Arc<Job>,
    /// Its time is taken from the command.
    pub submission: Submission,
    /// Refuse unless this is the job's modify index, or 0 and there is no such job.
    pub expect_index: Option<Index>,
    /// Keep the counts of the groups that the job has now.
    pub preserve_counts: bool,
    /// Keep the resources of the tasks that the job has now.
    pub preserve_resources: bool,
    pub eval_priority: Option<i32>,
    /// How many untagged versions to keep. By default, 6.
    pub tracked_versions: Option<usize>,
}

/// A time at which a periodic job is due. The leader works it out, since servers may differ on time zones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    pub time: Timestamp,
    /// How far the job's ticks had been dealt with. The launch is refused if that has moved, so a tick has one
    /// launch however many leaders propose it.
    pub after: Timestamp,
}

/// A request for a child of a parameterized job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dispatch {
    pub job: JobKey,
    pub payload: bytes::Bytes,
    pub meta: std::collections::BTreeMap<String, String>,
    /// If a child was dispatched with the same one, that child is the answer.
    pub idempotency_token: String,
    pub id_prefix: String,
    pub priority: Option<i32>,
    pub accessor: String,
}

/// What an operator or the leader does to a deployment that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeploymentAction {
    /// Promotes the canaries of these groups, or of all if none is named. They must be healthy.
    Promote {
        groups: Vec<String>,
    },
    Pause(bool),
    /// Ends as successful one that only waits for other regions.
    Unblock,
    /// Ends it as failed. If a group asks for `auto_revert`, the last stable version comes back.
    Fail {
        description: String,
    },
    SetHealth {
        healthy: Vec<AllocId>,
        unhealthy: Vec<AllocId>,
    },
}
