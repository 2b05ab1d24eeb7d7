//! The commands that a job offers to run inside its tasks.

use yurta_job::Job;
use yurta_model::AllocId;
use yurta_model::api::JobAction;

use super::read::about;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::routes::allocations;
use crate::routes::client::exec;

fn actions(job: &Job) -> impl Iterator<Item = JobAction> {
    let tasks = job.task_groups.iter().flat_map(|group| group.tasks.iter().map(move |task| (group, task)));
    tasks.flat_map(|(group, task)| {
        task.actions.iter().map(|action| JobAction {
            name: action.name.clone(),
            command: action.command.clone(),
            args: action.args.clone(),
            task_group_name: group.name.clone(),
            task_name: task.name.clone(),
        })
    })
}

pub(crate) async fn list(call: Call) -> Reply {
    about(call, |job| job.modify_index, |call, job| call.json_list(actions(&job.current.spec))).await
}

pub(crate) async fn run(call: Call) -> Reply {
    exec::serve(call, target).await
}

fn target(call: &Call) -> Result<(AllocId, Vec<String>)> {
    // Nomad's manual gives one spelling, and its clients use the other.
    let parameter = if call.query.text("allocID").is_some() { "allocID" } else { "alloc_id" };
    call.query.required(parameter)?;
    let alloc = call.query.read(parameter, "the whole ID of an allocation", |text| text.parse().ok())?;
    let alloc = alloc.unwrap_or_default();
    let JobAction { command, args, .. } = find(call, alloc)?;
    Ok((alloc, std::iter::once(command).chain(args).collect()))
}

/// The action as the allocation's own version of the job has it, which is the one that its tasks run.
fn find(call: &Call, id: AllocId) -> Result<JobAction> {
    let (state, key) = (call.server()?.snapshot(), call.job_key());
    let (name, task) = (call.query.required("action")?, call.query.required("task")?);
    let alloc = allocations::find(&state, id)?;
    if alloc.namespace != key.namespace && !call.reads(&alloc.namespace) {
        return Err(allocations::missing(id));
    }
    if alloc.job_key() != key {
        return Err(ApiError::invalid(format!(
            "allocation {id} is not of {key}, but of {}",
            alloc.job_key()
        )));
    }
    let is_meant = |action: &JobAction| {
        action.task_group_name == alloc.task_group && action.task_name == task && action.name == name
    };
    let found = state.version_of(alloc).and_then(|version| actions(&version.spec).find(is_meant));
    found.ok_or_else(|| {
        ApiError::not_found("action", format_args!("action {name:?} in task {task:?} of allocation {id}"))
    })
}
