//! Judges an allocation once for each deployment, and a replacement outside any for the drain that may await it.

use std::convert::Infallible;

use yurta_job::{HealthCheck, Hook, ServiceProvider, Task, UpdateStrategy};
use yurta_model::{DeploymentId, HealthReport, Timestamp};

use super::{Alloc, Record, TaskRecord};
use crate::task::events::Event;

/// The deployment that awaits a verdict from this node, and its rules.
fn awaited(record: &Record) -> Option<(DeploymentId, UpdateStrategy)> {
    let group = record.spec.group();
    let (id, rules) = match record.allocation.deployment_id {
        Some(id) => (id, group.update.clone()?),
        None => {
            let migrate = record.allocation.previous_allocation.and(group.migrate.as_ref())?;
            let yurta_job::MigrateStrategy { health_check, min_healthy_time, healthy_deadline, .. } =
                *migrate;
            let rules =
                UpdateStrategy { health_check, min_healthy_time, healthy_deadline, ..Default::default() };
            (DeploymentId::default(), rules)
        }
    };
    let judged = record.health.as_ref().is_some_and(|health| health.deployment_id == id);
    (!judged && !record.is_unwanted() && rules.health_check != HealthCheck::Manual).then_some((id, rules))
}

impl Record {
    /// Whether a deployment waits to hear how the allocation is.
    pub(crate) fn awaits_verdict(&self) -> bool {
        awaited(self).is_some()
    }
}

/// Whether a task has to be running, given that one-shot lifecycle tasks are meant to end.
fn counts(task: &Task, record: &TaskRecord) -> bool {
    let done = task.hook().is_some() && !task.is_sidecar() && record.is_dead() && !record.state.failed;
    task.hook() != Some(Hook::Poststop) && !done
}

/// Whether the rollout waits for services that are not registered, or whose checks are not passing.
fn lacks_checks(record: &Record, rules: &UpdateStrategy) -> bool {
    let passes = |provider| match provider {
        ServiceProvider::Nomad => record.checks_pass,
        ServiceProvider::Consul => record.consul.passes,
    };
    let mut services = record.spec.group().all_services();
    rules.health_check == HealthCheck::Checks
        && services.any(|service| passes(service.provider) != Some(record.spec.index))
}

/// When the latest task started, if all that should be running are, as the latest spec wants them.
fn running_since(record: &Record, rules: &UpdateStrategy) -> Option<Timestamp> {
    if lacks_checks(record, rules) {
        return None;
    }
    let mut tasks = record.each_task().filter(|(task, it)| counts(task, it));
    tasks.try_fold(Timestamp::default(), |latest, (_, it)| {
        Some(it.state.started_at.filter(|_| it.is_running() && !is_changing(it))?.max(latest))
    })
}

fn is_changing(task: &TaskRecord) -> bool {
    task.edit.is_some() || task.restart_requested
}

fn is_broken(task: &TaskRecord) -> bool {
    task.is_dead() || task.failed_to_reload()
}

/// Gives the verdict on an allocation with a broken task, so that it travels with the report of the cause.
pub(super) fn fail_if_broken(record: &mut Record, now: Timestamp) {
    if record.each_task().any(|(task, it)| counts(task, it) && is_broken(it)) {
        judge(record, false, now);
    }
}

fn judge(record: &mut Record, healthy: bool, time: Timestamp) {
    let Some((deployment_id, rules)) = awaited(record) else { return };
    let suspects = record.each_task().filter(|(task, it)| !healthy && counts(task, it));
    let broken = suspects.clone().any(|(_, it)| is_broken(it));
    let suspects = suspects.filter(|(_, it)| !broken || is_broken(it));
    let reasons: Vec<_> =
        suspects.map(|(task, it)| (task.name.clone(), reason(record, it, &rules))).collect();
    for (name, reason) in reasons {
        record.tasks.entry(name).and_modify(|task| task.log(Event::Unhealthy(reason)));
    }
    record.health = Some(HealthReport { deployment_id, healthy, time });
}

fn reason(record: &Record, task: &TaskRecord, rules: &UpdateStrategy) -> String {
    let (least, deadline) = (rules.min_healthy_time, rules.healthy_deadline);
    if task.is_dead() {
        format!("Unhealthy because of {} task", if task.state.failed { "failed" } else { "dead" })
    } else if task.failed_to_reload() {
        "Unhealthy because the task could not be reloaded".to_owned()
    } else if task.is_running() && is_changing(task) {
        format!("Task not updated by healthy_deadline of {deadline}")
    } else if task.is_running() && lacks_checks(record, rules) {
        format!("Checks not passing by healthy_deadline of {deadline}")
    } else if task.is_running() {
        format!("Task not running for min_healthy_time of {least} by healthy_deadline of {deadline}")
    } else {
        format!("Task not running by healthy_deadline of {deadline}")
    }
}

pub(super) async fn watch(alloc: &Alloc) -> Infallible {
    loop {
        let (id, rules) = alloc.until(awaited).await;
        let is_awaited = |record: &Record| awaited(record).is_some_and(|(awaited, _)| awaited == id);
        let verdict = tokio::time::timeout(rules.healthy_deadline.to_std(), steady(alloc, &rules));
        tokio::select! {
            () = alloc.when(|record| !is_awaited(record)) => {}
            verdict = verdict => alloc.update(|record| {
                if is_awaited(record) {
                    judge(record, verdict.is_ok(), Timestamp::now());
                }
            }),
        }
    }
}

/// Waits until the tasks have run, and their checks have passed, for `min_healthy_time` without a break.
async fn steady(alloc: &Alloc, rules: &UpdateStrategy) {
    loop {
        let since = alloc.until(|record| running_since(record, rules)).await;
        let broken = alloc.when(|record| running_since(record, rules).is_none_or(|latest| latest > since));
        if tokio::time::timeout(rules.min_healthy_time.to_std(), broken).await.is_err() {
            return;
        }
    }
}
