//! The node's one connection to a server.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, timeout, timeout_at};
use yurta_rpc::{ChannelReader, ChannelWriter, Dial, Fault, FromNode, Hello, Incoming, ServerCall, ToNode};

use crate::allocations::Allocations;
use crate::backoff::Backoff;
use crate::calls;

const WELCOME_TIMEOUT: Duration = Duration::from_secs(30);
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(50);
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(3600);
/// A server that is this late with its answer to a heartbeat is given up, in time to reach another before the
/// node counts as down.
const GRACE: Duration = Duration::from_secs(5);
/// A session that lasted this long shows that whatever was wrong before is over.
const STEADY: Duration = Duration::from_secs(5);

/// Why a session ended, or never began.
#[derive(Debug, thiserror::Error)]
enum Ended {
    #[error(transparent)]
    Connection(#[from] yurta_rpc::Error),
    #[error("the server refused this node: {0}")]
    Refused(Fault),
    #[error("the server has been silent for {0:?}")]
    Silent(Duration),
    #[error("the server did not begin with a welcome")]
    OutOfOrder,
}

pub(crate) struct Session {
    pub(crate) allocations: Arc<Allocations>,
    pub(crate) dial: Arc<dyn Dial>,
}

impl Session {
    /// Stays connected for as long as the node runs. Tasks never depend on it.
    pub(crate) async fn maintain(self) {
        let (mut backoff, mut logged) = (Backoff::new(), String::new());
        loop {
            let began = Instant::now();
            let Err(ended) = self.attend().await;
            let was_registered =
                self.allocations.context.connection.send_if_modified(|current| current.take().is_some());
            if was_registered && began.elapsed() >= STEADY {
                backoff = Backoff::new();
            }
            let reason = ended.to_string();
            if was_registered || reason != logged {
                tracing::warn!("no connection to a server, trying again: {reason}");
                logged = reason;
            }
            backoff.wait().await;
        }
    }

    async fn attend(&self) -> Result<Infallible, Ended> {
        let context = &self.allocations.context;
        let (connection, incoming) = self.dial.dial().await?;
        let mut fingerprints = context.node.subscribe();
        let hello = Hello {
            node: fingerprints.borrow_and_update().clone(),
            region: context.region.clone(),
            secret: context.store.identity.secret.clone(),
        };
        let call = ServerCall::Session(Box::new(hello));
        let opened = timeout(WELCOME_TIMEOUT, connection.open(&call)).await;
        let (mut reader, writer) = opened.map_err(|_| Ended::Silent(WELCOME_TIMEOUT))??.split();
        let ToNode::Welcome { heartbeat_interval } =
            receive(&mut reader, Instant::now(), WELCOME_TIMEOUT).await?
        else {
            return Err(Ended::OutOfOrder);
        };
        tracing::info!(node = %context.store.identity.id, "registered with a server");
        // The servers may have called a running allocation lost or unknown while the node was away.
        let unfinished = self.allocations.all().into_iter().filter(|alloc| !alloc.read().is_finished());
        context.outbox.restart(unfinished.map(|alloc| alloc.id).collect::<Vec<_>>());
        context.connection.send_replace(Some(connection));
        let interval = heartbeat_interval.to_std().clamp(SHORTEST_HEARTBEAT, LONGEST_HEARTBEAT);
        context.contact.begin(interval);
        tokio::select! {
            biased;
            ended = self.listen(reader, interval + GRACE) => ended,
            ended = self.speak(writer, interval, fingerprints) => ended,
            ended = self.answer(incoming) => ended,
        }
    }

    async fn listen(&self, mut reader: ChannelReader, patience: Duration) -> Result<Infallible, Ended> {
        let context = &self.allocations.context;
        // The leader counts from what it last heard, and only the answer to a heartbeat shows when that was.
        let mut answered = Instant::now();
        loop {
            match receive(&mut reader, answered, patience).await.inspect(|_| context.contact.heard())? {
                ToNode::Assignments(assignments) => self.allocations.assign(assignments),
                ToNode::Recorded { sequence } => context.outbox.record(sequence),
                ToNode::Heartbeat => answered = Instant::now(),
                ToNode::Welcome { .. } | ToNode::Refused(_) => {}
            }
        }
    }

    async fn speak(
        &self,
        mut writer: ChannelWriter,
        interval: Duration,
        mut fingerprints: watch::Receiver<yurta_model::Node>,
    ) -> Result<Infallible, Ended> {
        let mut heartbeats = tokio::time::interval_at(Instant::now() + interval, interval);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let message = tokio::select! {
                _ = heartbeats.tick() => FromNode::Heartbeat,
                Ok(()) = fingerprints.changed() => {
                    FromNode::Fingerprint(Box::new(fingerprints.borrow_and_update().clone()))
                }
                (sequence, ids) = self.allocations.context.outbox.next() => {
                    let allocs = ids.into_iter().filter_map(|id| self.allocations.get(id));
                    FromNode::Reports { sequence, reports: allocs.map(|alloc| alloc.read().report()).collect() }
                }
            };
            writer.send(&message).await?;
        }
    }

    async fn answer(&self, mut incoming: Incoming) -> Result<Infallible, Ended> {
        while let Some(channel) = incoming.accept().await {
            self.allocations.context.workers.spawn(calls::serve(self.allocations.clone(), channel));
        }
        Err(yurta_rpc::Error::Closed.into())
    }
}

async fn receive(reader: &mut ChannelReader, since: Instant, patience: Duration) -> Result<ToNode, Ended> {
    match timeout_at(since + patience, reader.receive()).await.map_err(|_| Ended::Silent(patience))?? {
        Some(ToNode::Refused(fault)) => Err(Ended::Refused(fault)),
        Some(message) => Ok(message),
        None => Err(yurta_rpc::Error::Closed.into()),
    }
}
