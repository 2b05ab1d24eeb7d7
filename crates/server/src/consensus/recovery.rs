//! The way back from losing a majority for good: an operator names the servers that are left, in `raft/peers.json`.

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
    voters: BTreeSet<ServerId>,
    peers: BTreeMap<ServerId, Peer>,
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
        let rows: Vec<Row> = serde_json::from_slice(&bytes)
            .map_err(|error| wrong(format!(r#"{error}. Write [{{"id": "UUID", "address": "IP:4647"}}]"#)))?;
        let (mut voters, mut peers) = (BTreeSet::new(), BTreeMap::new());
        for Row { id: text, address, non_voter } in rows {
            let id = Uuid::try_parse(&text)
                .map_err(|_| wrong(format!("{text:?} is not a server's ID")))?
                .as_u128();
            let card = roster.card(id).or(Some(roster.own()).filter(|own| own.id == id));
            let name = card.map_or_else(|| "(unknown)".to_owned(), |card| card.full_name());
            if peers.insert(id, Peer { name, address: yurta_config::rpc_address(&address) }).is_some() {
                return Err(wrong(format!("it lists {text} twice")));
            }
            voters.extend(Some(id).filter(|_| !non_voter));
        }
        if !peers.contains_key(&roster.own().id) || voters.is_empty() {
            return Err(wrong(format!(
                "it must list a voter, and this server, whose ID is {}",
                id_text(roster.own().id)
            )));
        }
        Ok(Some(Self { path, voters, peers }))
    }

    /// Replaces the log with a snapshot that has the new servers. Nobody can tell any more which of the last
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
        let members =
            Membership::new(vec![self.voters.clone()], self.peers.clone()).map_err(StartError::consensus)?;
        position.last_membership = StoredMembership::new(Some(last), members);
        snapshots.save(&position, &state)?;
        journal.set_committed(Some(last))?;
        Ok(journal.purge(last)?)
    }

    /// Makes the survivors a cluster with a new ID, which each works out alike. The lost servers may still be a
    /// majority of the old one, and must not be listened to if they return.
    pub(crate) async fn finish(self, members: &Members) -> Result<(), StartError> {
        let secede = |roster: &mut Roster| {
            let region = &roster.own().region;
            let lost =
                roster.present().filter(|card| card.region == *region && !self.peers.contains_key(&card.id));
            for id in lost.map(|card| card.id).collect::<Vec<_>>() {
                roster.depart(id, Departure { pruned: false, at: Timestamp::now() });
            }
            let survivors: Vec<u8> = self.peers.keys().flat_map(|id| id.to_be_bytes()).collect();
            let old = Uuid::from_u128(roster.own().cluster.unwrap_or_default());
            roster.enter(Uuid::new_v5(&old, &survivors).as_u128());
        };
        members.edit(secede).await.map_err(StartError::consensus)?;
        tracing::warn!(
            servers = self.peers.len(),
            "recovered the cluster from peers.json, which is now removed"
        );
        Ok(off_thread(move || remove_durably(&self.path)).await.map_err(StartError::consensus)??)
    }
}
