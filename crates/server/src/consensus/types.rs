//! The types that Raft is run with.

use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use openraft::type_config::alias;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use yurta_model::JobKey;
use yurta_state::{Command, Op, Outcome, State};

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
pub(crate) struct Proposal {
    command: Arc<Command>,
    /// The command as the log stores it, if this server has proposed it.
    #[serde(skip)]
    encoded: Option<Bytes>,
}

impl Proposal {
    /// Stamps an operation with the time and with random bits.
    pub(crate) fn new(op: Op) -> Self {
        let command = Command { now: ambient::now(), entropy: ambient::rng().random(), op };
        Self { command: command.into(), encoded: None }
    }

    /// The command, as `apply` takes it.
    pub(crate) fn command(&self) -> Command {
        Command::clone(&self.command)
    }

    /// Encodes the command, unless it is too large to be sent to another server. That spares the thread of the log,
    /// for which all writers wait.
    pub(crate) fn with_encoding(self) -> Option<Self> {
        let mut bytes = Bounded(Vec::new());
        self.command.encode(&mut bytes).ok()?;
        Some(Self { encoded: Some(bytes.0.into()), ..self })
    }

    pub(crate) fn encoding(&self) -> Option<&[u8]> {
        self.encoded.as_deref()
    }

    /// Its length in bytes, if that is known and is a measure of the work of applying it to `state`.
    pub(super) fn cost(&self, state: &State) -> Option<usize> {
        let is_bounded = match &self.command.op {
            // An earlier version may be of any size, and have any number of allocations.
            Op::RegisterJob(registration) => state.jobs().get(&JobKey::of(&registration.job)).is_none(),
            Op::ApplyPlan(_) => true,
            _ => false,
        };
        self.encoding().filter(|_| is_bounded).map(<[u8]>::len)
    }
}

/// Fails beyond [`MAX_PROPOSAL_BYTES`].
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_PROPOSAL_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command of {}", self.command.now)
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
