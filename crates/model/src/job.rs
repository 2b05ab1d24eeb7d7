//! What the cluster knows about a job besides its spec.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::Job;

use crate::encoding::blank;
use crate::{EvalId, Index, Timestamp};

words! {
    /// Whether a job has work under way.
    JobStatus {
        /// It has no live allocation, and has work still to be placed.
        Pending = "pending",
        Running = "running",
        /// Stopped or finished, with nothing left to place.
        Dead = "dead",
    }
}

/// One version of a job: what was asked for, who asked, and how it fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobVersion {
    pub spec: Arc<Job>,
    /// Counts from 0, and starts again after a purge.
    pub version: u64,
    /// The write that made this version (`JobModifyIndex`). No two versions of any job share it.
    pub index: Index,
    /// The write that made the job's version 0. It tells a job from a purged one of the same ID.
    pub create_index: Index,
    pub submission: Arc<Submission>,
    /// A deployment of this version has succeeded, or an operator has said so.
    pub stable: bool,
    pub tag: Option<VersionTag>,
    /// It is part of a rollout over several regions that has not come to this one, so nothing runs it.
    pub held: bool,
}

/// Who submitted a version, when, and from what text. None of this is part of what counts as a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Submission {
    pub time: Timestamp,
    /// The accessor of the submitter's token, or empty if there was none.
    pub accessor: String,
    pub source: Option<JobSource>,
}

/// A job file as its author wrote it, with the variables that it was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobSource {
    pub source: String,
    /// `hcl2` or `json`.
    pub format: String,
    /// The values of `-var` flags and `NOMAD_VAR_*`.
    pub variable_flags: BTreeMap<String, String>,
    /// The contents of `-var-file` files.
    pub variables: String,
}

/// A name for a version. A tagged version is never collected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct VersionTag {
    pub name: String,
    pub description: String,
    pub tagged_time: Timestamp,
}

/// How many of a group's allocations are in each state. Finished ones still count after collection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct GroupSummary {
    /// Wanted, but not placed yet.
    pub queued: u32,
    pub complete: u32,
    pub failed: u32,
    pub running: u32,
    pub starting: u32,
    pub lost: u32,
    pub unknown: u32,
}

impl GroupSummary {
    /// Whether any of the group's allocations may still be running.
    pub fn has_live_allocs(&self) -> bool {
        self.starting > 0 || self.running > 0 || self.unknown > 0
    }
}

/// A request to scale a group, or an autoscaler's note about one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ScalingEvent {
    pub time: Timestamp,
    /// The new count. `None` makes the event only a note.
    pub count: Option<u32>,
    pub previous_count: u32,
    pub message: String,
    pub error: bool,
    pub meta: BTreeMap<String, serde_json::Value>,
    #[serde(rename = "EvalID", with = "blank")]
    pub eval_id: Option<EvalId>,
    pub create_index: Index,
}
