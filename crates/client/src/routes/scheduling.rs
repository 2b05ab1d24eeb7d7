//! Routes about what the scheduler makes: allocations, evaluations and deployments.

use reqwest::Method;
use serde::de::IgnoredAny;
use yurta_model::api::{
    AllocStopReply, AllocStub, DeploymentReply, EvalCountReply, EvalDeleteRequest, FullAllocation,
    FullEvaluation, PauseRequest, PromoteRequest, RestartRequest, SignalRequest,
};
use yurta_model::{AllocId, AllocStats, Deployment, DeploymentId, EvalId, Evaluation};

use crate::{Call, Client};

impl Client {
    /// Reads the scheduler's configuration.
    pub fn scheduler_config(&self) -> Call<serde_json::Value> {
        self.get(&["operator", "scheduler", "configuration"])
    }

    /// Replaces it, provided that its modify index is still `index`.
    pub fn set_scheduler_config(&self, config: &serde_json::Value, index: u64) -> Call<serde_json::Value> {
        self.put(&["operator", "scheduler", "configuration"], config).param("cas", index)
    }

    /// Lists scaling policies.
    pub fn scaling_policies(&self) -> Call<Vec<yurta_model::api::ScalingPolicyReply>> {
        self.get(&["scaling", "policies"])
    }

    /// Reads a scaling policy.
    pub fn scaling_policy(&self, id: &str) -> Call<yurta_model::api::ScalingPolicyReply> {
        self.get(&["scaling", "policy", id])
    }

    /// Lists allocations.
    pub fn allocations(&self) -> Call<Vec<AllocStub>> {
        self.get(&["allocations"])
    }

    /// Reads an allocation with its job.
    pub fn allocation(&self, id: AllocId) -> Call<FullAllocation> {
        self.get(&["allocation", &id.to_string()])
    }

    /// Asks an allocation's node what it uses.
    pub fn allocation_stats(&self, id: AllocId) -> Call<AllocStats> {
        self.get(&["client", "allocation", &id.to_string(), "stats"])
    }

    /// Stops an allocation, which the scheduler then replaces.
    pub fn stop_allocation(&self, id: AllocId, no_shutdown_delay: bool) -> Call<AllocStopReply> {
        self.call(Method::PUT, &["allocation", &id.to_string(), "stop"])
            .param("no_shutdown_delay", no_shutdown_delay)
    }

    /// Restarts tasks where they are.
    pub fn restart_allocation(&self, id: AllocId, request: &RestartRequest) -> Call<IgnoredAny> {
        self.put(&["client", "allocation", &id.to_string(), "restart"], request)
    }

    /// Sends a signal to tasks.
    pub fn signal_allocation(&self, id: AllocId, request: &SignalRequest) -> Call<IgnoredAny> {
        self.put(&["client", "allocation", &id.to_string(), "signal"], request)
    }

    /// Lists evaluations.
    pub fn evaluations(&self) -> Call<Vec<Evaluation>> {
        self.get(&["evaluations"])
    }

    /// Counts evaluations.
    pub fn count_evaluations(&self) -> Call<EvalCountReply> {
        self.get(&["evaluations", "count"])
    }

    /// Reads an evaluation. The parameter `related=true` adds those linked to it.
    pub fn evaluation(&self, id: EvalId) -> Call<FullEvaluation> {
        self.get(&["evaluation", &id.to_string()])
    }

    /// Lists the allocations that an evaluation placed or updated.
    pub fn evaluation_allocations(&self, id: EvalId) -> Call<Vec<AllocStub>> {
        self.get(&["evaluation", &id.to_string(), "allocations"])
    }

    /// Deletes evaluations.
    pub fn delete_evaluations(&self, request: &EvalDeleteRequest) -> Call<EvalCountReply> {
        self.call(Method::DELETE, &["evaluations"]).body(request)
    }

    /// Lists deployments.
    pub fn deployments(&self) -> Call<Vec<Deployment>> {
        self.get(&["deployments"])
    }

    /// Reads a deployment.
    pub fn deployment(&self, id: DeploymentId) -> Call<Deployment> {
        self.get(&["deployment", &id.to_string()])
    }

    /// Lists a deployment's allocations.
    pub fn deployment_allocations(&self, id: DeploymentId) -> Call<Vec<AllocStub>> {
        self.get(&["deployment", "allocations", &id.to_string()])
    }

    /// Promotes the canaries of `groups`, or of every group if there are none.
    pub fn promote_deployment(&self, id: DeploymentId, groups: &[String]) -> Call<DeploymentReply> {
        let request =
            PromoteRequest { deployment_id: Some(id), all: groups.is_empty(), groups: groups.into() };
        self.put(&["deployment", "promote", &id.to_string()], &request)
    }

    /// Pauses or resumes a deployment.
    pub fn pause_deployment(&self, id: DeploymentId, pause: bool) -> Call<DeploymentReply> {
        self.put(&["deployment", "pause", &id.to_string()], &PauseRequest { deployment_id: Some(id), pause })
    }

    /// Fails a deployment, which reverts the job if it has `auto_revert`.
    pub fn fail_deployment(&self, id: DeploymentId) -> Call<DeploymentReply> {
        self.call(Method::PUT, &["deployment", "fail", &id.to_string()])
    }

    /// Ends as successful a deployment that only waits for other regions.
    pub fn unblock_deployment(&self, id: DeploymentId) -> Call<DeploymentReply> {
        self.call(Method::PUT, &["deployment", "unblock", &id.to_string()])
    }
}
