//! The Consul service mesh.

use std::collections::BTreeMap;

use serde_json::Value;
use yurta_job_derive::Spec;

use crate::{Duration, Gateway, Identity, LogConfig, Resources, VolumeMount};

/// A service's part in the mesh. It has exactly one of three.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Connect {
    /// The task speaks the mesh's protocol itself.
    pub native: bool,
    /// It is a gateway.
    #[spec(block)]
    pub gateway: Option<Gateway>,
    /// A proxy speaks for it.
    #[spec(block)]
    pub sidecar_service: Option<SidecarService>,
    /// Changes to the task that runs the proxy or gateway.
    #[spec(block)]
    pub sidecar_task: Option<SidecarTask>,
}

/// The service under which a proxy is registered.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct SidecarService {
    /// Its tags, if not those of the service.
    #[spec(unordered)]
    pub tags: Vec<String>,
    /// The label of its port.
    pub port: String,
    /// The proxy's settings.
    #[spec(block)]
    pub proxy: Option<Proxy>,
    /// Whether the proxy goes unchecked.
    pub disable_default_tcp_check: bool,
    /// Its metadata.
    #[spec(block, may_hold_secrets)]
    pub meta: BTreeMap<String, String>,
}

/// The settings of a sidecar proxy.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
#[draft_only {
    /// An older name of `expose`.
    #[spec(json_only)]
    expose_config: Expose,
}]
pub struct Proxy {
    /// Where the proxy reaches the service.
    pub local_service_address: String,
    /// The port at which it does.
    pub local_service_port: u16,
    /// Paths that are open to callers outside the mesh.
    #[spec(block)]
    pub expose: Option<Expose>,
    /// The services that it reaches.
    #[spec(block, unordered)]
    pub upstreams: Vec<Upstream>,
    /// Sends all outgoing traffic through it.
    #[spec(block)]
    pub transparent_proxy: Option<TransparentProxy>,
    /// Passed on to Consul.
    #[spec(block, may_hold_secrets)]
    pub config: BTreeMap<String, Value>,
}

/// Paths that are open to callers outside the mesh.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
#[draft_only {
    /// An older name of `paths`.
    #[spec(json_only)]
    path: Vec<ExposePath>,
}]
pub struct Expose {
    /// The paths.
    #[spec(block = "path", unordered)]
    pub paths: Vec<ExposePath>,
}

/// A path that is open to callers outside the mesh.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct ExposePath {
    /// The HTTP path.
    #[spec(key)]
    pub path: String,
    /// `http` or `http2`.
    pub protocol: String,
    /// The port at which the service answers it.
    pub local_path_port: u16,
    /// The label of the port at which it is offered.
    pub listener_port: String,
}

/// A service that is reached through the proxy.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Upstream {
    /// The service.
    #[spec(key)]
    pub destination_name: String,
    /// Its Consul namespace.
    pub destination_namespace: String,
    /// Its peer cluster.
    pub destination_peer: String,
    /// Its admin partition.
    pub destination_partition: String,
    /// `service` or `prepared_query`.
    pub destination_type: String,
    /// The port at which tasks reach it.
    pub local_bind_port: u16,
    /// Its Consul datacenter.
    pub datacenter: String,
    /// The address at which tasks reach it.
    pub local_bind_address: String,
    /// A socket at which tasks reach it.
    pub local_bind_socket_path: String,
    /// That socket's mode.
    pub local_bind_socket_mode: String,
    /// Which gateway the traffic passes.
    #[spec(block)]
    pub mesh_gateway: UpstreamGateway,
    /// Passed on to Consul.
    #[spec(block, may_hold_secrets)]
    pub config: BTreeMap<String, Value>,
}

/// Which mesh gateway an upstream's traffic passes.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct UpstreamGateway {
    /// `local`, `remote`, `none`, or empty for Consul's default.
    pub mode: String,
}

/// Sends an allocation's traffic through its proxy.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct TransparentProxy {
    /// The user that the proxy runs as.
    #[spec(json = "UID")]
    pub uid: String,
    /// The proxy's port for outgoing traffic.
    pub outbound_port: u16,
    /// Ports that are reached directly.
    #[spec(unordered)]
    pub exclude_inbound_ports: Vec<String>,
    /// Ports that are called directly.
    #[spec(unordered)]
    pub exclude_outbound_ports: Vec<u16>,
    /// Ranges that are called directly.
    #[spec(json = "ExcludeOutboundCIDRs", unordered)]
    pub exclude_outbound_cidrs: Vec<String>,
    /// Users whose traffic goes directly.
    #[spec(json = "ExcludeUIDs", unordered)]
    pub exclude_uids: Vec<String>,
    /// Whether Consul is not made the name server.
    pub no_dns: bool,
}

/// Changes to the task that runs a proxy or gateway.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct SidecarTask {
    /// Replaces its name.
    pub name: String,
    /// Replaces its driver.
    pub driver: String,
    /// Whom it runs as.
    pub user: String,
    /// Added to the driver's settings.
    #[spec(block, may_hold_secrets)]
    pub config: BTreeMap<String, Value>,
    /// Added to its environment.
    #[spec(block, may_hold_secrets)]
    pub env: BTreeMap<String, String>,
    /// Replaces its resources.
    #[spec(block)]
    pub resources: Resources,
    /// Its `meta`.
    #[spec(block, may_hold_secrets)]
    pub meta: BTreeMap<String, String>,
    /// How long it may take to exit.
    #[spec(nullable, default = "5s")]
    pub kill_timeout: Duration,
    /// How its output is kept.
    #[spec(block = "logs")]
    pub log_config: LogConfig,
    /// The wait before it is signalled.
    #[spec(nullable)]
    pub shutdown_delay: Duration,
    /// The signal that asks it to exit.
    pub kill_signal: String,
    /// Where it sees the group's volumes.
    #[spec(block = "volume_mount", diff = "VolumeMount")]
    pub volume_mounts: Vec<VolumeMount>,
    /// Its identities.
    #[spec(block = "identity", diff = "Identity", unordered)]
    pub identities: Vec<Identity>,
}
