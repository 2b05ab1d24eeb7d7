//! Starts and ends a node.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::watch;
use tokio::time::timeout;
use yurta_config::AgentConfig;
use yurta_driver::{Drivers, NodeFacts};
use yurta_model::NodeId;
use yurta_rpc::{Channel, Connection, Dial, LogQuery};

use crate::allocations::Allocations;
use crate::context::{Context, Host};
use crate::os::{folders, machine};
use crate::session::Session;
use crate::store::Store;
use crate::{StartError, fingerprint, garbage};

/// What a shutdown allows, beyond `max_kill_timeout`, for `poststop` tasks and for cleaning up.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
/// How long a shutdown waits for the servers to hear that the tasks have stopped.
const LAST_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// A running node. It works in the background until [`Node::shutdown`].
pub struct Node {
    allocations: Arc<Allocations>,
}

impl Node {
    /// Takes up the allocations that the node had before, and then connects in the background.
    ///
    /// It needs no server to succeed. `http_addr` is where the agent's API answers.
    pub async fn start(
        config: &AgentConfig,
        http_addr: String,
        dial: Arc<dyn Dial>,
    ) -> Result<Self, StartError> {
        // A task that spoke on the service manager's socket would speak for the agent.
        let variables = std::env::vars_os().filter(|(name, _)| name != "NOTIFY_SOCKET");
        let host = Host {
            boot_id: machine::boot_id(),
            env: variables
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
                .collect(),
            is_root: machine::is_root(),
        };
        Self::start_on(host, |facts| Drivers::new(config, facts), config, http_addr, dial).await
    }

    pub(crate) async fn start_on(
        host: Host,
        drivers: impl FnOnce(NodeFacts) -> Drivers,
        config: &AgentConfig,
        http_addr: String,
        dial: Arc<dyn Dial>,
    ) -> Result<Self, StartError> {
        let store = Store::open(&std::path::absolute(config.state_dir())?)?;
        let alloc_dir = make_alloc_dir(config)?;
        let mut node = fingerprint::describe(config, store.identity.id, http_addr)?;
        let cpu = &node.node_resources.cpu;
        let (cpu_cores, cpu_total_mhz) = (cpu.total_cpu_cores.into(), cpu.cpu_shares);
        let drivers = drivers(NodeFacts { id: node.id, name: node.name.clone(), cpu_cores, cpu_total_mhz });
        fingerprint::set_drivers(&mut node, fingerprint::probe_drivers(&drivers).await);
        crate::attachments::offer_volumes(&config.client, &mut node);
        let meta = crate::meta::Meta::restore(&std::path::absolute(config.state_dir())?, &mut node)?;
        let vault = crate::credentials::VaultFingerprint::recall(config, &mut node);
        log_limitations(&host, &drivers);
        let context = Arc::new(Context {
            config: config.client.clone(),
            region: config.region.clone(),
            alloc_dir,
            host,
            consul: crate::consul::Consul::new(&config.consul, store.identity.id)?,
            store,
            drivers,
            vaults: yurta_vault::Clusters::new(&config.vault),
            node: watch::Sender::new(node),
            connection: watch::Sender::new(None),
            outbox: Default::default(),
            contact: Default::default(),
            meta,
            garbage: Default::default(),
            taken_cores: Default::default(),
            cpu_times: machine::cpu_times().into(),
            watches: Default::default(),
            log: Default::default(),
            workers: Default::default(),
        });
        let searches = fingerprint::consul::Search::begin(&context, config.state_dir()).await;
        let allocations = Allocations::restore(context.clone())?;
        searches.into_iter().for_each(|search| search.carry_on(&allocations));
        context.consul.start(&context.workers);
        let session = Session { allocations: allocations.clone(), dial };
        context.workers.spawn(async move {
            // Only the servers go by this, so the agent's start need not wait for it.
            let Context { config, host, node, .. } = &*session.allocations.context;
            crate::attachments::offer_networks(config, host.is_root, node).await;
            session.maintain().await;
        });
        context.workers.spawn(garbage::collect_as_needed(allocations.clone()));
        context.workers.spawn(fingerprint::watch_drivers(context.clone()));
        context.workers.spawn(vault.watch(context.clone()));
        Ok(Self { allocations })
    }

    /// The node's ID, which outlasts restarts.
    pub fn id(&self) -> NodeId {
        self.allocations.context.store.identity.id
    }

    /// The connection to a server, whenever the node is registered with one.
    pub fn connection(&self) -> watch::Receiver<Option<Connection>> {
        self.allocations.context.connection.subscribe()
    }

    /// Has `serve` answer each server that asks for the agent's log. Only the first call counts.
    pub fn serve_log<F: Future<Output = ()> + Send + 'static>(
        &self,
        serve: impl Fn(LogQuery, Channel) -> F + Send + Sync + 'static,
    ) {
        self.allocations
            .context
            .log
            .get_or_init(|| Box::new(move |query, channel| Box::pin(serve(query, channel))));
    }

    /// A handle that measures the node.
    pub fn meter(&self) -> crate::Meter {
        crate::Meter(self.allocations.clone())
    }

    /// Moves the node's work elsewhere and waits for that, if `drain_on_shutdown` is configured.
    pub async fn drain(&self) {
        crate::leave::drain(&self.allocations.context).await;
    }

    /// Ends the node. Its tasks keep running for the next agent to take up, unless `stop_tasks` is set: then
    /// they are stopped, and their folders removed.
    pub async fn shutdown(self, stop_tasks: bool) {
        if stop_tasks {
            self.stop_tasks().await;
        }
        let context = &self.allocations.context;
        context.workers.end().await;
        join_all(self.allocations.all().iter().map(|alloc| alloc.close())).await;
        if let Err(error) = context.store.unlock() {
            tracing::warn!("cannot unlock the node's folder: {error}");
        }
    }

    async fn stop_tasks(&self) {
        let context = &self.allocations.context;
        let patience = context.config.max_kill_timeout.saturating_add(SHUTDOWN_GRACE);
        let stop = |alloc: Arc<crate::alloc::Alloc>| async move {
            alloc.update(|record| record.evicted = true);
            if timeout(patience, alloc.ended()).await.is_ok() && context.connection.borrow().is_some() {
                timeout(LAST_REPORT_TIMEOUT, context.outbox.until_recorded(alloc.id)).await.ok();
            }
            if timeout(patience, self.allocations.discard(&alloc)).await.is_err() {
                tracing::warn!(alloc = %alloc.id, "the allocation did not stop, and is left behind");
            }
        };
        join_all(self.allocations.close().into_iter().map(stop)).await;
        context.consul.settled().await;
    }
}

fn make_alloc_dir(config: &AgentConfig) -> std::io::Result<std::path::PathBuf> {
    let folder = std::path::absolute(config.alloc_dir())?;
    if !folder.is_dir() {
        folder.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(crate::os::at(&folder))?;
        // Whoever does not know an allocation's ID cannot find its files.
        folders::make(&folder, 0o711)?;
    }
    Ok(folder)
}

fn log_limitations(host: &Host, drivers: &Drivers) {
    let own =
        (!host.is_root).then_some("Without root, tasks' secrets folders are on disk and not in memory.");
    let all: Vec<_> = drivers.limitations().iter().map(String::as_str).chain(own).collect();
    if !all.is_empty() {
        tracing::warn!("{}", all.join(" "));
    }
}
