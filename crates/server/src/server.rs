//! What the rest of an agent sees of its server.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OnceCell, mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use yurta_config::AgentConfig;
use yurta_model::Variable;
use yurta_model::api::{RaftConfiguration, RaftServer};
use yurta_model::{SchedulerAlgorithm, SchedulerSettings};
use yurta_rpc::Tunnel;
use yurta_state::{Applied, Op, SealedVariable, State};
use yurta_tls::Tls;

use crate::authority::Authority;
use crate::autopilot::Stability;
use crate::consensus::{Consensus, Proposal, Recovery, Stores, id_text};
use crate::events::Broker;
use crate::keyring::Keyring;
use crate::leader::{self, Heartbeats, Leases};
use crate::members::{self, Members};
use crate::nodes::Sessions;
use crate::peers::{Links, Peers};
use crate::storage::Folder;
use crate::view::View;
use crate::{Fatal, KeyringError, StartError, Topic, Watch, WriteError, off_thread};

pub(crate) const WRITE_DEADLINE: Duration = Duration::from_secs(10);
/// Tunnels that the HTTP layer has not taken yet. Further ones wait.
const WAITING_TUNNELS: usize = 64;

/// Who is at the other end of a tunnel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    pub peers: Arc<Peers>,
    pub stability: Stability,
    pub view: Arc<View>,
    pub heartbeats: Heartbeats,
    pub sessions: Sessions,
    pub tunnels: mpsc::Sender<(Tunnel, TunnelKind)>,
    waiting_tunnels: Mutex<mpsc::Receiver<(Tunnel, TunnelKind)>>,
    pub keyring: Arc<Keyring>,
    pub authority: Authority,
    pub leases: Leases,
    /// Held while a restore writes. Parts in the state at any other time have been abandoned.
    pub restoring: Mutex<()>,
    pub upstream: crate::regions::Upstream,
    pub issuers: crate::ledger::Issuers,
    pub events: Arc<Broker>,
    failure: watch::Sender<Option<Fatal>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
    stopped: OnceCell<()>,
}

impl Server {
    /// As [`Server::start_with`], without TLS.
    pub async fn start(config: &AgentConfig) -> Result<Self, StartError> {
        Self::start_with(config, None).await
    }

    /// Opens or makes the server's folder. The only voter of a cluster returns once it leads and has applied its
    /// whole log, and any other server at once. With `tls`, it dials other servers with that.
    pub async fn start_with(config: &AgentConfig, tls: Option<Tls>) -> Result<Self, StartError> {
        let events = Arc::new(Broker::new(&config.server));
        let (settings, broker) = (config.clone(), events.clone());
        let (members, keyring, stores, recovery) =
            off_thread(move || open(&settings, broker)).await.map_err(StartError::consensus)??;
        if let Some(recovery) = recovery {
            recovery.finish(&members).await?;
        }
        let (id, view, keyring) = (members.roster().own().id, stores.view(), Arc::new(keyring));
        let peers = Arc::new(Peers { members, links: Links::new(tls) });
        let consensus = Consensus::start(id, stores, &config.server, peers.clone(), keyring.clone()).await?;
        if let Err(error) = consensus.take_part(config.server.bootstrap_expect == 1).await {
            consensus.close().await;
            return Err(error);
        }
        let (tunnels, waiting_tunnels) = mpsc::channel(WAITING_TUNNELS);
        let server = Self(Arc::new(Parts {
            config: config.clone(),
            consensus,
            peers,
            stability: Stability::default(),
            view,
            heartbeats: Heartbeats::default(),
            sessions: Sessions::default(),
            tunnels,
            waiting_tunnels: Mutex::new(waiting_tunnels),
            keyring,
            authority: Authority::default(),
            leases: Leases::default(),
            restoring: Mutex::new(()),
            upstream: crate::regions::Upstream::default(),
            issuers: crate::ledger::Issuers::new(config),
            events,
            failure: watch::Sender::new(None),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            stopped: OnceCell::new(),
        }));
        server.spawn(|server| async move { server.0.consensus.bound_log().await });
        server.spawn(|server| async move { server.0.consensus.follow_reigns().await });
        if server.leads() {
            // The leader's loops do this too, but the first request must not get ahead of it.
            server.seed_scheduler_settings().await.map_err(StartError::consensus)?;
        }
        server.spawn(members::keep_in_touch);
        server.spawn(members::keep_joining);
        server.spawn(leader::lead_when_elected);
        Ok(server)
    }

    /// As in Nomad, the configuration file counts only until the cluster has stored settings of its own.
    pub(crate) async fn seed_scheduler_settings(&self) -> Result<(), WriteError> {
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
        self.0.consensus.address_of(self.0.consensus.reign()?.leader)
    }

    /// The servers of the consensus group.
    pub fn raft_configuration(&self) -> RaftConfiguration {
        let (members, leader) =
            (self.0.consensus.members(), self.0.consensus.reign().map(|reign| reign.leader));
        let servers = members.nodes().map(|(&id, peer)| RaftServer {
            id: id_text(id),
            node: peer.name.clone(),
            address: peer.address.clone(),
            leader: leader == Some(id),
            voter: members.voter_ids().any(|voter| voter == id) && !self.0.consensus.awaits_vote(id),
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
        let mut failure = self.0.failure.subscribe();
        let given_up = async { failure.wait_for(Option::is_some).await.ok()?.clone() };
        tokio::select! {
            Some(fatal) = self.0.consensus.stopped() => {
                self.0.consensus.review_reign();
                fatal
            }
            Some(fatal) = given_up => fatal,
        }
    }

    /// Makes [`Server::failed`] resolve.
    pub(crate) fn fail(&self, fatal: Fatal) {
        self.0.failure.send_replace(Some(fatal));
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

fn open(
    config: &AgentConfig,
    events: Arc<Broker>,
) -> Result<(Members, Keyring, Stores, Option<Recovery>), StartError> {
    let path = config.server_dir();
    let mut folder = Folder::open(&path)?;
    let members = Members::load(folder.id, config)?;
    let recovery = Recovery::asked_for(&path, &members.roster())?;
    if let Some(recovery) = &recovery {
        recovery.rewrite(&mut folder.journal, &folder.snapshots)?;
    }
    Ok((
        members,
        Keyring::load(&folder.keys)?,
        Stores::load(folder.journal, folder.snapshots, events, &config.server)?,
        recovery,
    ))
}
