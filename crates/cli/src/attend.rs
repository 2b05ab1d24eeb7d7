//! Submits a job to a fresh cluster and stays with it: where it answers, what its tasks print, how it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, select};
use futures::stream::{FuturesUnordered, StreamExt, TryStreamExt};
use yurta_client::{Client, Config, Position};
use yurta_model::api::{AllocStub, RegisterRequest};
use yurta_model::{
    ALL_POOL, AllocId, Allocation, ClientStatus, DEFAULT_NAMESPACE, EvalId, JobStatus, LogKind, Namespace,
    NodeStatus, TaskEvent, Timestamp,
};

use crate::console::{note, say};
use crate::error::{Error, Exit, Result};
use crate::monitor::note_warnings;
use crate::{JobFile, exit, render};

const WAIT: Duration = Duration::from_secs(50);
/// Output without a line break is printed in pieces of this size.
const MAX_LINE: usize = 16 << 10;
/// Events that every healthy start has.
const ROUTINE_EVENTS: [&str; 3] = ["Received", "Task Setup", "Started"];

impl JobFile {
    /// The region, datacenter and node pool that a node needs to run this job, where the job names them.
    pub fn home(&self) -> [Option<String>; 3] {
        let job = self.draft();
        let datacenter = job.datacenters.iter().flatten().next().map(|pattern| pattern.replace('*', "dc1"));
        let pool = job.node_pool.clone().filter(|pool| pool != ALL_POOL);
        [job.region.clone(), datacenter, pool].map(|name| name.filter(|name| !name.is_empty()))
    }
}

/// Runs `file` on the one-node cluster at `address`, and returns an exit code once the job is over. The
/// `NOMAD_*` settings are not read, since they are about another cluster.
pub async fn attend(address: &str, file: &JobFile) -> std::result::Result<u8, Error> {
    let namespace = file.draft().namespace.clone().filter(|name| !name.is_empty());
    let namespace = namespace.unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned());
    let client = Client::new(&Config { address: Some(address.to_owned()), ..Config::default() })?;
    if namespace != DEFAULT_NAMESPACE {
        client.put_namespace(&Namespace { name: namespace.clone(), ..Namespace::default() }).await?;
    }
    let client = client.in_namespace(namespace);
    wait_for_node(&client).await?;

    let (job, submission) = (Some(file.draft().clone()), Some(file.source.clone()));
    let reply =
        client.register_job(&RegisterRequest { job, submission, ..RegisterRequest::default() }).await?;
    note_warnings(&reply.warnings);
    if let Some(eval) = reply.eval_id
        && !is_placed(&client, eval).await?
    {
        return Ok(exit::UNPLACED);
    }
    follow(&client, file.draft().id.as_deref().unwrap_or_default()).await
}

async fn wait_for_node(client: &Client) -> Result<()> {
    let mut index = 0;
    loop {
        let nodes = client.nodes().after(index, WAIT).reply().await?;
        if nodes.value.iter().any(|node| node.status == NodeStatus::Ready) {
            return Ok(());
        }
        index = nodes.index.max(1);
    }
}

async fn is_placed(client: &Client, id: EvalId) -> Result<bool> {
    let mut index = 0;
    loop {
        let reply = client.evaluation(id).after(index, WAIT).reply().await?;
        let eval = reply.value.eval;
        if eval.status.is_terminal() {
            note(render::placement::failures(&eval.failed_tg_allocs));
            return Ok(eval.failed_tg_allocs.is_empty());
        }
        index = reply.index.max(1);
    }
}

