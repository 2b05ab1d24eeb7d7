//! A task's container, as the agent holds it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::models::{ContainerInspectResponse, ContainerState, ContainerStatsResponse};
use bollard::query_parameters::{KillContainerOptions, StatsOptions};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use yurta_model::{ExecInput, ExecOutput, ResourceUsage, Timestamp};

use super::engine::{self, CONFLICT, NOT_FOUND, RETRY_PAUSE, failed};
use super::images::Lease;
use super::logs::Collector;
use crate::background::Ending;
use crate::usage::{Meter, Sample};
use crate::{DriverError, ExecRequest, Exit, LogLimits, RunningTask, TaskId, os, records};

/// The file in the state folder that holds a [`Record`].
pub(super) const RECORD: &str = "container.json";
/// How long the copy of a stopped container's logs may take.
const LOG_PATIENCE: Duration = Duration::from_secs(20);
/// The engine's answer when a container's logging driver cannot be read.
const NOT_IMPLEMENTED: u16 = 501;

/// Written after a container is created, and before it is started.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) container: String,
    pub(super) image: String,
    pub(super) image_was_fetched: bool,
    pub(super) advertise_ipv6: bool,
    #[serde(default)]
    pub(super) port_map: BTreeMap<String, u16>,
    /// Whether its `config` sets `cpuset_cpus`.
    #[serde(default)]
    pub(super) has_own_cpuset: bool,
    /// Added once the container is known to have started.
    pub(super) started_at: Option<Timestamp>,
}

/// What a [`Container`] is made of.
pub(super) struct Parts {
    pub(super) docker: Docker,
    pub(super) task: TaskId,
    pub(super) record: Record,
    pub(super) logs: Option<Collector>,
    pub(super) _image: Lease,
    /// Whether the container outlives its task, for people to examine.
    pub(super) keep: bool,
    pub(super) core_mhz: f64,
}

pub(super) struct Container {
    parts: Parts,
    started_at: Timestamp,
    stop_signal: Option<String>,
    address: Option<IpAddr>,
    advertises_address: bool,
    ending: Ending,
    meter: Meter,
}

impl Container {
    /// Begins to watch a container that has started. `found` is empty if it has been removed since.
    pub(super) fn attach(parts: Parts, started_at: Timestamp, found: ContainerInspectResponse) -> Self {
        let networks = found.network_settings.and_then(|settings| settings.networks).unwrap_or_default();
        // Addresses on the engine's default network mean nothing outside this machine.
        let advertises_address = parts.record.advertise_ipv6 || !networks.contains_key("bridge");
        let address = networks.into_values().filter_map(|network| {
            let chosen =
                if parts.record.advertise_ipv6 { network.global_ipv6_address } else { network.ip_address };
            chosen?.parse().ok()
        });
        Self {
            started_at,
            stop_signal: found.config.and_then(|config| signal_name(&config.stop_signal?)),
            address: address.min(),
            advertises_address,
            ending: Ending::of(watch(
                parts.docker.clone(),
                parts.record.container.clone(),
                parts.logs.clone(),
            )),
            meter: Meter::new(parts.core_mhz, started_at),
            parts,
        }
    }

    fn id(&self) -> &str {
        &self.parts.record.container
    }
}

#[async_trait]
impl RunningTask for Container {
    fn started_at(&self) -> Timestamp {
        self.started_at
    }

    fn stop_signal(&self) -> Option<String> {
        self.stop_signal.clone()
    }

    fn address(&self) -> Option<IpAddr> {
        self.address
    }

    fn advertises_address(&self) -> bool {
        self.advertises_address && self.address.is_some()
    }

    fn port_map(&self) -> BTreeMap<String, u16> {
        self.parts.record.port_map.clone()
    }

    async fn wait(&self) -> Exit {
        self.ending.wait().await
    }

    async fn signal(&self, signal: &str) -> Result<(), DriverError> {
        let options = KillContainerOptions { signal: os::signal::parse(signal)?.to_string() };
        self.ending.check_running()?;
        match self.parts.docker.kill_container(self.id(), Some(options)).await {
            Err(error) if matches!(engine::status(&error), Some(NOT_FOUND | CONFLICT)) => {
                Err(DriverError::NotRunning)
            }
            other => other.map_err(failed("signal the container")),
        }
    }

    async fn kill(&self) -> Result<(), DriverError> {
        self.signal("SIGKILL").await.or_else(DriverError::unless_ended)
    }

    async fn stats(&self) -> Result<ResourceUsage, DriverError> {
        self.ending.check_running()?;
        let options = StatsOptions { stream: false, one_shot: true };
        let report = self.parts.docker.stats(self.id(), Some(options)).next().await;
        let report = report.transpose().map_err(failed("measure the container"))?;
        Ok(self.meter.read(report.and_then(sample).ok_or(DriverError::NotRunning)?, Timestamp::now()))
    }

    async fn exec(
        &self,
        request: ExecRequest,
        input: mpsc::Receiver<ExecInput>,
        output: mpsc::Sender<ExecOutput>,
    ) -> Result<(), DriverError> {
        self.ending.check_running()?;
        super::exec::run(&self.parts.docker, self.id(), request, input, output).await
    }

