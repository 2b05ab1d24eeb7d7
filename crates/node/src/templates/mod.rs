//! Renders a task's templates, and renders them again when their data changes.
//!
//! `renderer` turns answers into files, `feeds` keeps the answers current, and `session` decides when to render
//! and when to tell the task. What each template last gave is on disk, with whether the task has been told, so a
//! change is acted on whether it came from data, from an edit, or while no agent ran.

mod consul;
mod error;
mod feeds;
mod files;
mod lease;
mod local;
mod memory;
mod modes;
mod renderer;
mod secrets;
mod session;
mod timing;
mod vault;
mod watches;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use yurta_driver::RunningTask;
use yurta_model::TaskEvent;

pub(crate) use error::Error;
pub(crate) use files::Files;
pub(crate) use secrets::SECRET_PREFIX;
pub(crate) use watches::Watches;

use crate::alloc::TaskSpec;
use crate::task::Handle;
use crate::task::events::Event;
use feeds::Feeds;
use renderer::Renderer;
use session::Session;

pub(crate) type Env = BTreeMap<String, String>;

/// What the task's runner must do, and the event that says why.
pub(crate) enum Demand {
    /// It spends no restart attempt.
    Restart(TaskEvent),
    /// The task ends for good.
    Fail(TaskEvent),
    /// A template cannot be rendered.
    Unrenderable(Error),
}

impl Demand {
    pub(crate) fn restart(reason: &str) -> Self {
        Self::Restart(Event::RestartSignaled(reason.to_owned()).into())
    }
}

impl From<Error> for Demand {
    fn from(error: Error) -> Self {
        Self::Unrenderable(error)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Running,
}

/// One task's templates. Their watches last from one run to the next, so that a restart needs no server.
/// Every future may be dropped at any point.
pub(crate) struct Templates {
    task: Handle,
    renderer: Arc<Mutex<Option<Renderer>>>,
    feeds: tokio::sync::Mutex<Feeds>,
    is_released: AtomicBool,
    /// The values of its `secret` blocks, once they have been read.
    secrets: Mutex<Option<Env>>,
}

impl Templates {
    pub(crate) fn new(task: Handle) -> Self {
        Self {
            task,
            renderer: Arc::default(),
            feeds: tokio::sync::Mutex::default(),
            is_released: false.into(),
            secrets: Mutex::default(),
        }
    }

    /// Writes every file before a start, waiting for data, and gives the variables of `env = true`.
    pub(crate) async fn render(&self, spec: &TaskSpec, env: &Env) -> Result<Env, Error> {
        if spec.templates.is_empty() {
            self.release().await;
            return Ok(Env::new());
        }
        Session::open(self, spec, env, Phase::Starting).await?.prepare().await
    }

    /// Keeps the files of a running task current, until a change needs its runner.
    pub(crate) async fn follow(&self, spec: &TaskSpec, env: &Env, run: &dyn RunningTask) -> Demand {
        if spec.templates.is_empty() {
            return std::future::pending().await;
        }
        let Err(demand) =
            async { Session::open(self, spec, env, Phase::Running).await?.follow(run).await }.await;
        demand
    }

    /// Carries an edit to a running task: renders again, and applies each mode once where the result differs.
    pub(crate) async fn reload(
        &self,
        spec: &TaskSpec,
        env: &Env,
        run: &dyn RunningTask,
    ) -> Result<(), Demand> {
        Session::open(self, spec, env, Phase::Running).await?.reload(run).await
    }

    /// Ends the watches of a task that has ended, or whose folder was emptied. Its next start renders afresh.
    pub(crate) async fn release(&self) {
        self.is_released.store(true, Ordering::Relaxed);
        *self.feeds.lock().await = Feeds::default();
    }
}
