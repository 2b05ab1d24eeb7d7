//! `yurta operator raft`, `yurta operator autopilot` and `yurta node config`.

use serde::de::IgnoredAny;
use yurta_client::{Call, Client};
use yurta_job::Duration;
use yurta_model::api::AutopilotSettings;

use crate::arguments::boolean;
use crate::console::finish;
use crate::error::{Error, Exit};
use crate::flags::Format;
use crate::render;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Raft {
    /// List the servers in the group
    ListPeers {
        /// Let any server answer, which works without a leader
        #[arg(long)]
        stale: bool,
    },
    /// Take a server that is gone out of the group
    RemovePeer(Peer),
    /// Make another server the leader
    TransferLeadership(Peer),
}

#[derive(Debug, clap::Args)]
pub(super) struct Peer {
    /// The server's ID
    #[arg(long, value_name = "ID", required_unless_present = "peer_address")]
    peer_id: Option<String>,
    /// The server's RPC address
    #[arg(long, value_name = "IP:PORT", conflicts_with = "peer_id")]
    peer_address: Option<String>,
}

impl Peer {
    /// Makes the call about this server, and then says what was `done` to it.
    async fn undergo(self, call: Call<IgnoredAny>, done: &str) -> Exit {
        let (key, value) = match self.peer_id {
            Some(id) => ("id", id),
            None => ("address", self.peer_address.unwrap_or_default()),
        };
        call.param(key, &value).await?;
        finish(format_args!("{done} peer with {key} {value:?}"))
    }
}

impl Raft {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::ListPeers { stale } => {
                let call = client.raft_configuration().maybe("stale", stale.then_some(true));
                finish(render::cluster::peers(&call.await?))
            }
            Self::RemovePeer(peer) => peer.undergo(client.remove_peer(), "Removed").await,
            Self::TransferLeadership(peer) => {
                peer.undergo(client.transfer_leadership(), "Transferred leadership to").await
            }
        }
    }
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Autopilot {
    /// Show the settings
    GetConfig(Format),
    /// Change some of the settings
    SetConfig(Changes),
    /// Show how each server is doing, and how many may fail
    Health(Format),
}

#[derive(Debug, clap::Args)]
pub(super) struct Changes {
    /// Whether to remove servers that have died
    #[arg(long, value_name = "BOOL", value_parser = boolean, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    cleanup_dead_servers: Option<bool>,
    /// How late a healthy server may be with its answer to the leader
    #[arg(long, value_name = "DURATION")]
    last_contact_threshold: Option<Duration>,
    /// How many entries a healthy server may be behind
    #[arg(long, value_name = "COUNT")]
    max_trailing_logs: Option<u64>,
    /// The fewest voters that removing dead ones may leave
    #[arg(long, value_name = "COUNT")]
    min_quorum: Option<usize>,
    /// How long a new server must be healthy before it votes
    #[arg(long, value_name = "DURATION")]
    server_stabilization_time: Option<Duration>,
}

impl Changes {
    fn over(self, old: AutopilotSettings) -> AutopilotSettings {
        AutopilotSettings {
            cleanup_dead_servers: self.cleanup_dead_servers.unwrap_or(old.cleanup_dead_servers),
            last_contact_threshold: self.last_contact_threshold.unwrap_or(old.last_contact_threshold),
            max_trailing_logs: self.max_trailing_logs.unwrap_or(old.max_trailing_logs),
            min_quorum: self.min_quorum.unwrap_or(old.min_quorum),
            server_stabilization_time: self
                .server_stabilization_time
                .unwrap_or(old.server_stabilization_time),
            ..old
        }
    }
}

impl Autopilot {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::GetConfig(format) => format.show(client.autopilot(), render::cluster::autopilot).await,
            Self::SetConfig(changes) => {
                if !client.configure_autopilot(&changes.over(client.autopilot().await?)).await? {
                    return Err(Error::refused("someone else changed the settings meanwhile: try again"));
                }
                finish("Configuration updated!")
            }
            Self::Health(format) => {
                let health = client.cluster_health().await?;
                if format.is_data() {
                    format.print(&health)
                } else {
                    finish(render::cluster::health(&health))
                }
            }
        }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct NodeConfig {
    /// List the servers that the node knows
    #[arg(long, required_unless_present = "update_servers", conflicts_with_all = ["update_servers", "addresses"])]
    servers: bool,
    /// Replace them with the addresses that follow
    #[arg(long, requires = "addresses")]
    update_servers: bool,
    /// RPC addresses of servers
    addresses: Vec<String>,
}

impl NodeConfig {
    pub(super) async fn run(self, client: &Client) -> Exit {
        if self.servers && !self.update_servers {
            return finish(client.known_servers().await?.join("\n"));
        }
        client.set_known_servers(&self.addresses).await?;
        finish("Updated server list")
    }
}
