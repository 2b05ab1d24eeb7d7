//! The protocol between agents.
//!
//! An agent dials a server and keeps one [`Connection`] to it. Either end opens [`Channel`]s on it, each
//! with its own flow control, so a server reaches a node without dialling it and a slow log reader holds up
//! nothing else. A channel carries length-prefixed MessagePack frames, and its first frame says what it is
//! for: a [`ServerCall`] or a [`NodeCall`]. A node in a server's own process uses the same protocol over a pipe.

mod admission;
mod calls;
mod channel;
mod connection;
mod credentials;
mod disk;
mod error;
mod frames;
mod greeting;
mod servers;
mod session;
mod stall;
mod tcp;
mod workload;

pub use admission::{Admitted, Regions, admit};
pub use calls::*;
pub use channel::{Channel, ChannelReader, ChannelWriter, Tunnel};
pub use connection::{Connection, Dial, Incoming, Transport};
pub use credentials::{CredentialCall, LoginToken, ServiceRef, ServiceToken};
pub use disk::{DiskEntry, DiskFrame};
pub use error::{Error, Fault, FaultKind};
pub use greeting::PROTOCOL_VERSION;
pub use servers::ServerList;
pub use session::*;
pub use stall::{splice, unless_stalled};
pub use tcp::dial_peer;
pub use workload::*;
