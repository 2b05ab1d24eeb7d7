//! The stored forms of Raft's types. They are ours, so that no upgrade of the library can change the format.

use std::collections::BTreeSet;

use openraft::errors::NodeNotFound;
use openraft::impls::leader_id_adv::LeaderId;
use openraft::{EntryPayload, Membership};
use serde::{Deserialize, Serialize};

use crate::consensus::{Entry, LogId, Peer, Proposal, ServerId, SnapshotMeta, StoredMembership, Vote};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct LogIdRecord {
    term: u64,
    leader: ServerId,
    index: u64,
}

impl From<LogId> for LogIdRecord {
    fn from(id: LogId) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<LogIdRecord> for LogId {
    fn from(record: LogIdRecord) -> Self {
        Self::new(LeaderId { term: record.term, node_id: record.leader }, record.index)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct VoteRecord {
    term: u64,
    candidate: ServerId,
    won: bool,
}

impl From<Vote> for VoteRecord {
    fn from(vote: Vote) -> Self {
        Self { term: vote.leader_id.term, candidate: vote.leader_id.node_id, won: vote.committed }
    }
}

impl From<VoteRecord> for Vote {
    fn from(record: VoteRecord) -> Self {
        Self { leader_id: LeaderId { term: record.term, node_id: record.candidate }, committed: record.won }
    }
}

#[derive(Serialize, Deserialize)]
struct MembersRecord {
    /// Two sets while the membership is changing.
    voters: Vec<BTreeSet<ServerId>>,
    peers: Vec<(ServerId, Peer)>,
}

impl MembersRecord {
    fn new(members: &Membership<ServerId, Peer>) -> Self {
        let peers = members.nodes().map(|(id, peer)| (*id, peer.clone())).collect();
        Self { voters: members.get_joint_config().clone(), peers }
    }

    fn restore(self) -> Result<Membership<ServerId, Peer>, NodeNotFound<ServerId>> {
        if self.peers.is_empty() {
            return Ok(Membership::default());
        }
        Membership::new(self.voters, self.peers.into_iter().collect::<std::collections::BTreeMap<_, _>>())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct EntryRecord<Command = Proposal> {
    id: LogIdRecord,
    /// It must stay last: see [`EntryRecord::encode`].
    payload: PayloadRecord<Command>,
}

#[derive(Serialize, Deserialize)]
enum PayloadRecord<Command> {
    Blank,
    Command(Command),
    Members(MembersRecord),
}

impl EntryRecord {
    pub(super) fn encode(entry: &Entry) -> Result<Vec<u8>, rmp_serde::encode::Error> {
        if let EntryPayload::Normal(proposal) = &entry.payload
            && let Some(command) = proposal.encoding()
        {
            // The command is the last value of the record, and takes the place of the one byte of a nil.
            let hollow = EntryRecord { id: entry.log_id.into(), payload: PayloadRecord::Command(()) };
            let mut bytes = rmp_serde::to_vec_named(&hollow)?;
            bytes.pop();
            bytes.extend_from_slice(command);
            return Ok(bytes);
        }
        rmp_serde::to_vec_named(&Self::new(entry))
    }

    fn new(entry: &Entry) -> Self {
        let payload = match &entry.payload {
            EntryPayload::Blank => PayloadRecord::Blank,
            EntryPayload::Normal(proposal) => PayloadRecord::Command(proposal.clone()),
            EntryPayload::Membership(members) => PayloadRecord::Members(MembersRecord::new(members)),
        };
        Self { id: entry.log_id.into(), payload }
    }

    pub(super) fn restore(self) -> Result<Entry, NodeNotFound<ServerId>> {
        let payload = match self.payload {
            PayloadRecord::Blank => EntryPayload::Blank,
            PayloadRecord::Command(proposal) => EntryPayload::Normal(proposal),
            PayloadRecord::Members(members) => EntryPayload::Membership(members.restore()?),
        };
        Ok(Entry { log_id: self.id.into(), payload })
    }
}

/// The place in the log that a snapshot stands for.
#[derive(Serialize, Deserialize)]
pub(super) struct PositionRecord {
    applied: Option<LogIdRecord>,
    members_since: Option<LogIdRecord>,
    members: MembersRecord,
}

impl PositionRecord {
    pub(super) fn new(meta: &SnapshotMeta) -> Self {
        Self {
            applied: meta.last_log_id.map(Into::into),
            members_since: meta.last_membership.log_id().map(Into::into),
            members: MembersRecord::new(meta.last_membership.membership()),
        }
    }

    pub(super) fn restore(self) -> Result<SnapshotMeta, NodeNotFound<ServerId>> {
        let last_membership =
            StoredMembership::new(self.members_since.map(Into::into), self.members.restore()?);
        Ok(SnapshotMeta { last_log_id: self.applied.map(Into::into), last_membership })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::fixtures::{job, register};

    #[test]
    fn a_command_that_was_encoded_beforehand_is_stored_as_any_other() {
        let plain = Proposal::new(register(job("web", 3)));
        let log_id = LogIdRecord { term: 2, leader: 7, index: 300 }.into();
        let [early, late] = [plain.clone().with_encoding().unwrap(), plain]
            .map(|proposal| EntryRecord::encode(&Entry { log_id, payload: EntryPayload::Normal(proposal) }));
        assert_eq!(early.unwrap(), late.unwrap());
    }

    #[test]
    fn what_releases_stored_is_read_whole() {
        yurta_testkit::samples::read_as_message_pack::<EntryRecord>("log-record");
        yurta_testkit::samples::read_as_message_pack::<VoteRecord>("log-vote");
        yurta_testkit::samples::read_as_message_pack::<PositionRecord>("log-position");
    }
}
