//! The types that Raft is run with.

use std::sync::Arc;
use std::{fmt, io};

use openraft::type_config::alias;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use yurta_state::{Command, Op, Outcome};

use crate::ambient;

/// An entry travels in one frame of at most 64 MiB. One that cannot be sent would hold up all later ones for good.
pub(super) const MAX_PROPOSAL_BYTES: usize = 60 << 20;

openraft::declare_raft_types!(
    /// An entry that holds no command has no outcome.
    pub(crate) Types: D = Proposal, R = Option<Outcome>, NodeId = ServerId, Node = Peer
);

/// The bits of a UUID that a server chooses when it makes its folder. It outlasts changes of name and address.
pub(crate) type ServerId = u128;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;
pub(crate) type StoredMembership = alias::StoredMembershipOf<Types>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, std::fs::File>;

/// A server's ID as the API shows it.
pub(crate) fn id_text(id: ServerId) -> String {
    uuid::Uuid::from_u128(id).to_string()
}

/// A server, as the others reach it. This is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Peer {
    /// `name.region`.
    pub name: String,
    /// Of its RPC port.
    pub address: String,
}

/// A command on its way through the log. Formatting it shows none of its contents, which may be secret.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Proposal(pub Arc<Command>);

impl Proposal {
    /// Stamps an operation with the time and with random bits.
    pub(crate) fn new(op: Op) -> Self {
        Self(Arc::new(Command { now: ambient::now(), entropy: ambient::rng().random(), op }))
    }

    /// The command, as `apply` takes it.
    pub(crate) fn command(&self) -> Command {
        Command::clone(&self.0)
    }

    /// Whether it is small enough to be sent to another server.
    pub(super) fn fits(&self) -> bool {
        rmp_serde::encode::write_named(&mut Room(MAX_PROPOSAL_BYTES), self).is_ok()
    }
}

/// Discards what is written to it, and fails beyond this many bytes.
struct Room(usize);

impl io::Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command of {}", self.0.now)
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
