//! The way back from losing a majority for good: an operator names one server to go on from, in `raft/peers.json`.
//!
//! A file that lists several is refused. Each would take its own log as committed, and Raft never compares what is
//! committed, so their states could differ for good.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use openraft::{EntryPayload, LogIdOptionExt, Membership};
use serde::Deserialize;
use uuid::Uuid;
use yurta_model::Timestamp;

use super::{Peer, ServerId, StoredMembership, id_text};
use crate::members::{Departure, Members, Roster};
use crate::storage::{Journal, Snapshots, remove_durably};
use crate::{StartError, StorageError, off_thread};

/// How many entries are read at once.
const BATCH: u64 = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    id: String,
    address: String,
    #[serde(default)]
    non_voter: bool,
}

/// What `peers.json` asks for.
pub(crate) struct Recovery {
    path: PathBuf,
    id: ServerId,
    peer: Peer,
}

/// The address that the file gives the server `own`, which must be a voter and all that it lists.
fn address_in(file: &[u8], own: ServerId) -> Result<String, String> {
    let wanted = format!(r#"[{{"id": "{}", "address": "IP:4647"}}]"#, id_text(own));
    let rows: Vec<Row> = serde_json::from_slice(file).map_err(|error| format!("{error}. Write {wanted}"))?;
    let is_own = |row: &Row| Uuid::try_parse(&row.id).is_ok_and(|id| id.as_u128() == own);
    match rows.as_slice() {
        [row] if is_own(row) && !row.non_voter => Ok(row.address.clone()),
        [] | [_] => Err(format!("it must list this server as a voter. Write {wanted}")),
        _ => Err(format!(
            "it lists several servers, whose logs may differ. Recover only the survivor whose log is furthest \
             ahead, and add the others to it with empty folders. If that is this one, write {wanted}"
        )),
    }
}

impl Recovery {
    /// Reads the file, if the server's folder has one. Blocks.
    pub(crate) fn asked_for(folder: &Path, roster: &Roster) -> Result<Option<Self>, StartError> {
        let path = folder.join("raft/peers.json");
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(StorageError::at(&path))?,
        };
        let wrong =
            |cause: String| StartError::Consensus(format!("{} is not usable: {cause}", path.display()));
        let own = roster.own();
        let address = address_in(&bytes, own.id).map_err(wrong)?;
        let peer = Peer { name: own.full_name(), address: yurta_config::rpc_address(&address) };
        Ok(Some(Self { path, id: own.id, peer }))
    }

    /// Replaces the log with a snapshot that has only this server. Nobody can tell any more which of the last
    /// entries were acknowledged, so all of them count. It can be done again after a crash. Blocks.
    pub(crate) fn rewrite(&self, journal: &mut Journal, snapshots: &Snapshots) -> Result<(), StartError> {
        let (mut position, mut state) = snapshots.load(journal.purged()?.map(|id| id.index))?;
        loop {
            let next = position.last_log_id.next_index();
            let entries = journal.entries(next..next + BATCH)?;
            if entries.is_empty() {
                break;
            }
            for entry in entries {
                position.last_log_id = Some(entry.log_id);
                if let EntryPayload::Normal(proposal) = entry.payload {
                    // A refusal is an outcome like any other.
                    drop(yurta_state::apply(&mut state, proposal.command()));
                }
            }
        }
        let last = position.last_log_id.ok_or_else(|| {
            StartError::Consensus(format!(
                "this server holds no state to recover: remove {}",
                self.path.display()
            ))
        })?;
        let peers = BTreeMap::from([(self.id, self.peer.clone())]);
        let members =
            Membership::new(vec![BTreeSet::from([self.id])], peers).map_err(StartError::consensus)?;
        position.last_membership = StoredMembership::new(Some(last), members);
        snapshots.save(&position, &state)?;
        journal.set_committed(Some(last))?;
        Ok(journal.purge(last)?)
    }

    /// Makes this server a cluster with a new ID. The others may still be a majority of the old one, and must not
    /// be listened to if they return.
    pub(crate) async fn finish(self, members: &Members) -> Result<(), StartError> {
        let secede = |roster: &mut Roster| {
            let region = &roster.own().region;
            let lost = roster.present().filter(|card| card.region == *region && card.id != self.id);
            for id in lost.map(|card| card.id).collect::<Vec<_>>() {
                roster.depart(id, Departure { pruned: false, at: Timestamp::now() });
            }
            let old = Uuid::from_u128(roster.own().cluster.unwrap_or_default());
            roster.enter(Uuid::new_v5(&old, &self.id.to_be_bytes()).as_u128());
        };
        members.edit(secede).await.map_err(StartError::consensus)?;
        tracing::warn!("recovered the cluster from peers.json, which is now removed");
        Ok(off_thread(move || remove_durably(&self.path)).await.map_err(StartError::consensus)??)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peers_json_must_list_this_server_alone_and_as_a_voter() {
        let read = |rows: &[(ServerId, bool)]| {
            let row = |&(id, non_voter): &(ServerId, bool)| {
                let id = id_text(id);
                serde_json::json!({"id": id, "address": "127.0.0.1:4647", "non_voter": non_voter})
            };
            address_in(&serde_json::to_vec(&rows.iter().map(row).collect::<Vec<_>>()).unwrap(), 1)
        };
        assert_eq!(read(&[(1, false)]).unwrap(), "127.0.0.1:4647");
        assert!(read(&[(1, false), (2, true)]).unwrap_err().contains("several servers"));
        for wrong in [read(&[]), read(&[(1, true)]), read(&[(2, false)])] {
            assert!(wrong.unwrap_err().contains(&id_text(1)));
        }
    }
}
