//! The servers of all regions, as one of them knows them. Time is passed in, and nothing here does I/O.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use yurta_job::Duration;
use yurta_model::Timestamp;

use crate::consensus::{Peer, ServerId, id_text};

/// A server that has been silent for this long has failed.
const FAILED_AFTER: Duration = Duration::from_secs(6);
/// How long a departure is remembered, so that an older list does not bring the server back.
const DEPARTURE_KEPT: Duration = Duration::from_secs(72 * 3600);

/// Chosen at random by whoever founds a region's cluster.
pub(crate) type ClusterId = u128;

/// What a server says about itself. This is stored and sent, so it may only gain optional fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Card {
    pub id: ServerId,
    pub name: String,
    pub region: String,
    pub datacenter: String,
    pub rpc: SocketAddr,
    pub serf: SocketAddr,
    pub http: SocketAddr,
    pub build: String,
    /// Its `bootstrap_expect`.
    pub expect: usize,
    pub non_voter: bool,
    /// `None` until it has founded a cluster or been taken into one.
    pub cluster: Option<ClusterId>,
    /// Only the server itself raises it, and the card with the highest is the true one.
    pub incarnation: i64,
    /// The one thing that others may add to a card.
    pub departure: Option<Departure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Departure {
    /// Whether it is left out of listings.
    pub pruned: bool,
    pub at: Timestamp,
}

impl Card {
    /// `name.region`.
    pub(crate) fn full_name(&self) -> String {
        format!("{}.{}", self.name, self.region)
    }

    /// Whether `which` is its ID or its name, from which `home` may be left out as the region.
    pub(crate) fn is_called(&self, which: &str, home: &str) -> bool {
        self.full_name() == which || id_text(self.id) == which || self.name == which && self.region == home
    }

    pub(crate) fn peer(&self) -> Peer {
        Peer { name: self.full_name(), address: self.rpc.to_string() }
    }

    fn supersedes(&self, other: &Self) -> bool {
        (self.incarnation, self.departure) > (other.incarnation, other.departure)
    }

    fn is_forgotten(&self, now: Timestamp) -> bool {
        self.departure.is_some_and(|departure| now - departure.at > DEPARTURE_KEPT)
    }
}

/// What two servers tell each other when they meet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Gossip {
    pub from: Card,
    pub others: Vec<Card>,
    /// Whom the sender waits for to found the cluster.
    pub nominee: Option<ServerId>,
}

/// How a server is doing, as far as this one can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Alive,
    /// It has been silent for this long.
    Failed(Duration),
    Left,
}

impl Status {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Alive => "alive",
            Self::Failed(_) => "failed",
            Self::Left => "left",
        }
    }
}

/// The sender of some gossip belongs to another cluster of a region that already has one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0} and {1} are in two different clusters of one region, which cannot be merged: to move a server, stop it, \
     remove its `server` folder, and start it with a `bootstrap_expect` other than 1"
)]
pub(crate) struct Stranger(String, String);

struct Entry {
    card: Card,
    /// When it last spoke to this server, or else when this one learned of it.
    heard: Timestamp,
    /// What it then said of who should found the cluster.
    nominee: Option<ServerId>,
}

pub(crate) struct Roster {
    own: Card,
    others: BTreeMap<ServerId, Entry>,
    /// Whether Raft has begun here, which rules out a part in founding another cluster.
    has_log: bool,
}

impl Roster {
    pub(crate) fn new(own: Card, others: Vec<Card>, now: Timestamp) -> Self {
        let entry = |card: Card| (card.id, Entry { card, heard: now, nominee: None });
        Self { own, others: others.into_iter().map(entry).collect(), has_log: false }
    }

    pub(crate) fn own(&self) -> &Card {
        &self.own
    }

    pub(crate) fn card(&self, id: ServerId) -> Option<&Card> {
        self.others.get(&id).map(|entry| &entry.card)
    }

    /// Every server, with this one first.
    pub(crate) fn all(&self, now: Timestamp) -> impl Iterator<Item = (&Card, Status)> {
        let others = self.others.values().map(|entry| (&entry.card, entry.heard));
        std::iter::once((&self.own, now)).chain(others).map(move |(card, heard)| match now - heard {
            _ if card.departure.is_some() => (card, Status::Left),
            silence if silence > FAILED_AFTER => (card, Status::Failed(silence)),
            _ => (card, Status::Alive),
        })
    }

