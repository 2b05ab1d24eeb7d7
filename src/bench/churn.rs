//! Runs batch jobs at a steady rate. Once collection has caught up, memory and disk should stay level.

use std::time::{Duration, Instant};

use tokio::time::{MissedTickBehavior, interval};

use super::subject::{Subject, job};
use super::{Result, figure};

const JOB_SIZE: u32 = 20;
const BETWEEN_JOBS: Duration = Duration::from_millis(50);
const READINGS: u32 = 10;

/// By default finished work is kept for hours, and so would only pile up.
const COLLECT_SOON: &str = r#"
server {
  job_gc_interval         = "5s"
  job_gc_threshold        = "10s"
  eval_gc_threshold       = "10s"
  batch_eval_gc_threshold = "10s"
}
"#;

pub(super) async fn run(duration: Duration) -> Result {
    let server = Subject::start(COLLECT_SOON).await?;
    let (_fleet, client) = (server.nodes(100, 40, false).await?, &server.client);
    let _never_read = client.send(client.request("GET".parse()?, client.url("/v1/event/stream"))).await?;
    let (started, mut ticks, mut jobs) = (Instant::now(), interval(BETWEEN_JOBS), 0);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for reading in 1..=READINGS {
        while jobs == 0 || started.elapsed() < duration / READINGS * reading {
            ticks.tick().await;
            jobs += 1;
            let mut batch = job(&format!("job-{jobs}"), JOB_SIZE);
            batch["Type"] = "batch".into();
            server.register(batch).await?;
        }
        let seconds = started.elapsed().as_secs();
        figure(&format!("memory after {seconds} s"), server.memory()?, "MiB");
        figure(&format!("disk after {seconds} s"), server.disk(), "MiB");
    }
    server.follow(&format!("job-{jobs}"), |group| group.complete == JOB_SIZE).await?;
    figure("allocations run", f64::from(jobs * JOB_SIZE), "");
    Ok(())
}
