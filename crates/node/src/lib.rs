//! Runs the allocations that servers give a node.
//!
//! A session takes in assignments and sends out reports. Each allocation has one record, which its runner and
//! its tasks' runners change and wait on; what they should do next is a pure function of that record. The
//! record is kept on disk and tasks outlive the agent, so a start after a crash is an ordinary start.

mod alloc;
mod allocations;
mod backoff;
mod calls;
mod context;
mod error;
mod fingerprint;
mod garbage;
mod node;
mod os;
mod outbox;
mod session;
mod store;
mod task;
#[cfg(test)]
mod tests;

pub use error::StartError;
pub use node::Node;
