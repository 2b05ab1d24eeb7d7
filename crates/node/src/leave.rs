//! The drain that a node asks for before its agent stops.

use std::time::Duration;

use yurta_model::DrainSpec;
use yurta_rpc::{FaultKind, Reply, ServerCall};

use crate::backoff::Backoff;
use crate::context::Context;

/// An agent that is asked to stop waits no longer than this for a server to come back.
const CONNECTION_WAIT: Duration = Duration::from_secs(15);

/// Carries out `drain_on_shutdown`, if it is configured.
pub(crate) async fn drain(context: &Context) {
    let Some(config) = &context.config.drain_on_shutdown else { return };
    let deadline = if config.force { DrainSpec::FORCE } else { config.deadline.into() };
    let spec = DrainSpec { deadline, ignore_system_jobs: config.ignore_system_jobs };
    tracing::info!("draining this node before stopping; another signal stops the agent at once");
    let (mut connections, mut backoff) = (context.connection.subscribe(), Backoff::new());
    loop {
        let open = connections.wait_for(|it| it.as_ref().is_some_and(|connection| !connection.is_closed()));
        let found = tokio::time::timeout(CONNECTION_WAIT, open).await.ok().and_then(|it| it.ok()?.clone());
        let Some(connection) = found else {
            return tracing::warn!("cannot drain this node, since no server answers: its tasks keep running");
        };
        let outcome: Reply<()> =
            async { connection.open(&ServerCall::DrainSelf(spec)).await?.reply().await }.await;
        match outcome {
            Ok(()) => return tracing::info!("this node is drained"),
            Err(fault) if fault.kind == FaultKind::Unavailable => backoff.wait().await,
            Err(fault) => {
                return tracing::warn!("cannot drain this node, so its tasks keep running: {fault}");
            }
        }
    }
}
