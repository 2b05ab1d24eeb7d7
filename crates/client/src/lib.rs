//! A typed client of the `/v1` HTTP API, for Yurta or Nomad.
//!
//! Each route is a method of [`Client`] that returns a [`Call`]. Await the call for its value, or first
//! narrow it, page it, make it block, or ask for its [raw](Call::raw) JSON.

mod call;
mod client;
mod config;
mod drift;
mod error;
mod exec;
mod files;
#[cfg(test)]
mod mock;
mod routes;
pub mod snapshot;
mod transport;

pub use call::{Call, Page, Reply};
pub use client::{ALL_NAMESPACES, Client};
pub use config::{Config, TlsConfig};
pub use drift::{Difference, differences, finds_change};
pub use error::{Error, Result};
pub use exec::{ExecReceiver, ExecSender};
pub use files::{ByteStream, Position};
pub use reqwest::StatusCode;
pub use routes::acl::{AclObject, OidcLogin};
pub use routes::operating::LogRequest;
pub use transport::download;
