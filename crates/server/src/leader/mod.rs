//! The loops that run only on the leader.
//!
//! Each is woken by changes and timers, and starts from the state alone. Any of them may be dropped at any point.

mod alarms;
mod collection;
mod evaluations;
mod heartbeats;
mod host;
mod locks;
mod maintenance;
mod periodic;
mod planning;
mod queue;
mod resealing;
mod rollouts;

use std::time::Duration;

use yurta_model::Timestamp;
use yurta_state::Change;

pub(crate) use heartbeats::Heartbeats;
pub(crate) use host::Host;
pub(crate) use locks::Leases;

use crate::Server;

/// How long a loop leaves something alone after a write about it has failed.
const RETRY_DELAY: yurta_job::Duration = yurta_job::Duration::from_secs(1);
/// Timers do not follow the wall clock when it is set or the machine sleeps, so no wait is trusted for longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Runs the loops during each of this server's reigns.
pub(crate) async fn lead_when_elected(server: Server) {
    let consensus = &server.0.consensus;
    loop {
        let reign = consensus.next_reign(|reign| reign.leader == consensus.id).await;
        // Sessions and requests outlive a reign by a little, and may have started clocks since it ended.
        forget_clocks(&server);
        tokio::select! {
            biased;
            () = consensus.end_of(reign) => {
                tracing::info!("this server's time as leader has ended");
                forget_clocks(&server);
                server.0.events.dismiss_readers();
            }
            () = lead(&server) => {}
        }
    }
}

fn forget_clocks(server: &Server) {
    server.0.heartbeats.forget();
    server.0.leases.forget();
}

async fn lead(server: &Server) {
    if let Err(error) = server.0.consensus.catch_up().await.and(server.seed_scheduler_settings().await) {
        tracing::warn!(%error, "this server could not take up the lead");
        return tokio::time::sleep(RETRY_DELAY.to_std()).await;
    }
    tracing::info!("this server leads the cluster");
    tokio::join!(
        crate::autopilot::run(server),
        crate::backup::sweep_uploads(server),
        manage_work(server),
        crate::ledger::reseal_stragglers(server),
        locks::run(server),
        crate::regions::run(server),
        resealing::run(server)
    );
}

/// The loops that look after jobs and nodes. The simulation runs these.
pub(crate) async fn manage_work(server: &dyn Host) {
    tokio::join!(
        evaluations::run(server),
        rollouts::run(server),
        maintenance::run(server),
        periodic::run(server),
        heartbeats::run(server),
        collection::run(server),
        crate::ledger::run(server)
    );
}

fn variable_of(change: &Change) -> Option<(String, String)> {
    match change {
        Change::Variable { namespace, path } => Some((namespace.clone(), path.clone())),
        _ => None,
    }
}

/// Sleeps until about `time`, or for ever if there is none. It may return early.
pub(crate) async fn sleep_until(time: Option<Timestamp>) {
    match time {
        Some(time) => tokio::time::sleep((time - crate::ambient::now()).to_std().min(LONGEST_SLEEP)).await,
        None => std::future::pending().await,
    }
}
