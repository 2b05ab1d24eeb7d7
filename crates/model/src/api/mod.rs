//! The requests and replies of the `/v1` routes, shared by the side that serves them and the side that calls.
//!
//! Read them from JSON with [`decode`] or [`decode_value`], which accept the nulls that Go programs write.

mod allocation;
mod cluster;
mod deployment;
mod evaluation;
mod exec;
mod forecast;
mod job;
mod job_requests;
mod launch;
mod node;
mod nulls;
mod operating;
mod scale;
mod search;
mod servers;

pub use allocation::*;
pub use cluster::*;
pub use deployment::*;
pub use evaluation::*;
pub use exec::*;
pub use forecast::*;
pub use job::*;
pub use job_requests::*;
pub use launch::*;
pub use node::*;
pub use nulls::*;
pub use operating::*;
pub use scale::*;
pub use search::*;
pub use servers::*;
