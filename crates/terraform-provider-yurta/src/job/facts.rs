//! The attributes that describe a job, which the resource and the data source share.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::snapshot::items;
use crate::schema::{Attribute, Type, computed};
use crate::value::Value;

/// How a field of the API's JSON becomes an attribute.
enum Kind {
    Text,
    Number,
    Flag,
    Duration,
    Meta,
    /// A list with an entry for each of the field's blocks, be they one, a list or a map.
    Blocks(Fields),
    Block(Fields),
}

/// Each attribute with the JSON key that it is read from.
type Fields = &'static [(&'static str, &'static str, Kind)];

const UPDATE: Fields = &[
    ("stagger", "Stagger", Kind::Duration),
    ("max_parallel", "MaxParallel", Kind::Number),
    ("health_check", "HealthCheck", Kind::Text),
    ("min_healthy_time", "MinHealthyTime", Kind::Duration),
    ("healthy_deadline", "HealthyDeadline", Kind::Duration),
    ("auto_revert", "AutoRevert", Kind::Flag),
    ("canary", "Canary", Kind::Number),
];

const PERIODIC: Fields = &[
    ("enabled", "Enabled", Kind::Flag),
    ("spec", "Spec", Kind::Text),
    ("spec_type", "SpecType", Kind::Text),
    ("prohibit_overlap", "ProhibitOverlap", Kind::Flag),
    ("timezone", "TimeZone", Kind::Text),
];

const CONSTRAINT: Fields = &[
    ("ltarget", "LTarget", Kind::Text),
    ("rtarget", "RTarget", Kind::Text),
    ("operand", "Operand", Kind::Text),
];

const MOUNT: Fields = &[
    ("volume", "Volume", Kind::Text),
    ("destination", "Destination", Kind::Text),
    ("read_only", "ReadOnly", Kind::Flag),
];

const VOLUME: Fields = &[
    ("name", "Name", Kind::Text),
    ("type", "Type", Kind::Text),
    ("read_only", "ReadOnly", Kind::Flag),
    ("source", "Source", Kind::Text),
];

const TASK: Fields = &[
    ("name", "Name", Kind::Text),
    ("driver", "Driver", Kind::Text),
    ("meta", "Meta", Kind::Meta),
    ("volume_mounts", "VolumeMounts", Kind::Blocks(MOUNT)),
];

const GROUP: Fields = &[
    ("name", "Name", Kind::Text),
    ("count", "Count", Kind::Number),
    ("update_strategy", "Update", Kind::Block(UPDATE)),
    ("task", "Tasks", Kind::Blocks(TASK)),
    ("volumes", "Volumes", Kind::Blocks(VOLUME)),
    ("meta", "Meta", Kind::Meta),
];

const JOB: Fields = &[
    ("id", "ID", Kind::Text),
    ("name", "Name", Kind::Text),
    ("type", "Type", Kind::Text),
    ("region", "Region", Kind::Text),
    ("status", "Status", Kind::Text),
    ("status_description", "StatusDescription", Kind::Text),
    ("version", "Version", Kind::Number),
    ("submit_time", "SubmitTime", Kind::Number),
    ("create_index", "CreateIndex", Kind::Number),
    ("stop", "Stop", Kind::Flag),
    ("priority", "Priority", Kind::Number),
    ("parent_id", "ParentID", Kind::Text),
    ("stable", "Stable", Kind::Flag),
    ("all_at_once", "AllAtOnce", Kind::Flag),
    ("constraints", "Constraints", Kind::Blocks(CONSTRAINT)),
    ("update_strategy", "Update", Kind::Block(UPDATE)),
    ("periodic_config", "Periodic", Kind::Block(PERIODIC)),
    ("task_groups", "TaskGroups", Kind::Blocks(GROUP)),
];

impl Kind {
    fn to_type(&self) -> Type {
        match self {
            Self::Text | Self::Duration => Type::String,
            Self::Number => Type::Number,
            Self::Flag => Type::Bool,
            Self::Meta => Type::String.map(),
            Self::Blocks(fields) | Self::Block(fields) => {
                Type::object(fields.iter().map(|(name, _, kind)| (*name, kind.to_type()))).list()
            }
        }
    }

    fn read(&self, json: &Json) -> Value {
        match (self, json) {
            (Self::Text, _) => json.as_str().unwrap_or_default().into(),
            (Self::Number, _) => json!(json.as_i64().unwrap_or_default()).into(),
            (Self::Flag, _) => (*json == true).into(),
            (Self::Duration, _) => {
                yurta_job::Duration::from_nanos(json.as_i64().unwrap_or_default()).to_string().into()
            }
            (Self::Meta, _) => Json::Object(json.as_object().cloned().unwrap_or_default()).into(),
            (Self::Blocks(fields), Json::Object(named)) => {
                named.values().map(|it| object(fields, it)).collect()
            }
            (Self::Blocks(fields), _) => items(json).iter().map(|item| object(fields, item)).collect(),
            (Self::Block(fields), _) => json.is_object().then(|| object(fields, json)).into_iter().collect(),
        }
    }
}

fn object(fields: Fields, json: &Json) -> Value {
    Value::object(fields.iter().map(|(name, key, kind)| (*name, kind.read(&json[key]))))
}

/// The shared attributes, less `namespace`, `datacenters` and `modify_index`, whose types or roles differ.
pub(super) fn attributes() -> impl Iterator<Item = Attribute> {
    JOB.iter().map(|(name, _, kind)| computed(name, kind.to_type()))
}

/// The attributes of a job in its stored form, as the resource has them.
pub(super) fn of(job: &Json) -> Value {
    let mut facts = object(JOB, job);
    let datacenters: BTreeSet<_> = items(&job["Datacenters"]).iter().filter_map(Json::as_str).collect();
    facts.set("datacenters", Value::from_iter(datacenters));
    facts.set("namespace", Kind::Text.read(&job["Namespace"]));
    facts.set("modify_index", super::record::modify_index(job).to_string());
    facts
}

/// Writes the attributes of `job` into `value`.
pub(super) fn fill(value: &mut Value, job: &Json) {
    of(job).entries().iter().for_each(|(name, fact)| value.set(name, fact.clone()));
}
