//! The session of one simulated node.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, interval_at, sleep, sleep_until, timeout};
use yurta_model::{AllocReport, Timestamp};
use yurta_rpc::{
    Assignments, Channel, Dial, Error, Fault, FaultKind, FromNode, Hello, Incoming, Reply, ServerCall,
    ServerList, ToNode,
};

use super::reports;

/// How long a server may take to welcome a node, or to answer its heartbeat.
const PATIENCE: Duration = Duration::from_secs(30);
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(50);
const REDIAL_PAUSE: Duration = Duration::from_secs(1);

/// What all nodes have in common.
pub(super) struct Shared {
    pub servers: ServerList,
    pub dialling: Semaphore,
    /// `None` if the nodes are passive.
    pub batch_time: Option<Duration>,
    pub reporter: mpsc::UnboundedSender<News>,
}

/// A change in whether a node has a session.
pub(super) enum News {
    Joined,
    Lost(Fault),
}

/// Keeps a session, dialling again whenever it ends. The server's record is all that a node remembers.
pub(super) async fn run(shared: Arc<Shared>, hello: Hello) {
    let (call, mut is_away) = (ServerCall::Session(hello.into()), false);
    loop {
        let fault = match open(&shared, &call).await {
            Ok(session) => {
                drop(shared.reporter.send(News::Joined));
                is_away = false;
                let Err(fault) = session.run(shared.batch_time).await;
                fault
            }
            Err(fault) => fault,
        };
        if !std::mem::replace(&mut is_away, true) {
            drop(shared.reporter.send(News::Lost(fault)));
        }
        sleep(REDIAL_PAUSE.mul_f64(1.0 + rand::random::<f64>())).await;
    }
}

fn silence() -> Fault {
    Fault::new(FaultKind::Unavailable, "the server does not answer")
}

async fn open(shared: &Shared, call: &ServerCall) -> Result<Session, Fault> {
    let _turn = shared.dialling.acquire().await;
    let opening = async {
        let (connection, incoming) = shared.servers.dial().await?;
        let mut channel = connection.open(call).await?;
        let interval = match channel.receive().await?.ok_or(Error::Closed)? {
            ToNode::Welcome { heartbeat_interval } => heartbeat_interval.to_std().max(SHORTEST_HEARTBEAT),
            ToNode::Refused(fault) => return Err(fault),
            _ => return Err(silence()),
        };
        Ok(Session { channel, incoming, interval, sequence: 0, finishing: VecDeque::new() })
    };
    timeout(PATIENCE, opening).await.map_err(|_| silence())?
}

struct Session {
    channel: Channel,
    incoming: Incoming,
    interval: Duration,
    sequence: u64,
    /// The reports that batch work is running, by when it completes.
    finishing: VecDeque<(Instant, Vec<AllocReport>)>,
}

impl Session {
    async fn run(mut self, batch_time: Option<Duration>) -> Result<Infallible, Fault> {
        let mut heartbeats = interval_at(Instant::now() + self.interval, self.interval);
        let mut heard = Instant::now();
        loop {
            let due = self.finishing.front().map(|(due, _)| *due);
            tokio::select! {
                message = self.channel.receive() => {
                    heard = Instant::now();
                    match (message?.ok_or(Error::Closed)?, batch_time) {
                        (ToNode::Refused(fault), _) => return Err(fault),
                        (ToNode::Assignments(news), Some(batch_time)) => self.take(&news, batch_time).await?,
                        _ => {}
                    }
                }
                _ = heartbeats.tick() => {
                    if heard.elapsed() > self.interval + PATIENCE {
                        return Err(silence());
                    }
                    self.channel.send(&FromNode::Heartbeat).await?;
                }
                () = sleep_until(due.unwrap_or(heard)), if due.is_some() => {
                    let running = self.finishing.pop_front().into_iter().flat_map(|(_, reports)| reports);
                    let now = Timestamp::now();
                    self.report(running.map(|report| reports::completed(report, now)).collect()).await?;
                }
                Some(mut call) = self.incoming.accept() => {
                    let fault = Fault::new(FaultKind::NotFound, "this node is simulated, and runs nothing");
                    drop(call.send(&Reply::<()>::Err(fault)).await);
                }
            }
        }
    }

    async fn take(&mut self, news: &Assignments, batch_time: Duration) -> Result<(), Error> {
        let (mut all, mut finishing, now) = (Vec::new(), Vec::new(), Timestamp::now());
        for alloc in &news.allocations {
            let Some(job) = news.jobs.get(&alloc.spec.job_modify_index) else { continue };
            let Some(report) = reports::answer(alloc, job, now) else { continue };
            if job.kind.is_batch() && !alloc.is_stopping() {
                finishing.push(report.clone());
            }
            all.push(report);
        }
        if !finishing.is_empty() {
            self.finishing.push_back((Instant::now() + batch_time, finishing));
        }
        self.report(all).await
    }

    async fn report(&mut self, reports: Vec<AllocReport>) -> Result<(), Error> {
        if reports.is_empty() {
            return Ok(());
        }
        self.sequence += 1;
        self.channel.send(&FromNode::Reports { sequence: self.sequence, reports }).await
    }
}
