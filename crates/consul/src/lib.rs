//! A small typed client of Consul's HTTP API.
//!
//! It never retries and never logs. Each failure says what kind it is, and the caller decides what follows.

mod client;
mod error;
mod request;
mod transport;

pub use client::{Client, Clusters, Scope};
pub use error::{Error, Fault, SetupError};
pub use request::{Reply, Request};
