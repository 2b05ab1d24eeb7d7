//! Routes about jobs.

use reqwest::Method;
use serde::Serialize;
use serde::de::IgnoredAny;
use yurta_job::JobDraft;
use yurta_model::api::{
    AllocStub, DeregisterOptions, DispatchRequest, EvaluateRequest, FlatJob, JobStub, JobSummary,
    JobWriteReply, LaunchReply, ParseRequest, PlanReply, PlanRequest, RegisterRequest, RevertRequest,
    ScaleRequest, ScaleStatus, SubmissionReply, TagReply, TagRequest, ValidateReply, ValidateRequest,
    VersionsReply,
};
use yurta_model::{Deployment, Evaluation};

use crate::{Call, Client};

impl Client {
    /// Lists jobs.
    pub fn jobs(&self) -> Call<Vec<JobStub>> {
        self.get(&["jobs"])
    }

    /// Reads a job's current version.
    pub fn job(&self, id: &str) -> Call<FlatJob> {
        self.get(&["job", id])
    }

    /// Counts a job's allocations by group and state.
    pub fn job_summary(&self, id: &str) -> Call<JobSummary> {
        self.get(&["job", id, "summary"])
    }

    /// Lists a job's versions, with their differences if `diffs` is set.
    pub fn job_versions(&self, id: &str, diffs: bool) -> Call<VersionsReply> {
        self.get(&["job", id, "versions"]).param("diffs", diffs)
    }

    /// Reads the source that a version was submitted with.
    pub fn job_submission(&self, id: &str, version: u64) -> Call<SubmissionReply> {
        self.get(&["job", id, "submission"]).param("version", version)
    }

    /// Lists a job's allocations. `all` adds those of purged jobs of the same ID.
    pub fn job_allocations(&self, id: &str, all: bool) -> Call<Vec<AllocStub>> {
        self.get(&["job", id, "allocations"]).param("all", all)
    }

    /// Lists a job's evaluations.
    pub fn job_evaluations(&self, id: &str) -> Call<Vec<Evaluation>> {
        self.get(&["job", id, "evaluations"])
    }

    /// Lists a job's deployments. `all` adds those of purged jobs of the same ID.
    pub fn job_deployments(&self, id: &str, all: bool) -> Call<Vec<Deployment>> {
        self.get(&["job", id, "deployments"]).param("all", all)
    }

    /// Reads a job's latest deployment.
    pub fn job_deployment(&self, id: &str) -> Call<Option<Deployment>> {
        self.get(&["job", id, "deployment"])
    }

    /// Reads the counts and scaling events of a job's groups.
    pub fn job_scale_status(&self, id: &str) -> Call<ScaleStatus> {
        self.get(&["job", id, "scale"])
    }

    /// Has the agent evaluate a job file.
    pub fn parse_job(&self, request: &ParseRequest) -> Call<JobDraft> {
        self.put(&["jobs", "parse"], request)
    }

    /// Checks a job without storing it.
    pub fn validate_job(&self, request: &ValidateRequest<impl Serialize>) -> Call<ValidateReply> {
        self.put(&["validate", "job"], request)
    }

    /// Asks what registering a job would do.
    pub fn plan_job(&self, id: &str, request: &PlanRequest<impl Serialize>) -> Call<PlanReply> {
        self.put(&["job", id, "plan"], request)
    }

    /// Creates or updates a job.
    pub fn register_job(&self, request: &RegisterRequest<impl Serialize>) -> Call<JobWriteReply> {
        self.put(&["jobs"], request)
    }

    /// Stops a job.
    pub fn deregister_job(&self, id: &str, options: &DeregisterOptions) -> Call<JobWriteReply> {
        self.call(Method::DELETE, &["job", id])
            .param("purge", options.purge)
            .param("global", options.global)
            .param("eval_priority", options.eval_priority)
            .param("no_shutdown_delay", options.no_shutdown_delay)
    }

    /// Makes an earlier version the newest.
    pub fn revert_job(&self, request: &RevertRequest) -> Call<JobWriteReply> {
        self.put(&["job", &request.job_id, "revert"], request)
    }

    /// Changes a group's count.
    pub fn scale_job(&self, id: &str, request: &ScaleRequest) -> Call<JobWriteReply> {
        self.put(&["job", id, "scale"], request)
    }

    /// Has the scheduler look at a job again.
    pub fn evaluate_job(&self, request: &EvaluateRequest) -> Call<JobWriteReply> {
        self.put(&["job", &request.job_id, "evaluate"], request)
    }

    /// Has a parameterized job launch a child.
    pub fn dispatch_job(&self, request: &DispatchRequest) -> Call<LaunchReply> {
        self.put(&["job", &request.job_id, "dispatch"], request)
    }

    /// Has a periodic job launch a child now.
    pub fn force_periodic_job(&self, id: &str) -> Call<LaunchReply> {
        self.call(Method::PUT, &["job", id, "periodic", "force"])
    }

    /// Names a version.
    pub fn tag_version(&self, id: &str, tag: &str, request: &TagRequest) -> Call<TagReply> {
        self.put(&["job", id, "versions", tag, "tag"], request)
    }

    /// Removes a version's name.
    pub fn untag_version(&self, id: &str, tag: &str) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["job", id, "versions", tag, "tag"])
    }
}
