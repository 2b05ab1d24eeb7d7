//! The top level of the configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use yurta_hcl::{Mismatch, Value};

use crate::reader::section;
use crate::scalar::{Scalar, seconds, unless_zero};
use crate::tls::Tls;
use crate::{
    Audit, ClientConfig, ConsulClusters, Endpoints, Plugins, ServerConfig, Telemetry, Vaults, machine,
};

section! {
    /// Everything that an agent is told at its start.
    pub struct AgentConfig {
        /// The name of the node; the host's name unless set.
        name: String = machine::host_name(),
        region: String = "global".into(),
        datacenter: String = "dc1".into(),
        /// Absolute. Only in development mode may it be empty, for the agent to fill in.
        data_dir: PathBuf = PathBuf::new(),
        /// As written. [`AgentConfig::endpoints`] has the result.
        bind_addr: String = "0.0.0.0".into(),
        /// As written. [`AgentConfig::endpoints`] has the result.
        addresses: Addresses = Addresses::default(),
        /// As written. [`AgentConfig::endpoints`] has the result.
        advertise: Addresses = Addresses::default(),
        ports: Ports = Ports::default(),
        log_level: LogLevel = LogLevel::Info,
        log_json: bool = false,
        /// Whether `SIGINT` sets off `client.drain_on_shutdown`.
        leave_on_interrupt: bool = false,
        /// Whether `SIGTERM` does.
        leave_on_terminate: bool = false,
        /// Whether a log line names the file and line that wrote it.
        log_include_location: bool = false,
        /// As written. [`AgentConfig::log_path`] has the result.
        log_file: Option<String> = None,
        log_rotate_bytes: Option<u64> = None => unless_zero,
        log_rotate_duration: Option<Duration> = Some(seconds(24 * 3600)) => unless_zero,
        log_rotate_max_files: Option<usize> = None => unless_zero,
        enable_syslog: bool = false,
        syslog_facility: crate::Facility = crate::Facility::LOCAL0,
        /// Headers added to every reply of the HTTP API.
        http_api_response_headers: BTreeMap<String, String> = BTreeMap::new(),
        limits: Limits = Limits::default(),
        server: ServerConfig = ServerConfig::default(),
        autopilot: crate::Autopilot = crate::Autopilot::default(),
        client: ClientConfig = ClientConfig::default(),
        plugins as "plugin": Plugins = Plugins::default(),
        consul: ConsulClusters = ConsulClusters::default(),
        vault: Vaults = Vaults::default(),
        telemetry: Telemetry = Telemetry::default(),
        acl: Acl = Acl::default(),
        audit: Audit = Audit::default(),
        tls: Tls = Tls::default(),
        ui: crate::Ui = crate::Ui::default(),
    }
    derived {
        /// Whether the agent runs in development mode.
        dev_mode: bool,
        /// Where the agent listens, and what it tells others.
        endpoints: Endpoints,
    }
}

impl AgentConfig {
    /// The region that holds what all regions share. By default it is the agent's own.
    pub fn authoritative_region(&self) -> &str {
        if self.server.authoritative_region.is_empty() {
            &self.region
        } else {
            &self.server.authoritative_region
        }
    }

    /// Development mode: a server and a client on loopback, with `raw_exec` on and no `data_dir`.
    pub fn dev() -> Self {
        let mut config = Self { dev_mode: true, bind_addr: "127.0.0.1".into(), ..Self::default() };
        config.server.enabled = true;
        config.server.bootstrap_expect = 1;
        config.client.enabled = true;
        config.client.network_interface = Some("lo".into());
        config.client.gc_disk_usage_threshold = 99.0;
        config.client.gc_inode_usage_threshold = 99.0;
        config.plugins.raw_exec.enabled = true;
        config.telemetry.prometheus_metrics = true;
        config.telemetry.publish_allocation_metrics = true;
        config.telemetry.publish_node_metrics = true;
        config
    }

    /// The folder of the server's log and snapshots.
    pub fn server_dir(&self) -> PathBuf {
        self.server.data_dir.clone().unwrap_or_else(|| self.data_dir.join("server"))
    }

    /// The folder of the client's own records.
    pub fn state_dir(&self) -> PathBuf {
        self.client.state_dir.clone().unwrap_or_else(|| self.data_dir.join("client"))
    }

    /// The folder that holds a folder for each allocation.
    pub fn alloc_dir(&self) -> PathBuf {
        self.client.alloc_dir.clone().unwrap_or_else(|| self.data_dir.join("alloc"))
    }
}

section! {
    /// An address for each of the agent's services: an IP address, a host name or a template.
    pub struct Addresses {
        http: Option<String> = None,
        rpc: Option<String> = None,
        serf: Option<String> = None,
    }
}

section! {
    /// The port of each of the agent's services.
    pub struct Ports {
        http: u16 = 4646,
        rpc: u16 = 4647,
        serf: u16 = 4648,
    }
}

section! {
    /// Bounds on what one peer may hold open or try. `None` is no bound.
    pub struct Limits {
        http_max_conns_per_client: Option<usize> = Some(100) => unless_zero,
        https_handshake_timeout: Option<Duration> = Some(seconds(5)) => unless_zero,
        logins_per_minute_per_client: Option<u32> = Some(300) => unless_zero,
        rpc_max_conns_per_client: Option<usize> = Some(100) => unless_zero,
        rpc_handshake_timeout: Option<Duration> = Some(seconds(5)) => unless_zero,
    }
}

section! {
    /// Access control.
    pub struct Acl {
        enabled: bool = false,
        /// A management token of the authoritative region, with which the servers of another one copy from it.
        replication_token: Option<crate::Sensitive> = None,
        /// The shortest life that a token may be given.
        token_min_expiration_ttl: Duration = seconds(60),
        /// The longest life that a token may be given, short of none at all.
        token_max_expiration_ttl: Duration = seconds(24 * 3600),
    }
}

/// The least severe message that is logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogLevel {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Off,
}

impl LogLevel {
    /// The level's name, in upper case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Trace => "TRACE",
            Self::Debug => "DEBUG",
            Self::Info => "INFO",
            Self::Warn => "WARN",
            Self::Error => "ERROR",
            Self::Off => "OFF",
        }
    }
}

impl Scalar for LogLevel {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        let name = value.to_text()?;
        [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error, Self::Off]
            .into_iter()
            .find(|level| level.as_str().eq_ignore_ascii_case(&name))
            .ok_or_else(|| value.mismatch("TRACE, DEBUG, INFO, WARN, ERROR or OFF"))
    }
}
