//! How calls fail.

use serde::{Deserialize, Serialize};

/// The connection failed, so the call may or may not have been carried out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the connection between agents failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("the other agent closed the connection")]
    Closed,
    #[error("too many streams are open to the other agent; try again later")]
    Busy,
    #[error("the other end is not a Yurta agent: check that the address names a server's RPC port")]
    NotYurta,
    #[error("the other agent speaks protocol {theirs} and this one speaks {ours}: upgrade the older one")]
    Version { ours: u8, theirs: u8 },
    #[error("the other agent speaks TLS and this one does not: set `tls.rpc` on all agents or on none")]
    NeedsTls,
    #[error(
        "the server refused this agent's certificate: it must be for client.REGION.nomad, in the server's region"
    )]
    NeedsRole,
    #[error(transparent)]
    Tls(#[from] yurta_tls::HandshakeError),
    #[error("{address}: {error}")]
    At { address: String, error: Box<Error> },
    #[error("cannot encode a message: {0}")]
    Encode(#[from] rmp_serde::encode::Error),
    #[error("cannot read a message from the other agent: {0}")]
    Decode(#[from] rmp_serde::decode::Error),
}

/// The other agent understood the call and could not carry it out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

/// The classes of [`Fault`], which decide the HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultKind {
    /// The request is wrong.
    Invalid,
    Forbidden,
    NotFound,
    /// Something has changed since the caller looked.
    Conflict,
    /// The same request may work later.
    Unavailable,
    /// The agent itself failed.
    Internal,
}

impl Fault {
    /// A fault with a message for the person who made the request.
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(FaultKind::Unavailable, error.to_string())
    }
}
