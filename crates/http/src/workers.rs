//! Keeps long computations off the threads that serve connections.

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::error::{ApiError, Result};

/// Two bounded pools, so that a flood of job files does not hold up reads, nor the reverse.
pub(crate) struct Workers {
    input: Arc<Semaphore>,
    lists: Arc<Semaphore>,
}

impl Workers {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // Each parse may use the whole memory budget of an evaluation, which is what limits their number.
        Self { input: Semaphore::new(cores.clamp(2, 8)).into(), lists: Semaphore::new(cores * 2).into() }
    }

    /// Runs work whose cost is set by the request: decoding, parsing, validating and planning.
    pub(crate) async fn for_input<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        run(&self.input, work).await
    }

    /// As [`for_input`](Self::for_input), unless the work `is_quick`: done sooner than it could be handed over.
    pub(crate) async fn unless_quick<T: Send + 'static>(
        &self,
        is_quick: bool,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if is_quick { work() } else { self.for_input(work).await }
    }

    /// Runs work whose cost is set by the size of the cluster.
    pub(crate) async fn for_list<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        run(&self.lists, work).await
    }
}

async fn run<T: Send + 'static>(
    pool: &Arc<Semaphore>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    // The permit goes with the work, which carries on if the caller hangs up.
    let permit = Arc::clone(pool).acquire_owned().await.map_err(ApiError::internal)?;
    let done = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    done.await.map_err(ApiError::internal)?
}
