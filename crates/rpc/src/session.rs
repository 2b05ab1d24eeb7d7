//! The one long-lived channel between a node and a server. Both ends push each change as it happens.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::{Duration, Job};
use yurta_model::{AllocId, AllocReport, Allocation, Index, Node};

use crate::Fault;

/// Opens a session, and registers the node.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub node: Node,
    pub region: String,
    /// Chosen when the node first starts. It keeps another machine from taking over the node's ID.
    pub secret: String,
}

impl std::fmt::Debug for Hello {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Hello")
            .field("node", &self.node)
            .field("region", &self.region)
            .finish_non_exhaustive()
    }
}

/// What a node tells its server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromNode {
    /// Answered by [`ToNode::Heartbeat`].
    Heartbeat,
    /// The node's fingerprint has changed.
    Fingerprint(Box<Node>),
    /// Answered by [`ToNode::Recorded`] once committed. After a new `Hello` the node sends its reports again.
    Reports { sequence: u64, reports: Vec<AllocReport> },
}

/// What a server tells a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToNode {
    /// The node is registered and ready. Always first, unless the session is refused.
    Welcome {
        heartbeat_interval: Duration,
    },
    /// The session is over, for this reason.
    Refused(Fault),
    Heartbeat,
    Assignments(Assignments),
    /// The reports with this sequence number are on disk.
    Recorded {
        sequence: u64,
    },
}

/// Allocations that are new to a node, or have changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignments {
    /// The state that this was read from.
    pub index: Index,
    pub allocations: Vec<Arc<Allocation>>,
    /// The spec of each of `allocations`, by `spec.job_modify_index`.
    pub jobs: BTreeMap<Index, Arc<Job>>,
    /// Allocations that the servers have forgotten.
    pub removed: Vec<AllocId>,
    /// In a session's first message, every allocation that the servers have on this node, including those
    /// that later messages will carry. Any other has been removed.
    pub all: Option<Vec<AllocId>>,
}
