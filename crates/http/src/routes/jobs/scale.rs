//! Reading and changing the counts of a job's groups.

use std::collections::BTreeMap;

use yurta_job::Job;
use yurta_model::api::{GroupScale, ScaleRequest, ScaleStatus};
use yurta_model::{ClientStatus, JobKey, ScalingEvent};
use yurta_server::Topic;
use yurta_state::{JobRecord, Op, State};

use super::{admission, find, reply_to_write};
use crate::blocking::Stamp;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

/// An event is kept in memory with its job, so its message and meta are bounded.
const MAX_REQUEST_BYTES: usize = 64 << 10;

pub(crate) async fn status(call: Call) -> Reply {
    let key = call.job_key();
    let stamp = |state: &State| {
        let job = state.jobs().get(&key).map(|job| job.summary_index);
        Stamp::of(state.allocs_of_job(&key).map(|alloc| alloc.modify_index).chain(job), state.jobs().index())
    };
    let reply = |call: &Call, state: &State| {
        let job = find(state, &key)?;
        call.json(&ScaleStatus {
            job_id: key.id.clone(),
            namespace: key.namespace.clone(),
            job_create_index: job.current.create_index,
            job_modify_index: job.current.index,
            job_stopped: job.current.spec.stop,
            task_groups: groups(state, &key, job),
        })
    };
    call.read([Topic::Job(key.clone()), Topic::JobAllocs(key.clone())], stamp, reply).await
}

fn groups(state: &State, key: &JobKey, job: &JobRecord) -> BTreeMap<String, GroupScale> {
    let mut groups = BTreeMap::new();
    for group in &job.current.spec.task_groups {
        let events = job.scaling_events.get(&group.name).into_iter().flatten();
        let events = events.map(|event| ScalingEvent::clone(event)).collect();
        groups
            .insert(group.name.clone(), GroupScale { desired: group.count, events, ..GroupScale::default() });
    }
    for alloc in state.allocs_of_job(key).filter(|alloc| job.owns(alloc) && !alloc.is_terminal()) {
        let Some(group) = groups.get_mut(&alloc.task_group) else { continue };
        group.placed += 1;
        group.running += u32::from(alloc.client_status == ClientStatus::Running);
        group.healthy += u32::from(alloc.healthy() == Some(true));
        group.unhealthy += u32::from(alloc.healthy() == Some(false));
    }
    groups
}

pub(crate) async fn scale(call: Call) -> Reply {
    if call.body.len() > MAX_REQUEST_BYTES {
        return Err(ApiError::invalid(format!("a scaling request may have {MAX_REQUEST_BYTES} bytes")));
    }
    let ScaleRequest { count, target, message, error, meta, job_modify_index, .. } = call.body().await?;
    call.check_same("Target.Job", Some(&target.job))?;
    admission::check_open(&call)?;
    let count = count.map(|count| check_change(&call, &target.group, count, error)).transpose()?;
    let op = Op::ScaleJob {
        job: call.job_key(),
        group: target.group,
        event: ScalingEvent { count, message, error, meta, ..ScalingEvent::default() },
        expect_index: Some(job_modify_index).filter(|index| *index > 0),
        accessor: call.accessor(),
    };
    reply_to_write(&call, &call.write(op).await?, String::new())
}

fn check_change(call: &Call, group: &str, count: i64, is_error: bool) -> Result<u32> {
    if is_error {
        return Err(ApiError::invalid("a scaling request that reports an Error cannot have a Count"));
    }
    let (key, state) = (call.job_key(), call.server()?.snapshot());
    let job = &find(&state, &key)?.current;
    let count = check_count(&job.spec, group, count, call.config().server.job_max_count)?;
    let deployment =
        state.latest_deployment(&key).filter(|latest| latest.job_create_index == job.create_index);
    match deployment.filter(|latest| latest.status.is_active()) {
        // The autoscaler knows this refusal by its first words.
        Some(active) => Err(ApiError::invalid(format!(
            "job scaling blocked due to active deployment {}: wait for it to end, or fail it",
            active.id.short()
        ))),
        None => Ok(count),
    }
}

fn check_count(job: &Job, group: &str, count: i64, job_max_count: u64) -> Result<u32> {
    let refuse =
        |reason: &str| ApiError::invalid(format!("group {group:?} cannot be scaled to {count}: {reason}"));
    let count = i32::try_from(count).ok().and_then(|count| u32::try_from(count).ok());
    let count = count.ok_or_else(|| refuse("a count is from 0 to 2147483647"))?;
    if job.kind.is_system() && count > 1 {
        return Err(refuse("the count of a system job is 0 or 1"));
    }
    let others =
        job.task_groups.iter().filter(|other| other.name != group).map(|other| u64::from(other.count));
    let total = others.sum::<u64>() + u64::from(count);
    if job_max_count > 0 && total > job_max_count {
        return Err(refuse(&format!(
            "the job would have {total} allocations, and job_max_count is {job_max_count}"
        )));
    }
    Ok(count)
}
