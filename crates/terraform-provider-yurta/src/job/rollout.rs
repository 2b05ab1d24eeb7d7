//! Follows a job version until its deployment ends.

use std::time::Duration;

use serde_json::Value;
use yurta_model::{Deployment, DeploymentStatus, EvalStatus, Evaluation};

use super::record::modify_index;
use super::remote::Remote;

const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// Where the rollout of one version stands.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Progress {
    /// It is not over, for this reason.
    Waiting(String),
    /// It has succeeded. Some jobs and some edits have no deployment.
    Done(Option<Deployment>),
    Failed(String),
}

/// The latest deployment of one version of `job`.
pub(super) fn deployment_of<'a>(job: &Value, version: u64, all: &'a [Deployment]) -> Option<&'a Deployment> {
    all.iter()
        .filter(|deployment| {
            deployment.job_version == version && job["CreateIndex"] == deployment.job_create_index
        })
        .max_by_key(|deployment| deployment.create_index)
}

/// One line that says how a deployment stands.
pub(super) fn describe(deployment: &Deployment) -> String {
    let Deployment { id, job_version, status, status_description, .. } = deployment;
    format!("deployment {id} of version {job_version} has the status \"{status}\": {status_description}")
}

/// Judges the rollout of `job`. The deployments must have been read after the evaluations that make them.
pub(super) fn progress(job: &Value, evals: &[Evaluation], deployments: &[Deployment]) -> Progress {
    if let Some(deployment) = deployment_of(job, job["Version"].as_u64().unwrap_or_default(), deployments) {
        return match deployment.status {
            DeploymentStatus::Successful => Progress::Done(Some(deployment.clone())),
            status if status.is_active() => Progress::Waiting(describe(deployment)),
            _ => Progress::Failed(describe(deployment)),
        };
    }
    let mut since =
        evals.iter().filter(|eval| eval.create_index >= modify_index(job) && eval.wait_until.is_none());
    if let Some(eval) = since.clone().find(|eval| eval.status == EvalStatus::Pending) {
        return Progress::Waiting(format!("evaluation {} is pending", eval.id));
    }
    match since.find(|eval| eval.status == EvalStatus::Failed) {
        Some(eval) => Progress::Failed(format!("evaluation {} failed: {}", eval.id, eval.status_description)),
        None => Progress::Done(None),
    }
}

/// Waits for the rollout of `job`. A server that is briefly away, as in an election, does not end the wait.
pub(super) async fn wait(
    remote: &Remote,
    job: &Value,
    limit: Duration,
) -> Result<Option<Deployment>, String> {
    let mut last = "the server has not answered".to_owned();
    let poll = async {
        loop {
            last = match remote.rollout().await.map(|(evals, all)| progress(job, &evals, &all)) {
                Ok(Progress::Done(deployment)) => return Ok(deployment),
                Ok(Progress::Failed(reason)) => return Err(reason),
                Ok(Progress::Waiting(reason)) => reason,
                Err(error)
                    if error.status().is_some_and(|status| status.is_client_error() && status != 429) =>
                {
                    return Err(error.to_string());
                }
                Err(error) => error.to_string(),
            };
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    let outcome = tokio::time::timeout(limit, poll).await;
    outcome.unwrap_or_else(|_| {
        Err(format!("it did not end within {limit:?} (see the `timeouts` block): {last}"))
    })
}
