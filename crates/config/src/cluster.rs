//! How agents find the servers, and how the leader looks after the others.

use std::time::Duration;

use crate::address::with_port;
use crate::reader::{Reader, section};
use crate::scalar::{interval, seconds};
use crate::{AgentConfig, Ports, ServerConfig};

section! {
    /// How an agent finds the servers.
    pub struct ServerJoin {
        /// Tried until one answers.
        retry_join: Vec<String> = Vec::new(),
        /// Tried once by a server, which does not start unless one answers.
        start_join: Vec<String> = Vec::new(),
        /// How often a server tries again before it exits. Zero is for ever.
        retry_max: u64 = 0,
        /// The longest pause between a server's attempts.
        retry_interval: Duration = seconds(30) => interval,
    }
}

section! {
    /// Autopilot's settings, until an operator stores others.
    pub struct Autopilot {
        cleanup_dead_servers: bool = true,
        last_contact_threshold: Duration = Duration::from_millis(200),
        max_trailing_logs: u64 = 250,
        min_quorum: usize = 0,
        server_stabilization_time: Duration = seconds(10),
    }
}

impl ServerConfig {
    /// The `server_join` block, with the older keys of the same names beside it.
    pub fn joining(&self) -> ServerJoin {
        let block = &self.server_join;
        ServerJoin {
            retry_join: [&block.retry_join[..], &self.retry_join].concat(),
            start_join: [&block.start_join[..], &self.start_join].concat(),
            retry_max: self.retry_max.unwrap_or(block.retry_max),
            retry_interval: self.retry_interval.unwrap_or(block.retry_interval),
        }
    }

    /// Whether a new server makes a cluster by itself, and does not wait for others.
    pub fn founds_alone(&self) -> bool {
        let ServerJoin { retry_join, start_join, .. } = self.joining();
        self.bootstrap_expect == 1
            || self.bootstrap_expect == 0
                && retry_join.is_empty()
                && start_join.is_empty()
                && !self.non_voting_server
    }
}

/// Where a server is joined, as `host:port`.
pub fn join_address(address: &str) -> String {
    with_port(address, Ports::default().serf)
}

/// Where a node dials a server, as `host:port`.
pub fn rpc_address(address: &str) -> String {
    with_port(address, Ports::default().rpc)
}

pub(crate) fn check(config: &AgentConfig, reader: &mut Reader) {
    let server = &config.server;
    for (key, addresses) in [
        ("server.retry_join", &server.retry_join),
        ("server.start_join", &server.start_join),
        ("server.server_join.retry_join", &server.server_join.retry_join),
        ("server.server_join.start_join", &server.server_join.start_join),
    ] {
        reader.require_addresses(addresses, key);
    }
    reader.require(
        (1..=10).contains(&server.raft_multiplier),
        "server.raft_multiplier",
        "must be from 1 to 10",
    );
    let pauses = server.retry_interval != Some(Duration::ZERO);
    reader.require(pauses, "server.retry_interval", "must be above zero");
    let may_found = !server.non_voting_server || server.bootstrap_expect == 0;
    reader.require(may_found, "server.non_voting_server", "cannot be set together with `bootstrap_expect`");
}
