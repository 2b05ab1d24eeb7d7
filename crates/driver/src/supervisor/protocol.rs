//! What the agent and a supervisor say to each other, and what a supervisor leaves on disk.
//!
//! A connection carries one request: a byte with any descriptors, then a line of JSON. Replies are lines of
//! JSON. An upgraded agent talks to older supervisors, so these types may only grow.

use std::ffi::CStr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use yurta_model::Timestamp;

use super::SupervisedTask;
use crate::os::cgroup::{Cgroup, Setting, Version};
use crate::os::child::Surroundings;
use crate::os::procfs::ProcessId;
use crate::os::sandbox::Sandbox;
use crate::{DriverError, Exit, LogLimits, Logs, TaskLaunch};

/// The first argument, which makes the program a supervisor.
pub(super) const ARGUMENT: &str = "__supervise";
/// A variable that is set for a supervisor, and not for its task. Code that runs before `main` can tell by it.
pub const SUPERVISOR_MARK: &CStr = c"YURTA_SUPERVISOR";
pub(super) const SOCKET: &str = "control.sock";
/// Holds a [`Run`], from when the task has started.
pub(super) const RUN_RECORD: &str = "run.json";
/// Holds an [`Exit`], from when the task has ended and its output is written.
pub(super) const EXIT_RECORD: &str = "exit.json";

/// How to run a task. It holds secrets, and is never written to disk.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) task: String,
    pub(crate) state_dir: PathBuf,
    pub(crate) command: Vec<String>,
    pub(crate) surroundings: Surroundings,
    /// The group to make for the task, and its settings.
    pub(crate) cgroup: Option<(Cgroup, Vec<Setting>)>,
    pub(crate) logs: Logs,
    /// The network namespace to join.
    pub(crate) network: Option<PathBuf>,
    /// With one, the program is looked for inside it.
    pub(crate) sandbox: Option<Sandbox>,
}

impl Plan {
    /// A plan with no sandbox. With `cgroups`, the task gets a group that holds it to its limits.
    pub(crate) fn new(
        launch: &TaskLaunch,
        command: Vec<String>,
        surroundings: Surroundings,
        cgroups: Option<Version>,
    ) -> Result<Self, DriverError> {
        let cgroup = cgroups.map(|version| SupervisedTask::cgroup(&launch.id, version));
        Ok(Self {
            task: launch.id.name.clone(),
            state_dir: std::path::absolute(&launch.id.state_dir)
                .map_err(DriverError::unavailable("find the task's state folder"))?,
            command,
            surroundings,
            cgroup: cgroup.map(|cgroup| (cgroup.clone(), cgroup.settings(&launch.limits))),
            logs: launch.logs.clone(),
            network: launch.attachments.network.as_ref().map(|network| network.path.clone()),
            sandbox: None,
        })
    }
}

/// A task that has started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) started_at: Timestamp,
    pub(super) supervisor: ProcessId,
    pub(super) task: ProcessId,
    pub(super) cgroup: Option<Cgroup>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// The first request. It is answered like `Watch`.
    Launch(Box<Plan>),
    /// Answered by `Running`, and in the end by `Exited`.
    Watch,
    Signal(i32),
    SetLogLimits(LogLimits),
    /// Comes with three descriptors. Answered by `Done`, and in the end by `Exited`. Closing the connection
    /// kills the command.
    Exec {
        command: Vec<String>,
        tty: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Running(Run),
    Exited(Exit),
    Done,
    Refused(String),
}

pub(super) fn line(message: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_send_and_store_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Request>("supervisor-request");
        yurta_testkit::samples::read_as_json::<Reply>("supervisor-reply");
        yurta_testkit::samples::read_as_json::<Run>("run");
        yurta_testkit::samples::read_as_json::<Exit>("exit");
    }
}
