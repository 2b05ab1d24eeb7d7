//! What a simulated node says of its allocations. Each task has the events that a real one would, so that it
//! costs the server as much.

use yurta_job::Job;
use yurta_model::{
    AllocReport, Allocation, ClientStatus, HealthReport, TaskEvent, TaskPhase, TaskState, Timestamp,
};

const START: [(&str, &str); 3] = [
    ("Received", "Task received by client"),
    ("Task Setup", "Building Task Directory"),
    ("Started", "Task started by client"),
];

fn event((kind, message): (&str, &str), time: Timestamp) -> TaskEvent {
    TaskEvent { kind: kind.into(), display_message: message.into(), time, ..TaskEvent::default() }
}

/// The report that an assignment calls for: it is running and healthy at once, or has ended if it is to stop.
pub(super) fn answer(alloc: &Allocation, job: &Job, now: Timestamp) -> Option<AllocReport> {
    if alloc.client_status.is_terminal() {
        return None;
    }
    let started = || TaskState {
        state: TaskPhase::Running,
        started_at: Some(now),
        events: START.map(|it| event(it, now)).into(),
        ..TaskState::default()
    };
    let state_of = |name| alloc.task_states.get(name).cloned().unwrap_or_else(started);
    let tasks = &job.group(&alloc.task_group)?.tasks;
    let mut report = AllocReport {
        id: alloc.id,
        client_status: ClientStatus::Running,
        client_description: "Tasks are running".into(),
        task_states: tasks.iter().map(|task| (task.name.clone(), state_of(task.name.as_str()))).collect(),
        ..AllocReport::default()
    };
    if alloc.is_stopping() {
        return Some(completed(report, now));
    }
    // A drain waits for a replacement's health, even outside a deployment.
    if alloc.deployment_id.is_some() || (alloc.previous_allocation.is_some() && !job.kind.is_batch()) {
        let deployment_id = alloc.deployment_id.unwrap_or_default();
        report.health = Some(HealthReport { deployment_id, healthy: true, time: now });
    }
    Some(report)
}

/// What follows a report that an allocation is running.
pub(super) fn completed(mut report: AllocReport, now: Timestamp) -> AllocReport {
    report.client_status = ClientStatus::Complete;
    report.client_description = "All tasks have completed".into();
    for task in report.task_states.values_mut() {
        (task.state, task.finished_at) = (TaskPhase::Dead, Some(now));
        task.events.push(event(("Terminated", "Exit Code: 0"), now));
    }
    report
}
