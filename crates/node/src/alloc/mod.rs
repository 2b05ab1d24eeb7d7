//! One allocation on this node.
//!
//! Its [`Record`] is the only shared state. The allocation's runner, each task's runner and operators' calls
//! change it through [`Alloc::update`], and wait for it to say what they should do.

mod disk;
mod edits;
pub(crate) mod folder;
pub(crate) mod handover;
mod health;
pub(crate) mod lifecycle;
mod record;
mod runner;
mod spec;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use yurta_driver::RunningTask;
use yurta_model::{AllocId, Timestamp};

pub(crate) use record::{Record, RestartCause, TaskRecord};
pub(crate) use runner::{erase, run};
pub(crate) use spec::{Spec, TaskSpec};

use crate::context::{Context, lock};
use crate::os::blocking;
use folder::Folder;

const DEREGISTER_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Alloc {
    pub(crate) id: AllocId,
    pub(crate) context: Arc<Context>,
    pub(crate) folder: Folder,
    /// Whether an earlier agent may have started tasks for it.
    pub(crate) inherited: bool,
    /// The tasks that are running now.
    pub(crate) running: Mutex<BTreeMap<String, Arc<dyn RunningTask>>>,
    pub(crate) offers: crate::credentials::Offers,
    record: watch::Sender<Record>,
    saved: Mutex<disk::Saved>,
    ended: CancellationToken,
}

impl Alloc {
    pub(crate) fn new(context: &Arc<Context>, record: Record, inherited: bool) -> Arc<Self> {
        let id = record.allocation.id;
        Arc::new(Self {
            id,
            context: context.clone(),
            folder: Folder::of(context, id),
            inherited,
            running: Mutex::default(),
            offers: Default::default(),
            record: watch::Sender::new(record),
            saved: Mutex::default(),
            ended: CancellationToken::new(),
        })
    }

    /// The allocation as an earlier agent left it.
    pub(crate) fn restore(context: &Arc<Context>, id: AllocId) -> io::Result<Arc<Self>> {
        let (mut record, saved) = disk::load(&context.store.folder(id))?;
        record.resume(&context.host.boot_id);
        let alloc = Self::new(context, record, true);
        *lock(&alloc.saved) = saved;
        Ok(alloc)
    }

    /// Holds up every change for as long as it is kept.
    pub(crate) fn read(&self) -> watch::Ref<'_, Record> {
        self.record.borrow()
    }

    /// Changes the record, wakes whatever waits on it, and reports if the servers would see a difference.
    pub(crate) fn update<T: Default>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let mut outcome = T::default();
        self.record.send_modify(|record| {
            let before = record.report();
            outcome = change(record);
            health::fail_if_broken(record, Timestamp::now());
            record.revision += 1;
            // Under the record's lock, so that nobody sees a change and takes it for recorded.
            if record.report() != before {
                self.context.outbox.push(self.id);
            }
        });
        outcome
    }

    /// Waits until `look` finds something in the record.
    pub(crate) async fn until<T>(&self, mut look: impl FnMut(&Record) -> Option<T>) -> T {
        let mut changes = self.record.subscribe();
        loop {
            if let Some(found) = look(&changes.borrow_and_update()) {
                return found;
            }
            // The sender is a field of `self`, and so cannot be gone.
            changes.changed().await.ok();
        }
    }

    /// Waits until `holds`.
    pub(crate) async fn when(&self, holds: impl Fn(&Record) -> bool) {
        self.until(|record| holds(record).then_some(())).await;
    }

    /// Gives the servers or Consul a moment to hear that services were withdrawn, so that a delay counts from then.
    pub(crate) async fn deregistered(&self) {
        let has_services = self.read().services.values().any(|all| !all.is_empty());
        if has_services && self.context.connection.borrow().is_some() {
            tokio::time::timeout(DEREGISTER_PATIENCE, self.context.outbox.until_recorded(self.id)).await.ok();
        }
        tokio::time::timeout(DEREGISTER_PATIENCE, crate::services::consul::deregistered(self)).await.ok();
    }

    /// Writes the record as it is now.
    pub(crate) async fn save(self: &Arc<Self>) -> io::Result<()> {
        let this = self.clone();
        blocking(move || {
            let mut saved = lock(&this.saved);
            let record = this.read().clone();
            saved.catch_up(&this.context.store.folder(this.id), &record)
        })
        .await
    }

    /// Saves, and tells whether that worked. A failure is logged.
    pub(crate) async fn try_save(self: &Arc<Self>) -> bool {
        let log =
            |error: &io::Error| tracing::error!(alloc = %self.id, "cannot save the allocation: {error}");
        self.save().await.inspect_err(log).is_ok()
    }

    /// Saves for the last time.
    pub(crate) async fn close(self: &Arc<Self>) {
        self.try_save().await;
        lock(&self.saved).closed = true;
    }

    /// Waits until every task has ended and has been cleaned up after.
    pub(crate) async fn ended(&self) {
        self.ended.cancelled().await;
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }
}
