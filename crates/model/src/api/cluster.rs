//! Agents, and the servers among them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Index;

/// The reply of `GET /v1/agent/self`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSelf {
    pub config: serde_json::Map<String, serde_json::Value>,
    pub member: Member,
    /// By subsystem. An agent that runs a node has `node_id` under `client`.
    pub stats: BTreeMap<String, BTreeMap<String, String>>,
}

/// The reply of `GET /v1/agent/members`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Members {
    pub server_name: String,
    pub server_region: String,
    #[serde(rename = "ServerDC")]
    pub server_dc: String,
    pub members: Vec<Member>,
}

/// A server, as the other servers know it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Member {
    /// `name.region`.
    pub name: String,
    pub addr: String,
    /// Its `serf` port.
    pub port: u16,
    /// Among them `region`, `dc`, `build`, `raft_vsn`, `id`, and its RPC address as `rpc_addr` and `port`.
    pub tags: BTreeMap<String, String>,
    /// `alive`, `leaving`, `left` or `failed`.
    pub status: String,
    pub protocol_min: u8,
    pub protocol_max: u8,
    pub protocol_cur: u8,
    pub delegate_min: u8,
    pub delegate_max: u8,
    pub delegate_cur: u8,
}

/// The reply of `GET /v1/operator/raft/configuration`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RaftConfiguration {
    pub servers: Vec<RaftServer>,
    pub index: Index,
}

/// A server's place in the consensus group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RaftServer {
    #[serde(rename = "ID")]
    pub id: String,
    /// `name.region`.
    pub node: String,
    /// Its RPC address.
    pub address: String,
    pub leader: bool,
    pub voter: bool,
    pub raft_protocol: String,
}
