//! Decides which of an allocation's tasks may run.

use yurta_job::{Hook, Task};

use super::{Record, TaskRecord};

/// Why an allocation's tasks are being stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Unwanted,
    /// The task itself has been declared failed, and its events say why.
    Failed,
    SiblingFailed(String),
    LeaderDead,
    MainDead,
}

/// What a task should do now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Run,
    /// Keep running if it is, and do not start if it is not.
    Hold,
    Stop(Cause),
}

fn before_poststop(record: &Record) -> impl Iterator<Item = (&Task, &TaskRecord)> {
    record.each_task().filter(|(task, _)| task.hook() != Some(Hook::Poststop))
}

/// Why the allocation is ending, if it is. Once it is, it stays so.
pub(crate) fn ending(record: &Record) -> Option<Cause> {
    let tasks = || before_poststop(record);
    if record.is_unwanted() {
        Some(Cause::Unwanted)
    } else if let Some((task, _)) = tasks().find(|(_, it)| it.is_dead() && it.state.failed) {
        Some(Cause::SiblingFailed(task.name.clone()))
    } else if tasks().any(|(task, it)| task.leader && it.is_dead()) {
        Some(Cause::LeaderDead)
    } else {
        tasks().all(|(task, it)| task.is_sidecar() || it.is_dead()).then_some(Cause::MainDead)
    }
}

pub(crate) fn order(record: &Record, task: &Task) -> Order {
    if record.tasks.get(&task.name).is_some_and(|it| it.state.failed) {
        return Order::Stop(Cause::Failed);
    }
    if task.hook() == Some(Hook::Poststop) {
        return poststop_order(record);
    }
    let Some(cause) = ending(record) else {
        return if !record.in_doubt && may_start(record, task) { Order::Run } else { Order::Hold };
    };
    // The leader stops first and sidecars last, so that what a task relies on outlasts it.
    let turn = |task: &Task| (!task.leader, task.is_sidecar());
    let waits = before_poststop(record).any(|(other, it)| turn(other) < turn(task) && it.is_running());
    if record.drained && !waits { Order::Stop(cause) } else { Order::Hold }
}

fn may_start(record: &Record, task: &Task) -> bool {
    record.each_task().all(|(other, it)| match (task.hook(), other.hook()) {
        (None, Some(Hook::Prestart)) if !other.is_sidecar() => it.is_dead(),
        (None, Some(Hook::Prestart)) | (Some(Hook::Poststart), None) => it.has_started || it.is_dead(),
        _ => true,
    })
}

fn poststop_order(record: &Record) -> Order {
    // A start that was only prepared counts, as in Nomad.
    let never_began = record.attached_at.is_none();
    if record.discarded || (record.is_unwanted() && never_began) {
        Order::Stop(Cause::Unwanted)
    } else if !record.in_doubt && before_poststop(record).all(|(_, it)| it.is_dead()) {
        Order::Run
    } else {
        Order::Hold
    }
}
