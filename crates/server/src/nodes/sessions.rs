//! Which connection reaches each node.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use yurta_model::{NodeId, NodeStatus};
use yurta_rpc::{Channel, Connection, Fault, FaultKind, NodeCall};

use crate::{Server, lock};

const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long nodes take to find a new leader, when their connections to the old one were closed.
const REGROUPING: Duration = Duration::from_secs(6);

/// The newest session of each node.
#[derive(Default)]
pub(crate) struct Sessions {
    seats: Mutex<HashMap<NodeId, Arc<Seat>>>,
    entered: Notify,
}

/// The agent at the other end of a connection.
pub(crate) struct Caller {
    pub connection: Connection,
    /// The node whose live session the connection carries.
    pub node: watch::Sender<Option<NodeId>>,
    /// The node that the connection first spoke for.
    claimed: OnceLock<NodeId>,
}

impl Caller {
    pub(crate) fn new(connection: Connection) -> Self {
        Self { connection, node: watch::Sender::new(None), claimed: OnceLock::new() }
    }

    /// A connection has one session in its life, so that it is never in doubt for whom a call on it is made.
    pub(super) fn claim(&self, node: NodeId) -> Result<(), Fault> {
        self.claimed
            .set(node)
            .map_err(|_| Fault::new(FaultKind::Forbidden, "this connection has had its session: dial again"))
    }

    /// Returns once the connection has gone so long without a session, at its start or after its session.
    pub(crate) async fn lacks_session_for(&self, time: Duration) {
        let mut node = self.node.subscribe();
        while tokio::time::timeout(time, node.wait_for(Option::is_some)).await.is_ok() {
            drop(node.wait_for(Option::is_none).await);
        }
    }
}

struct Seat {
    caller: Arc<Caller>,
    replaced: Notify,
}

/// A session's hold on its node, given up when this is dropped.
pub(super) struct Tenure<'a> {
    sessions: &'a Sessions,
    node: NodeId,
    seat: Arc<Seat>,
}

impl Sessions {
    /// Makes `caller` the way to `node`, and tells any older session to end.
    pub(super) fn enter(&self, node: NodeId, caller: Arc<Caller>) -> Tenure<'_> {
        let seat = Arc::new(Seat { caller, replaced: Notify::new() });
        let mut seats = lock(&self.seats);
        if let Some(older) = seats.insert(node, seat.clone()) {
            older.caller.node.send_replace(None);
            older.replaced.notify_one();
        }
        seat.caller.node.send_replace(Some(node));
        self.entered.notify_waiters();
        Tenure { sessions: self, node, seat }
    }

    /// The node's session, if it has one by `deadline`.
    async fn seat_by(&self, node: NodeId, deadline: Instant) -> Option<Arc<Seat>> {
        loop {
            let entered = self.entered.notified();
            if let Some(seat) = lock(&self.seats).get(&node) {
                return Some(seat.clone());
            }
            tokio::time::timeout_at(deadline, entered).await.ok()?;
        }
    }
}

impl Tenure<'_> {
    /// Waits until the node has opened a newer session.
    pub(super) async fn replaced(&self) {
        self.seat.replaced.notified().await;
    }
}

impl Drop for Tenure<'_> {
    fn drop(&mut self) {
        let mut seats = lock(&self.sessions.seats);
        if seats.get(&self.node).is_some_and(|seat| Arc::ptr_eq(seat, &self.seat)) {
            seats.remove(&self.node);
            self.seat.caller.node.send_replace(None);
        }
    }
}

impl Server {
    /// Makes a call to a node, on the connection that its session uses.
    pub async fn call_node(&self, node: NodeId, call: &NodeCall) -> Result<Channel, Fault> {
        let is_ready = self.snapshot().nodes().get(&node).is_some_and(|it| it.status == NodeStatus::Ready);
        let deadline = if is_ready { self.0.consensus.reign_began() + REGROUPING } else { Instant::now() };
        let seat = self.0.sessions.seat_by(node, deadline).await;
        let unreachable = |why| Fault::new(FaultKind::Unavailable, format!("node {node} {why}"));
        match seat {
            Some(seat) => match tokio::time::timeout(OPEN_TIMEOUT, seat.caller.connection.open(call)).await {
                Ok(opened) => Ok(opened?),
                Err(_) => Err(unreachable("does not answer")),
            },
            None if self.snapshot().nodes().get(&node).is_some() => {
                Err(unreachable("is not connected to this server: check that its agent is running"))
            }
            None => Err(Fault::new(FaultKind::NotFound, format!("node {node} not found"))),
        }
    }
}
