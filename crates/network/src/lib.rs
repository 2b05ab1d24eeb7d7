//! Network namespaces, and the CNI plugins that connect them.
//!
//! An [`Endpoint`] writes down each step before it takes it, so whatever a crash interrupts can be undone.

mod catalog;
mod endpoint;
mod error;
mod iptables;
mod lock;
pub mod namespace;
mod plugin;
mod process;
mod record;
mod result;
#[cfg(test)]
mod tests;

pub use catalog::{Network, Offer};
pub use endpoint::{Endpoint, Forward, Request};
pub use error::Error;
pub use lock::Lock;
pub use result::{Connection, Dns};
