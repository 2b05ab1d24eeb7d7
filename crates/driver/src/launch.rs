//! What a driver is told about a task.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use yurta_model::{AllocId, PortMapping};

use crate::Attachments;

/// All that is needed to start a task. Every string is already interpolated.
#[derive(Clone, Debug, Default)]
pub struct TaskLaunch {
    pub id: TaskId,
    pub names: Names,
    /// The task's `config` block.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// The whole environment, with the agent's own if the driver inherits it.
    pub env: BTreeMap<String, String>,
    /// The task's `user`.
    pub user: Option<String>,
    /// The task's `kill_signal`.
    pub kill_signal: Option<String>,
    pub folders: Folders,
    pub limits: Limits,
    /// The ports of the group's network.
    pub ports: Vec<PortMapping>,
    /// The ports of an old-style network in the task's `resources`.
    pub task_ports: Vec<PortMapping>,
    pub dns: Option<Dns>,
    pub logs: Logs,
    pub attachments: Attachments,
}

/// Names a task of an allocation, through all of its runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskId {
    pub alloc: AllocId,
    pub name: String,
    /// A folder for the driver alone, outside the allocation's. The driver makes it, and removes it when the
    /// run is destroyed.
    pub state_dir: PathBuf,
}

impl TaskId {
    /// The task's name as the names of containers and cgroups allow it. Other bytes are spelled in hex.
    pub(crate) fn safe_name(&self) -> String {
        let spell = |(place, byte): (usize, u8)| match byte {
            b'-' | b'_' | b'.' if place > 0 => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("x{byte:02x}"),
        };
        self.name.bytes().enumerate().map(spell).collect()
    }
}

/// What the task belongs to.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub namespace: String,
    pub job_id: String,
    pub job_name: String,
    /// Empty unless the job was dispatched or launched by another.
    pub parent_job_id: String,
    pub group: String,
}

/// The task's folders on the host. They are absolute and exist.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// `ALLOC/TASK`.
    pub task: PathBuf,
    /// `ALLOC/alloc`.
    pub shared: PathBuf,
    /// `ALLOC/TASK/local`.
    pub local: PathBuf,
    /// `ALLOC/TASK/secrets`.
    pub secrets: PathBuf,
}

/// The share of the machine that the task was given.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub cpu_mhz: u64,
    /// The cores reserved for the task, if any.
    pub cores: Vec<u16>,
    pub memory_mb: u64,
    /// The task's `memory_max`: zero if it has none, and -1 for no limit.
    pub memory_max_mb: i64,
}

impl Limits {
    /// The bytes above which the task is killed, if there is such a limit.
    pub(crate) fn hard_memory(&self) -> Option<i64> {
        let megabytes = u64::try_from(self.memory_max_mb).ok()?.max(self.memory_mb);
        (megabytes > 0).then(|| bytes(megabytes))
    }

    /// The bytes that the task keeps under pressure, if it may use more.
    pub(crate) fn soft_memory(&self) -> Option<i64> {
        Some(bytes(self.memory_mb)).filter(|soft| self.hard_memory() != Some(*soft) && *soft > 0)
    }

    /// One share for each MHz, within the kernel's range.
    pub(crate) fn cpu_shares(&self) -> i64 {
        self.cpu_mhz.clamp(2, 262_144).cast_signed()
    }
}

fn bytes(megabytes: u64) -> i64 {
    megabytes.saturating_mul(1 << 20).try_into().unwrap_or(i64::MAX)
}

/// The `dns` block of the group's network.
#[derive(Clone, Debug, Default)]
pub struct Dns {
    pub servers: Vec<String>,
    pub searches: Vec<String>,
    pub options: Vec<String>,
}

/// Where the task's output goes: `DIR/TASK.stdout.N` and `DIR/TASK.stderr.N`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Logs {
    /// `ALLOC/alloc/logs`.
    pub dir: PathBuf,
    pub limits: LogLimits,
}

/// How much of each output stream is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLimits {
    pub max_files: u32,
    pub max_file_bytes: u64,
    /// Whether output is thrown away.
    pub disabled: bool,
}

impl Default for LogLimits {
    fn default() -> Self {
        Self { max_files: 10, max_file_bytes: 10 << 20, disabled: false }
    }
}
