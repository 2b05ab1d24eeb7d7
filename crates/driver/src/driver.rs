//! What every driver offers.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use yurta_model::{DriverInfo, ExecInput, ExecOutput, ResourceUsage, Timestamp};

use crate::{DriverError, Folders, LogLimits, NetworkOwner, TaskId, TaskLaunch};

/// One way of running tasks.
#[async_trait]
pub trait Driver: Send + Sync {
    /// What never changes about the driver.
    fn traits(&self) -> DriverTraits;

    /// Whether the driver works now. Attributes have their full names, such as `driver.docker.version`.
    async fn fingerprint(&self) -> DriverInfo;

    /// What must make the network namespace of a group that has a task of this driver. With `None`, any
    /// namespace will do.
    fn network_owner(&self) -> Option<&dyn NetworkOwner> {
        None
    }

    /// Starts a run of the task, after ending and removing what is left of any earlier run.
    ///
    /// A failed start leaves nothing running. The future may be dropped, say during a long download: then
    /// call [`Driver::recover`] and destroy what it finds.
    async fn start(
        &self,
        launch: &TaskLaunch,
        progress: Progress<'_>,
    ) -> Result<Arc<dyn RunningTask>, DriverError>;

    /// Finds the run that was last started and not yet destroyed, whether or not it has ended since.
    ///
    /// `None` means that there is certainly no such run. An error means that it cannot be told now.
    async fn recover(&self, task: &TaskId) -> Result<Option<Arc<dyn RunningTask>>, DriverError>;
}

/// One run of a task. Dropping it leaves the task running.
#[async_trait]
pub trait RunningTask: Send + Sync {
    /// When the run began. It is the same after recovery, so it tells one run from another.
    fn started_at(&self) -> Timestamp;

    /// The signal by which the task's image wants to be stopped, if it names one.
    fn stop_signal(&self) -> Option<String> {
        None
    }

    /// The task's own address, if it has one apart from the host's.
    fn address(&self) -> Option<IpAddr> {
        None
    }

    /// Whether others are meant to reach the task at that address, rather than through the host.
    fn advertises_address(&self) -> bool {
        false
    }

    /// The ports inside the task, by label, that its driver's own configuration gives.
    fn port_map(&self) -> BTreeMap<String, u16> {
        BTreeMap::new()
    }

    /// Waits until the task has ended and all of its output is in the log files.
    ///
    /// It may be cancelled, and called again or by several callers.
    async fn wait(&self) -> Exit;

    /// Sends a signal, named as in `SIGHUP`, to the task's main process.
    async fn signal(&self, signal: &str) -> Result<(), DriverError>;

    /// Ends all of the task's processes at once. Killing a task that has ended is no error.
    async fn kill(&self) -> Result<(), DriverError>;

    /// Measures the task. Processor figures cover the time since the previous call.
    async fn stats(&self) -> Result<ResourceUsage, DriverError>;

    /// Runs a command beside the task, and returns after sending [`ExecOutput::Exited`].
    ///
    /// Closing `input` closes the command's standard input. Closing `output` abandons the command.
    async fn exec(
        &self,
        request: ExecRequest,
        input: mpsc::Receiver<ExecInput>,
        output: mpsc::Sender<ExecOutput>,
    ) -> Result<(), DriverError>;

    /// Holds the task to these cores from now on, if the driver can. One whose own configuration names cores
    /// keeps those.
    async fn confine(&self, _cores: &[u16]) -> Result<(), DriverError> {
        Ok(())
    }

    /// Changes log rotation without disturbing the task.
    async fn set_log_limits(&self, limits: LogLimits) -> Result<(), DriverError>;

    /// Kills the task if it still runs, and removes all that the driver made for it but the logs.
    async fn destroy(&self) -> Result<(), DriverError>;
}

/// Hears of the slow steps of a start: a message such as `Downloading image`, and its details.
pub type Progress<'a> = &'a (dyn Fn(&str, BTreeMap<String, String>) + Send + Sync);

/// What never changes about a driver.
#[derive(Clone, Copy, Debug)]
pub struct DriverTraits {
    /// The value of `driver` in a job file.
    pub name: &'static str,
    /// Whether a task has a root folder of its own.
    pub own_root: bool,
    /// Whether the caller should put the agent's environment under the task's.
    pub inherits_host_env: bool,
    /// The signal that asks a task to stop when its job names none.
    pub default_kill_signal: &'static str,
}

impl DriverTraits {
    /// Where the task sees its folders.
    pub fn paths(&self, folders: &Folders) -> TaskPaths {
        let seen = |host: &std::path::Path, inner: &str| match self.own_root {
            true => inner.to_owned(),
            false => host.to_string_lossy().into_owned(),
        };
        TaskPaths {
            alloc: seen(&folders.shared, "/alloc"),
            local: seen(&folders.local, "/local"),
            secrets: seen(&folders.secrets, "/secrets"),
        }
    }
}

/// The values of `NOMAD_ALLOC_DIR`, `NOMAD_TASK_DIR` and `NOMAD_SECRETS_DIR`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskPaths {
    pub alloc: String,
    pub local: String,
    pub secrets: String,
}

/// How a task ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    /// The exit code: 128 plus the signal's number after a signal, and -1 if it cannot be known.
    pub code: i32,
    /// The signal that ended the task, or zero.
    pub signal: i32,
    pub oom_killed: bool,
    pub time: Timestamp,
    /// What the code alone does not tell, such as why it cannot be known.
    pub message: Option<String>,
}

impl Exit {
    /// Nomad's words, which alerts look for.
    pub(crate) const OOM_MESSAGE: &str = "OOM Killed";

    /// The end of a task whose exit code cannot be known, and why.
    pub(crate) fn unknown(reason: impl ToString) -> Self {
        Self { code: -1, time: Timestamp::now(), message: Some(reason.to_string()), ..Self::default() }
    }
}

/// What Ctrl-D types. It stands for closing the input of a terminal, which cannot be half closed.
pub(crate) const END_OF_INPUT: &[u8] = &[4];

/// A command to run beside a task.
#[derive(Clone, Debug)]
pub struct ExecRequest {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Whether the command gets a terminal.
    pub tty: bool,
}
