//! Gateways into, out of and between Consul service meshes.

use std::collections::BTreeMap;

use serde_json::Value;
use yurta_job_derive::Spec;

use crate::Duration;

/// A gateway. It is of exactly one of three kinds.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Gateway {
    /// Envoy's settings.
    #[spec(block)]
    pub proxy: Option<GatewayProxy>,
    /// It lets traffic into the mesh.
    #[spec(block)]
    pub ingress: Option<IngressGateway>,
    /// It lets traffic out of the mesh.
    #[spec(block)]
    pub terminating: Option<TerminatingGateway>,
    /// It joins meshes.
    #[spec(block)]
    pub mesh: Option<MeshGateway>,
}

/// Envoy's settings in a gateway.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct GatewayProxy {
    /// How long a connection may take to open.
    #[spec(nullable, default = "5s")]
    pub connect_timeout: Duration,
    /// Whether it also listens on the service's tagged addresses.
    pub envoy_gateway_bind_tagged_addresses: bool,
    /// Further addresses to listen on, by name.
    #[spec(block)]
    pub envoy_gateway_bind_addresses: BTreeMap<String, BindAddress>,
    /// Whether it does not listen on the service's address.
    pub envoy_gateway_no_default_bind: bool,
    /// `STRICT_DNS` or `LOGICAL_DNS`.
    pub envoy_dns_discovery_type: String,
    /// Passed on to Consul.
    #[spec(block, may_hold_secrets)]
    pub config: BTreeMap<String, Value>,
}

/// An address on which a gateway listens.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
#[draft_only {
    /// Its key in the map.
    #[spec(label)]
    name: String,
}]
pub struct BindAddress {
    /// The address.
    pub address: String,
    /// The port.
    pub port: i32,
}

/// A gateway into the mesh.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct IngressGateway {
    /// Its TLS settings.
    #[spec(block)]
    pub tls: Option<GatewayTls>,
    /// Its ports.
    #[spec(block = "listener", diff = "Listener", unordered)]
    pub listeners: Vec<IngressListener>,
}

/// The TLS settings of an ingress gateway.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct GatewayTls {
    /// Whether it speaks TLS.
    pub enabled: bool,
    /// The oldest version that it accepts.
    pub tls_min_version: String,
    /// The newest version that it accepts.
    pub tls_max_version: String,
    /// The suites that it accepts.
    pub cipher_suites: Vec<String>,
    /// Where its certificate comes from.
    #[spec(block, json = "SDS")]
    pub sds: Option<GatewaySds>,
}

/// A certificate from a secret discovery service.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct GatewaySds {
    /// The Envoy cluster that serves it.
    pub cluster_name: String,
    /// Its name there.
    pub cert_resource: String,
}

/// A port of an ingress gateway.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct IngressListener {
    /// The port.
    #[spec(key)]
    pub port: u16,
    /// `tcp`, `http`, `http2` or `grpc`.
    #[spec(default = "tcp")]
    pub protocol: String,
    /// What it leads to.
    #[spec(block = "service", diff = "Service", unordered)]
    pub services: Vec<IngressService>,
}

/// A service behind an ingress gateway.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Replace)]
pub struct IngressService {
    /// The service.
    #[spec(plain, key)]
    pub name: String,
    /// The host names that lead to it.
    #[spec(unordered)]
    pub hosts: Vec<String>,
    /// Its TLS settings.
    #[spec(block)]
    pub tls: Option<GatewayTls>,
    /// Changes to requests.
    #[spec(block)]
    pub request_headers: Option<HeaderChanges>,
    /// Changes to responses.
    #[spec(block)]
    pub response_headers: Option<HeaderChanges>,
    /// The most connections to it.
    pub max_connections: Option<u32>,
    /// The most requests that wait for a connection.
    pub max_pending_requests: Option<u32>,
    /// The most requests at once.
    pub max_concurrent_requests: Option<u32>,
}

/// Changes to HTTP headers.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct HeaderChanges {
    /// Headers to append.
    #[spec(block, may_hold_secrets)]
    pub add: BTreeMap<String, String>,
    /// Headers to replace.
    #[spec(block, may_hold_secrets)]
    pub set: BTreeMap<String, String>,
    /// Headers to drop.
    #[spec(unordered)]
    pub remove: Vec<String>,
}

/// A gateway out of the mesh.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct TerminatingGateway {
    /// What it leads to.
    #[spec(block = "service", diff = "Service", unordered)]
    pub services: Vec<LinkedService>,
}

/// A service outside the mesh.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct LinkedService {
    /// The service.
    #[spec(key)]
    pub name: String,
    /// The authority that signed its certificate.
    #[spec(json = "CAFile")]
    pub ca_file: String,
    /// The gateway's certificate.
    pub cert_file: String,
    /// That certificate's key.
    pub key_file: String,
    /// The name to ask for.
    #[spec(json = "SNI")]
    pub sni: String,
}

/// A gateway between meshes. It has no settings.
#[derive(Clone, Debug, PartialEq, Spec)]
pub struct MeshGateway {}
