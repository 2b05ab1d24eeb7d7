//! The services and checks of the local Consul agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::{Client, Error, Fault};

/// A service as it is sent to Consul.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Registration {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    pub tags: Vec<String>,
    pub enable_tag_override: bool,
    pub address: String,
    pub port: u16,
    pub meta: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tagged_addresses: BTreeMap<String, TaggedAddress>,
    #[serde(skip_serializing_if = "is_default")]
    pub weights: Option<Weights>,
    pub checks: Vec<Check>,
    /// Its part in the service mesh.
    #[serde(skip_serializing_if = "is_default")]
    pub connect: Option<Value>,
}

impl Registration {
    /// The ID that Consul gives to its sidecar, if it has one.
    pub(crate) fn sidecar_id(&self) -> Option<String> {
        let sidecar = self.connect.as_ref()?.get("SidecarService")?;
        sidecar.is_object().then(|| format!("{}{SIDECAR_SUFFIX}", self.id))
    }
}

pub(crate) const SIDECAR_SUFFIX: &str = "-sidecar-proxy";

/// A further address of a service.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct TaggedAddress {
    pub address: String,
    pub port: u16,
}

/// A service's weights in DNS answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Weights {
    pub passing: u32,
    pub warning: u32,
}

/// A check as it is sent to Consul. What is unset is left out, since Consul refuses keys newer than itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Check {
    #[serde(rename = "CheckID")]
    pub id: String,
    pub name: String,
    #[serde(flatten)]
    pub probe: Probe,
    #[serde(skip_serializing_if = "is_default")]
    pub notes: String,
    /// Its status before the first probe.
    #[serde(skip_serializing_if = "is_default")]
    pub status: String,
    #[serde(skip_serializing_if = "is_default")]
    pub interval: String,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: String,
    /// For a check that is reported to Consul, and not run by it.
    #[serde(rename = "TTL", skip_serializing_if = "is_default")]
    pub ttl: String,
    #[serde(skip_serializing_if = "is_default")]
    pub success_before_passing: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub failures_before_warning: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub failures_before_critical: u32,
}

/// What Consul sends to learn how a check stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Probe {
    #[serde(rename = "TCP", skip_serializing_if = "is_default")]
    pub tcp: String,
    #[serde(rename = "HTTP", skip_serializing_if = "is_default")]
    pub http: String,
    #[serde(skip_serializing_if = "is_default")]
    pub method: String,
    #[serde(skip_serializing_if = "is_default")]
    pub header: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: String,
    #[serde(rename = "GRPC", skip_serializing_if = "is_default")]
    pub grpc: String,
    #[serde(rename = "GRPCUseTLS", skip_serializing_if = "is_default")]
    pub grpc_use_tls: bool,
    #[serde(rename = "TLSServerName", skip_serializing_if = "is_default")]
    pub tls_server_name: String,
    #[serde(rename = "TLSSkipVerify", skip_serializing_if = "is_default")]
    pub tls_skip_verify: bool,
}

/// How a check stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passing,
    Warning,
    #[default]
    #[serde(other)]
    Critical,
}

/// A check as Consul lists it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct CheckState {
    #[serde(rename = "CheckID")]
    pub id: String,
    #[serde(rename = "ServiceID")]
    pub service_id: String,
    pub name: String,
    pub status: Status,
    pub output: String,
}

/// A service as Consul lists it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(crate) struct Listed {
    pub(crate) service: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) tags: Vec<String>,
    pub(crate) enable_tag_override: bool,
    pub(crate) address: String,
    pub(crate) port: u16,
    #[serde(deserialize_with = "or_default")]
    pub(crate) meta: BTreeMap<String, String>,
    pub(crate) weights: Option<Weights>,
}

/// All that an agent lists in one namespace, by ID.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub(crate) services: BTreeMap<String, Listed>,
    pub(crate) checks: BTreeMap<String, CheckState>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Go writes an empty list or map as null.
fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Client {
    pub(crate) async fn listing(&self) -> Result<Listing, Error> {
        let services = self.get("/v1/agent/services").read().await?;
        Ok(Listing { services, checks: self.get("/v1/agent/checks").read().await? })
    }

    /// Adds or replaces a service. Checks that keep their IDs keep their status.
    pub(crate) async fn register(&self, service: &Registration) -> Result<(), Error> {
        let request = self.put("/v1/agent/service/register").query("replace-existing-checks", "true");
        request.json(service).send().await.map(drop)
    }

    /// Removes a service with its checks and its sidecar. It is no error if it is gone already.
    pub(crate) async fn deregister(&self, id: &str) -> Result<(), Error> {
        match self.put(&format!("/v1/agent/service/deregister/{id}")).send().await {
            // Older releases say so in a 500.
            Err(error) if error.fault == Fault::NotFound || error.message.contains("Unknown service") => {
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    /// Reports how a check with a TTL stands.
    pub async fn update_check(&self, id: &str, status: Status, output: &str) -> Result<(), Error> {
        let body = json!({"Status": status, "Output": output});
        self.put(&format!("/v1/agent/check/update/{id}")).json(&body).send().await.map(drop)
    }
}
