//! A small typed client of Consul's HTTP API.
//!
//! A call is never retried and never logged: its failure says what kind it is, and the caller decides what
//! follows. [`Registrar`] is the one loop here.

mod acl;
mod client;
mod discovery;
mod error;
mod registrar;
mod request;
mod services;
mod transport;

pub use acl::Token;
pub use client::{Client, Scope};
pub use error::{Error, Fault, SetupError};
pub use registrar::{Claim, Registrar, Sighting, Wanted};
pub use request::{Reply, Request};
pub use services::{Check, CheckState, Probe, Registration, Status, TaggedAddress, Weights};