    /// The other servers that have not left.
    pub(crate) fn present(&self) -> impl Iterator<Item = &Card> {
        self.others.values().map(|entry| &entry.card).filter(|card| card.departure.is_none())
    }

    pub(crate) fn gossip(&self) -> Gossip {
        let others = self.others.values().map(|entry| entry.card.clone()).collect();
        Gossip { from: self.own.clone(), others, nominee: self.nominee() }
    }

    /// Takes in what another server has said, unless that one is a stranger.
    pub(crate) fn merge(&mut self, gossip: Gossip, now: Timestamp) -> Result<(), Stranger> {
        let Gossip { from, others, nominee } = gossip;
        if from.id == self.own.id {
            return Ok(());
        }
        if let Some(rival) = self.rival_of(&from, now) {
            return Err(Stranger(from.full_name(), rival.full_name()));
        }
        let (sender, address) = (from.id, from.rpc);
        let is_news = self.card(sender).is_none_or(|known| known.rpc != address);
        self.learn(from, now);
        if let Some(entry) = self.others.get_mut(&sender) {
            (entry.heard, entry.nominee) = (now, nominee);
        }
        for card in others {
            if card.id == self.own.id {
                self.refute(&card);
            } else if self.rival_of(&card, now).is_none() {
                self.learn(card, now);
            }
        }
        if is_news {
            // A server whose folder was emptied comes back under a new ID, and the old one is gone for good.
            let replaced = self.present().find(|card| card.id != sender && card.rpc == address);
            if let Some(id) = replaced.map(|card| card.id) {
                self.depart(id, Departure { pruned: true, at: now });
            }
        }
        self.others.retain(|_, entry| !entry.card.is_forgotten(now));
        Ok(())
    }

    /// A live server of the same region and of another cluster.
    fn rival_of(&self, card: &Card, now: Timestamp) -> Option<&Card> {
        let cluster = card.cluster?;
        let alive = self.all(now).filter(|(known, status)| *status == Status::Alive && known.id != card.id);
        let mut neighbours = alive.map(|(known, _)| known).filter(|known| known.region == card.region);
        // This server comes first, so its own cluster counts before any other.
        neighbours.find(|known| known.cluster.is_some()).filter(|known| known.cluster != Some(cluster))
    }

    fn learn(&mut self, card: Card, now: Timestamp) {
        match self.others.get_mut(&card.id) {
            Some(entry) if card.incarnation > entry.card.incarnation => {
                (entry.card, entry.heard) = (card, now)
            }
            Some(entry) if card.supersedes(&entry.card) => entry.card = card,
            Some(_) => {}
            None => drop(self.others.insert(card.id, Entry { card, heard: now, nominee: None })),
        }
    }

    /// A server that runs, and is not leaving, has the last word about itself.
    fn refute(&mut self, said: &Card) {
        if self.own.departure.is_none() && said.supersedes(&self.own) {
            self.own.incarnation = said.incarnation.saturating_add(1);
        }
    }

    /// Marks a server as having left, be it this one or another.
    pub(crate) fn depart(&mut self, id: ServerId, departure: Departure) {
        let other = self.others.get_mut(&id).map(|entry| &mut entry.card);
        if let Some(card) = other.or(Some(&mut self.own).filter(|own| own.id == id)) {
            card.departure = card.departure.max(Some(departure));
        }
    }

    /// Makes this server one of `cluster`, and forgets the servers of its region that are of another.
    pub(crate) fn enter(&mut self, cluster: ClusterId) {
        self.own.cluster = Some(cluster);
        self.own.incarnation = self.own.incarnation.saturating_add(1);
        let region = &self.own.region;
        self.others.retain(|_, Entry { card, .. }| {
            card.region != *region
                || card.departure.is_some()
                || card.cluster.is_none_or(|other| other == cluster)
        });
    }

    pub(crate) fn note_log(&mut self) {
        self.has_log = true;
    }

    /// The servers of this region that have not left, this one included.
    fn neighbours(&self) -> impl Iterator<Item = &Card> {
        std::iter::once(&self.own).chain(self.present().filter(|card| card.region == self.own.region))
    }

    fn nominee(&self) -> Option<ServerId> {
        let is_blank = !self.has_log && self.neighbours().all(|card| card.cluster.is_none());
        self.neighbours().filter(|card| is_blank && card.expect > 1).map(|card| card.id).min()
    }

