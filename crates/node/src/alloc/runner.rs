//! Takes an allocation from its arrival to its end.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use futures::future::join_all;
use yurta_driver::TaskId;
use yurta_model::{AllocId, Timestamp};

use super::folder::Folder;
use super::{Alloc, TaskRecord, health, lifecycle};
use crate::context::Context;
use crate::os::{blocking, folders};
use crate::task::{self, events::Event};
use crate::{attachments, connect, services, store};

/// Runs the allocation, after the `earlier` ones have ended.
pub(crate) async fn run(alloc: Arc<Alloc>, earlier: Vec<Arc<Alloc>>) {
    crate::credentials::keep_all(&alloc);
    if !alloc.read().is_finished() {
        if let Err(error) = prepare(&alloc, earlier).await {
            fail_setup(&alloc, &error);
        }
        let _sockets = connect::open_sockets(&alloc).await;
        let runners: Vec<_> = alloc.read().spec.tasks().map(|spec| task::run(alloc.clone(), spec)).collect();
        tokio::select! {
            _ = join_all(runners) => {}
            never = health::watch(&alloc) => match never {},
            never = services::run(&alloc) => match never {},
            never = services::consul::run(&alloc) => match never {},
            never = crate::contact::stop_when_cut_off(&alloc) => match never {},
            never = drain(&alloc) => match never {},
            never = keep_saved(&alloc) => match never {},
        }
    }
    alloc.context.consul.release(alloc.id);
    if let Err(error) = tear_down(&alloc).await {
        tracing::warn!(alloc = %alloc.id, "cannot clean up until the allocation is removed: {error}");
    }
    alloc.ended.cancel();
    alloc.context.garbage.notify_one();
}

/// All that comes before any task. It runs again after a restart of the agent, so each step is idempotent.
async fn prepare(alloc: &Arc<Alloc>, earlier: Vec<Arc<Alloc>>) -> io::Result<()> {
    // The record comes first: whatever is made afterwards can be found from it and removed.
    alloc.save().await?;
    let folder = alloc.folder.clone();
    blocking(move || folder.make()).await?;
    if !earlier.is_empty() || alloc.read().allocation.previous_allocation.is_some() {
        // Otherwise the first report can wait for the first task.
        alloc.context.outbox.push(alloc.id);
    }
    let under_way =
        |record: &super::Record| record.tasks.values().any(|task| task.state.started_at.is_some());
    let is_needless = |record: &super::Record| record.is_unwanted() && !super::handover::passes_on(record);
    let take_over = async {
        join_all(earlier.iter().map(|other| other.when(super::Record::is_finished))).await;
        super::handover::inherit(alloc, &earlier).await;
    };
    tokio::select! {
        biased;
        () = alloc.when(|record| is_needless(record) || under_way(record)) => {}
        () = take_over => {}
    }
    Ok(())
}

fn fail_setup(alloc: &Alloc, error: &io::Error) {
    tracing::error!(alloc = %alloc.id, "cannot prepare the allocation: {error}");
    // Tasks that an earlier agent started are worth more than a tidy folder. Each start prepares again.
    if !alloc.inherited {
        alloc.update(|record| {
            for task in record.tasks.values_mut().filter(|task| !task.is_dead()) {
                task.log(Event::SetupFailure(error.to_string()));
                task.state.failed = true;
                task.finish(Timestamp::now());
            }
        });
    }
}

/// All that comes between the decision to end the allocation and the first signal to a task.
async fn drain(alloc: &Alloc) -> Infallible {
    alloc.until(lifecycle::ending).await;
    let delay = alloc.read().spec.group().shutdown_delay.unwrap_or_default().to_std();
    let pointless = alloc
        .when(|record| record.skips_shutdown_delay() || !record.tasks.values().any(TaskRecord::is_running));
    if !delay.is_zero() {
        alloc.deregistered().await;
        tokio::time::timeout(delay, pointless).await.ok();
    }
    alloc.update(|record| record.drained = true);
    std::future::pending().await
}

async fn keep_saved(alloc: &Arc<Alloc>) -> Infallible {
    let mut changes = alloc.record.subscribe();
    loop {
        alloc.try_save().await;
        changes.changed().await.ok();
    }
}

/// All that comes after the last task. It runs again after a restart of the agent.
async fn tear_down(alloc: &Arc<Alloc>) -> io::Result<()> {
    alloc.save().await?;
    destroy_runs(&alloc.context, alloc.id).await?;
    let folder = alloc.folder.clone();
    let unmounted = blocking(move || folder.unmount()).await;
    attachments::tear_down(&alloc.context, alloc.id).await.and(unmounted)
}

/// Destroys whatever drivers still hold for an allocation. It needs no record.
async fn destroy_runs(context: &Context, id: AllocId) -> io::Result<()> {
    for driver in context.drivers.iter() {
        let folder = context.store.folder(id).join(driver.traits().name);
        for name in store::names_in(&folder)? {
            let task = TaskId { alloc: id, state_dir: folder.join(&name), name };
            if let Some(run) = driver.recover(&task).await.map_err(io::Error::other)? {
                run.destroy().await.map_err(io::Error::other)?;
            }
        }
    }
    Ok(())
}

/// Removes all that the node holds of an allocation. The record goes last, so a crash leaves nothing unowned.
pub(crate) async fn erase(context: &Context, id: AllocId) -> io::Result<()> {
    context.consul.release(id);
    destroy_runs(context, id).await?;
    attachments::tear_down(context, id).await?;
    let (folder, records) = (Folder::of(context, id), context.store.folder(id));
    blocking(move || folder.remove().and_then(|()| folders::remove(&records))).await
}
