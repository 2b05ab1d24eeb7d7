//! Applies committed entries to the state, and takes and installs snapshots of it.

use std::fs::File;
use std::io;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use yurta_state::State;

use super::compaction::Growth;
use super::log::Tail;
use super::{LogId, Snapshot, SnapshotMeta, StoredMembership, Types};
use crate::events::Broker;
use crate::off_thread;
use crate::storage::Snapshots;
use crate::view::View;

/// The most entries that are applied before readers see them.
const BATCH: usize = 1024;
/// Commands of up to this size are applied in about a millisecond, which is not worth another thread.
const QUICK_BYTES: usize = 64 << 10;

pub(super) struct Machine {
    /// How far the state in `view` reaches.
    pub position: SnapshotMeta,
    pub view: Arc<View>,
    pub events: Arc<Broker>,
    pub snapshots: Snapshots,
    pub tail: Tail,
    pub growth: Arc<Growth>,
}

/// Writers hear of their outcomes only after the state is published, so each reads its own write.
fn apply_batch(
    view: &View,
    events: &Broker,
    mut position: SnapshotMeta,
    batch: Vec<EntryResponder<Types>>,
) -> SnapshotMeta {
    let mut state = State::clone(&view.state());
    let mut answers = Vec::with_capacity(batch.len());
    let mut told = Vec::new();
    for (entry, responder) in batch {
        position.last_log_id = Some(entry.log_id);
        let outcome = match entry.payload {
            EntryPayload::Normal(proposal) => Some(events.apply(&mut state, proposal.command(), &mut told)),
            EntryPayload::Membership(members) => {
                position.last_membership = StoredMembership::new(Some(entry.log_id), members);
                None
            }
            EntryPayload::Blank => None,
        };
        answers.push((responder, outcome));
    }
    let applied = answers.iter().filter_map(|(_, outcome)| outcome.as_ref()?.as_ref().ok());
    if state.restored_index() == view.state().restored_index() {
        view.publish(state, applied.map(|applied| applied.changes.as_slice()));
    } else {
        view.replace(state);
        events.interrupt();
    }
    events.publish(told);
    for (responder, outcome) in answers {
        if let Some(responder) = responder {
            responder.send(outcome);
        }
    }
    position
}

fn is_quick(batch: &[EntryResponder<Types>], state: &State) -> bool {
    let cost = |(entry, _): &EntryResponder<Types>| match &entry.payload {
        EntryPayload::Normal(proposal) => proposal.cost(state),
        EntryPayload::Membership(_) | EntryPayload::Blank => Some(0),
    };
    batch.iter().map(cost).sum::<Option<usize>>().is_some_and(|bytes| bytes <= QUICK_BYTES)
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = File;
    type SnapshotBuilder = Capture;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.position.last_log_id, self.position.last_membership.clone()))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut batches = entries.ready_chunks(BATCH);
        while let Some(batch) = batches.next().await {
            let batch = batch.into_iter().collect::<io::Result<Vec<_>>>()?;
            let (view, events, position) = (self.view.clone(), self.events.clone(), self.position.clone());
            let is_quick = is_quick(&batch, &view.state());
            let apply = move || apply_batch(&view, &events, position, batch);
            self.position = if is_quick { apply() } else { off_thread(apply).await? };
            self.tail.release(self.position.last_log_id);
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Capture {
        self.growth.restart();
        Capture {
            position: self.position.clone(),
            state: self.view.state(),
            snapshots: self.snapshots.clone(),
            growth: self.growth.clone(),
        }
    }

    async fn install_snapshot(&mut self, position: &SnapshotMeta, file: File) -> io::Result<()> {
        let (snapshots, view, at) = (self.snapshots.clone(), self.view.clone(), position.clone());
        let install = move || {
            let (_, state) = snapshots.read(&file)?;
            snapshots.save(&at, &state).map(|_| view.replace(state))
        };
        off_thread(install).await??;
        self.events.interrupt();
        self.position = position.clone();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let snapshots = self.snapshots.clone();
        Ok(off_thread(move || snapshots.newest()).await??)
    }
}

/// The state at one moment, to be written out while later writes go on.
#[derive(Clone)]
pub(super) struct Capture {
    position: SnapshotMeta,
    state: Arc<State>,
    snapshots: Snapshots,
    growth: Arc<Growth>,
}

impl RaftSnapshotBuilder<Types> for Capture {
    type SnapshotData = File;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let Self { position, state, snapshots, growth } = self.clone();
        let save = move || snapshots.save(&position, &state).inspect(|_| growth.allow(snapshots.size()));
        Ok(off_thread(save).await??)
    }
}
