//! Requests that check or change a job, and their replies.
//!
//! A request that carries a job is generic over its form, so that a caller can send back a job that it read as
//! raw JSON without losing the fields that it does not know.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yurta_job::{JobDiff, JobDraft};

use super::{AllocStub, Forecast};
use crate::encoding::{blank, rfc3339};
use crate::{AllocMetric, DesiredUpdates, EvalId, Evaluation, Index, JobSource, Timestamp, VersionTag};

/// `PUT /v1/jobs/parse`. The reply is a [`JobDraft`], with its defaults filled in if `canonicalize` is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ParseRequest {
    #[serde(rename = "JobHCL")]
    pub job_hcl: String,
    /// The text of a variables file.
    pub variables: String,
    pub canonicalize: bool,
}

/// `PUT /v1/validate/job`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ValidateRequest<J = JobDraft> {
    pub job: Option<J>,
}

/// The verdict on a job. An invalid job is still a 200.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ValidateReply {
    pub driver_config_validated: bool,
    pub validation_errors: Vec<String>,
    /// All of `validation_errors` in one text.
    pub error: String,
    pub warnings: String,
}

/// `PUT /v1/jobs` and `PUT /v1/job/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RegisterRequest<J = JobDraft> {
    pub job: Option<J>,
    pub submission: Option<JobSource>,
    /// Refuse unless the job's `JobModifyIndex` is `job_modify_index`, where 0 means that it must not exist.
    pub enforce_index: bool,
    pub job_modify_index: Index,
    /// Overrides soft Sentinel policies, which only Nomad Enterprise has.
    pub policy_override: bool,
    /// Keep the counts of the groups that already exist.
    pub preserve_counts: bool,
    /// Keep the resources of the tasks that already exist.
    pub preserve_resources: bool,
    /// Zero means the job's priority.
    pub eval_priority: i32,
    /// Empty means not given.
    pub namespace: String,
    /// Empty means not given.
    pub region: String,
}

/// The reply to registering, reverting, scaling, evaluating or stopping a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobWriteReply {
    /// `None` for a job that is not scheduled itself, such as a periodic one.
    #[serde(rename = "EvalID", with = "blank")]
    pub eval_id: Option<EvalId>,
    pub eval_create_index: Index,
    pub job_modify_index: Index,
    pub warnings: String,
    pub index: Index,
    /// After a registration, what its whole rollout does. Nomad does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yurta: Option<Forecast>,
}

/// `PUT /v1/job/:id/plan`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct PlanRequest<J = JobDraft> {
    pub job: Option<J>,
    pub diff: bool,
    /// As when registering. Nomad ignores it here.
    pub preserve_counts: bool,
    /// As when registering. Nomad ignores it here.
    pub preserve_resources: bool,
    pub policy_override: bool,
    /// Empty means not given.
    pub namespace: String,
    /// Empty means not given.
    pub region: String,
}

/// What registering a job would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct PlanReply {
    /// The index of the job that the plan was made against, or 0 if there is none.
    pub job_modify_index: Index,
    pub created_evals: Vec<Evaluation>,
    pub diff: Option<JobDiff>,
    pub annotations: PlanAnnotations,
    #[serde(rename = "FailedTGAllocs")]
    pub failed_tg_allocs: BTreeMap<String, AllocMetric>,
    #[serde(with = "rfc3339")]
    pub next_periodic_launch: Option<Timestamp>,
    pub warnings: String,
    pub index: Index,
    /// What the whole rollout does. Nomad does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yurta: Option<Forecast>,
}

/// What a plan does to allocations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct PlanAnnotations {
    /// By group.
    #[serde(rename = "DesiredTGUpdates")]
    pub desired_tg_updates: BTreeMap<String, DesiredUpdates>,
    pub preempted_allocs: Vec<AllocStub>,
}

/// `PUT /v1/job/:id/revert`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RevertRequest {
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub job_version: u64,
    /// Refuse unless this is the current version.
    pub enforce_prior_version: Option<u64>,
}

/// `PUT /v1/job/:id/stable`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct StabilityRequest {
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub job_version: u64,
    pub stable: bool,
}

/// The reply to a [`StabilityRequest`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct StabilityReply {
    pub job_modify_index: Index,
    pub index: Index,
}

/// `PUT /v1/job/:id/versions/:tag/tag`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TagRequest {
    /// `None` means the current version.
    pub version: Option<u64>,
    pub description: String,
}

/// The reply to a [`TagRequest`], or to removing a tag.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TagReply {
    #[serde(flatten)]
    pub tag: VersionTag,
    pub index: Index,
}

/// `PUT /v1/job/:id/evaluate`, whose body may be empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct EvaluateRequest {
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub eval_options: EvalOptions,
}

/// How a forced evaluation treats failures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct EvalOptions {
    /// Reschedule failed allocations now, whatever their policy says.
    pub force_reschedule: bool,
}

/// The query of `DELETE /v1/job/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeregisterOptions {
    /// Forget the job as well as stopping it.
    pub purge: bool,
    /// Stop a multi-region job in every region.
    pub global: bool,
    /// Zero means the job's priority.
    pub eval_priority: i32,
    pub no_shutdown_delay: bool,
}
