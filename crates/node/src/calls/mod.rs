//! Answers what servers ask of the node.

mod control;
mod files;
mod logs;
mod meter;
mod stats;

use std::sync::Arc;

use serde::Serialize;
use yurta_driver::{DriverError, RunningTask};
use yurta_model::AllocId;
use yurta_rpc::{AllocCall, Channel, Error, Fault, FaultKind, NodeCall, Reply};

pub use self::meter::Meter;
use crate::alloc::Alloc;
use crate::allocations::Allocations;
use crate::context::lock;
use crate::garbage;

pub(crate) async fn serve(allocations: Arc<Allocations>, channel: Channel) {
    if let Err(error) = dispatch(&allocations, channel).await {
        tracing::debug!("a caller left before its answer was complete: {error}");
    }
}

async fn dispatch(allocations: &Allocations, mut channel: Channel) -> Result<(), Error> {
    let call = match channel.receive().await {
        Err(Error::Decode(_)) => {
            return refuse(channel, invalid("this node does not know the request: upgrade it")).await;
        }
        other => other?.ok_or(Error::Closed)?,
    };
    match call {
        NodeCall::HostStats => answer(channel, stats::host(allocations.context.clone()).await).await,
        NodeCall::Collect => answer(channel, collect_all(allocations).await).await,
        NodeCall::Meta(changes) => {
            let context = allocations.context.clone();
            let applied = crate::os::blocking(move || context.meta.apply(&changes, &context.node)).await;
            answer(channel, applied.map_err(internal)).await
        }
        NodeCall::Log(query) => match allocations.context.log.get() {
            Some(serve) => {
                serve(query, channel).await;
                Ok(())
            }
            None => refuse(channel, Fault::new(FaultKind::Unavailable, "the agent is still starting")).await,
        },
        NodeCall::Alloc(id, call) => match allocations.get(id) {
            Some(alloc) => dispatch_alloc(allocations, &alloc, call, channel).await,
            None => refuse(channel, unknown(id)).await,
        },
    }
}

async fn dispatch_alloc(
    all: &Allocations,
    alloc: &Arc<Alloc>,
    call: AllocCall,
    channel: Channel,
) -> Result<(), Error> {
    match call {
        AllocCall::Stats { task } => answer(channel, stats::alloc(alloc, task.as_deref()).await).await,
        AllocCall::Collect => answer(channel, collect(all, alloc).await).await,
        AllocCall::Signal { task, signal } => {
            answer(channel, control::signal(alloc, task.as_deref(), &signal).await).await
        }
        AllocCall::Restart { task, all_tasks } => {
            answer(channel, control::restart(alloc, task.as_deref(), all_tasks).await).await
        }
        AllocCall::Disk => crate::alloc::handover::send(alloc, channel).await,
        AllocCall::Checks => {
            let checks = {
                let record = alloc.read();
                [&record.checks[..], &record.consul.checks].concat()
            };
            answer(channel, Ok(checks)).await
        }
        AllocCall::List { path } => answer(channel, files::list(alloc, path).await).await,
        AllocCall::Stat { path } => answer(channel, files::stat(alloc, path).await).await,
        AllocCall::Read { path, range } => files::read(alloc, path, range, channel).await,
        AllocCall::Logs { task, kind, range } => logs::read(alloc, task, kind, range, channel).await,
        AllocCall::Exec { task, command, tty } => control::exec(alloc, &task, command, tty, channel).await,
    }
}

async fn collect_all(allocations: &Allocations) -> Reply<()> {
    let mut outcome = Ok(());
    for alloc in garbage::candidates(allocations) {
        outcome = outcome.and(allocations.collect(&alloc).await);
    }
    outcome.map_err(internal)
}

async fn collect(allocations: &Allocations, alloc: &Arc<Alloc>) -> Reply<()> {
    if !alloc.read().is_finished() {
        return Err(invalid(format!("allocation {} has not finished: stop it first", alloc.id)));
    }
    allocations.context.outbox.until_recorded(alloc.id).await;
    allocations.collect(alloc).await.map_err(internal)
}

async fn answer<T: Serialize>(mut channel: Channel, reply: Reply<T>) -> Result<(), Error> {
    channel.send(&reply).await
}

async fn refuse(channel: Channel, fault: Fault) -> Result<(), Error> {
    answer::<()>(channel, Err(fault)).await
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Invalid, message)
}

fn internal(error: impl ToString) -> Fault {
    Fault::new(FaultKind::Internal, error.to_string())
}

fn unknown(id: AllocId) -> Fault {
    Fault::new(
        FaultKind::NotFound,
        format!("allocation {id} is not on its node: it has been collected, or has yet to arrive"),
    )
}

fn driver_fault(error: DriverError) -> Fault {
    let kind = if error.is_retryable() { FaultKind::Unavailable } else { FaultKind::Invalid };
    Fault::new(kind, error.to_string())
}

fn check_task(alloc: &Alloc, name: &str) -> Reply<()> {
    let record = alloc.read();
    if record.tasks.contains_key(name) {
        return Ok(());
    }
    Err(invalid(format!("the allocation has no task {name:?}: choose from {:?}", record.tasks.keys())))
}

fn not_running(task: Option<&str>) -> Fault {
    invalid(task.map_or("none of the allocation's tasks is running".to_owned(), |name| {
        format!("task {name:?} is not running")
    }))
}

/// The running tasks, or only the one that is named.
fn running(alloc: &Alloc, task: Option<&str>) -> Reply<Vec<(String, Arc<dyn RunningTask>)>> {
    task.map_or(Ok(()), |name| check_task(alloc, name))?;
    let all = lock(&alloc.running).clone();
    Ok(all.into_iter().filter(|(name, _)| task.is_none_or(|task| task == name)).collect())
}
