//! Requests that make a periodic or parameterized job launch a child.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::encoding::blank;
use crate::{EvalId, Index};

/// The most that a dispatch can hand to a child, which is stored with it.
pub const MAX_PAYLOAD_BYTES: usize = 16 << 10;

/// `PUT /v1/job/:id/dispatch`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DispatchRequest {
    #[serde(rename = "JobID")]
    pub job_id: String,
    /// In base64.
    pub payload: String,
    pub meta: BTreeMap<String, String>,
    /// Text to put in the child's ID.
    pub id_prefix_template: String,
    /// Zero means the parent's.
    pub priority: i32,
}

/// The reply to a dispatch, or to `PUT /v1/job/:id/periodic/force`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct LaunchReply {
    /// The child. Nomad names it only after a dispatch.
    #[serde(rename = "DispatchedJobID")]
    pub dispatched_job_id: String,
    /// `None` if the child is periodic, or an earlier dispatch made it.
    #[serde(rename = "EvalID", with = "blank")]
    pub eval_id: Option<EvalId>,
    pub eval_create_index: Index,
    pub job_create_index: Index,
    pub index: Index,
}
