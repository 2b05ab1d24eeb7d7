//! Work that goes on beside the caller.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{DriverError, Exit};

/// How long a killed task may take to end. One that waits for a dead disk never does.
const KILL_PATIENCE: Duration = Duration::from_secs(60);

/// Runs `work` on a thread that may block.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, DriverError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| DriverError::Unavailable(error.to_string()))
}

/// The end of a task, watched for whether or not anybody waits.
pub(crate) struct Ending {
    exit: watch::Receiver<Option<Exit>>,
    _watcher: AbortOnDropHandle<()>,
}

impl Ending {
    pub(crate) fn of(watcher: impl Future<Output = Exit> + Send + 'static) -> Self {
        let (tell, exit) = watch::channel(None);
        let watcher = tokio::spawn(async move { drop(tell.send_replace(Some(watcher.await))) });
        Self { exit, _watcher: AbortOnDropHandle::new(watcher) }
    }

    pub(crate) async fn wait(&self) -> Exit {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| exit.clone());
        match exit {
            Some(exit) => exit,
            // The runtime is shutting down, which says nothing about the task.
            None => std::future::pending().await,
        }
    }

    pub(crate) async fn wait_after_kill(&self) -> Result<(), DriverError> {
        let ended = tokio::time::timeout(KILL_PATIENCE, self.wait()).await;
        ended.map(drop).map_err(|_| DriverError::Unavailable("the task was killed but has not ended".into()))
    }

    pub(crate) fn check_running(&self) -> Result<(), DriverError> {
        if self.exit.borrow().is_some() { Err(DriverError::NotRunning) } else { Ok(()) }
    }
}
