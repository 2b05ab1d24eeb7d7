//! What the rest of an agent sees of its server.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OnceCell, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;
use yurta_config::AgentConfig;
use yurta_model::Variable;
use yurta_model::api::{RaftConfiguration, RaftServer};
use yurta_model::{SchedulerAlgorithm, SchedulerSettings};
use yurta_rpc::Tunnel;
use yurta_state::{Applied, Op, SealedVariable, State};

use crate::authority::Authority;
use crate::consensus::{Consensus, Peer, Proposal, ServerId, Stores};
use crate::events::Broker;
use crate::keyring::Keyring;
use crate::leader::{self, Heartbeats, Leases};
use crate::nodes::Sessions;
use crate::storage::Folder;
use crate::view::View;
use crate::{Fatal, KeyringError, StartError, Topic, Watch, WriteError, off_thread};

const WRITE_DEADLINE: Duration = Duration::from_secs(10);
/// Tunnels that the HTTP layer has not taken yet. Further ones wait.
const WAITING_TUNNELS: usize = 64;

/// Who is at the other end of a tunnel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TunnelKind {
    /// Another agent's HTTP API.
    Agent,
    /// A task's API socket. Each request must carry a token, even without ACLs.
    Task,
}

/// A running server. A clone is another handle to the same one, which runs until [`Server::shutdown`].
#[derive(Clone)]
pub struct Server(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub config: AgentConfig,
    pub consensus: Consensus,
    pub view: Arc<View>,
    pub heartbeats: Heartbeats,
    pub sessions: Sessions,
    pub tunnels: mpsc::Sender<(Tunnel, TunnelKind)>,
    waiting_tunnels: Mutex<mpsc::Receiver<(Tunnel, TunnelKind)>>,
    pub keyring: Keyring,
    pub authority: Authority,
    pub leases: Leases,
    pub issuers: crate::ledger::Issuers,
    pub events: Arc<Broker>,
    tasks: TaskTracker,
    stopping: CancellationToken,
    stopped: OnceCell<()>,
}

impl Server {
    /// Opens or makes the server's folder. It returns once the server leads and has applied its whole log.
    pub async fn start(config: &AgentConfig) -> Result<Self, StartError> {
        let path = config.server_dir();
        let events = Arc::new(Broker::new(&config.server));
        let broker = events.clone();
        let (id, keyring, stores) =
            off_thread(move || open(&path, broker)).await.map_err(StartError::consensus)??;
        let view = stores.view();
        let consensus = Consensus::start(id, stores, &config.server).await?;
        let name = format!("{}.{}", config.name, config.region);
        if let Err(error) =
            consensus.lead_alone(Peer { name, address: config.endpoints.advertise_rpc.to_string() }).await
        {
            consensus.close().await;
            return Err(error);
        }
        let (tunnels, waiting_tunnels) = mpsc::channel(WAITING_TUNNELS);
        let server = Self(Arc::new(Parts {
            config: config.clone(),
            consensus,
            view,
            heartbeats: Heartbeats::default(),
            sessions: Sessions::default(),
            tunnels,
            waiting_tunnels: Mutex::new(waiting_tunnels),
            keyring,
            authority: Authority::default(),
            leases: Leases::default(),
            issuers: crate::ledger::Issuers::new(config),
            events,
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            stopped: OnceCell::new(),
        }));
        server.spawn(|server| async move { server.0.consensus.bound_log().await });
        server.seed_scheduler_settings().await.map_err(StartError::consensus)?;
        server.spawn(leader::lead_when_elected);
        Ok(server)
    }

    /// As in Nomad, the configuration file counts only until the cluster has stored settings of its own.
    async fn seed_scheduler_settings(&self) -> Result<(), WriteError> {
        let given = &self.0.config.server.default_scheduler_config;
        let settings = SchedulerSettings {
            scheduler_algorithm: if given.spreads {
                SchedulerAlgorithm::Spread
            } else {
                SchedulerAlgorithm::Binpack
            },
            memory_oversubscription_enabled: given.memory_oversubscription_enabled,
            reject_job_registration: given.reject_job_registration,
            pause_eval_broker: given.pause_eval_broker,
            preemption_config: yurta_model::Preemption {
                system_scheduler_enabled: given.preemption_config.system_scheduler_enabled,
                sys_batch_scheduler_enabled: given.preemption_config.sysbatch_scheduler_enabled,
                batch_scheduler_enabled: given.preemption_config.batch_scheduler_enabled,
                service_scheduler_enabled: given.preemption_config.service_scheduler_enabled,
            },
            ..SchedulerSettings::default()
        };
        if settings != *self.snapshot().scheduler_settings()
            && self.snapshot().scheduler_settings().modify_index == 0
        {
            self.write(Op::ConfigureScheduler { settings, expect_index: Some(0) }).await?;
        }
        Ok(())
    }

