//! Reads, merges and checks agent configuration.
//!
//! A field has the name of its key in Nomad's configuration, and is declared once, with its default.
//! Keys that Nomad knows and Yurta does not act on are listed in `inert`, and give a warning.

mod address;
mod agent;
mod artifact;
mod audit;
mod check;
mod client;
mod cluster;
mod consul;
mod inert;
mod integrations;
mod legacy;
mod load;
mod logs;
mod machine;
mod network;
mod overrides;
mod plugins;
mod reader;
mod scalar;
mod server;
mod telemetry;
mod template;
#[cfg(test)]
mod tests;
mod tls;
mod ui;
mod vault;

pub use address::Endpoints;
pub use agent::{Acl, Addresses, AgentConfig, Limits, LogLevel, Ports};
pub use artifact::ArtifactConfig;
pub use audit::{Audit, AuditFilter, AuditSink};
pub use client::{
    ClientConfig, ClientJoin, ClientOptions, DrainOnShutdown, HostNetwork, HostVolume, Reserved,
};
pub use cluster::{Autopilot, ServerJoin, join_address, rpc_address};
pub use consul::{ConsulClusters, ConsulConfig, Sensitive};
pub use integrations::IdentityConfig;
pub use load::{ConfigError, Loaded, load, load_offline};
pub use logs::{Facility, Rotation};
pub use overrides::Overrides;
pub use plugins::{
    DanglingContainers, DockerAuth, DockerConfig, DockerGc, DockerLogging, DockerVolumes, ExecConfig,
    NamespaceMode, Plugins, RawExecConfig,
};
pub use server::{PreemptionConfig, SchedulerConfig, SearchConfig, ServerConfig};
pub use telemetry::Telemetry;
pub use template::{RetryConfig, TemplateConfig, WaitConfig};
pub use tls::{Tls, TlsVersion};
pub use ui::{ContentSecurityPolicy, Ui, UiLabel, UiLink};
pub use vault::{VaultConfig, Vaults};
