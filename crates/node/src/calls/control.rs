//! Signals, restarts and commands that operators ask for.

use std::time::Duration;

use tokio::sync::mpsc;
use yurta_driver::ExecRequest;
use yurta_job::Hook;
use yurta_model::{ExecOutput, TaskPhase};
use yurta_rpc::{Channel, Error, Fault, FaultKind, Reply};

use super::{check_task, driver_fault, invalid, not_running, refuse, running};
use crate::alloc::{Alloc, Record, RestartCause, lifecycle};
use crate::task::events::Event;

const EXEC_QUEUE: usize = 16;
/// How long the answer to a restart waits for the new runs.
const START_PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn signal(alloc: &Alloc, task: Option<&str>, signal: &str) -> Reply<()> {
    let signal = if signal.is_empty() { "SIGKILL".to_owned() } else { signal.to_uppercase() };
    if yurta_driver::signal_number(&signal).is_none() {
        return Err(invalid(format!("{signal:?} is not a signal: name one such as SIGHUP")));
    }
    let runs = running(alloc, task)?;
    let mut outcome = if runs.is_empty() { Err(not_running(task)) } else { Ok(()) };
    for (name, run) in runs {
        alloc.update(|record| record.tasks.get_mut(&name).map(|it| it.log(Event::Signaling(signal.clone()))));
        outcome = outcome.and(run.signal(&signal).await.map_err(driver_fault));
    }
    outcome
}

/// Returns once the tasks run again, or are held up by a slow start or by each other.
pub(super) async fn restart(alloc: &Alloc, task: Option<&str>, all_tasks: bool) -> Reply<()> {
    task.map_or(Ok(()), |name| check_task(alloc, name))?;
    if !alloc.update(|record| request_restart(record, task, all_tasks && task.is_none())) {
        let is_ending = lifecycle::ending(&alloc.read()).is_some();
        return Err(if is_ending {
            invalid("the allocation is stopping or has stopped")
        } else {
            not_running(task)
        });
    }
    alloc.when(|record| record.tasks.values().all(|task| !task.restart_requested)).await;
    let is_starting = |record: &Record| {
        record.each_task().any(|(task, it)| {
            it.state.state == TaskPhase::Pending
                && it.not_before.is_none()
                && lifecycle::order(record, task) == lifecycle::Order::Run
        })
    };
    tokio::time::timeout(START_PATIENCE, alloc.when(|record| !is_starting(record))).await.ok();
    Ok(())
}

/// Tells whether any task will restart. `from_the_top` takes every task through the lifecycle again.
fn request_restart(record: &mut Record, only: Option<&str>, from_the_top: bool) -> bool {
    if lifecycle::ending(record).is_some() {
        return false;
    }
    let (spec, mut any) = (record.spec.clone(), false);
    for task in spec.tasks().filter(|task| only.is_none_or(|name| name == task.name)) {
        let Some(it) = record.tasks.get_mut(&task.name) else { continue };
        if task.hook() == Some(Hook::Poststop) || !(from_the_top || it.is_running()) {
            continue;
        }
        it.log(Event::RestartSignaled("User requested task to restart".to_owned()));
        it.request_restart(RestartCause::Asked);
        (it.not_before, any) = (None, true);
        it.has_started &= !from_the_top;
        if it.is_dead() {
            (it.state.state, it.state.finished_at) = (TaskPhase::Pending, None);
            it.state.restarts = it.state.restarts.saturating_add(1);
        }
    }
    any
}

pub(super) async fn exec(
    alloc: &Alloc,
    task: &str,
    command: Vec<String>,
    tty: bool,
    channel: Channel,
) -> Result<(), Error> {
    if alloc.context.config.disable_remote_exec {
        let message = "running commands is turned off on this node, by client.disable_remote_exec";
        return refuse(channel, Fault::new(FaultKind::Forbidden, message)).await;
    }
    let run = match running(alloc, Some(task))
        .and_then(|mut runs| runs.pop().ok_or_else(|| not_running(Some(task))))
    {
        Ok((_, run)) => run,
        Err(fault) => return refuse(channel, fault).await,
    };
    // Arguments may hold secrets.
    tracing::info!(alloc = %alloc.id, task, program = command.first(), "running a command in a task");
    let (mut reader, mut writer) = channel.split();
    writer.send(&Reply::Ok(())).await?;
    let ((input, inputs), (outputs, mut output)) = (mpsc::channel(EXEC_QUEUE), mpsc::channel(EXEC_QUEUE));
    let command = tokio::spawn(async move { run.exec(ExecRequest { command, tty }, inputs, outputs).await });
    let feed = async {
        while let Some(message) = reader.receive().await? {
            // A command need not read its input.
            input.send(message).await.ok();
        }
        Err(Error::Closed)
    };
    let relay = async {
        while let Some(message) = output.recv().await {
            writer.send(&Reply::Ok(message)).await?;
        }
        match command.await {
            Ok(Err(error)) => writer.send(&Reply::<ExecOutput>::Err(driver_fault(error))).await,
            _ => Ok(()),
        }
    };
    tokio::select! { left = feed => left, done = relay => done }
}
