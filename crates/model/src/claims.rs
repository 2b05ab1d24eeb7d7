//! What a workload identity says.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::AllocId;

/// The audience of identities that are meant for the cluster's own API.
pub const API_AUDIENCE: &str = "nomadproject.io";

/// The claims of a workload identity. Times are in seconds since the Unix epoch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    #[serde(rename = "nomad_namespace")]
    pub namespace: String,
    /// For the child of a periodic or parameterized job, its parent's ID.
    #[serde(rename = "nomad_job_id")]
    pub job_id: String,
    #[serde(rename = "nomad_allocation_id")]
    pub alloc: AllocId,
    /// Empty in the identity of a service.
    #[serde(rename = "nomad_task", skip_serializing_if = "String::is_empty")]
    pub task: String,
    #[serde(rename = "nomad_service", skip_serializing_if = "String::is_empty")]
    pub service: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub consul_namespace: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra_claims: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub vault_role: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub vault_namespace: String,
    /// `REGION:NAMESPACE:JOB:GROUP:TASK:IDENTITY`.
    pub sub: String,
    #[serde(with = "audience", skip_serializing_if = "Vec::is_empty")]
    pub aud: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iss: Option<String>,
    pub jti: String,
    pub iat: i64,
    pub nbf: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exp: Option<i64>,
}

/// A lone audience is written without a list around it.
mod audience {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(names: &[String], serializer: S) -> Result<S::Ok, S::Error> {
        match names {
            [one] => one.serialize(serializer),
            _ => names.serialize(serializer),
        }
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            One(String),
            Many(Vec<String>),
        }
        Ok(match Written::deserialize(deserializer)? {
            Written::One(name) => vec![name],
            Written::Many(names) => names,
        })
    }
}
