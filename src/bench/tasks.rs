//! Starts an agent that is server and node, and real tasks on it.

use std::time::{Duration, Instant};

use yurta_model::NodeStatus;
use yurta_model::api::DeregisterOptions;

use super::subject::{Subject, job, until};
use super::{Result, figure, median, time, timed};

const SINGLES: u32 = 11;
const BURST: u32 = 100;
/// Lets an agent finish what it does in the background before its memory is read.
const SETTLING: Duration = Duration::from_secs(3);

pub(super) async fn run() -> Result {
    let started = Instant::now();
    let mut agent = Subject::start("client { enabled = true }").await?;
    time("cold start to API with a leader", started.elapsed());
    let measured = measure(&agent).await;
    // Tasks outlive their agent, so they are stopped whether or not that went well.
    for job in agent.client.jobs().await? {
        agent.client.deregister_job(&job.id, &DeregisterOptions::default()).await?;
        agent.follow(&job.id, |group| !group.has_live_allocs()).await?;
    }
    measured.and(agent.stop())
}

async fn measure(agent: &Subject) -> Result {
    let nodes = || agent.client.nodes();
    until("the node", async || Ok(nodes().await?.iter().any(|node| node.status == NodeStatus::Ready)))
        .await?;
    tokio::time::sleep(SETTLING).await;
    let idle = agent.memory()?;
    figure("idle agent", idle, "MiB");

    let run = async |id: String, count: u32| {
        agent.register(job(&id, count)).await?;
        agent.follow(&id, |group| group.running == count).await
    };
    let mut singles = Vec::new();
    for number in 0..SINGLES {
        singles.push(timed(run(format!("single-{number}"), 1)).await?);
    }
    time("submit to API running, median", median(singles));
    time(&format!("{BURST} tasks running in the API"), timed(run("burst".into(), BURST)).await?);
    tokio::time::sleep(SETTLING).await;
    figure("overhead per task", (agent.memory()? - idle) * 1024.0 / f64::from(SINGLES + BURST), "KiB");
    Ok(())
}
