//! Looking after a region's servers.

use serde::{Deserialize, Serialize};
use yurta_job::Duration;

use crate::encoding::rfc3339;
use crate::{Index, Timestamp};

/// The reply of `PUT /v1/agent/join`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JoinReply {
    pub num_joined: usize,
    /// Why no server was joined, or else empty.
    pub error: String,
}

/// How the leader adds and removes servers. This is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AutopilotSettings {
    pub cleanup_dead_servers: bool,
    /// How late a healthy server may be with its answer to the leader.
    #[serde(with = "readable")]
    pub last_contact_threshold: Duration,
    /// How many entries a healthy server may be behind.
    pub max_trailing_logs: u64,
    /// Dead voters are not removed below this number.
    pub min_quorum: usize,
    /// How long a new server must be healthy before it votes.
    #[serde(with = "readable")]
    pub server_stabilization_time: Duration,
    /// Only Nomad Enterprise acts on this and the next two.
    pub enable_redundancy_zones: bool,
    pub disable_upgrade_migration: bool,
    pub enable_custom_upgrades: bool,
    pub create_index: Index,
    pub modify_index: Index,
}

/// The reply of `GET /v1/operator/autopilot/health`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ClusterHealth {
    /// Whether every server is.
    pub healthy: bool,
    /// How many more voters may fail.
    pub failure_tolerance: usize,
    /// This and the voters are IDs.
    pub leader: String,
    pub voters: Vec<String>,
    pub servers: Vec<ServerHealth>,
}

/// A server, as the leader sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ServerHealth {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub address: String,
    /// Its status in the list of members.
    pub serf_status: String,
    pub version: String,
    pub leader: bool,
    #[serde(with = "readable")]
    pub last_contact: Duration,
    pub last_term: u64,
    pub last_index: Index,
    pub healthy: bool,
    pub voter: bool,
    /// When `healthy` last changed.
    #[serde(with = "rfc3339")]
    pub stable_since: Option<Timestamp>,
}

/// A duration that is written as `10s`, and read from that or from nanoseconds.
mod readable {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use yurta_job::Duration;

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a duration such as \"10s\"")]
    enum Written {
        Text(String),
        Nanos(i64),
    }

    pub(super) fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(duration)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        match Written::deserialize(deserializer)? {
            Written::Text(text) => text.parse().map_err(D::Error::custom),
            Written::Nanos(nanos) => Ok(Duration::from_nanos(nanos)),
        }
    }
}