    async fn confine(&self, cores: &[u16]) -> Result<(), DriverError> {
        self.ending.check_running()?;
        if self.parts.record.has_own_cpuset {
            return Ok(());
        }
        let update = bollard::models::ContainerUpdateBody {
            cpuset_cpus: Some(os::cgroup::list(cores)),
            ..Default::default()
        };
        self.parts
            .docker
            .update_container(self.id(), update)
            .await
            .map_err(failed("set the container's cpuset"))
    }

    async fn set_log_limits(&self, limits: LogLimits) -> Result<(), DriverError> {
        match &self.parts.logs {
            Some(logs) if self.ending.check_running().is_ok() => logs.set_limits(limits).await,
            _ => Ok(()),
        }
    }

    async fn destroy(&self) -> Result<(), DriverError> {
        self.kill().await?;
        self.ending.wait_after_kill().await?;
        if !self.parts.keep {
            engine::remove(&self.parts.docker, self.id()).await?;
        }
        let state_dir = &self.parts.task.state_dir;
        match records::read::<Record>(state_dir, RECORD) {
            Ok(Some(later)) if later.container != self.id() => Ok(()),
            _ => {
                records::remove_folder(state_dir).map_err(DriverError::unavailable("clean up after the task"))
            }
        }
    }
}

/// Waits until the container has stopped and its output is copied.
async fn watch(docker: Docker, id: String, logs: Option<Collector>) -> Exit {
    let mut stopped = std::pin::pin!(stopped(&docker, &id));
    let Some(logs) = logs else { return stopped.await };
    let mut following = Box::pin(follow(&docker, &id, &logs));
    let mut exit = tokio::select! {
        () = &mut following => stopped.await,
        exit = &mut stopped => {
            let _ = timeout(LOG_PATIENCE, &mut following).await;
            exit
        }
    };
    drop(following);
    // An engine may end a followed log a little early.
    let _ = timeout(LOG_PATIENCE, logs.copy(&docker, &id, false)).await;
    exit.message = exit.message.or(logs.failure().await);
    exit
}

/// An engine that is down says nothing about its containers, so this asks again for as long as it takes.
async fn stopped(docker: &Docker, id: &str) -> Exit {
    loop {
        // The answer to this lacks the time and the cause, and any error is as good a reason to look.
        docker.wait_container(id, None).next().await;
        match engine::inspect(docker, id).await.map(|found| found.and_then(|found| found.state)) {
            Ok(None) => return Exit::unknown("the container was removed, and its exit code with it"),
            Ok(Some(state)) if state.running != Some(true) => return exit_of(state),
            Ok(Some(_)) | Err(_) => sleep(RETRY_PAUSE).await,
        }
    }
}

async fn follow(docker: &Docker, id: &str, logs: &Collector) {
    loop {
        if let Err(error) = logs.copy(docker, id, true).await
            && engine::status(&error) == Some(NOT_IMPLEMENTED)
        {
            return tracing::warn!(container = id, %error, "the container's logs cannot be collected");
        }
        let found = engine::inspect(docker, id).await;
        if found.is_ok_and(|found| found.and_then(|found| found.state?.running) != Some(true)) {
            return;
        }
        sleep(RETRY_PAUSE).await;
    }
}

fn exit_of(state: ContainerState) -> Exit {
    let code = state.exit_code.and_then(|code| code.try_into().ok()).unwrap_or(-1);
    // The engine also sets the flag when the victim was a child that the task outlived.
    let oom_killed = state.oom_killed == Some(true) && code != 0;
    let error = state.error.filter(|error| !error.is_empty());
    Exit {
        code,
        signal: 0,
        oom_killed,
        time: state.finished_at.as_deref().and_then(engine::time).unwrap_or_else(Timestamp::now),
        message: if oom_killed { Some(Exit::OOM_MESSAGE.to_owned()) } else { error },
    }
}

/// An image may give its stop signal as a name or a number.
fn signal_name(written: &str) -> Option<String> {
    os::signal::name(written.parse().ok().or_else(|| os::signal::signal_number(written))?)
}

/// `None` for a container that has stopped. The keys are those of cgroups v1, and then those of v2.
fn sample(report: ContainerStatsResponse) -> Option<Sample> {
    let (cpu, memory) = (report.cpu_stats?, report.memory_stats?);
    let (times, details) = (cpu.cpu_usage?, memory.stats?);
    let detail = |keys: &[&str]| keys.iter().find_map(|key| details.get(*key).copied());
    Some(Sample {
        user_nanos: times.usage_in_usermode?,
        system_nanos: times.usage_in_kernelmode?,
        throttled: cpu.throttling_data.and_then(|data| data.throttled_periods.zip(data.throttled_time)),
        rss: detail(&["total_rss", "anon"]),
        cache: detail(&["total_cache", "file"]),
        swap: detail(&["total_swap"]),
        usage: memory.usage,
        max_usage: memory.max_usage,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_succeeded_was_not_killed_for_memory() {
        let exit = |code| {
            exit_of(ContainerState { exit_code: Some(code), oom_killed: Some(true), ..Default::default() })
        };
        assert_eq!((exit(137).oom_killed, exit(137).message.as_deref()), (true, Some("OOM Killed")));
        assert_eq!((exit(0).oom_killed, exit(0).message), (false, None));
    }

    #[test]
    fn a_stop_signal_is_read_by_name_or_number() {
        assert_eq!(["3", "quit", "SIGQUIT"].map(|written| signal_name(written).unwrap()), ["SIGQUIT"; 3]);
        assert_eq!(signal_name(""), None);
    }

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Record>("docker-container");
    }
}
