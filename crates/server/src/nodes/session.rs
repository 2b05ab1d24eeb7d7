//! One node's session: its registration, heartbeats, reports and assignments.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use tokio::sync::{Mutex, mpsc};
use yurta_model::{Node, NodeId, NodeStatus};
use yurta_rpc::{Channel, ChannelReader, ChannelWriter, Fault, FaultKind, FromNode, Hello, ToNode};
use yurta_state::Op;

use super::Caller;
use super::assignments::Told;
use crate::leader::Heartbeats;
use crate::{Server, Topic, WriteError};

/// Messages that wait for the disk. A node that sends more is not read from until there is room.
const WAITING_WRITES: usize = 256;
/// A node that has not made room for a receipt in this time has stopped reading.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(120);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a session ended.
#[derive(Debug, thiserror::Error)]
enum End {
    /// The node is told this.
    #[error(transparent)]
    Refused(#[from] Fault),
    #[error(transparent)]
    Lost(#[from] yurta_rpc::Error),
    #[error("the node fell silent")]
    Silent,
}

impl From<WriteError> for End {
    fn from(error: WriteError) -> Self {
        let kind = if matches!(error, WriteError::Refused(_)) {
            FaultKind::Forbidden
        } else {
            FaultKind::Unavailable
        };
        Self::Refused(Fault::new(kind, error.to_string()))
    }
}

struct Session<'a> {
    server: &'a Server,
    node: NodeId,
    secret_hash: String,
    writer: Mutex<ChannelWriter>,
}

/// Serves a session until it ends. The node keeps its status until its heartbeat is overdue.
pub(super) async fn serve(server: &Server, caller: Arc<Caller>, channel: Channel, hello: Hello) {
    let (reader, writer) = channel.split();
    let secret_hash = hex::encode(digest(&SHA256, hello.secret.as_bytes()));
    let session = Session { server, node: hello.node.id, secret_hash, writer: Mutex::new(writer) };
    let Err(end) = session.run(caller.clone(), reader, hello).await;
    match end {
        End::Refused(fault) => {
            tracing::warn!(node = %session.node, "ended a node's session: {fault}");
            drop(tokio::time::timeout(FAREWELL_TIMEOUT, session.send(ToNode::Refused(fault))).await);
        }
        End::Lost(error) => tracing::debug!(node = %session.node, %error, "a node's session ended"),
        // Nothing else would ever notice that the machine at the other end has vanished.
        End::Silent => caller.connection.close(),
    }
}

fn check(hello: &Hello, region: &str) -> Result<(), Fault> {
    let problem = if hello.region != region {
        format!(
            "the node is in region {:?} and the server in {region:?}: give both the same `region`",
            hello.region
        )
    } else if hello.node.id == NodeId::default() || hello.secret.is_empty() {
        "the node has no ID or no secret".into()
    } else {
        return Ok(());
    };
    Err(Fault::new(FaultKind::Invalid, problem))
}

impl Session<'_> {
    async fn run(&self, caller: Arc<Caller>, reader: ChannelReader, hello: Hello) -> Result<Infallible, End> {
        let parts = &self.server.0;
        caller.claim(self.node)?;
        check(&hello, &parts.config.region)?;
        let interval = Heartbeats::interval(&parts.config.server, self.server.snapshot().nodes().len());
        let patience = Heartbeats::patience(&parts.config.server, interval);
        let registered = self.register(hello.node.into()).await;
        // A node that may have been stored needs a deadline, or it could stay ready for ever.
        if matches!(registered, Ok(()) | Err(WriteError::Unknown(_))) {
            parts.heartbeats.heard(self.node, patience);
        }
        registered?;
        let tenure = parts.sessions.enter(self.node, caller);
        self.send(ToNode::Welcome { heartbeat_interval: interval.into() }).await?;
        let (writes, waiting) = mpsc::channel(WAITING_WRITES);
        let hear_and_record = async {
            // What the node sent just before it went is still recorded.
            let (Err(end), ()) = tokio::try_join!(
                async { Ok(self.hear(reader, writes, patience).await) },
                self.record(waiting)
            )?;
            Err(end)
        };
        tokio::select! {
            end = hear_and_record => end,
            end = self.assign() => end,
            () = tenure.replaced() => {
                Err(Fault::new(FaultKind::Unavailable, "a newer session of the same node has replaced this one").into())
            }
        }
    }

    /// Answers heartbeats, and passes on what must be written so that the disk never holds them up.
    async fn hear(
        &self,
        mut reader: ChannelReader,
        writes: mpsc::Sender<FromNode>,
        patience: Duration,
    ) -> Result<Infallible, End> {
        loop {
            let step = async {
                let message = reader.receive().await?.ok_or(yurta_rpc::Error::Closed)?;
                self.note_alive(patience)?;
                match message {
                    FromNode::Heartbeat => self.send(ToNode::Heartbeat).await,
                    write => writes.send(write).await.map_err(|_| yurta_rpc::Error::Closed.into()),
                }
            };
            // Twice over, so that the node is marked down before its connection is closed.
            tokio::time::timeout(patience * 2, step).await.map_err(|_| End::Silent)??;
        }
    }

    /// A node that was marked down or purged must start again, which registers it.
    fn note_alive(&self, patience: Duration) -> Result<(), Fault> {
        if self.server.snapshot().nodes().get(&self.node).is_none_or(|node| node.status != NodeStatus::Ready)
        {
            return Err(Fault::new(
                FaultKind::Unavailable,
                "the node was marked down or purged, and must register again",
            ));
        }
        self.server.0.heartbeats.heard(self.node, patience);
        Ok(())
    }

    /// Commits all reports that are waiting as one write.
    async fn record(&self, mut waiting: mpsc::Receiver<FromNode>) -> Result<(), End> {
        let mut messages = Vec::new();
        while waiting.recv_many(&mut messages, WAITING_WRITES).await > 0 {
            let (mut sequences, mut all) = (Vec::new(), Vec::new());
            for message in messages.drain(..) {
                match message {
                    FromNode::Reports { sequence, reports } => {
                        sequences.push(sequence);
                        all.extend(reports);
                    }
                    FromNode::Fingerprint(node) if node.id == self.node => self.register(node).await?,
                    FromNode::Fingerprint(_) => {
                        return Err(Fault::new(
                            FaultKind::Invalid,
                            "a node's ID cannot change during a session",
                        )
                        .into());
                    }
                    FromNode::Heartbeat => {}
                }
            }
            if !all.is_empty() {
                self.server.write(Op::ReportAllocs { node: self.node, reports: all }).await?;
            }
            for sequence in sequences {
                let sent =
                    tokio::time::timeout(RECEIPT_TIMEOUT, self.send(ToNode::Recorded { sequence })).await;
                sent.map_err(|_| End::Silent)??;
            }
        }
        Ok(())
    }

    /// Pushes each change. A slow node is sent only the latest state, so nothing piles up for it.
    async fn assign(&self) -> Result<Infallible, End> {
        let mut watch = self.server.watch([Topic::NodeAllocs(self.node)]);
        let mut told = Told::nothing(self.node);
        loop {
            let messages = told.catch_up(&self.server.snapshot());
            for message in messages {
                self.send(ToNode::Assignments(message)).await?;
            }
            watch.changed().await;
        }
    }

    async fn register(&self, node: Box<Node>) -> Result<(), WriteError> {
        self.server.write(Op::RegisterNode { node, secret_hash: self.secret_hash.clone() }).await.map(drop)
    }

    async fn send(&self, message: ToNode) -> Result<(), End> {
        Ok(self.writer.lock().await.send(&message).await?)
    }
}
