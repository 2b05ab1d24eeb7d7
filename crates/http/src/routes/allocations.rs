//! Allocations, as the servers know them.

use std::sync::Arc;

use yurta_acl::Namespace::ReadJob;
use yurta_model::api::{AllocStopReply, AllocStub, FlatJob, FullAllocation};
use yurta_model::{AllocId, Allocation, DeploymentId, EvalId, JobKey, JobStatus, NodeId};
use yurta_server::Topic;
use yurta_state::{Op, State};

use crate::blocking::Stamp;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Pair, Sieve};

/// What a whole allocation adds to the stored one. Most filters need none of it, and it is most of the cost.
const JOINED_FIELDS: [&str; 4] = ["Job", "Resources", "SharedResources", "TaskResources"];

pub(super) fn find(state: &State, id: AllocId) -> Result<&Arc<Allocation>> {
    state.allocs().get(&id).ok_or_else(|| missing(id))
}

pub(crate) fn missing(id: AllocId) -> ApiError {
    ApiError::not_found("alloc", format_args!("allocation {id}"))
}

fn whole(state: &State, alloc: &Allocation) -> FullAllocation {
    let job = state.jobs().get(&alloc.job_key()).filter(|job| job.owns(alloc));
    let status = job.map_or(JobStatus::Dead, |job| job.status);
    let version = state.version_of(alloc).map(|version| FlatJob::new(version, status, version.index));
    FullAllocation::new(alloc.clone(), version.unwrap_or_default())
}

fn stamp<'a>(state: &State, allocs: impl IntoIterator<Item = &'a Arc<Allocation>>) -> Stamp {
    Stamp::of(allocs.into_iter().map(|alloc| alloc.modify_index), state.allocs().index())
}

/// Pages through `allocs`, oldest first.
fn page<'a>(
    call: &Call,
    state: &State,
    allocs: impl Iterator<Item = &'a Arc<Allocation>>,
) -> Result<Page<&'a Arc<Allocation>>> {
    let sieve = Sieve::of::<FullAllocation>(&call.query)?;
    let is_joined = sieve.reads_any(&JOINED_FIELDS);
    let position = |alloc: &&Arc<Allocation>| Pair(alloc.create_index, alloc.id);
    let mut allocs: Vec<_> = allocs.collect();
    allocs.sort_unstable_by_key(position);
    Page::cut(&call.query, allocs, position, |alloc| match is_joined {
        true => sieve.passes(|| whole(state, alloc)),
        false => sieve.passes(|| alloc),
    })
}

fn stubs<'a>(call: &Call, state: &State, allocs: impl Iterator<Item = &'a Arc<Allocation>>) -> Reply {
    let (with_resources, with_tasks) =
        (call.query.flag("resources")?, call.query.flag_or("task_states", true)?);
    page(call, state, allocs)?.reply(call, |alloc| {
        let kind = state.version_of(alloc).map(|version| version.spec.kind.to_string());
        let mut stub = AllocStub::new(alloc, kind.unwrap_or_default());
        stub.allocated_resources = with_resources.then(|| (*alloc.allocated_resources).clone());
        if !with_tasks {
            stub.task_states.clear();
        }
        stub
    })
}

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let (namespaces, ids) = (call.namespaces(ReadJob), AllocId::with_prefix(call.query.prefix()));
        let allocs = ids.into_iter().flat_map(|ids| state.allocs().range(ids)).map(|(_, alloc)| alloc);
        stubs(call, state, allocs.filter(|alloc| namespaces.include(&alloc.namespace)))
    };
    call.read_many([Topic::Allocs], |state| state.allocs().index().into(), reply).await
}

pub(crate) async fn of_job(call: Call) -> Reply {
    let key = call.job_key();
    let reply = |call: &Call, state: &State| {
        let (key, all) = (call.job_key(), call.query.flag("all")?);
        let job = state.jobs().get(&key).filter(|_| !all);
        stubs(call, state, state.allocs_of_job(&key).filter(|alloc| job.is_none_or(|job| job.owns(alloc))))
    };
    call.read_many([Topic::JobAllocs(key.clone())], |state| stamp(state, state.allocs_of_job(&key)), reply)
        .await
}

/// Lists those of a job's allocations that `belongs` accepts.
async fn some_of_job(
    call: Call,
    key: JobKey,
    belongs: impl Fn(&Allocation) -> bool + Copy + Send + 'static,
) -> Reply {
    let watched = key.clone();
    let topics = [Topic::JobAllocs(key.clone())];
    let stamp =
        move |state: &State| stamp(state, state.allocs_of_job(&watched).filter(|alloc| belongs(alloc)));
    let reply = move |call: &Call, state: &State| {
        stubs(call, state, state.allocs_of_job(&key).filter(|alloc| belongs(alloc)))
    };
    call.read_many(topics, stamp, reply).await
}

pub(crate) async fn of_evaluation(call: Call) -> Reply {
    let id: EvalId = call.id()?;
    let key = super::evaluations::find(&call.server()?.snapshot(), id)?.job_key();
    some_of_job(call, key, move |alloc| alloc.eval_id == id).await
}

pub(crate) async fn of_deployment(call: Call) -> Reply {
    let id: DeploymentId = call.id()?;
    let key = super::deployments::find(&call.server()?.snapshot(), id)?.job_key();
    some_of_job(call, key, move |alloc| alloc.deployment_id == Some(id)).await
}

pub(crate) async fn of_node(call: Call) -> Reply {
    let id: NodeId = call.id()?;
    let reply = move |call: &Call, state: &State| {
        page(call, state, state.allocs_on_node(id).filter(|alloc| call.reads(&alloc.namespace)))?
            .reply(call, |alloc| whole(state, alloc))
    };
    call.read_many([Topic::NodeAllocs(id)], |state| stamp(state, state.allocs_on_node(id)), reply).await
}

pub(crate) async fn read(call: Call) -> Reply {
    let id = call.id()?;
    let stamp = |state: &State| stamp(state, state.allocs().get(&id));
    call.read([Topic::Alloc(id)], stamp, |call, state| call.json(&whole(state, find(state, id)?))).await
}

pub(crate) async fn stop(call: Call) -> Reply {
    let op = Op::StopAlloc { alloc: call.id()?, no_shutdown_delay: call.query.flag("no_shutdown_delay")? };
    let applied = call.write(op).await?;
    let eval_id = applied.evals.first().copied().unwrap_or_default();
    call.written(applied.index, &AllocStopReply { eval_id, index: applied.index })
}
