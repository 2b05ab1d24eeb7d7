//! Places allocations on simulated nodes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;
use yurta_model::{GroupSummary, NodeStatus};

use super::subject::{Subject, job};
use super::{Flags, Result, figure, in_parallel, processor, rate, require, time, timed};

const JOB_SIZE: u32 = 500;
/// The least that a node has room for. It has more when the allocations would otherwise not fit.
const ROOM: u32 = 40;
const PROBE_PAUSE: Duration = Duration::from_millis(100);

/// The longest that others have had to wait while the server was busy.
#[derive(Default)]
struct Bystanders {
    probes: u32,
    read: Duration,
    write: Duration,
    placement: Duration,
}

impl Bystanders {
    /// Reads, registers a job of one allocation, and waits for that to be placed.
    async fn probe(&mut self, server: &Subject) -> Result {
        self.probes += 1;
        let id = format!("small-{}", self.probes);
        self.write = self.write.max(timed(server.register(job(&id, 1))).await?);
        let registered = Instant::now();
        self.read = self.read.max(timed(server.fetch(&format!("/v1/job/{id}"))).await?);
        server.follow(&id, |group| group.starting + group.running > 0).await?;
        self.placement = self.placement.max(registered.elapsed());
        Ok(())
    }

    async fn keep_probing(&mut self, server: &Subject) -> Result {
        loop {
            self.probe(server).await?;
            tokio::time::sleep(PROBE_PAUSE).await;
        }
    }
}

pub(super) async fn pack(flags: &Flags) -> Result {
    let Flags { nodes, allocations, running, .. } = *flags;
    let mut server = Subject::start("").await?;
    let fleet = server.nodes(nodes, ROOM.max(allocations / nodes * 11 / 10), !running).await?;
    let (memory, processor_time, started) = (server.memory()?, server.processor_time()?, Instant::now());
    let mut bystanders = Bystanders::default();
    tokio::select! {
        placed = place(&server, allocations, running) => placed?,
        failed = bystanders.keep_probing(&server) => failed?,
    }
    rate(&format!("placements, {allocations} on {nodes} nodes"), allocations, started.elapsed());
    processor("server CPU per placement", (server.processor_time()? - processor_time) / allocations);
    bystanders.probe(&server).await?;
    time("slowest read meanwhile", bystanders.read);
    time("slowest write meanwhile", bystanders.write);
    time("slowest placement of a small job meanwhile", bystanders.placement);
    figure("last snapshot written meanwhile", server.snapshot(), "MiB");
    let is_steady = |node: &yurta_model::api::NodeStub| node.status == NodeStatus::Ready;
    require(server.client.nodes().await?.iter().all(is_steady), "a node was marked down")?;
    let grown = (server.memory()? - memory) * 1024.0;
    figure("server memory per allocation", grown / f64::from(allocations), "KiB");
    figure("server memory at its peak", server.peak_memory(), "MiB");
    figure("disk", server.disk(), "MiB");

    drop(fleet);
    time("restart after a crash", timed(server.crash_and_restart()).await?);
    figure("server memory at its peak, restarted", server.peak_memory(), "MiB");
    let jobs = server.client.jobs().prefix("job-").await?;
    let groups = || jobs.iter().flat_map(|job| job.job_summary.summary.values());
    require(groups().all(|group| group.lost == 0), "allocations were lost with their node")?;
    require(
        groups().map(|it| it.starting + it.running).sum::<u32>() == allocations,
        "allocations are missing",
    )
}

async fn place(server: &Subject, allocations: u32, running: bool) -> Result {
    let jobs = allocations.div_ceil(JOB_SIZE);
    let size = |number: u32| JOB_SIZE.min(allocations - number * JOB_SIZE);
    in_parallel(jobs, |number| server.register(job(&format!("job-{number}"), size(number)))).await?;
    let placed = |group: &GroupSummary| group.running + if running { 0 } else { group.starting };
    for number in 0..jobs {
        server.follow(&format!("job-{number}"), |group| placed(group) == size(number)).await?;
    }
    Ok(())
}

pub(super) async fn spread(nodes: u32) -> Result {
    let (server, count) = (Subject::start("").await?, (nodes * 3).div_ceil(10));
    let _fleet = server.nodes(nodes, ROOM, true).await?;
    let mut job = job("spread", count);
    job["Spreads"] = json!([{"Attribute": "${node.unique.id}", "Weight": 100}]);
    let started = Instant::now();
    server.register(job).await?;
    server.follow("spread", |group| group.starting == count).await?;
    rate(&format!("placements, {count} spread on {nodes} nodes"), count, started.elapsed());
    let placed = server.client.job_allocations("spread", false).await?;
    let used: HashSet<_> = placed.iter().map(|alloc| alloc.node_id).collect();
    require(used.len() == count as usize, "the job is not spread")
}
