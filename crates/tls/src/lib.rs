//! Certificates, and TLS for the API and between agents.
//!
//! Agents know each other by role and region, never by address: a certificate's DNS names must include
//! `server.REGION.nomad` or `client.REGION.nomad`. [`Tls`] holds what an agent has read from its files, and
//! [`NewAuthority`] and [`NewCertificate`] make such files.

mod agent;
mod error;
mod files;
mod issue;
mod role;
mod setup;
#[cfg(test)]
mod tests;
mod trust;

pub use agent::{Peer, Tls, opens_with_tls};
pub use error::{Error, Flaw, HandshakeError, WrongRole};
pub use files::Certificate;
pub use issue::{Issued, NewAuthority, NewCertificate};
pub use role::{DOMAIN, Role};
