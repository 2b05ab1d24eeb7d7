//! The loop that promotes deployments, and fails those that make no progress.

use std::collections::BTreeSet;

use yurta_model::{Deployment, DeploymentStatus, JobKey};
use yurta_scheduler::rollout::{Step, next_step};
use yurta_state::{Change, DeploymentAction, Op, State};

use super::alarms::Alarms;
use super::{Host, RETRY_DELAY, sleep_until};
use crate::ambient;
use crate::consensus::Proposal;

fn job_of(change: &Change) -> Option<JobKey> {
    match change {
        Change::Deployment { job, .. } | Change::Alloc { job, .. } => Some(job.clone()),
        _ => None,
    }
}

pub(super) async fn run(server: &dyn Host) {
    let changed = server.view().feed(job_of);
    let mut alarms = Alarms::default();
    let mut jobs = server.snapshot().active_deployments().map(|deployment| deployment.job_key()).collect();
    loop {
        advance(server, &mut alarms, jobs).await;
        tokio::select! {
            biased;
            () = changed.changed() => {}
            () = sleep_until(alarms.first()) => {}
        }
        jobs = changed.take();
        jobs.extend(alarms.due(ambient::now()));
    }
}

async fn advance(server: &dyn Host, alarms: &mut Alarms, jobs: BTreeSet<JobKey>) {
    let (state, now) = (server.snapshot(), ambient::now());
    let mut proposals = Vec::new();
    for job in jobs {
        let Some(deployment) = state.latest_deployment(&job).filter(|latest| latest.status.is_active())
        else {
            alarms.set(&job, None);
            continue;
        };
        let step = match dead_end(&state, deployment) {
            Some(description) => Step::Fail { description },
            None => next_step(&state, deployment, now),
        };
        let action = match step {
            Step::Wait { until } => {
                alarms.set(&job, until);
                continue;
            }
            Step::Promote => DeploymentAction::Promote { groups: Vec::new() },
            Step::Fail { description } => DeploymentAction::Fail { description },
        };
        // If the write takes effect, its change brings the job back here sooner.
        alarms.set(&job, Some(now + RETRY_DELAY));
        proposals.push(proposal(deployment, action));
    }
    for error in server.propose(proposals).await.into_iter().filter_map(Result::err) {
        tracing::debug!(%error, "a deployment could not be advanced");
    }
}

/// Why `deployment` cannot succeed, if all that it waits for are groups that Yurta never places. A deadline
/// starts with the first placement, so nothing else would end it. The other groups get to finish first.
fn dead_end(state: &State, deployment: &Deployment) -> Option<String> {
    let version = &state.jobs().get(&deployment.job_key())?.current;
    if deployment.status != DeploymentStatus::Running || version.index != deployment.job_spec_modify_index {
        return None;
    }
    let lacking = yurta_job::unsupported(&version.spec);
    let unfinished =
        deployment.task_groups.iter().filter(|(_, group)| group.healthy_allocs < group.desired_total);
    let causes: Option<Vec<_>> =
        unfinished.map(|(name, _)| lacking.iter().find(|it| it.blocks(name))).collect();
    causes?.first().map(|cause| format!("Failed because Yurta does not support {}", cause.feature))
}

fn proposal(deployment: &Deployment, action: DeploymentAction) -> Proposal {
    tracing::info!(deployment = %deployment.id, job = deployment.job_id, ?action, "advancing a deployment");
    Proposal::new(Op::UpdateDeployment { deployment: deployment.id, action })
}
