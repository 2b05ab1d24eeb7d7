//! The thread that owns the journal. Appends that queue up behind one sync share the next.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use openraft::storage::IOFlushed;
use tokio::sync::{mpsc, oneshot};

use super::compaction::Growth;
use super::{Entry, LogId, Types};
use crate::StorageError;
use crate::storage::Journal;

const QUEUE_LENGTH: usize = 1024;
/// A sync that is quicker than this is not worth putting off: the sleep itself would take as long.
const QUICK_SYNC: Duration = Duration::from_micros(600);
/// A sync is put off for at most this long, in this many steps.
const LONGEST_LINGER: Duration = Duration::from_millis(2);
const LINGER_STEPS: u32 = 4;

enum Task {
    Append(Vec<Entry>, IOFlushed<Types>),
    Commit(Option<LogId>),
    Call(Box<dyn FnOnce(&mut Journal) + Send>),
    Close(oneshot::Sender<()>),
}

/// Hands tasks to the thread, which does them in order. So a read sees every append that was queued before it.
#[derive(Clone)]
pub(super) struct Writer(mpsc::Sender<Task>);

impl Writer {
    /// Starts the thread. It ends when it is closed, or when every handle has been dropped.
    pub(super) fn spawn(journal: Journal, growth: Arc<Growth>) -> io::Result<Self> {
        let (sender, tasks) = mpsc::channel(QUEUE_LENGTH);
        let worker =
            Worker { journal, growth, unsynced: Vec::new(), committed: None, failure: None, linger: None };
        std::thread::Builder::new().name("yurta-log".into()).spawn(move || worker.run(tasks))?;
        Ok(Self(sender))
    }

    /// Queues entries. `flushed` is told once they are durable.
    pub(super) async fn append(&self, entries: Vec<Entry>, flushed: IOFlushed<Types>) -> io::Result<()> {
        self.queue(Task::Append(entries, flushed)).await
    }

    /// Queues a new commit index.
    pub(super) async fn commit(&self, committed: Option<LogId>) -> io::Result<()> {
        self.queue(Task::Commit(committed)).await
    }

    /// Runs `work` once all earlier tasks are done.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Journal) -> Result<T, StorageError> + Send + 'static,
    ) -> io::Result<T> {
        let (sender, result) = oneshot::channel();
        self.queue(Task::Call(Box::new(move |journal| drop(sender.send(work(journal)))))).await?;
        Ok(result.await.map_err(|_| closed())??)
    }

    /// Returns once the journal is closed and the folder unlocked.
    pub(super) async fn close(&self) {
        let (sender, done) = oneshot::channel();
        drop(self.queue(Task::Close(sender)).await);
        drop(done.await);
    }

    async fn queue(&self, task: Task) -> io::Result<()> {
        self.0.send(task).await.map_err(|_| closed())
    }
}

fn closed() -> io::Error {
    io::Error::other("the log is closed")
}

struct Worker {
    journal: Journal,
    growth: Arc<Growth>,
    unsynced: Vec<IOFlushed<Types>>,
    /// A commit index that is still to be written.
    committed: Option<Option<LogId>>,
    /// After a failed write nobody knows what the disk holds, so no later write may count as done.
    failure: Option<String>,
    /// How long the next sync may wait for more to share it.
    linger: Option<Duration>,
}

impl Worker {
    fn run(mut self, mut queue: mpsc::Receiver<Task>) {
        let mut tasks = Vec::new();
        while queue.blocking_recv_many(&mut tasks, QUEUE_LENGTH) > 0 {
            self.gather(&mut queue, &mut tasks);
            for task in tasks.drain(..) {
                match task {
                    Task::Append(entries, flushed) => {
                        let size = self.attempt(|journal| journal.append(&entries));
                        self.growth.add(entries.len() as u64, size.unwrap_or_default());
                        self.unsynced.push(flushed);
                    }
                    Task::Commit(committed) => self.committed = Some(committed),
                    Task::Call(work) => {
                        self.settle();
                        work(&mut self.journal);
                    }
                    Task::Close(done) => {
                        self.settle();
                        drop(self);
                        return drop(done);
                    }
                }
            }
            self.settle();
        }
    }

    /// Writers who were answered together come back together, but not quite. On a slow disk the first of them would
    /// get a sync to itself and make the rest wait for two. So the sync waits while more keep coming.
    fn gather(&self, queue: &mut mpsc::Receiver<Task>, tasks: &mut Vec<Task>) {
        let appends = || tasks.iter().any(|task| matches!(task, Task::Append(..)));
        let Some(linger) = self.linger.filter(|_| appends()) else { return };
        for _ in 0..LINGER_STEPS {
            std::thread::sleep(linger / LINGER_STEPS);
            let had = tasks.len();
            tasks.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(QUEUE_LENGTH));
            if tasks.len() == had {
                return;
            }
        }
    }

    fn settle(&mut self) {
        if let Some(committed) = self.committed.take() {
            self.attempt(|journal| journal.set_committed(committed));
        }
        if !self.unsynced.is_empty() {
            let started = Instant::now();
            self.attempt(Journal::sync);
            // A lone writer never waits.
            let (took, is_shared) = (started.elapsed(), self.unsynced.len() > 1);
            self.linger = (is_shared && took > QUICK_SYNC).then(|| (took / 2).min(LONGEST_LINGER));
        }
        for flushed in self.unsynced.drain(..) {
            flushed
                .io_completed(self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure))));
        }
    }

    fn attempt<T>(&mut self, write: impl FnOnce(&mut Journal) -> Result<T, StorageError>) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        write(&mut self.journal).map_err(|error| self.failure = Some(error.to_string())).ok()
    }
}