    /// The latest state. Later writes leave it alone.
    pub fn snapshot(&self) -> Arc<State> {
        self.0.view.state()
    }

    /// Returns once the write is on disk and shows in [`Server::snapshot`], or fails within ten seconds.
    /// Dropping the future does not withdraw the write.
    pub async fn write(&self, op: Op) -> Result<Applied, WriteError> {
        if self.0.stopping.is_cancelled() {
            return Err(WriteError::Unavailable("the server is shutting down".into()));
        }
        let results =
            tokio::time::timeout(WRITE_DEADLINE, self.0.consensus.propose(vec![Proposal::new(op)])).await;
        results.ok().and_then(|mut results| results.pop()).unwrap_or_else(|| {
            Err(WriteError::Unknown(format!(
                "it was not committed within {} seconds",
                WRITE_DEADLINE.as_secs()
            )))
        })
    }

    /// Subscribes to changes, for a blocking query.
    pub fn watch(&self, topics: impl IntoIterator<Item = Topic>) -> Watch {
        self.0.view.watch(topics)
    }

    /// This server's ID, a UUID that lasts as long as its folder.
    pub fn id(&self) -> String {
        id_text(self.0.consensus.id)
    }

    /// The RPC address of the leader, if there is one.
    pub fn leader(&self) -> Option<String> {
        let consensus = &self.0.consensus;
        Some(consensus.members().membership().get_node(&consensus.leader()?)?.address.clone())
    }

    /// The servers of the consensus group.
    pub fn raft_configuration(&self) -> RaftConfiguration {
        let (members, leader) = (self.0.consensus.members(), self.0.consensus.leader());
        let servers = members.nodes().map(|(&id, peer)| RaftServer {
            id: id_text(id),
            node: peer.name.clone(),
            address: peer.address.clone(),
            leader: leader == Some(id),
            voter: members.voter_ids().any(|voter| voter == id),
            raft_protocol: "3".into(),
        });
        RaftConfiguration { servers: servers.collect(), index: members.log_id().map_or(0, |id| id.index) }
    }

    /// Encrypts a variable's items, tied to its namespace and path.
    pub fn seal(&self, variable: &Variable) -> Result<SealedVariable, KeyringError> {
        self.0.keyring.seal(variable)
    }

    /// Decrypts a variable's items.
    pub fn open(&self, sealed: &SealedVariable) -> Result<Variable, KeyringError> {
        self.0.keyring.open(sealed)
    }

    /// The next HTTP connection that another agent has tunnelled here, or `None` after shutdown.
    pub async fn next_tunnel(&self) -> Option<(Tunnel, TunnelKind)> {
        self.0
            .stopping
            .run_until_cancelled(async { self.0.waiting_tunnels.lock().await.recv().await })
            .await?
    }

    /// Resolves only if the server can no longer keep its promises, as when its disk is full. The agent should
    /// then exit.
    pub async fn failed(&self) -> Fatal {
        match self.0.consensus.stopped().await {
            Some(fatal) => fatal,
            None => std::future::pending().await,
        }
    }

    /// Ends all connections and loops, takes a snapshot, and unlocks the folder. Calling it again does no harm.
    pub async fn shutdown(&self) {
        let stop = || async {
            self.0.stopping.cancel();
            self.0.events.close();
            self.0.tasks.close();
            self.0.tasks.wait().await;
            self.0.consensus.take_snapshot().await;
            self.0.consensus.close().await;
        };
        self.0.stopped.get_or_init(stop).await;
    }

    /// Runs a task until it ends or the server shuts down.
    pub(crate) fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: impl FnOnce(Self) -> F) {
        self.0.tasks.spawn(self.0.stopping.clone().run_until_cancelled_owned(task(self.clone())));
    }
}

fn open(path: &std::path::Path, events: Arc<Broker>) -> Result<(ServerId, Keyring, Stores), StartError> {
    let folder = Folder::open(path)?;
    Ok((folder.id, Keyring::load(&folder.keys)?, Stores::load(folder.journal, folder.snapshots, events)?))
}

fn id_text(id: ServerId) -> String {
    Uuid::from_u128(id).to_string()
}
