//! Removes what has been finished for long enough.

use yurta_config::ServerConfig;
use yurta_model::Timestamp;
use yurta_state::{Op, Retention};

use crate::{Server, WriteError, off_thread};

/// With some thousands of things to a batch, this clears millions. Any more wait for the next collection.
const MOST_BATCHES: usize = 1000;

impl Server {
    /// Removes finished jobs, evaluations, allocations and deployments, and nodes that are down. With `force` it
    /// does not wait for them to reach the configured ages.
    pub async fn collect_garbage(&self, force: bool) -> Result<(), WriteError> {
        let keep = if force { Retention::default() } else { retention(&self.0.config.server) };
        for _ in 0..MOST_BATCHES {
            let state = self.snapshot();
            let found = off_thread(move || yurta_state::garbage(&state, Timestamp::now(), &keep)).await;
            let garbage = found.map_err(|error| WriteError::Unavailable(error.to_string()))?;
            if garbage.is_empty() || self.write(Op::Collect(garbage)).await?.changes.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

fn retention(config: &ServerConfig) -> Retention {
    Retention {
        jobs: config.job_gc_threshold.into(),
        evals: config.eval_gc_threshold.into(),
        batch_evals: config.batch_eval_gc_threshold.into(),
        deployments: config.deployment_gc_threshold.into(),
        nodes: config.node_gc_threshold.into(),
    }
}

pub(super) async fn run(server: &Server) {
    loop {
        tokio::time::sleep(server.0.config.server.job_gc_interval).await;
        if let Err(error) = server.collect_garbage(false).await {
            tracing::warn!(%error, "garbage collection failed");
        }
    }
}
