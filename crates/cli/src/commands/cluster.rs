//! `yurta server`, `yurta operator`, `yurta system` and `yurta agent-info`.

use std::collections::{BTreeMap, BTreeSet};

use yurta_client::Client;

use super::api::Api;
use super::keyring::Root;
use super::observe::Metrics;
use crate::console::{finish, note};
use crate::error::Exit;
use crate::flags::{Detail, Format, Session};
use crate::{exit, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Server {
    /// List the servers of every region
    Members {
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        detail: Detail,
    },
    /// Have the server that answers join others, of its own region or of another
    Join {
        /// With port 4648 unless given
        #[arg(required = true)]
        addresses: Vec<String>,
    },
    /// Mark a server that is gone as having left, which takes away its vote
    ForceLeave {
        /// Its name as `server members` shows it, or its ID
        server: String,
        /// No longer list it either
        #[arg(long)]
        prune: bool,
    },
}

impl Server {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Members { format, detail } => Self::members(client, format, detail).await,
            Self::Join { addresses } => match client.join(&addresses).await? {
                reply if reply.error.is_empty() => {
                    finish(format_args!("Joined {} servers successfully", reply.num_joined))
                }
                reply => Err(crate::Error::refused(format!("no server was joined: {}", reply.error))),
            },
            Self::ForceLeave { server, prune } => {
                client.force_leave(&server, prune).await?;
                Ok(exit::SUCCESS)
            }
        }
    }

    async fn members(client: &Client, format: Format, detail: Detail) -> Exit {
        if format.is_data() {
            return format.print(&client.members().raw().await?["Members"]);
        }
        let mut members = client.members().await?.members;
        members.sort_by(|a, b| a.name.cmp(&b.name));
        let alive = members.iter().filter(|member| member.status == "alive");
        let mut leaders = BTreeMap::new();
        for region in alive.filter_map(|member| member.tags.get("region")).collect::<BTreeSet<_>>() {
            match client.in_region(region).leader().await {
                Ok(leader) => drop(leaders.insert(region.clone(), leader)),
                Err(error) => {
                    note(format_args!("warning: the leader of region {region:?} is not known: {error}"))
                }
            }
        }
        finish(render::cluster::members(&members, &leaders, &detail.view()))
    }
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Operator {
    /// Call any route of the HTTP API
    Api(Api),
    /// Inspect and change the servers' consensus group
    #[command(subcommand)]
    Raft(super::servers::Raft),
    /// See the servers' health, and set how they are added and removed
    #[command(subcommand)]
    Autopilot(super::servers::Autopilot),
    /// Save, check and restore the cluster's state
    #[command(subcommand)]
    Snapshot(super::snapshot::Command),
    /// Manage the cluster's root keys
    #[command(subcommand)]
    Root(Root),
    /// Read or change the scheduler's configuration
    #[command(subcommand)]
    Scheduler(super::scheduler::Command),
    /// See and steer the revocation of Consul and Vault tokens
    #[command(subcommand)]
    Revocation(super::revocation::Command),
    /// Print an agent's metrics
    Metrics(Metrics),
}

impl Operator {
    pub(super) async fn run(self, session: &Session) -> Exit {
        match self {
            Self::Api(args) => args.run(session).await,
            Self::Root(command) => command.run(&session.client).await,
            Self::Scheduler(command) => command.run(&session.client).await,
            Self::Revocation(command) => command.run(&session.client).await,
            Self::Metrics(args) => args.run(&session.client).await,
            Self::Raft(command) => command.run(&session.client).await,
            Self::Autopilot(command) => command.run(&session.client).await,
            Self::Snapshot(command) => command.run(&session.client).await,
        }
    }
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum System {
    /// Collect finished jobs, evaluations, allocations and deployments, and nodes that are down
    Gc,
    /// Make what is derived agree with its source
    #[command(subcommand)]
    Reconcile(Reconcile),
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Reconcile {
    /// Count every job's allocations again; Yurta's counts are always exact
    Summaries,
}

impl System {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Gc => client.collect_garbage().await?,
            Self::Reconcile(Reconcile::Summaries) => client.reconcile_summaries().await?,
        };
        Ok(exit::SUCCESS)
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct AgentInfo {
    #[command(flatten)]
    format: Format,
}

impl AgentInfo {
    pub(super) async fn run(self, client: &Client) -> Exit {
        self.format.show(client.agent(), render::cluster::agent).await
    }
}
