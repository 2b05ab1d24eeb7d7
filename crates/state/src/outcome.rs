//! What applying a command gives back.

use serde::{Deserialize, Serialize};
use yurta_model::{AllocId, DeploymentId, EvalId, Index, JobKey, NodeId};

/// The result of a command. A refused command has changed nothing but the state's index.
pub type Outcome = Result<Applied, Refusal>;

/// A command that took effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub index: Index,
    /// The evaluations that it made, other than those in a plan.
    pub evals: Vec<EvalId>,
    /// After a write to a job: its `JobModifyIndex`, which is below `index` if nothing changed.
    pub job_modify_index: Index,
    /// The version that a failed deployment went back to.
    pub reverted_to: Option<u64>,
    /// The ID of the child job that it launched, or that an earlier dispatch with the same token did.
    #[serde(default)]
    pub launched: Option<String>,
    /// The variable that it stored.
    pub variable: Option<Box<crate::SealedVariable>>,
    /// Everything that it wrote or removed, for waking those who watch. One thing may be listed twice.
    pub changes: Vec<Change>,
}

/// One thing that was written or removed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Change {
    /// Its versions, status, summary or scaling events.
    Job(JobKey),
    Alloc {
        id: AllocId,
        job: JobKey,
        node: NodeId,
    },
    Eval {
        id: EvalId,
        job: JobKey,
    },
    Deployment {
        id: DeploymentId,
        job: JobKey,
    },
    Service {
        key: crate::ServiceKey,
        job: JobKey,
        alloc: AllocId,
    },
    /// A policy, role, token, auth method, binding rule or rollout's credential.
    Acl,
    /// The rollout of this job over several regions.
    Rollout(JobKey),
    /// A credential of this allocation.
    Ledger(AllocId),
    Node(NodeId),
    Namespace(String),
    NodePool(String),
    Variable {
        namespace: String,
        path: String,
    },
}

/// Why a command was not applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// It names something that does not exist.
    #[error("{0} not found")]
    NotFound(String),
    /// It cannot be done to things as they are.
    #[error("{0}")]
    Invalid(String),
    /// Something changed since the caller looked.
    #[error("{0}")]
    Conflict(String),
}

impl Refusal {
    pub(crate) fn no_job(job: &JobKey) -> Self {
        Self::NotFound(job.to_string())
    }
}
