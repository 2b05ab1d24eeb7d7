//! Removes what has been finished for long enough.

use std::time::Duration;

use yurta_config::ServerConfig;
use yurta_state::{AclOp, Op, Retention};

use super::Host;
use crate::{Server, WriteError, ambient, off_thread};

/// With some thousands of things to a batch, this clears millions. Any more wait for the next collection.
const MOST_BATCHES: usize = 1000;
const TOKENS_TO_A_BATCH: usize = 4096;

impl Server {
    /// Removes finished jobs, evaluations, allocations and deployments, nodes that are down, and expired tokens.
    /// With `force` it does not wait for them to reach the configured ages.
    pub async fn collect_garbage(&self, force: bool) -> Result<(), WriteError> {
        collect(self, force).await
    }
}

async fn collect(server: &dyn Host, force: bool) -> Result<(), WriteError> {
    let keep = if force { Retention::default() } else { retention(server.config()) };
    for _ in 0..MOST_BATCHES {
        let state = server.snapshot();
        let found = off_thread(move || yurta_state::garbage(&state, ambient::now(), &keep)).await;
        let garbage = found.map_err(|error| WriteError::Unavailable(error.to_string()))?;
        if garbage.is_empty() || server.write(Op::Collect(garbage)).await?.changes.is_empty() {
            break;
        }
    }
    collect_tokens(server, if force { Duration::ZERO } else { server.config().acl_token_gc_threshold }).await
}

/// An expired token is kept for a while, so that its holder is told why it is refused.
async fn collect_tokens(server: &dyn Host, keep: Duration) -> Result<(), WriteError> {
    let (state, cutoff) = (server.snapshot(), ambient::now() - yurta_job::Duration::from(keep));
    let is_own = |token: &yurta_model::AclToken| !token.global || server.is_authoritative();
    let expired = state.acl().tokens.values().filter(|token| token.is_expired(cutoff) && is_own(token));
    let accessors: Vec<_> = expired.map(|token| token.accessor_id.clone()).collect();
    for batch in accessors.chunks(TOKENS_TO_A_BATCH) {
        server.write(Op::Acl(AclOp::DeleteTokens(batch.to_vec()).into())).await?;
    }
    Ok(())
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

pub(super) async fn run(server: &dyn Host) {
    loop {
        tokio::time::sleep(server.config().job_gc_interval).await;
        if let Err(error) = collect(server, false).await {
            tracing::warn!(%error, "garbage collection failed");
        }
    }
}
