//! The cluster's nouns, and the API's requests and replies.
//!
//! Field names and encodings are those of Nomad's JSON, and the same types are stored and sent between
//! agents. So a type here may gain an optional field, but no field may be renamed or change its meaning.

#[macro_use]
mod words;

mod acl;
mod allocation;
pub mod api;
mod by_name;
mod claims;
mod deployment;
mod drain;
pub mod encoding;
mod evaluation;
mod exec;
mod files;
mod ids;
mod job;
mod keys;
mod node;
mod resources;
mod revocation;
mod scheduling;
mod scope;
mod service;
mod stats;
mod task;
mod time;
mod variable;

pub use acl::*;
pub use allocation::*;
pub use by_name::ByName;
pub use claims::*;
pub use deployment::*;
pub use drain::*;
pub use evaluation::*;
pub use exec::*;
pub use files::*;
pub use ids::*;
pub use job::*;
pub use keys::*;
pub use node::*;
pub use resources::*;
pub use revocation::*;
pub use scheduling::*;
pub use scope::*;
pub use service::*;
pub use stats::*;
pub use task::*;
pub use time::*;
pub use variable::*;

/// The position of a write in the cluster's history. Each applied command gets the next one.
pub type Index = u64;