async fn follow(client: &Client, job: &str) -> Exit {
    let mut story =
        Story { client, announced: BTreeSet::new(), told: BTreeMap::new(), logs: FuturesUnordered::new() };
    loop {
        // The status is read first, so that the allocations of a dead job are seen as they ended.
        let status = client.job(job).reply().await?;
        let allocs = client.job_allocations(job, false).reply().await?;
        for alloc in &allocs.value {
            story.catch_up(alloc).await?;
        }
        if status.value.status == JobStatus::Dead {
            story.logs.try_collect::<()>().await?;
            let failed = |alloc: &AllocStub| {
                alloc.client_status == ClientStatus::Failed && alloc.next_allocation.is_none()
            };
            let failed = allocs.value.iter().any(failed);
            say(format_args!("Job {job:?} has {}.", if failed { "failed" } else { "finished" }))?;
            return Ok(if failed { exit::FAILURE } else { exit::SUCCESS });
        }
        let mut change = select(
            client.job(job).after(status.index, WAIT).reply().boxed(),
            client.job_allocations(job, false).after(allocs.index.max(1), WAIT).reply().boxed(),
        );
        loop {
            tokio::select! {
                _ = &mut change => break,
                Some(ended) = story.logs.next() => ended?,
            }
        }
    }
}

/// What has been told so far.
struct Story<'a> {
    client: &'a Client,
    announced: BTreeSet<AllocId>,
    /// For each task, the time of the last event that was told, and whether its logs are being followed.
    told: BTreeMap<(AllocId, String), (Timestamp, bool)>,
    logs: FuturesUnordered<BoxFuture<'a, Result<()>>>,
}

impl Story<'_> {
    async fn catch_up(&mut self, alloc: &AllocStub) -> Result<()> {
        let name = alloc.name.strip_prefix(&alloc.job_id).unwrap_or(&alloc.name).trim_start_matches('.');
        if alloc.client_status == ClientStatus::Running && self.announced.insert(alloc.id) {
            say(format_args!("{name} is running"))?;
            for (label, address) in addresses(&self.client.allocation(alloc.id).await?.alloc) {
                say(format_args!("{name} answers on port {label:?} at {address}"))?;
            }
        }
        for (task, state) in &alloc.task_states {
            let source = format!("{name}/{task}");
            let (last, following) = self.told.entry((alloc.id, task.clone())).or_default();
            for TaskEvent { kind, display_message, .. } in
                state.events.iter().filter(|event| event.time > *last)
            {
                if !ROUTINE_EVENTS.contains(&kind.as_str()) {
                    say(format_args!("{source}: {kind}: {display_message}"))?;
                }
            }
            *last = state.events.last().map_or(*last, |event| event.time);
            if state.started_at.is_some() && !std::mem::replace(following, true) {
                for kind in [LogKind::Stdout, LogKind::Stderr] {
                    self.logs
                        .push(print_log(self.client, alloc.id, task.clone(), kind, source.clone()).boxed());
                }
            }
        }
        Ok(())
    }
}

/// Each port's label, and where it is. A port that is named like a web port is given as a link.
fn addresses(alloc: &Allocation) -> impl Iterator<Item = (&str, String)> {
    let resources = &alloc.allocated_resources;
    let of_group = resources.shared.ports.iter().map(|port| (&port.label, &port.host_ip, port.value));
    let networks = resources.tasks.values().flat_map(|task| &task.networks);
    let of_tasks =
        networks.flat_map(|network| network.ports().map(|port| (&port.label, &network.ip, port.value)));
    of_group.chain(of_tasks).filter_map(|(label, ip, port)| {
        let scheme = match label.as_str() {
            "https" => "https://",
            "http" | "web" | "www" | "ui" | "api" => "http://",
            _ => "",
        };
        Some((label.as_str(), format!("{scheme}{}", SocketAddr::new(ip.parse::<IpAddr>().ok()?, port))))
    })
}

async fn print_log(
    client: &Client,
    alloc: AllocId,
    task: String,
    kind: LogKind,
    source: String,
) -> Result<()> {
    let print = |line: &[u8]| say(format_args!("{source} | {}", String::from_utf8_lossy(line).trim_end()));
    let mut chunks = match client.read_log(alloc, &task, kind, Position::default(), true).await {
        Ok(chunks) => chunks,
        Err(error) => return say(format_args!("{source}: its {kind} cannot be shown: {error}")),
    };
    let mut line = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece);
            if line.ends_with(b"\n") || line.len() >= MAX_LINE {
                print(&std::mem::take(&mut line))?;
            }
        }
    }
    if line.is_empty() { Ok(()) } else { print(&line) }
}
