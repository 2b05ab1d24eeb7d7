//! What has happened to a task.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::encoding::rfc3339;

words! {
    /// Where a task is in its life.
    TaskPhase {
        Pending = "pending",
        Running = "running",
        Dead = "dead",
    }
}

/// A task's state and its latest events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TaskState {
    pub state: TaskPhase,
    pub failed: bool,
    pub restarts: u64,
    #[serde(with = "rfc3339")]
    pub last_restart: Option<Timestamp>,
    #[serde(with = "rfc3339")]
    pub started_at: Option<Timestamp>,
    #[serde(with = "rfc3339")]
    pub finished_at: Option<Timestamp>,
    /// Oldest first.
    pub events: Vec<TaskEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yurta: Option<TaskNotes>,
}

/// What Yurta tells of a task beyond what Nomad does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TaskNotes {
    /// The `meta` that has changed since the task started, and that it will see at its next start.
    pub waiting_meta: Vec<WaitingValue>,
}

/// A variable that the running process has with another value, or lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct WaitingValue {
    /// Such as `NOMAD_META_owner`.
    pub name: String,
    /// `None` if the variable will be unset.
    pub value: Option<String>,
}

/// One thing that happened to a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TaskEvent {
    /// Nomad's name for the event, such as `Started` or `Terminated`.
    #[serde(rename = "Type")]
    pub kind: String,
    pub time: Timestamp,
    /// The sentence that people read.
    pub display_message: String,
    pub message: String,
    /// The facts for programs, under Nomad's keys, such as `exit_code`.
    pub details: BTreeMap<String, String>,
    pub fails_task: bool,
    pub exit_code: i32,
    pub signal: i32,
}
