//! Deployments.

use std::sync::Arc;

use yurta_acl::Namespace::ReadJob;
use yurta_model::api::{AllocHealthRequest, DeploymentReply, PauseRequest, PromoteRequest};
use yurta_model::{Deployment, DeploymentId, JobKey};
use yurta_server::Topic;
use yurta_state::{DeploymentAction, Op, State};

use crate::blocking::Stamp;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Pair, Sieve};

pub(super) fn find(state: &State, id: DeploymentId) -> Result<&Arc<Deployment>> {
    state.deployments().get(&id).ok_or_else(|| missing(id))
}

pub(crate) fn missing(id: DeploymentId) -> ApiError {
    ApiError::not_found("deployment", format_args!("deployment {id}"))
}

fn stamp<'a>(state: &State, deployments: impl IntoIterator<Item = &'a Arc<Deployment>>) -> Stamp {
    Stamp::of(deployments.into_iter().map(|deployment| deployment.modify_index), state.deployments().index())
}

/// Pages through `deployments`, oldest first.
fn page<'a>(call: &Call, deployments: impl Iterator<Item = &'a Arc<Deployment>>) -> Reply {
    let sieve = Sieve::of::<Deployment>(&call.query)?;
    let position = |deployment: &&Arc<Deployment>| Pair(deployment.create_index, deployment.id);
    let mut deployments: Vec<_> = deployments.collect();
    deployments.sort_unstable_by_key(position);
    Page::cut(&call.query, deployments, position, |row| sieve.passes(|| row))?.reply(call, |row| row)
}

/// A job's deployments, and with `all` those of purged jobs that had its ID.
fn owned<'a>(state: &'a State, key: &JobKey, all: bool) -> impl Iterator<Item = &'a Arc<Deployment>> {
    let created = state.jobs().get(key).filter(|_| !all).map(|job| job.current.create_index);
    state.deployments_of_job(key).filter(move |row| created.is_none_or(|index| row.job_create_index == index))
}

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let (namespaces, ids) = (call.namespaces(ReadJob), DeploymentId::with_prefix(call.query.prefix()));
        let rows = ids.into_iter().flat_map(|ids| state.deployments().range(ids)).map(|(_, row)| row);
        page(call, rows.filter(|row| namespaces.include(&row.namespace)))
    };
    call.read_many([Topic::Deployments], |state| state.deployments().index().into(), reply).await
}

async fn about_job(call: Call, reply: impl FnOnce(&Call, &State, &JobKey) -> Reply) -> Reply {
    let key = call.job_key();
    let stamp = |state: &State| stamp(state, state.deployments_of_job(&key));
    call.read([Topic::JobDeployments(key.clone())], stamp, |call, state| reply(call, state, &key)).await
}

pub(crate) async fn of_job(call: Call) -> Reply {
    about_job(call, |call, state, key| page(call, owned(state, key, call.query.flag("all")?))).await
}

pub(crate) async fn latest_of_job(call: Call) -> Reply {
    about_job(call, |call, state, key| {
        call.json(&owned(state, key, false).max_by_key(|row| row.create_index))
    })
    .await
}

pub(crate) async fn read(call: Call) -> Reply {
    let id = call.id()?;
    let stamp = |state: &State| stamp(state, state.deployments().get(&id));
    call.read([Topic::Deployment(id)], stamp, |call, state| call.json(find(state, id)?)).await
}

pub(crate) async fn promote(call: Call) -> Reply {
    let PromoteRequest { deployment_id, all, groups } = call.body().await?;
    if !all && groups.is_empty() {
        return Err(ApiError::invalid("say what to promote: set All, or name Groups"));
    }
    steer(&call, deployment_id, DeploymentAction::Promote { groups: if all { Vec::new() } else { groups } })
        .await
}

pub(crate) async fn fail(call: Call) -> Reply {
    steer(&call, None, DeploymentAction::Fail { description: "Deployment marked as failed".to_owned() }).await
}

pub(crate) async fn unblock(call: Call) -> Reply {
    steer(&call, None, DeploymentAction::Unblock).await
}

pub(crate) async fn pause(call: Call) -> Reply {
    let PauseRequest { deployment_id, pause } = call.body().await?;
    steer(&call, deployment_id, DeploymentAction::Pause(pause)).await
}

pub(crate) async fn set_health(call: Call) -> Reply {
    let request: AllocHealthRequest = call.body().await?;
    let (healthy, unhealthy) = (request.healthy_allocation_ids, request.unhealthy_allocation_ids);
    if healthy.is_empty() && unhealthy.is_empty() {
        return Err(ApiError::invalid(
            "name an allocation in HealthyAllocationIDs or UnhealthyAllocationIDs",
        ));
    }
    steer(&call, request.deployment_id, DeploymentAction::SetHealth { healthy, unhealthy }).await
}

async fn steer(call: &Call, in_body: Option<DeploymentId>, action: DeploymentAction) -> Reply {
    call.check_same("DeploymentID", in_body)?;
    let applied = call.write(Op::UpdateDeployment { deployment: call.id()?, action }).await?;
    let (index, eval_id) = (applied.index, applied.evals.last().copied());
    let reply = DeploymentReply {
        eval_id,
        eval_create_index: eval_id.map_or(0, |_| index),
        deployment_modify_index: index,
        reverted_job_version: applied.reverted_to,
        index,
    };
    call.written(index, &reply)
}
