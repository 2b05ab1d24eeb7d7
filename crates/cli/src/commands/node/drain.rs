//! `yurta node drain`.

use std::collections::BTreeMap;

use yurta_client::Client;
use yurta_job::Duration;
use yurta_model::api::DrainRequest;
use yurta_model::{AllocId, Allocation, DrainSpec, DrainStatus, NodeId, NodeStatus, Timestamp};

use crate::console::{confirm, finish, say};
use crate::error::{Error, Exit, Result};
use crate::job_file::assignment;
use crate::render::View;
use crate::{exit, lookup};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(3600);
const LONGEST_QUERY: std::time::Duration = std::time::Duration::from_secs(60);

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("action").args(["enable", "disable", "monitor"]).required(true))]
#[command(group = clap::ArgGroup::new("limit").args(["deadline", "force", "no_deadline"]).conflicts_with_all(["disable", "monitor"]))]
pub(crate) struct Args {
    /// The node's ID or a prefix of it
    #[arg(required_unless_present = "own")]
    node: Option<String>,
    /// The node of the agent that answers
    #[arg(long = "self", conflicts_with = "node")]
    own: bool,
    /// Begin the drain, or change the one that is under way
    #[arg(long)]
    enable: bool,
    /// Cancel the drain, and let the node take work again
    #[arg(long)]
    disable: bool,
    /// Only follow the drain that is under way
    #[arg(long, conflicts_with_all = ["detach", "message", "meta", "keep_ineligible"])]
    monitor: bool,
    /// Stop whatever is left after this long [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = positive)]
    deadline: Option<Duration>,
    /// Stop everything at once, whatever `migrate` blocks say
    #[arg(long)]
    force: bool,
    /// Take as long as the work needs
    #[arg(long)]
    no_deadline: bool,
    /// Leave system jobs running
    #[arg(long, conflicts_with_all = ["disable", "monitor"])]
    ignore_system: bool,
    /// With -disable, give the node no new work
    #[arg(long)]
    keep_ineligible: bool,
    /// Return at once instead of following the drain
    #[arg(long)]
    detach: bool,
    /// A message to keep with the drain
    #[arg(long = "m", value_name = "TEXT")]
    message: Option<String>,
    /// A key to keep with the drain; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    meta: Vec<(String, String)>,
    /// Do not ask whether a prefix names the right node
    #[arg(long)]
    yes: bool,
}

fn positive(text: &str) -> std::result::Result<Duration, String> {
    let duration = text.parse::<Duration>().map_err(|error| error.to_string())?;
    let help = "give a time above zero, or else -force or -no-deadline";
    Some(duration).filter(|duration| *duration > Duration::ZERO).ok_or_else(|| help.to_owned())
}

impl Args {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let id = lookup::node(client, self.node.as_deref().filter(|_| !self.own)).await?;
        if self.monitor {
            return match client.node(id).await?.drain {
                true => monitor(client, id).await,
                false => finish("No drain strategy set"),
            };
        }
        if !self.yes && self.node.as_ref().is_some_and(|given| *given != id.to_string()) {
            let verb = if self.enable { "enable" } else { "disable" };
            confirm(format_args!("Are you sure you want to {verb} drain mode for node \"{id}\"?"))?;
        }
        let (enable, detach) = (self.enable, self.detach);
        let mut request = self.request(id);
        if !enable {
            // The reason for a cancellation is kept beside the reason for the drain.
            let earlier = client.node(id).await?.last_drain.unwrap_or_default().meta;
            request.meta = earlier.into_iter().chain(request.meta).collect();
        }
        client.drain_node(id, &request).await?;
        if !enable || detach {
            return finish(format_args!(
                "Node \"{id}\" drain strategy {}",
                if enable { "set" } else { "unset" }
            ));
        }
        tell("Ctrl-C to stop monitoring: will not cancel the node drain")?;
        tell(format_args!("Node \"{id}\" drain strategy set"))?;
        monitor(client, id).await
    }

    fn request(self, id: NodeId) -> DrainRequest {
        let deadline = match (self.force, self.no_deadline) {
            (true, _) => DrainSpec::FORCE,
            (_, true) => Duration::ZERO,
            _ => self.deadline.unwrap_or(DEFAULT_DEADLINE),
        };
        let key = if self.enable { "message" } else { "cancel_message" };
        DrainRequest {
            node_id: Some(id),
            drain_spec: self.enable.then_some(DrainSpec { deadline, ignore_system_jobs: self.ignore_system }),
            mark_eligible: self.disable && !self.keep_ineligible,
            meta: self.meta.into_iter().chain(self.message.map(|text| (key.to_owned(), text))).collect(),
        }
    }
}

fn tell(text: impl std::fmt::Display) -> Result<()> {
    say(format_args!("{}: {text}", View::current(true).time(Timestamp::now())))
}

/// Follows a drain until it is over and what it stopped has ended.
async fn monitor(client: &Client, id: NodeId) -> Exit {
    let (mut seen, mut was_draining) = (BTreeMap::<AllocId, Allocation>::new(), true);
    loop {
        // The node is read first, so that the allocations are no older than the end of its drain.
        let node = client.node(id).reply().await?;
        let allocs = client.node_allocations(id).reply().await?;
        for alloc in allocs.value.into_iter().map(|full| full.alloc) {
            for change in changes(seen.get(&alloc.id), &alloc) {
                tell(format_args!("Alloc \"{}\" {change}", alloc.id))?;
            }
            seen.insert(alloc.id, alloc);
        }
        if !node.value.drain {
            if node.value.last_drain.is_some_and(|drain| drain.status == DrainStatus::Canceled) {
                return Err(Error::refused(format!("the drain of node \"{id}\" was cancelled")));
            }
            if std::mem::take(&mut was_draining) {
                tell(format_args!("Drain complete for node {id}"))?;
            }
            if !seen.values().any(|alloc| is_marked(alloc) && !alloc.client_status.is_terminal()) {
                let left = seen.values().filter(|alloc| !alloc.client_status.is_terminal()).count();
                let but = if left == 0 { "" } else { ", but for those of system jobs" };
                let unseen = if node.value.status == NodeStatus::Ready { "" } else { " or been given up" };
                tell(format_args!("All allocations on node \"{id}\" have stopped{unseen}{but}"))?;
                return Ok(exit::SUCCESS);
            }
        }
        tokio::select! {
            changed = client.node(id).after(node.index, LONGEST_QUERY).reply() => drop(changed?),
            changed = client.node_allocations(id).after(allocs.index, LONGEST_QUERY).reply() => drop(changed?),
        }
    }
}

fn is_marked(alloc: &Allocation) -> bool {
    alloc.desired_transition.migrate == Some(true)
}

/// What has happened to an allocation. One that had ended before the first look is of no interest.
fn changes(before: Option<&Allocation>, now: &Allocation) -> Vec<String> {
    if before.unwrap_or(now).client_status.is_terminal() {
        return Vec::new();
    }
    let began = |holds: fn(&Allocation) -> bool| holds(now) && !before.is_some_and(holds);
    let was = before.map(|before| before.client_status).filter(|was| *was != now.client_status);
    let changes = [
        began(is_marked).then(|| "marked for migration".to_owned()),
        began(|alloc| is_marked(alloc) && alloc.is_stopping()).then(|| "draining".to_owned()),
        was.map(|was| format!("status {was} -> {}", now.client_status)),
    ];
    changes.into_iter().flatten().collect()
}
