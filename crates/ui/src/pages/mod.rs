//! The pages. Each reads what it needs from the API, and fills in the template of its name.

pub(crate) mod allocation;
pub(crate) mod editor;
pub(crate) mod evaluations;
pub(crate) mod files;
pub(crate) mod job;
pub(crate) mod job_actions;
pub(crate) mod jobs;
pub(crate) mod logs;
pub(crate) mod node;
pub(crate) mod nodes;
mod regions;
pub(crate) mod revocations;
pub(crate) mod rollout;
pub(crate) mod servers;
pub(crate) mod services;
pub(crate) mod sign_in;
mod tables;
pub(crate) mod variable_form;
pub(crate) mod variables;
pub(crate) mod versions;
