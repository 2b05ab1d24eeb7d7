//! Registers, lists and reads jobs. Their count is 0, so nothing is placed.

use std::time::Instant;

use super::subject::{Subject, job, until};
use super::{Result, in_parallel, median, processor, rate, require, time, timed};

/// How many times each job is read.
const READS: u32 = 10;

pub(super) async fn run(count: u32) -> Result {
    let server = &Subject::start("").await?;
    let (before, started) = (server.processor_time()?, Instant::now());
    in_parallel(count, |number| server.register(job(&format!("job-{number}"), 0))).await?;
    rate("registrations acknowledged", count, started.elapsed());
    let pending = || server.client.evaluations().param("status", "pending").param("per_page", 1);
    until("the evaluations", async || Ok(pending().await?.is_empty())).await?;
    rate("registrations evaluated", count, started.elapsed());
    processor("server CPU per registration", (server.processor_time()? - before) / count);

    require(server.client.jobs().await?.len() == count as usize, "jobs are missing from the list")?;
    let mut lists = Vec::new();
    for _ in 0..10 {
        lists.push(timed(server.fetch("/v1/jobs")).await?);
    }
    time(&format!("list {count} jobs"), median(lists));

    let (before, reads) = (server.processor_time()?, count.saturating_mul(READS));
    let read = async |number: u32| server.fetch(&format!("/v1/job/job-{}", number % count)).await.map(drop);
    rate("job reads", reads, timed(in_parallel(reads, &read)).await?);
    processor("server CPU per read", (server.processor_time()? - before) / reads);
    Ok(())
}
