//! A small typed client of Vault, which says of each failure what can be done about it.

mod client;
mod clusters;
mod error;
mod secrets;
mod tls;
mod tokens;

pub use client::Client;
pub use clusters::Clusters;
pub use error::Error;
pub use secrets::Mount;
pub use tokens::{Health, Lease, Login};
