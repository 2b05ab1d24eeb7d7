//! Who leads, as far as this server can rely on it.
//!
//! Raft goes on naming a leader that has lost its majority or died. Here such a leader counts as none, so that nodes
//! and requests look elsewhere, and so that a leader which regains its majority starts afresh.

use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::{Instant, ReadPolicy, ServerState};
use yurta_model::Index;
use yurta_rpc::Reply;

use super::{Consensus, ServerId};
use crate::lock;
use crate::peers::unavailable;

/// Raft's metrics do not change when time merely passes.
const RECHECK: Duration = Duration::from_millis(500);

/// An unbroken time under one leader. Whatever was kept in memory for one is void in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reign {
    pub leader: ServerId,
    term: u64,
    /// A restore ends a reign too.
    restored: Index,
}

impl Consensus {
    pub(crate) fn reign(&self) -> Option<Reign> {
        *self.reign.borrow()
    }

    /// When the present reign, or the time without one, began.
    pub(crate) fn reign_began(&self) -> tokio::time::Instant {
        *lock(&self.reign_began)
    }

    pub(crate) fn term(&self) -> u64 {
        self.raft.metrics().borrow_watched().current_term
    }

    /// Waits for a reign that is `wanted`, which may be the present one.
    pub(crate) async fn next_reign(&self, wanted: impl Fn(&Reign) -> bool) -> Reign {
        let mut reigns = self.reign.subscribe();
        loop {
            if let Some(reign) = (*reigns.borrow_and_update()).filter(&wanted) {
                return reign;
            }
            // This cannot fail: `self` keeps the channel open.
            drop(reigns.changed().await);
        }
    }

    /// Waits until `reign` is over.
    pub(crate) async fn end_of(&self, reign: Reign) {
        drop(self.reign.subscribe().wait_for(|now| *now != Some(reign)).await);
    }

    /// How long ago a leader last spoke to this server, or else this server started.
    pub(crate) fn since_contact(&self) -> Duration {
        lock(&self.contact).unwrap_or(self.started).elapsed()
    }

    /// Whether this server has been the only one ever since it applied its log, and so has nobody to ask.
    pub(crate) fn is_alone(&self) -> bool {
        self.began_alone.get() == Some(self.members().log_id())
    }

    /// Returns once a majority has confirmed that this server leads, and all that was committed has been applied.
    pub(crate) async fn confirm_lead(&self) -> Reply<()> {
        if self.is_alone() {
            return Ok(());
        }
        let confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
        confirmed.map(drop).map_err(|_| unavailable("a majority does not confirm it"))
    }

    /// Keeps [`Consensus::reign`] true, until Raft stops.
    pub(crate) async fn follow_reigns(&self) {
        let mut metrics = self.raft.metrics();
        loop {
            self.review_reign();
            if matches!(tokio::time::timeout(RECHECK, metrics.changed()).await, Ok(Err(_))) {
                self.reign.send_replace(None);
                return;
            }
        }
    }

    pub(crate) fn review_reign(&self) {
        self.reign.send_if_modified(|known| {
            let now = self.present_reign();
            let is_new = std::mem::replace(known, now) != now;
            if is_new {
                *lock(&self.reign_began) = tokio::time::Instant::now();
            }
            is_new
        });
    }

    fn present_reign(&self) -> Option<Reign> {
        let restored = self.view.state().restored_index();
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let leader = metrics.current_leader.filter(|_| metrics.running_state.is_ok())?;
        let heard = match metrics.state {
            ServerState::Leader if metrics.membership_config.voter_ids().eq([self.id]) => Duration::ZERO,
            ServerState::Leader => metrics.last_quorum_acked?.into_inner().elapsed(),
            _ if leader == self.id => return None,
            _ => (*lock(&self.contact))?.elapsed(),
        };
        (heard < self.timing.lost_after).then_some(Reign { leader, term: metrics.current_term, restored })
    }
}
