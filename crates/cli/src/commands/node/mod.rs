//! `yurta node`.

mod drain;
mod meta;

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use yurta_client::{ALL_NAMESPACES, Client};
use yurta_model::api::{FullAllocation, NodeStub};
use yurta_model::{ClientStatus, Eligibility, Node, NodeId, NodeStatus};

use super::alloc::measured;
use super::pool;
use crate::console::finish;
use crate::error::{Exit, Result};
use crate::flags::{Detail, Listing, Session};
use crate::render::View;
use crate::render::node::Usage;
use crate::{lookup, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List nodes, or describe one
    Status(Status),
    /// Say whether a node may take new work
    Eligibility {
        /// The node's ID or a prefix of it
        #[arg(required_unless_present = "own")]
        node: Option<String>,
        /// The node of the agent that answers
        #[arg(long = "self", conflicts_with = "node")]
        own: bool,
        /// Let it take new allocations
        #[arg(long, required_unless_present = "disable")]
        enable: bool,
        /// Give it no new allocations; those that it has keep running
        #[arg(long, conflicts_with = "enable")]
        disable: bool,
    },
    /// Move all work off a node, or cancel that
    Drain(drain::Args),
    /// Read or change a running node's metadata
    #[command(subcommand)]
    Meta(meta::Command),
    /// List or replace the servers that a node knows
    Config(super::servers::NodeConfig),
    /// Manage node pools
    #[command(subcommand)]
    Pool(pool::Command),
}

impl Command {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let client = &session.client;
        match self {
            Self::Status(args) => args.run(client).await,
            Self::Eligibility { node, own, enable, disable } => {
                let id = lookup::node(client, node.as_deref().filter(|_| !own)).await?;
                let eligibility =
                    if enable && !disable { Eligibility::Eligible } else { Eligibility::Ineligible };
                client.set_eligibility(id, eligibility).await?;
                finish(format_args!("Node \"{id}\" scheduling eligibility set: {eligibility} for scheduling"))
            }
            Self::Drain(args) => args.run(client).await,
            Self::Meta(command) => command.run(client).await,
            Self::Config(args) => args.run(client).await,
            Self::Pool(command) => command.run(session).await,
        }
    }
}

#[derive(Debug, Default, clap::Args)]
#[command(group = clap::ArgGroup::new("one").args(["node", "own"]).conflicts_with_all(["allocs", "os"]))]
pub(super) struct Status {
    /// The node's ID or a prefix of it
    #[arg(conflicts_with_all = ["Paging", "quiet"])]
    node: Option<String>,
    /// The node of the agent that answers
    #[arg(long = "self", conflicts_with_all = ["node", "Paging", "quiet"])]
    own: bool,
    /// Show each core and disk of one node
    #[arg(long, requires = "one", conflicts_with = "Format")]
    stats: bool,
    /// Show only one node's state and allocations
    #[arg(long, requires = "one", conflicts_with_all = ["stats", "Format"])]
    short: bool,
    /// List how many allocations run on each node
    #[arg(long, conflicts_with = "Format")]
    allocs: bool,
    /// List each node's operating system
    #[arg(long)]
    os: bool,
    /// List only IDs
    #[arg(long, conflicts_with_all = ["Format", "verbose", "allocs", "os"])]
    quiet: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Status {
    /// The command with no other flags.
    pub(super) fn of(node: String, detail: Detail) -> Self {
        Self { node: Some(node), listing: Listing { detail, ..Listing::default() }, ..Self::default() }
    }

    pub(super) async fn run(self, client: &Client) -> Exit {
        if self.node.is_none() && !self.own {
            return self.list(client).await;
        }
        let id = lookup::node(client, self.node.as_deref()).await?;
        if self.listing.format.is_data() {
            return self.listing.format.print(&client.node(id).raw().await?);
        }
        let (node, allocs, view) =
            (client.node(id).await?, client.node_allocations(id).await?, self.listing.detail.view());
        if self.short {
            return finish(render::node::short(&node, &allocs, &view));
        }
        finish(render::node::status(&node, &allocs, &usage(client, &node, &allocs).await, self.stats, &view))
    }

    async fn list(self, client: &Client) -> Exit {
        let running = if self.allocs { Some(running_by_node(client).await?) } else { None };
        let list = client.nodes().maybe("os", self.os.then_some(true));
        let describe = |nodes: Vec<NodeStub>, view: &View| match self.quiet {
            true => nodes.iter().map(|node| node.id.to_string()).collect::<Vec<_>>().join("\n"),
            false => render::node::list(&nodes, self.os, running.as_ref(), view),
        };
        self.listing.show(list, describe).await
    }
}

async fn running_by_node(client: &Client) -> Result<BTreeMap<NodeId, usize>> {
    let list = client.in_namespace(ALL_NAMESPACES).allocations().param("task_states", false);
    let mut counts = BTreeMap::new();
    for alloc in list.param("filter", r#"ClientStatus == "running""#).await? {
        *counts.entry(alloc.node_id).or_default() += 1;
    }
    Ok(counts)
}

async fn usage(client: &Client, node: &Node, allocs: &[FullAllocation]) -> Usage {
    const AT_ONCE: usize = 8;
    let host =
        if node.status == NodeStatus::Ready { measured(client.node_stats(node.id)).await } else { None };
    let running =
        allocs.iter().filter(|full| host.is_some() && full.alloc.client_status == ClientStatus::Running);
    let each = stream::iter(running).map(|full| measured(client.allocation_stats(full.alloc.id)));
    let allocs = each.buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await;
    Usage { host, allocs }
}
