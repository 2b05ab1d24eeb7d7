//! Variables: small sets of secrets, stored encrypted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yurta_job::Duration;

use crate::{Index, Timestamp};

/// All that is known of a variable without its items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct VariableMeta {
    pub namespace: String,
    pub path: String,
    pub create_index: Index,
    pub create_time: Timestamp,
    pub modify_index: Index,
    pub modify_time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<VariableLock>,
}

/// A hold on a variable. While it lasts, only those who know its ID can change the variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct VariableLock {
    #[serde(rename = "ID")]
    pub id: String,
    /// How long it lasts without a renewal.
    #[serde(rename = "TTL", with = "spelled")]
    pub ttl: Duration,
    /// How long nobody gets it after it has expired.
    #[serde(with = "spelled")]
    pub lock_delay: Duration,
}

/// A duration that is written as in `15s`, and may also be read as nanoseconds.
mod spelled {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use yurta_job::Duration;

    pub(super) fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(duration)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a duration such as \"15s\"")]
        enum Written {
            Text(String),
            Nanos(Duration),
        }
        match Written::deserialize(deserializer)? {
            Written::Text(text) if text.is_empty() => Ok(Duration::default()),
            Written::Text(text) => text.parse().map_err(D::Error::custom),
            Written::Nanos(duration) => Ok(duration),
        }
    }
}

/// A variable in the clear.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Variable {
    #[serde(flatten)]
    pub meta: VariableMeta,
    pub items: BTreeMap<String, String>,
}
