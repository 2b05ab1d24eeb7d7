//! Services and their health checks.

use std::collections::BTreeMap;

use yurta_job_derive::Spec;

use crate::change::rules::service_place;
use crate::schema::words;
use crate::{Connect, Duration, Identity, Proxy};

words! {
    /// Where a service is registered.
    ServiceProvider {
        /// In Consul.
        Consul = "consul",
        /// In the cluster's own catalog.
        Nomad = "nomad",
    }
}

words! {
    /// Which address is advertised or checked.
    AddressMode {
        /// The driver's if it asks for that, and otherwise the node's.
        Auto = "auto",
        /// The node's.
        Host = "host",
        /// The one that the driver reports.
        Driver = "driver",
        /// The one inside the allocation's network.
        Alloc = "alloc",
        /// The IPv6 one inside the allocation's network.
        AllocIpv6 = "alloc_ipv6",
    }
}

words! {
    /// How a check counts towards the health of a rollout.
    OnUpdate {
        /// It must pass.
        RequireHealthy = "require_healthy",
        /// A warning is as good as a pass.
        IgnoreWarnings = "ignore_warnings",
        /// It does not count.
        Ignore = "ignore",
    }
}

/// An address that is registered for discovery.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
#[draft_only {
    /// What its checks inherit.
    #[spec(block)]
    check_restart: CheckRestart,
}]
pub struct Service {
    /// What it is found by.
    #[spec(key)]
    pub name: String,
    /// Its tags.
    #[spec(unordered)]
    pub tags: Vec<String>,
    /// Its tags while it is a canary.
    #[spec(unordered)]
    pub canary_tags: Vec<String>,
    /// Whether tags that were edited in Consul are left alone.
    pub enable_tag_override: bool,
    /// A port's label, or a number.
    #[spec(hcl = "port", on_change = service_place)]
    pub port_label: String,
    /// Which address is advertised.
    pub address_mode: AddressMode,
    /// An address to advertise instead.
    pub address: String,
    /// What decides its health.
    #[spec(block = "check", diff = "Check", unordered)]
    pub checks: Vec<Check>,
    /// Its part in the service mesh.
    #[spec(block, on_change = Replace)]
    pub connect: Option<Connect>,
    /// Its metadata.
    #[spec(block, may_hold_secrets)]
    pub meta: BTreeMap<String, String>,
    /// Its metadata while it is a canary.
    #[spec(block, may_hold_secrets)]
    pub canary_meta: BTreeMap<String, String>,
    /// Further addresses, by name.
    #[spec(block)]
    pub tagged_addresses: BTreeMap<String, String>,
    /// The task that it belongs to.
    #[spec(hcl = "task", on_change = service_place)]
    pub task_name: String,
    /// What its checks inherit.
    pub on_update: OnUpdate,
    /// Its identity towards Consul.
    #[spec(block, on_change = Replace)]
    pub identity: Option<Identity>,
    /// Its weights in DNS answers.
    #[spec(block)]
    pub weights: Option<Weights>,
    /// Where it is registered.
    pub provider: ServiceProvider,
    /// Which of the agent's Consul configurations is used.
    #[spec(default = "default", on_change = service_place)]
    pub cluster: String,
    /// Consul's kind of service.
    pub kind: String,
    /// The namespace in which it is registered.
    #[spec(json_only, stored_only, default = "default")]
    pub namespace: String,
}

impl Service {
    /// The settings of its sidecar proxy, if it has any.
    pub fn proxy(&self) -> Option<&Proxy> {
        self.connect.as_ref()?.sidecar_service.as_ref()?.proxy.as_ref()
    }
}

/// A service's weights in DNS answers.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct Weights {
    /// While its checks pass.
    #[spec(default = 1)]
    pub passing: u32,
    /// While one warns.
    #[spec(default = 1)]
    pub warning: u32,
}

words! {
    /// How a check probes.
    CheckKind {
        /// It opens a connection.
        Tcp = "tcp",
        /// It sends a request.
        Http = "http",
        /// It calls the gRPC health service.
        Grpc = "grpc",
        /// It runs a command in the task.
        Script = "script",
    }
}

/// A probe of a service's health.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
#[draft_only {
    /// Without effect.
    advertise: String,
}]
pub struct Check {
    /// Unique within the service.
    #[spec(key)]
    pub name: String,
    /// How it probes.
    #[spec(json = "Type", hcl = "type", required)]
    pub kind: CheckKind,
    /// The program of a script check.
    pub command: String,
    /// That program's arguments.
    #[spec(may_hold_secrets)]
    pub args: Vec<String>,
    /// The path and query of an HTTP check.
    pub path: String,
    /// `http` (also when empty) or `https`.
    pub protocol: String,
    /// The port, if not the service's.
    #[spec(hcl = "port")]
    pub port_label: String,
    /// Whether the Connect proxy lets it through.
    pub expose: bool,
    /// Which address is probed, if not the node's.
    pub address_mode: Option<AddressMode>,
    /// The time between probes.
    pub interval: Duration,
    /// How long one may take.
    pub timeout: Duration,
    /// Its status before the first probe.
    pub initial_status: String,
    /// Text for people.
    pub notes: String,
    /// The name that the certificate must have.
    pub tls_server_name: String,
    /// Whether any certificate is accepted.
    pub tls_skip_verify: bool,
    /// The headers of an HTTP check.
    #[spec(block, may_hold_secrets)]
    pub header: BTreeMap<String, Vec<String>>,
    /// The method of an HTTP check.
    pub method: String,
    /// When failures restart the task.
    #[spec(block)]
    pub check_restart: Option<CheckRestart>,
    /// The service that a gRPC check asks about.
    pub grpc_service: String,
    /// Whether a gRPC check uses TLS.
    pub grpc_use_tls: bool,
    /// The task that it runs in, or restarts.
    #[spec(hcl = "task")]
    pub task_name: String,
    /// How many successes in a row make it pass.
    pub success_before_passing: u32,
    /// How many failures in a row make it critical.
    pub failures_before_critical: u32,
    /// How many failures in a row make it warn.
    pub failures_before_warning: u32,
    /// The body of an HTTP check.
    #[spec(may_hold_secrets)]
    pub body: String,
    /// How it counts towards the health of a rollout.
    pub on_update: OnUpdate,
}

/// When a failing check restarts its task.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct CheckRestart {
    /// How many failures in a row. Zero is never.
    pub limit: u32,
    /// How long after a start failures do not count.
    #[spec(nullable, default = "1s")]
    pub grace: Duration,
    /// Whether a warning counts as a pass.
    pub ignore_warnings: bool,
}
