//! Runs the allocations that servers give a node.
//!
//! A session takes in assignments and sends out reports. Each allocation has one record, which its runner and
//! its tasks' runners change and wait on; what they should do next is a pure function of that record. The
//! record is kept on disk and tasks outlive the agent, so a start after a crash is an ordinary start.

mod alloc;
mod allocations;
mod attachments;
mod backoff;
mod calls;
mod connect;
mod consul;
mod contact;
mod context;
mod credentials;
mod error;
mod fingerprint;
mod garbage;
mod identity;
mod leave;
mod listener;
mod meta;
mod node;
mod os;
mod outbox;
mod services;
mod session;
mod store;
mod task;
mod templates;
#[cfg(test)]
mod tests;

pub use calls::Meter;
pub use error::StartError;
pub use fingerprint::NOMAD_VERSION;
pub use node::Node;
