//! Rollouts over several regions: the record that the authoritative region steers by, and each region's part.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::MultiregionStrategy;
use yurta_model::{
    DeploymentId, DeploymentStatus, EvalId, Index, JobKey, RolloutId, Secret, Submission, Timestamp,
};

use crate::acl::digest;
use crate::{Delta, Registration, State, Table};

/// A write that concerns other regions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RegionOp {
    /// Takes in what has changed in the authoritative region.
    Replicate(Delta),
    /// Stores a rollout in the place of the job's last one, and issues its credential.
    Begin(Rollout),
    /// Records what the regions at these places in the order have answered.
    Note { job: JobKey, rollout: RolloutId, reports: Vec<(usize, Report)> },
    /// Ends a rollout, and its credential.
    End { job: JobKey, rollout: RolloutId },
    /// Stores this region's part of a job, to run once it is told to start. Doing so twice is as doing it once.
    Register { rollout: RolloutId, begun: Timestamp, registration: Registration },
    /// Lets this region's part run.
    Start { job: JobKey, rollout: RolloutId },
}

/// What a region is told to do with its part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Register,
    Start,
    Unblock,
    /// With the description that the deployment gets.
    Fail(String),
}

/// How far a region is with its part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    #[default]
    Unregistered,
    /// It will never register the job.
    Refused,
    Pending,
    Running,
    /// It is done, and waits for the others.
    Blocked,
    /// Also a region whose part had nothing to change.
    Successful,
    /// Also a region in which the job was stopped or replaced meanwhile.
    Failed,
}

/// A region's answer to an order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub standing: Standing,
    /// Why it refused.
    pub reason: String,
    /// What the submitter should know of a job that it would accept.
    pub warnings: Vec<String>,
}

/// A job as it was submitted, from which each region makes its own part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// The JSON of a draft, since each region has defaults of its own.
    pub draft: String,
    pub submission: Submission,
    /// The region that received it, which is the one that `expect_index` is about.
    pub origin: String,
    pub expect_index: Option<Index>,
    pub preserve_counts: bool,
    pub preserve_resources: bool,
    pub eval_priority: Option<i32>,
    /// Whether it came with a management token, which `reject_job_registration` does not stop.
    pub is_exempt: bool,
    /// Whether the job only launches others. Its submitter is then answered once it can do so in every region.
    pub only_launches: bool,
}

/// One version of one job on its way through its regions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rollout {
    pub id: RolloutId,
    pub job: JobKey,
    pub strategy: MultiregionStrategy,
    /// In order.
    pub regions: Vec<Stage>,
    /// Dropped at the end, as is `secret`.
    pub offer: Arc<Offer>,
    /// What the regions know the rollout's orders by.
    pub secret: Secret,
    /// Storing it fills in this and `index`.
    pub begun: Timestamp,
    pub index: Index,
    /// It is kept for a while after this, so that its submitter can be told how it went.
    pub ended: Option<Timestamp>,
}

/// One region of a rollout, as it was last heard of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    pub name: String,
    pub standing: Standing,
    /// Why it refused.
    pub reason: String,
}

/// What a rollout's credential is good for. Other regions get this, and never store the secret itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    pub(crate) rollout: RolloutId,
    job: JobKey,
    regions: Vec<String>,
    secret_digest: [u8; 32],
    draft_digest: [u8; 32],
}

impl Grant {
    pub(crate) fn of(rollout: &Rollout) -> Self {
        Self {
            rollout: rollout.id,
            job: rollout.job.clone(),
            regions: rollout.regions.iter().map(|region| region.name.clone()).collect(),
            secret_digest: digest(&rollout.secret.0),
            draft_digest: digest(&rollout.offer.draft),
        }
    }

    /// Whether the holder of `secret` may advance `job` in `region`, and register it from `draft` if one is given.
    pub fn allows(&self, secret: &Secret, job: &JobKey, region: &str, draft: Option<&str>) -> bool {
        digest(&secret.0) == self.secret_digest
            && *job == self.job
            && self.regions.iter().any(|named| named == region)
            && draft.is_none_or(|draft| digest(draft) == self.draft_digest)
    }
}

/// What the last rollout that registered a job did in this region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    pub rollout: RolloutId,
    /// An order of a rollout that began before this one has come too late.
    pub begun: Timestamp,
    /// `None` if there was nothing to roll out.
    pub deployment: Option<DeploymentId>,
    pub eval: Option<EvalId>,
    /// The write that registered it.
    pub index: Index,
    pub job_modify_index: Index,
    /// All that the rollout went to. A revert may leave this region with a version that names fewer.
    pub regions: Vec<String>,
}

impl State {
    /// The rollouts that this region steers, by job.
    pub fn rollouts(&self) -> &Table<JobKey, Rollout> {
        &self.tables.rollouts
    }

    /// What the credential of a rollout is good for, until the rollout ends.
    pub fn grant(&self, rollout: RolloutId) -> Option<&Arc<Grant>> {
        self.tables.grants.get(&rollout.to_string())
    }

    /// This region's part in a rollout, unless the job has since been purged or taken up by another.
    pub fn part(&self, job: &JobKey, rollout: RolloutId) -> Option<&Part> {
        self.jobs().get(job)?.part.as_ref().filter(|part| part.rollout == rollout)
    }

    /// The deployment that still waits for its turn in a rollout of `job` that began before `begun`.
    pub fn pending_before(&self, job: &JobKey, begun: Timestamp) -> Option<DeploymentId> {
        let part = self.jobs().get(job)?.part.as_ref().filter(|part| part.begun < begun)?;
        part.deployment.filter(|_| self.standing(job, part.rollout) == Standing::Pending)
    }

    /// How far this region is with its part in a rollout.
    pub fn standing(&self, job: &JobKey, rollout: RolloutId) -> Standing {
        let Some(part) = self.part(job, rollout) else { return Standing::Unregistered };
        let Some(id) = part.deployment else { return Standing::Successful };
        match self.deployments().get(&id).map(|deployment| deployment.status) {
            Some(DeploymentStatus::Pending) => Standing::Pending,
            Some(DeploymentStatus::Blocked) => Standing::Blocked,
            Some(DeploymentStatus::Successful) => Standing::Successful,
            Some(status) if status.is_active() => Standing::Running,
            _ => Standing::Failed,
        }
    }
}
