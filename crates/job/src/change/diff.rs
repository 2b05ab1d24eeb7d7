//! Nomad's JSON for the difference between two jobs.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

/// What became of a field, a block, a task, a group or a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DiffKind {
    /// It is the same.
    #[default]
    None,
    /// Only the new job has it.
    Added,
    /// Only the old job has it.
    Deleted,
    /// Both have it, and it differs.
    Edited,
}

/// The difference between two jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct JobDiff {
    /// What became of the job.
    #[serde(rename = "Type")]
    pub kind: DiffKind,
    /// The job's ID.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its own values.
    #[serde(deserialize_with = "or_default")]
    pub fields: Vec<FieldDiff>,
    /// Its own blocks.
    #[serde(deserialize_with = "or_default")]
    pub objects: Vec<ObjectDiff>,
    /// Its groups, by name.
    #[serde(deserialize_with = "or_default")]
    pub task_groups: Vec<TaskGroupDiff>,
}

/// The difference between two groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TaskGroupDiff {
    /// What became of the group.
    #[serde(rename = "Type")]
    pub kind: DiffKind,
    /// The group's name.
    pub name: String,
    /// Its own values.
    #[serde(deserialize_with = "or_default")]
    pub fields: Vec<FieldDiff>,
    /// Its own blocks.
    #[serde(deserialize_with = "or_default")]
    pub objects: Vec<ObjectDiff>,
    /// Its tasks, by name.
    #[serde(deserialize_with = "or_default")]
    pub tasks: Vec<TaskDiff>,
    /// How many allocations the scheduler would `create`, `destroy`, `ignore` and so on.
    #[serde(deserialize_with = "or_default")]
    pub updates: BTreeMap<String, u64>,
}

/// The difference between two tasks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TaskDiff {
    /// What became of the task.
    #[serde(rename = "Type")]
    pub kind: DiffKind,
    /// The task's name.
    pub name: String,
    /// Its values.
    #[serde(deserialize_with = "or_default")]
    pub fields: Vec<FieldDiff>,
    /// Its blocks.
    #[serde(deserialize_with = "or_default")]
    pub objects: Vec<ObjectDiff>,
    /// What the change forces.
    #[serde(deserialize_with = "or_default")]
    pub annotations: Vec<String>,
}

/// The difference between two blocks or lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ObjectDiff {
    /// What became of it.
    #[serde(rename = "Type")]
    pub kind: DiffKind,
    /// What a plan calls it.
    pub name: String,
    /// Its values.
    #[serde(deserialize_with = "or_default")]
    pub fields: Vec<FieldDiff>,
    /// The blocks inside it.
    #[serde(deserialize_with = "or_default")]
    pub objects: Vec<ObjectDiff>,
}

/// The difference between two values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct FieldDiff {
    /// What became of it.
    #[serde(rename = "Type")]
    pub kind: DiffKind,
    /// What a plan calls it.
    pub name: String,
    /// The old value, or empty.
    pub old: String,
    /// The new value, or empty.
    pub new: String,
    /// What the change forces.
    #[serde(deserialize_with = "or_default")]
    pub annotations: Vec<String>,
}

/// Go writes an empty list or map as null.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(reader: D) -> Result<T, D::Error> {
    Option::deserialize(reader).map(Option::unwrap_or_default)
}
