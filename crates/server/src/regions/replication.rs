//! Keeps a region's copies of the shared objects in step with the authoritative region.

use std::convert::Infallible;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use yurta_model::{Index, Secret};
use yurta_rpc::{Channel, Error, Reply};
use yurta_state::{Delta, Op, RegionOp, Replica};

use super::{RegionCall, fault_of, rehearse};
use crate::peers::{PeerCall, internal, unavailable};
use crate::{Server, Topic, off_thread};

/// An update is sent this often even if it is empty, so that a silent stream is known to be dead.
const PULSE: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(40);
/// The least time between two updates, so that a burst of writes costs few comparisons.
const PACE: Duration = Duration::from_millis(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const CATCH_UP_WAIT: Duration = Duration::from_secs(4);

/// What has changed since the stream's last update. The first has everything.
#[derive(Serialize, Deserialize)]
struct Update {
    as_of: Index,
    delta: Delta,
}

/// The index of the authoritative region that the copies are up to, or 0 while no stream runs.
#[derive(Default)]
pub(crate) struct Upstream(watch::Sender<Index>);

impl Server {
    /// Waits a few seconds at most for the copies to show the authoritative region's write at `index`, and says
    /// whether they do. Only the leader knows.
    pub async fn await_replication(&self, index: Index) -> bool {
        let mut upstream = self.0.upstream.0.subscribe();
        self.is_authoritative()
            || timeout(CATCH_UP_WAIT, upstream.wait_for(|as_of| *as_of >= index))
                .await
                .is_ok_and(|it| it.is_ok())
    }

    /// Whether the copies are being kept in step.
    pub fn is_replicating(&self) -> bool {
        *self.0.upstream.0.borrow() > 0
    }
}

/// The authoritative region's side. The token is judged again before each update.
pub(super) async fn feed(server: &Server, token: &Secret, channel: &mut Channel) -> Result<(), Error> {
    let mut watch = server.watch([Topic::Acl, Topic::Namespaces, Topic::NodePools]);
    let mut sent = Replica::default();
    loop {
        let state = server.snapshot();
        if let Err(fault) = server.check_follower(token) {
            return channel.send(&Reply::<Update>::Err(fault)).await;
        }
        let compare = move || {
            let latest = Replica::of(&state);
            (Update { as_of: state.index(), delta: sent.towards(&latest) }, latest)
        };
        let (update, latest) = off_thread(compare).await?;
        sent = latest;
        channel.send(&Reply::Ok(update)).await?;
        sleep(PACE).await;
        drop(timeout(PULSE, watch.changed()).await);
    }
}

/// The side of every other region's leader.
pub(super) async fn follow(server: &Server) {
    if server.is_authoritative() {
        return;
    }
    let (mut pause, mut logged) = (FIRST_PAUSE, None);
    loop {
        server.0.upstream.0.send_replace(0);
        let Err(fault) = copy(server).await;
        if server.is_replicating() {
            (pause, logged) = (FIRST_PAUSE, None);
        }
        if logged.as_ref() != Some(&fault) {
            tracing::warn!("cannot replicate from the authoritative region, trying again: {fault}");
            logged = Some(fault);
        }
        server.0.upstream.0.send_replace(0);
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn copy(server: &Server) -> Reply<Infallible> {
    let authority = server.0.config.authoritative_region();
    let mut channel = server.reach_region(authority, &PeerCall::Region).await?;
    channel.send(&RegionCall::Replicate { token: server.replication_token() }).await?;
    let mut wanted = Replica::default();
    loop {
        let update = timeout(SILENCE, channel.reply::<Update>()).await;
        let Update { as_of, delta } = update.map_err(|_| unavailable("it has fallen silent"))??;
        let state = server.snapshot();
        // Comparing with the state, and not passing the update on, also takes up a deletion that had to wait.
        let compare = move || {
            wanted.take_in(delta);
            let op = Op::Regions(RegionOp::Replicate(Replica::of(&state).towards(&wanted)).into());
            let is_due = rehearse(&state, op.clone()).is_ok_and(|(_, applied)| !applied.changes.is_empty());
            (is_due.then_some(op), wanted)
        };
        let (op, latest) = off_thread(compare).await.map_err(internal)?;
        wanted = latest;
        if let Some(op) = op {
            server.write(op).await.map_err(fault_of)?;
        }
        if server.0.upstream.0.send_replace(as_of) == 0 {
            tracing::info!(from = authority, "replicating from the authoritative region");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_send_is_read_whole() {
        yurta_testkit::samples::read_as_message_pack::<super::super::RegionCall>("region-call");
        yurta_testkit::samples::read_as_message_pack::<Reply<Update>>("reply-replication");
        yurta_testkit::samples::read_as_message_pack::<Reply<yurta_state::Report>>("reply-report");
    }
}
