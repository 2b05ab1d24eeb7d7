//! `yurta bench`: measures this program, on agents of its own that listen on loopback.
//!
//! Every workload also checks that the work was done, and fails rather than give a figure for less.

mod churn;
mod jobs;
mod placing;
mod subject;
mod tasks;
mod watching;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{ValueEnum, value_parser};
use futures::{StreamExt, TryStreamExt, stream};

use crate::error::Error;
use crate::say;
use crate::signals::Signals;

/// How many requests are under way at once.
const CONNECTIONS: usize = 16;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// What to measure. The agents keep their data in TMPDIR, which should be on a disk
    #[arg(value_enum, default_values = ["tasks", "jobs", "place", "spread", "watch"])]
    workloads: Vec<Workload>,
    /// How many jobs `jobs` registers
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = value_parser!(u32).range(1..))]
    jobs: u32,
    /// How many simulated nodes there are
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    nodes: u32,
    /// How many allocations `place` asks for
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    allocations: u32,
    /// Have the nodes of `place` report their allocations as running
    #[arg(long)]
    running: bool,
    /// How many callers wait in `watch`
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    watchers: u32,
    /// How long `churn` lasts
    #[arg(long, value_name = "DURATION", default_value = "20m")]
    duration: yurta_job::Duration,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Workload {
    /// Start an agent, and real tasks on it
    Tasks,
    /// Register, list and read jobs
    Jobs,
    /// Place jobs of 500 allocations, and then restart the server
    Place,
    /// Spread one job over the nodes
    Spread,
    /// Wake blocking queries and readers of the event stream
    Watch,
    /// Run batch jobs without pause beside a reader that has stalled, and watch memory and disk
    Churn,
}

pub(crate) async fn run(flags: Flags) -> std::result::Result<ExitCode, Error> {
    let mut signals = Signals::catch()?;
    if cfg!(debug_assertions) {
        say("This build is not optimized, so its figures mean little: build with --release.");
    }
    let measure = async {
        for workload in &flags.workloads {
            say(format!("{workload:?}").to_lowercase());
            match workload {
                Workload::Tasks => tasks::run().await?,
                Workload::Jobs => jobs::run(flags.jobs).await?,
                Workload::Place => placing::pack(&flags).await?,
                Workload::Spread => placing::spread(flags.nodes).await?,
                Workload::Watch => watching::run(flags.watchers).await?,
                Workload::Churn => churn::run(flags.duration.to_std()).await?,
            }
        }
        Result::Ok(())
    };
    tokio::select! {
        ended = measure => ended.map(|()| ExitCode::SUCCESS).map_err(|error| Error::Bench(error.to_string())),
        _ = signals.next() => Ok(ExitCode::FAILURE),
    }
}

fn figure(name: &str, value: f64, unit: &str) {
    let decimals = usize::from(value < 100.0 && !unit.is_empty());
    say(format!("  {name:<44}{value:>10.decimals$} {unit}").trim_end());
}

fn time(name: &str, time: Duration) {
    figure(name, time.as_secs_f64() * 1e3, "ms");
}

fn rate(name: &str, count: u32, time: Duration) {
    figure(name, f64::from(count) / time.as_secs_f64(), "/s");
}

fn processor(name: &str, time: Duration) {
    figure(name, time.as_secs_f64() * 1e6, "us");
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

fn require(holds: bool, problem: &str) -> Result {
    if holds { Ok(()) } else { Err(problem.into()) }
}

async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<Duration> {
    let started = Instant::now();
    work.await.map(|_| started.elapsed())
}

/// Makes `count` requests, over all the connections.
async fn in_parallel<F: Future<Output = Result>>(count: u32, request: impl FnMut(u32) -> F) -> Result {
    stream::iter(0..count).map(request).buffer_unordered(CONNECTIONS).try_collect().await
}
