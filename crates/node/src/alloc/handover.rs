//! Passes a `sticky` or `migrate` disk from an allocation to its replacement.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::mpsc;
use yurta_job::{Duration, TaskGroup};
use yurta_model::{AllocId, ClientStatus, Timestamp};
use yurta_rpc::{Channel, DiskFrame, Fault, FaultKind, Reply, ServerCall};

use super::{Alloc, Record};
use crate::backoff::Backoff;
use crate::os::{blocking, folders, tree};
use crate::task::events::told;

/// Where data from another node lies until all of it has come.
const INCOMING: &str = ".incoming";
const FRAMES_IN_FLIGHT: usize = 8;
/// With the waits between them, about half a minute.
const ATTEMPTS: usize = 14;
/// How long the node's own garbage collection leaves a disk for a replacement to take.
const KEPT_FOR: Duration = Duration::from_secs(3600);

fn is_sticky(group: &TaskGroup) -> bool {
    group.ephemeral_disk.sticky || group.ephemeral_disk.migrate
}

/// The folders that outlast an allocation.
fn kept(record: &Record) -> Vec<PathBuf> {
    record.tasks.keys().map(|task| Path::new(task).join("local")).chain(["alloc/data".into()]).collect()
}

/// Whether a replacement may still come for the disk of an allocation that has ended.
pub(crate) fn is_promised(record: &Record, now: Timestamp) -> bool {
    let alloc = &record.allocation;
    let is_replaced = alloc.next_allocation.is_some()
        || alloc.desired_transition.migrate == Some(true)
        || (!alloc.is_stopping() && record.report().client_status == ClientStatus::Failed);
    let ended = record.tasks.values().filter_map(|task| task.state.finished_at).max().unwrap_or_default();
    is_sticky(record.spec.group()) && is_replaced && !record.discarded && now < ended + KEPT_FOR
}

/// Whether an allocation that was replaced before it began must still get the disk, so as to pass it on.
pub(super) fn passes_on(record: &Record) -> bool {
    let is_given_up = record.discarded || record.evicted || record.allocation.client_status.is_terminal();
    is_sticky(record.spec.group()) && record.allocation.next_allocation.is_some() && !is_given_up
}

/// Waits for the end of the allocation that `alloc` replaces, and takes its data. If that fails the tasks start
/// with an empty disk, and an event says why.
pub(super) async fn inherit(alloc: &Arc<Alloc>, earlier: &[Arc<Alloc>]) {
    let (previous, migrates) = {
        let record = alloc.read();
        let (group, is_new) = (record.spec.group(), record.attached_at.is_none());
        (
            record.allocation.previous_allocation.filter(|_| is_new && is_sticky(group)),
            group.ephemeral_disk.migrate,
        )
    };
    let Some(previous) = previous else { return };
    let outcome = match earlier.iter().find(|other| other.id == previous) {
        Some(other) => {
            other.ended().await;
            adopt(alloc, other.folder.path().to_owned()).await.map_err(|error| error.to_string())
        }
        None => match fetch(alloc).await {
            Ok(()) if !migrates => Err("it is not on this node, and the disk does not `migrate`".to_owned()),
            other => other.map_err(|fault| fault.message),
        },
    };
    log(alloc, previous, outcome);
}

fn log(alloc: &Alloc, previous: AllocId, outcome: Result<(), String>) {
    let event = match outcome {
        Ok(()) => told("Disk Migrated", "message", &format!("Took over the data of allocation {previous}")),
        Err(why) => {
            tracing::warn!(alloc = %alloc.id, %previous, "starting without the earlier allocation's data: {why}");
            told(
                "Disk Not Migrated",
                "message",
                &format!("Starting without the data of allocation {previous}: {why}"),
            )
        }
    };
    alloc.update(|record| record.tasks.values_mut().for_each(|task| task.log(event.clone())));
}

async fn adopt(alloc: &Alloc, from: PathBuf) -> io::Result<()> {
    let (folder, paths) = (alloc.folder.clone(), kept(&alloc.read()));
    let tasks: Vec<_> = alloc.read().tasks.keys().cloned().collect();
    blocking(move || {
        tasks.iter().try_for_each(|task| folder.make_top(task))?;
        paths.iter().try_for_each(|path| tree::transplant(&from, folder.path(), path))
    })
    .await
}

async fn fetch(alloc: &Alloc) -> Reply<()> {
    let (incoming, mut backoff) = (alloc.folder.path().join(INCOMING), Backoff::new());
    let mut outcome = download(alloc, incoming.clone()).await;
    for _ in 1..ATTEMPTS {
        if !outcome.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unavailable) {
            break;
        }
        backoff.wait().await;
        outcome = download(alloc, incoming.clone()).await;
    }
    if outcome.is_ok() {
        outcome = adopt(alloc, incoming.clone()).await.map_err(internal);
    }
    outcome.and(blocking(move || folders::remove(&incoming)).await.map_err(internal))
}

async fn download(alloc: &Alloc, into: PathBuf) -> Reply<()> {
    let mut connections = alloc.context.connection.subscribe();
    let open = connections.wait_for(|it| it.as_ref().is_some_and(|connection| !connection.is_closed())).await;
    let connection = open.ok().and_then(|it| it.clone()).ok_or(yurta_rpc::Error::Closed)?;
    let mut channel = connection.open(&ServerCall::Inherit(alloc.id)).await?;
    // The first frame comes when the earlier allocation has ended, and no thread is held until then.
    let mut frame = channel.reply::<DiskFrame>().await?;
    let (frames, mut arriving) = mpsc::channel(FRAMES_IN_FLIGHT);
    let receive = async move {
        loop {
            let is_last = frame == DiskFrame::End;
            if frames.send(frame).await.is_err() || is_last {
                return Reply::Ok(());
            }
            frame = channel.reply().await?;
        }
    };
    let write = blocking(move || {
        folders::remove(&into)?;
        folders::make(&into, 0o700)?;
        tree::import(&into, std::iter::from_fn(|| arriving.blocking_recv()))
    });
    let (received, written) = tokio::join!(receive, write);
    received.and(written.map_err(internal))
}

/// Sends the disk of an allocation, once it has ended.
pub(crate) async fn send(alloc: &Alloc, mut channel: Channel) -> Result<(), yurta_rpc::Error> {
    alloc.ended().await;
    let (root, paths) = (alloc.folder.path().to_owned(), kept(&alloc.read()));
    let (frames, mut leaving) = mpsc::channel(FRAMES_IN_FLIGHT);
    tokio::task::spawn_blocking(move || {
        let mut send = |frame| frames.blocking_send(Ok(frame)).map_err(|_| io::ErrorKind::BrokenPipe.into());
        if let Err(error) = tree::export(&root, &paths, &mut send) {
            frames.blocking_send(Err(internal(error))).ok();
        }
    });
    while let Some(frame) = leaving.recv().await {
        channel.send(&frame).await?;
    }
    Ok(())
}

fn internal(error: io::Error) -> Fault {
    Fault::new(FaultKind::Internal, error.to_string())
}
