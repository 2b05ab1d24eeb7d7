//! Jobs as the API shows them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::{Job, JobDiff};

use crate::{GroupSummary, Index, JobStatus, JobVersion, Timestamp, VersionTag};

/// A job version's spec, submission and status in one object: the reply of `GET /v1/job/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct FlatJob {
    #[serde(flatten)]
    pub spec: Arc<Job>,
    pub version: u64,
    pub status: JobStatus,
    pub status_description: String,
    pub stable: bool,
    pub submit_time: Timestamp,
    /// The accessor of the submitter's token.
    #[serde(rename = "NomadTokenID")]
    pub nomad_token_id: String,
    pub version_tag: Option<VersionTag>,
    pub create_index: Index,
    pub modify_index: Index,
    pub job_modify_index: Index,
}

impl FlatJob {
    /// Flattens `job`. `modify_index` is the last write to its spec or its status.
    pub fn new(job: &JobVersion, status: JobStatus, modify_index: Index) -> Self {
        Self {
            spec: job.spec.clone(),
            version: job.version,
            status,
            status_description: String::new(),
            stable: job.stable,
            submit_time: job.submission.time,
            nomad_token_id: job.submission.accessor.clone(),
            version_tag: job.tag.clone(),
            create_index: job.create_index,
            modify_index,
            job_modify_index: job.index,
        }
    }
}

/// An entry of `GET /v1/jobs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobStub {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "ParentID")]
    pub parent_id: String,
    pub name: String,
    pub namespace: String,
    pub datacenters: Vec<String>,
    pub node_pool: String,
    #[serde(rename = "Type")]
    pub kind: String,
    pub priority: i32,
    pub periodic: bool,
    pub parameterized_job: bool,
    pub stop: bool,
    pub status: JobStatus,
    pub status_description: String,
    pub job_summary: JobSummary,
    /// Given only with `meta=true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<BTreeMap<String, String>>,
    pub submit_time: Timestamp,
    pub create_index: Index,
    pub modify_index: Index,
    pub job_modify_index: Index,
}

impl JobStub {
    /// The list entry of `job`, without its `meta`.
    pub fn new(job: &FlatJob, job_summary: JobSummary) -> Self {
        let spec = &job.spec;
        Self {
            id: spec.id.clone(),
            parent_id: spec.parent_id.clone(),
            name: spec.name.clone(),
            namespace: spec.namespace.clone(),
            datacenters: spec.datacenters.clone(),
            node_pool: spec.node_pool.clone(),
            kind: spec.kind.to_string(),
            priority: spec.priority,
            periodic: spec.is_periodic(),
            parameterized_job: spec.is_parameterized(),
            stop: spec.stop,
            status: job.status,
            status_description: job.status_description.clone(),
            job_summary,
            meta: None,
            submit_time: job.submit_time,
            create_index: job.create_index,
            modify_index: job.modify_index,
            job_modify_index: job.job_modify_index,
        }
    }
}

/// The reply of `GET /v1/job/:id/summary`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobSummary {
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub namespace: String,
    /// By group.
    pub summary: BTreeMap<String, GroupSummary>,
    pub children: ChildrenSummary,
    pub create_index: Index,
    pub modify_index: Index,
}

/// How many of the jobs launched by a periodic or parameterized job are in each state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ChildrenSummary {
    pub pending: u32,
    pub running: u32,
    pub dead: u32,
}

/// The reply of `GET /v1/job/:id/versions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct VersionsReply {
    /// Newest first.
    pub versions: Vec<FlatJob>,
    /// With `diffs=true`, how each version differs from the one before, or from `diff_version` or `diff_tag`.
    pub diffs: Option<Vec<JobDiff>>,
    /// With `effects=true`, what each version does to tasks. Nomad does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yurta: Option<super::History>,
    pub index: Index,
}

/// The reply of `GET /v1/job/:id/submission`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct SubmissionReply {
    #[serde(flatten)]
    pub source: crate::JobSource,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub namespace: String,
    pub version: u64,
    pub job_modify_index: Index,
}

impl SubmissionReply {
    /// The source of `job`, if it was submitted with one.
    pub fn new(job: &JobVersion) -> Option<Self> {
        Some(Self {
            source: job.submission.source.clone()?,
            job_id: job.spec.id.clone(),
            namespace: job.spec.namespace.clone(),
            version: job.version,
            job_modify_index: job.index,
        })
    }
}
