//! The list of nodes, and how full each is.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use askama::filters::HtmlSafe;
use futures::future::try_join_all;
use yurta_model::api::{AllocStub, FullAllocation, NodeStub};
use yurta_model::{AllocatedResources, Eligibility, NodeId, NodeResources, NodeStatus, ReservedResources};

use super::tables::Search;
use crate::api::{Filter, Pager};
use crate::failure::Result;
use crate::layout::{Outcome, page};
use crate::show::{Amount, Badge, Bar, Status, Tone};
use crate::visit::Visit;

/// Each node of a page costs a request for its allocations.
const PER_PAGE: usize = 24;
/// How many colours the style sheet has for jobs.
const HUES: usize = 8;

/// How much of one resource is given out, job by job.
#[derive(Template)]
#[template(path = "parts/gauge.html")]
pub(super) struct Gauge {
    name: &'static str,
    bar: Bar,
    used: String,
    whole: String,
    percent: u64,
}

impl HtmlSafe for Gauge {}

/// The jobs that a page shows. Each has one colour on all nodes, and the first eight have one of their own.
pub(super) struct Palette(pub Vec<String>);

impl Palette {
    pub(super) fn of<'a>(allocs: impl IntoIterator<Item = &'a AllocStub>) -> Self {
        let jobs: BTreeSet<_> = allocs.into_iter().map(|alloc| &alloc.job_id).collect();
        Self(jobs.into_iter().cloned().collect())
    }

    pub(super) fn class(&self, job: &str) -> String {
        format!("hue-{}", self.0.partition_point(|other| other.as_str() < job) % HUES)
    }
}

/// Processor, memory and disk. `allocs` must be those that hold their resources.
pub(super) fn gauges(
    has: &NodeResources,
    kept: &ReservedResources,
    allocs: &[AllocStub],
    palette: &Palette,
) -> Vec<Gauge> {
    let gauge = |name, whole: u64, unit: fn(&u64) -> String, take: fn(&AllocatedResources) -> u64| {
        let mut by_job = BTreeMap::<&str, u64>::new();
        for alloc in allocs {
            let sum = by_job.entry(&alloc.job_id).or_default();
            *sum = sum.saturating_add(alloc.allocated_resources.as_ref().map_or(0, take));
        }
        let used = by_job.values().copied().fold(0, u64::saturating_add);
        let parts =
            by_job.into_iter().map(|(job, sum)| (palette.class(job), format!("{job}: {}", unit(&sum)), sum));
        let percent = used.saturating_mul(100).checked_div(whole).unwrap_or(0);
        Gauge { name, bar: Bar::new(whole, parts), used: unit(&used), whole: unit(&whole), percent }
    };
    let cpu = has.cpu.cpu_shares.saturating_sub(kept.cpu.cpu_shares);
    let memory = has.memory.memory_mb.saturating_sub(kept.memory.memory_mb);
    let disk = has.disk.disk_mb.saturating_sub(kept.disk.disk_mb);
    vec![
        gauge("CPU", cpu, u64::megahertz, AllocatedResources::cpu),
        gauge("Memory", memory, u64::mebibytes, AllocatedResources::memory_mb),
        gauge("Disk", disk, u64::mebibytes, |resources| resources.shared.disk_mb),
    ]
}

/// The allocations that hold a node's resources, as far as the visitor may read them.
pub(super) async fn tenants(v: &Visit, node: NodeId) -> Result<Vec<AllocStub>> {
    let holds = r#"ClientStatus == "running" or ClientStatus == "pending" or ClientStatus == "unknown""#;
    let route = Filter::default().and(holds).on(v.v1("node").then(node).then("allocations"));
    let allocs: Vec<FullAllocation> = v.api.watch(route).await?;
    let stub = |full: FullAllocation| AllocStub {
        allocated_resources: Some((*full.alloc.allocated_resources).clone()),
        ..full.stub()
    };
    Ok(allocs.into_iter().map(stub).collect())
}

/// Whether the visitor may be shown less than a node holds.
pub(super) fn is_partial(v: &Visit) -> bool {
    v.visitor.permissions.as_ref().is_none_or(|permissions| !permissions.is_management())
}

pub(super) fn badge(node: &NodeStub) -> Badge {
    match node.status {
        NodeStatus::Ready if node.drain => Tone::Busy.says("draining"),
        NodeStatus::Ready if node.scheduling_eligibility == Eligibility::Ineligible => {
            Tone::Warn.says("ineligible")
        }
        status => status.badge(),
    }
}

struct Card {
    node: NodeStub,
    allocations: u64,
    gauges: Vec<Gauge>,
}

#[derive(Template)]
#[template(path = "nodes.html")]
struct List<'a> {
    v: &'a Visit,
    search: Search<'a>,
    cards: Vec<Card>,
    palette: Palette,
    pager: Pager,
}

pub(crate) async fn list(v: &Visit) -> Outcome {
    let filter = Filter::default()
        .equal("Status", v.query.text("status"))
        .search(&["ID", "Name", "Datacenter", "NodePool", "NodeClass"], v.query.text("q"));
    let (nodes, pager) =
        v.list::<NodeStub>(filter.on(v.v1("nodes").with("resources", true)), PER_PAGE).await?;
    let held = try_join_all(nodes.iter().map(|node| tenants(v, node.id))).await?;
    let palette = Palette::of(held.iter().flatten());
    let card = |(node, allocs): (NodeStub, Vec<AllocStub>)| {
        let (has, kept) = (node.node_resources.clone(), node.reserved_resources.clone());
        let gauges = gauges(&has.unwrap_or_default(), &kept.unwrap_or_default(), &allocs, &palette);
        Card { node, allocations: allocs.len() as u64, gauges }
    };
    let mut cards: Vec<_> = nodes.into_iter().zip(held).map(card).collect();
    cards.sort_by(|a, b| a.node.name.cmp(&b.node.name));
    let search = Search::new(v, "nodes").choice("status", "Any status", &["ready", "down", "disconnected"]);
    page("Nodes", &List { v, search, cards, palette, pager })
}
