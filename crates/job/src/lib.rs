//! The job model: its HCL and JSON forms, defaults, validation, diff and change rules.
//!
//! A job file is read by [`parse_hcl`] or [`parse_json`] into a [`JobDraft`], in which every field is
//! optional. [`admit`] turns a draft into the [`Job`] that a server stores, or lists its mistakes.
//! [`compare`] says how two such jobs differ and what that does to running tasks.
//!
//! Each field is declared once, in `model`, with its default and its [`Effect`]. Everything that is
//! the same for all fields is driven by those declarations.

mod change;
mod duration;
mod effect;
mod json;
mod model;
mod parse;
mod path;
mod problem;
mod resolve;
mod schema;
#[cfg(test)]
mod tests;
mod timetable;
mod unsupported;
mod validate;

pub use change::diff::{DiffKind, FieldDiff, JobDiff, ObjectDiff, TaskDiff, TaskGroupDiff};
pub use change::group::{Escalation, GroupChange, OnChange};
pub use change::task::{Cause, TaskChange};
pub use change::{Change, Comparison, compare, values};
pub use duration::{Duration, InvalidDuration};
pub use effect::Effect;
pub use model::*;
pub use parse::{Parsed, parse_hcl, parse_json};
pub use path::Path;
pub use problem::{Findings, Problem, Rejected, warnings_text};
pub use resolve::{Admitted, Context, admit, canonicalize, resolve};
pub use schema::Misfit;
pub use unsupported::{DRIVERS, Unsupported, unsupported};
pub use validate::validate;

/// The most blocks that one job may have.
const MAX_BLOCKS: usize = 100_000;
/// How deeply free-form settings such as `config` may nest.
const MAX_SETTINGS_DEPTH: usize = 64;
