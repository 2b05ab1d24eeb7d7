//! The job model: its HCL and JSON forms, defaults, validation, diff and change rules.
#![allow(dead_code, unused_imports)]

mod change;
mod duration;
mod effect;
mod json;
mod model;
mod problem;
mod schema;

pub use duration::{Duration, InvalidDuration};
pub use effect::Effect;
pub use model::*;
pub use problem::{Path, Problem};
pub use schema::Misfit;

impl serde::Serialize for JobDraft {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        schema::View::Record(self).serialize(serializer)
    }
}
impl<'de> serde::Deserialize<'de> for JobDraft {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut record = Self::default();
        json::decode_stored(&serde_json::Value::deserialize(deserializer)?, &mut record)
            .map_err(serde::de::Error::custom)?;
        Ok(record)
    }
}
pub use change::diff::{DiffKind, FieldDiff, JobDiff, ObjectDiff, TaskDiff, TaskGroupDiff};
