//! The list of servers, which spans regions. Servers spread it among themselves, and each keeps it on disk.
//!
//! Being on the list gives no vote: the leader's autopilot takes the servers of its region from here into Raft.

mod gossip;
mod roster;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use tokio::sync::watch;
use yurta_config::AgentConfig;
use yurta_model::Timestamp;
use yurta_model::api::Member;
use yurta_rpc::{Fault, FaultKind, Reply};

pub use self::gossip::Joined;
pub(crate) use self::gossip::{answer, keep_in_touch, keep_joining, tell_all};
pub(crate) use self::roster::{Card, ClusterId, Departure, Gossip, Roster, Status};
use crate::consensus::{ServerId, id_text};
use crate::storage::write_atomically;
use crate::{Server, StorageError, lock, off_thread};

pub(crate) struct Members {
    roster: Mutex<Roster>,
    path: PathBuf,
    /// The cards that are on disk, this server's first. Held while the file is replaced.
    saved: tokio::sync::Mutex<Vec<Card>>,
    changes: watch::Sender<()>,
}

impl Members {
    /// Blocks.
    pub(crate) fn load(id: ServerId, config: &AgentConfig) -> Result<Self, StorageError> {
        let path = config.server_dir().join("members");
        let saved: Vec<Card> = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => rmp_serde::from_slice(&read.map_err(StorageError::at(&path))?)
                .map_err(|error| StorageError::damaged(&path, error))?,
        };
        let (before, now) = (saved.iter().find(|card| card.id == id), Timestamp::now());
        let own = Card {
            id,
            name: config.name.clone(),
            region: config.region.clone(),
            datacenter: config.datacenter.clone(),
            rpc: config.endpoints.advertise_rpc,
            serf: config.endpoints.advertise_serf,
            http: config.endpoints.advertise_http,
            build: env!("CARGO_PKG_VERSION").into(),
            expect: config.server.bootstrap_expect,
            non_voter: config.server.non_voting_server,
            cluster: before.and_then(|card| card.cluster),
            incarnation: now.0.max(before.map_or(0, |card| card.incarnation.saturating_add(1))),
            departure: None,
        };
        let others = saved.iter().filter(|card| card.id != id).cloned().collect();
        let roster = Mutex::new(Roster::new(own, others, now));
        Ok(Self { roster, path, saved: saved.into(), changes: watch::Sender::new(()) })
    }

    pub(crate) fn roster(&self) -> MutexGuard<'_, Roster> {
        lock(&self.roster)
    }

    /// The cluster that this server belongs to.
    pub(crate) fn cluster(&self) -> Option<ClusterId> {
        self.roster().own().cluster
    }

    /// Tells of each change to a card.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Changes the list, and returns once the result is on disk.
    pub(crate) async fn edit<T>(&self, edit: impl FnOnce(&mut Roster) -> T) -> io::Result<T> {
        let outcome = edit(&mut self.roster());
        let mut saved = self.saved.lock().await;
        let cards: Vec<_> = self.roster().all(Timestamp::now()).map(|(card, _)| card.clone()).collect();
        if cards != *saved {
            self.changes.send_replace(());
            let (path, bytes) =
                (self.path.clone(), rmp_serde::to_vec_named(&cards).map_err(io::Error::other)?);
            off_thread(move || write_atomically(&path, |file| file.write_all(&bytes))).await??;
            *saved = cards;
        }
        Ok(outcome)
    }

    /// Makes this server one of `cluster`, unless it is of one already, and returns the one that it is of.
    pub(crate) async fn settle_in(&self, cluster: ClusterId) -> io::Result<ClusterId> {
        let settle = |roster: &mut Roster| {
            roster.own().cluster.unwrap_or_else(|| {
                roster.enter(cluster);
                cluster
            })
        };
        self.edit(settle).await
    }
}

impl Server {
    /// The servers of every region, with this one first.
    pub fn members(&self) -> Vec<Member> {
        let roster = self.0.peers.members.roster();
        let listed =
            roster.all(Timestamp::now()).filter(|(card, _)| !card.departure.is_some_and(|gone| gone.pruned));
        listed.map(|(card, status)| describe(card, status)).collect()
    }

    /// The regions that have a server which has not left, in order.
    pub fn regions(&self) -> Vec<String> {
        let roster = self.0.peers.members.roster();
        let regions = roster.present().chain([roster.own()]).map(|card| card.region.clone());
        regions.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Marks the server with this name or ID as having left. One that is still running says otherwise, and stays.
    pub async fn force_leave(&self, which: &str, pruned: bool) -> Reply<()> {
        let now = Timestamp::now();
        let depart = |roster: &mut Roster| {
            let region = &roster.own().region;
            let is_meant = |card: &Card| card.is_called(which, region);
            // Of several with one name, a dead one is meant.
            let meant =
                roster.all(now).filter(|(card, _)| is_meant(card)).max_by_key(|(_, status)| match status {
                    Status::Left => 0,
                    Status::Alive => 1,
                    Status::Failed(_) => 2,
                });
            match meant.map(|(card, _)| card.id) {
                None => Err(Fault::new(
                    FaultKind::NotFound,
                    format!("server not found: `server members` lists none named {which:.128}"),
                )),
                Some(id) if id == roster.own().id => Err(Fault::new(
                    FaultKind::Invalid,
                    "a server cannot force itself to leave: stop it, and ask another",
                )),
                Some(id) => {
                    roster.depart(id, Departure { pruned, at: now });
                    Ok(())
                }
            }
        };
        self.0.peers.members.edit(depart).await.map_err(crate::peers::internal)?
    }
}

fn describe(card: &Card, status: Status) -> Member {
    let tags = [
        ("role", "nomad".to_owned()),
        ("id", id_text(card.id)),
        ("region", card.region.clone()),
        ("dc", card.datacenter.clone()),
        ("build", card.build.clone()),
        ("raft_vsn", "3".to_owned()),
        ("rpc_addr", card.rpc.ip().to_string()),
        ("port", card.rpc.port().to_string()),
        ("http_addr", card.http.to_string()),
    ];
    let expect = (card.expect > 0).then(|| ("expect", card.expect.to_string()));
    let tags = tags.into_iter().chain(expect).chain(card.non_voter.then(|| ("nonvoter", "1".to_owned())));
    Member {
        name: card.full_name(),
        addr: card.serf.ip().to_string(),
        port: card.serf.port(),
        status: status.word().to_owned(),
        tags: tags.map(|(name, value)| (name.to_owned(), value)).collect(),
        ..Member::default()
    }
}
