//! Variables: small sets of secrets, stored encrypted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
}

/// A variable in the clear.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Variable {
    #[serde(flatten)]
    pub meta: VariableMeta,
    pub items: BTreeMap<String, String>,
}