    /// The first voters, if it is for this server to found the cluster now. Every server that it knows of must have
    /// named it, and none names one while it knows of a cluster or of a lower ID, so only one ever founds.
    pub(crate) fn founders(&self) -> Option<BTreeMap<ServerId, Peer>> {
        let (own, expect) = (Some(self.own.id), self.own.expect);
        let voters: Vec<_> = self.neighbours().filter(|card| card.expect > 0).collect();
        let agrees = |card: &&Card| {
            card.expect == expect && self.others.get(&card.id).is_none_or(|entry| entry.nominee == own)
        };
        (self.nominee() == own && voters.len() >= expect && voters.iter().all(agrees))
            .then(|| voters.iter().map(|card| (card.id, card.peer())).collect())
    }

    /// A server that keeps the cluster from being founded, by expecting another number of servers.
    pub(crate) fn dissenter(&self) -> Option<&Card> {
        self.nominee()?;
        self.neighbours()
            .find(|card| card.expect > 0 && self.own.expect > 0 && card.expect != self.own.expect)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const NOW: Timestamp = Timestamp(1);

    fn roster(id: u16, region: &str, cluster: Option<ClusterId>) -> Roster {
        let address = SocketAddr::from(([127, 0, 0, 1], id));
        let own = Card {
            id: id.into(),
            name: format!("s{id}"),
            region: region.into(),
            datacenter: "dc1".into(),
            rpc: address,
            serf: address,
            http: address,
            build: String::new(),
            expect: 3,
            non_voter: false,
            cluster,
            incarnation: 1,
            departure: None,
        };
        Roster::new(own, Vec::new(), NOW)
    }

    fn meet(one: &mut Roster, other: &mut Roster) -> Result<(), Stranger> {
        other.merge(one.gossip(), NOW)?;
        one.merge(other.gossip(), NOW)
    }

    #[test]
    fn two_clusters_of_one_region_do_not_merge_even_through_a_third_server() {
        let [mut old, mut new] = [roster(1, "eu", Some(1)), roster(2, "eu", Some(2))];
        assert!(meet(&mut old, &mut new).is_err());
        for mut between in [roster(3, "eu", None), roster(4, "us", Some(3))] {
            assert_eq!(meet(&mut between, &mut old), Ok(()));
            assert!(meet(&mut between, &mut new).is_err());
        }
        assert_eq!((old.card(2), new.card(1)), (None, None));
    }

    #[test]
    fn a_running_server_refutes_its_departure_and_a_silent_one_fails() {
        let [mut one, mut other] = [1, 2].map(|id| roster(id, "eu", Some(1)));
        let status = |roster: &Roster, now| roster.all(now).last().unwrap().1;
        meet(&mut one, &mut other).unwrap();
        one.depart(2, Departure { pruned: false, at: NOW });
        assert_eq!(status(&one, NOW), Status::Left);
        meet(&mut one, &mut other).unwrap();
        assert_eq!(status(&one, NOW), Status::Alive);
        let silence = Duration::from_secs(7);
        assert_eq!(status(&one, NOW + silence), Status::Failed(silence));
    }

    #[test]
    fn a_new_server_at_an_old_address_replaces_the_old_one() {
        let [mut one, mut old, mut new] = [1, 2, 3].map(|id| roster(id, "eu", None));
        new.own.rpc = old.own.rpc;
        meet(&mut old, &mut one).unwrap();
        meet(&mut new, &mut one).unwrap();
        assert_eq!(one.present().map(|card| card.id).collect::<Vec<_>>(), [3]);
    }

    #[test]
    fn of_five_servers_that_expect_three_exactly_one_founds_in_whatever_order_they_hear_each_other() {
        for seed in 0..300 {
            let mut rng = StdRng::seed_from_u64(seed);
            let mut all = [1, 2, 3, 4, 5].map(|id| roster(id, "eu", None));
            let mut founded = 0;
            for _ in 0..400 {
                let (from, to) = (rng.random_range(0..5), rng.random_range(0..5));
                let gossip = all[from].gossip();
                all[to].merge(gossip, NOW).unwrap();
                if all[to].founders().is_some() {
                    all[to].enter(to as ClusterId);
                    founded += 1;
                }
            }
            assert_eq!(founded, 1, "seed {seed}");
        }
    }
}
