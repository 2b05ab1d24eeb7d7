//! What the leader's loops find around them: a server to ask, a clock, and random bits.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use futures::future::{BoxFuture, join_all};
use rand::{RngExt, SeedableRng};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use yurta_config::ServerConfig;
use yurta_model::Timestamp;
use yurta_state::{Applied, Credential, CredentialKey, Op};

use super::Random;
use crate::WriteError;
use crate::consensus::Proposal;
use crate::leader::{Heartbeats, Host, manage_work};
use crate::ledger::Answer;
use crate::view::View;

/// Time stands still while a loop runs, so one that never waits would otherwise hang the test.
const MOST_READINGS: u32 = 100_000;

struct Surroundings {
    began: (Instant, Timestamp),
    random: RefCell<Random>,
    readings: Cell<u32>,
}

tokio::task_local! {
    static SURROUNDINGS: Surroundings;
}

/// Whether the caller is a simulated leader.
pub(crate) fn is_running() -> bool {
    SURROUNDINGS.try_with(|_| ()).is_ok()
}

/// What the clock of a simulated leader shows.
pub(crate) fn now() -> Option<Timestamp> {
    let read = |Surroundings { began: (instant, time), readings, .. }: &Surroundings| {
        assert!(readings.replace(readings.get() + 1) < MOST_READINGS, "a loop spins");
        *time + yurta_job::Duration::from(instant.elapsed())
    };
    SURROUNDINGS.try_with(read).ok()
}

/// Follows from the seed for a simulated leader, and is random in any other test.
pub(crate) fn rng() -> Random {
    let seed = SURROUNDINGS.try_with(|it| it.random.borrow_mut().random());
    Random::seed_from_u64(seed.unwrap_or_else(|_| rand::random()))
}

pub(super) type Written = Result<Applied, WriteError>;

/// What a loop asks of the world.
pub(super) enum Request {
    Propose { term: u64, proposals: Vec<(Proposal, oneshot::Sender<Written>)> },
    Revoke(CredentialKey, oneshot::Sender<Answer>),
}

/// A server, for the length of one term as leader.
pub(super) struct Leader {
    pub term: u64,
    pub config: ServerConfig,
    pub view: Arc<View>,
    pub heartbeats: Heartbeats,
    pub world: mpsc::UnboundedSender<Request>,
}

impl Leader {
    /// Starts the loops, with a clock that shows `time` now.
    pub(super) fn start(self: Arc<Self>, time: Timestamp, seed: u64) -> JoinHandle<()> {
        let surroundings = Surroundings {
            began: (Instant::now(), time),
            random: Random::seed_from_u64(seed).into(),
            readings: Cell::new(0),
        };
        tokio::spawn(SURROUNDINGS.scope(surroundings, async move { manage_work(&*self).await }))
    }
}

impl Host for Leader {
    fn config(&self) -> &ServerConfig {
        &self.config
    }

    fn is_authoritative(&self) -> bool {
        true
    }

    fn view(&self) -> &Arc<View> {
        &self.view
    }

    fn heartbeats(&self) -> &Heartbeats {
        &self.heartbeats
    }

    fn propose(&self, proposals: Vec<Proposal>) -> BoxFuture<'_, Vec<Written>> {
        let (senders, answers): (Vec<_>, Vec<_>) = proposals.iter().map(|_| oneshot::channel()).unzip();
        if !proposals.is_empty() {
            let proposals = proposals.into_iter().zip(senders).collect();
            drop(self.world.send(Request::Propose { term: self.term, proposals }));
        }
        let unknown = |_| Err(WriteError::Unknown("the leader changed".into()));
        Box::pin(
            async move { join_all(answers).await.into_iter().map(|it| it.unwrap_or_else(unknown)).collect() },
        )
    }

    fn write(&self, op: Op) -> BoxFuture<'_, Written> {
        Box::pin(async move { self.propose(vec![Proposal::new(op)]).await.remove(0) })
    }

    fn revoke<'a>(&'a self, credential: &'a Credential) -> BoxFuture<'a, Answer> {
        let (sender, answer) = oneshot::channel();
        drop(self.world.send(Request::Revoke(credential.key(), sender)));
        Box::pin(async move { answer.await.unwrap_or_else(|_| Answer::Unavailable("no answer".into())) })
    }
}
