//! `yurta simulate`: load for a cluster, without the machines.

mod node;
mod reports;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand, value_parser};
use rustix::process::{Resource, getrlimit};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use yurta_config::{AgentConfig, Overrides, rpc_address};
use yurta_job::Duration;
use yurta_model::{DriverInfo, Node, NodeAddress, NodeId, NodeNetwork};
use yurta_rpc::{Hello, ServerList};
use yurta_tls::Tls;

use self::node::{News, Shared};
use crate::error::Error;
use crate::say;
use crate::signals::Signals;

/// More nodes than this, dialling at once, could overflow a server's queue of connections.
const DIALLING_AT_ONCE: usize = 64;
/// The files that this program needs besides one connection for each node.
const OTHER_FILES: u64 = 32;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Join nodes that take allocations and run nothing, until Ctrl-C
    ///
    /// They take real work, so keep them out of a cluster that matters, or give them a -node-pool of their own.
    Nodes(Box<Flags>),
}

#[derive(Parser)]
pub(crate) struct Flags {
    /// The RPC addresses of servers, with commas between
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', required = true)]
    servers: Vec<String>,
    /// How many nodes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    count: u32,
    #[command(flatten)]
    machine: Machine,
    /// Only register and heartbeat, so that allocations stay pending
    #[arg(long)]
    passive: bool,
    /// How long the allocations of batch jobs take to complete
    #[arg(long, value_name = "DURATION", default_value = "1s", conflicts_with = "passive")]
    batch_time: Duration,
    /// A real node's configuration, of which `region` and the `tls` block are used
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
}

/// What each node claims to be.
#[derive(Args)]
struct Machine {
    /// The processor of each node
    #[arg(long, value_name = "MHZ", default_value_t = 4000)]
    cpu: u64,
    /// The memory of each node
    #[arg(long, value_name = "MB", default_value_t = 8192)]
    memory: u64,
    /// The disk of each node
    #[arg(long, value_name = "MB", default_value_t = 100_000)]
    disk: u64,
    /// Datacenters, with commas between, which the nodes take in turn
    #[arg(long, value_name = "NAME", value_delimiter = ',', default_value = "dc1")]
    dc: Vec<String>,
    /// Their node pool
    #[arg(long, value_name = "NAME", default_value = "default")]
    node_pool: String,
    /// Their node class
    #[arg(long, value_name = "NAME")]
    node_class: Option<String>,
    /// Metadata for constraints to match; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    meta: Vec<(String, String)>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

impl Machine {
    fn node(&self, number: u32) -> Node {
        let drivers = ["docker", "exec", "raw_exec"];
        let healthy = DriverInfo { detected: true, healthy: true, ..DriverInfo::default() };
        let mut attributes: BTreeMap<_, _> =
            drivers.map(|it| (format!("driver.{it}"), "1".to_owned())).into();
        attributes.extend(
            [
                ("kernel.name", "linux"),
                ("nomad.version", yurta_node::NOMAD_VERSION),
                ("yurta.simulated", "true"),
            ]
            .map(|(a, b)| (a.to_owned(), b.to_owned())),
        );
        let mut node = Node {
            id: NodeId::random(&mut rand::rng()),
            name: format!("simulated-{number}"),
            datacenter: self.dc.get(number as usize % self.dc.len().max(1)).cloned().unwrap_or_default(),
            node_class: self.node_class.clone().unwrap_or_default(),
            node_pool: self.node_pool.clone(),
            attributes,
            meta: self.meta.iter().cloned().collect(),
            drivers: drivers.map(|name| (name.to_owned(), healthy.clone())).into(),
            ..Node::default()
        };
        let address = NodeAddress {
            family: "ipv4".into(),
            alias: "default".into(),
            address: "127.0.0.1".into(),
            ..NodeAddress::default()
        };
        let network =
            |mode: &str, addresses| NodeNetwork { mode: mode.into(), addresses, ..Default::default() };
        let resources = &mut node.node_resources;
        (resources.cpu.cpu_shares, resources.memory.memory_mb, resources.disk.disk_mb) =
            (self.cpu, self.memory, self.disk);
        resources.node_networks = vec![network("host", vec![address]), network("bridge", Vec::new())];
        node
    }
}

/// Nodes that keep their sessions until this is dropped.
pub(crate) struct Fleet {
    nodes: JoinSet<()>,
    /// A node adds to this only when its session begins or ends.
    news: mpsc::UnboundedReceiver<News>,
}

impl Fleet {
    /// Returns once every node has registered. One that cannot fails them all, since a test of capacity with
    /// fewer nodes than were asked for would mislead.
    pub(crate) async fn join(flags: Flags) -> Result<Self, Error> {
        let failed = |reason| Err(Error::Simulation(reason));
        crate::raise_file_limit();
        let needed = u64::from(flags.count) + OTHER_FILES;
        if let Some(most) = getrlimit(Resource::Nofile).current.filter(|most| *most < needed) {
            return failed(format!("they need {needed} open files, and may have {most}: raise `ulimit -n`"));
        }
        let config = match flags.config.is_empty() {
            true => AgentConfig::default(),
            false => yurta_config::load(&flags.config, Overrides::default())?.config,
        };
        let tls = Tls::load(&config)?.filter(|_| config.tls.rpc);
        let (reporter, news) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            servers: ServerList::new(flags.servers.iter().map(|it| rpc_address(it)).collect(), tls),
            dialling: Semaphore::new(DIALLING_AT_ONCE),
            batch_time: (!flags.passive).then(|| flags.batch_time.to_std()),
            reporter,
        });
        let mut fleet = Self { nodes: JoinSet::new(), news };
        for number in 0..flags.count {
            let (node, secret) = (flags.machine.node(number), uuid::Uuid::new_v4().to_string());
            fleet
                .nodes
                .spawn(node::run(shared.clone(), Hello { node, region: config.region.clone(), secret }));
        }
        for joined in 0..flags.count {
            if let Some(News::Lost(reason)) = fleet.news.recv().await {
                let limit = ". A server takes 100 connections from one address, unless \
                             `limits.rpc_max_conns_per_client` is raised";
                let hint = if flags.count > 100 { limit } else { "" };
                return failed(format!("{joined} of {} registered, and then: {reason}{hint}", flags.count));
            }
        }
        Ok(fleet)
    }
}

pub(crate) async fn run(Command::Nodes(flags): Command) -> Result<ExitCode, Error> {
    let (mut signals, count) = (Signals::catch()?, flags.count);
    let simulate = async {
        let mut fleet = Fleet::join(*flags).await?;
        say(format_args!("==> {count} simulated nodes are ready. Ctrl-C takes them down."));
        let mut away = 0_u32;
        while let Some(news) = fleet.news.recv().await {
            match (&news, away) {
                (News::Lost(reason), 0) => say(format_args!("==> Nodes are dialling again: {reason}")),
                (News::Joined, 1) => say("==> All nodes are back."),
                _ => {}
            }
            away = away.saturating_add_signed(if matches!(news, News::Joined) { -1 } else { 1 });
        }
        Ok(ExitCode::SUCCESS)
    };
    tokio::select! {
        ended = simulate => ended,
        _ = signals.next() => Ok(ExitCode::SUCCESS),
    }
}
