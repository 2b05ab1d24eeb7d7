//! Keeps a Consul agent's services as they are wanted.
//!
//! Callers say what they want and never wait for Consul. One loop lists what is there, mends the difference and
//! publishes what it saw, so a first registration, an edit and a Consul that lost everything take the same path.

mod drift;
mod ghosts;
mod pass;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::{CheckState, Client, Error, Registration, Scope};
use pass::Memory;

/// The key of the meta that says which agent registered a service. No other service is ever removed.
const OWNER_KEY: &str = "yurta-owner";

/// Consul's agent has no blocking query for its checks, so it is asked this often while a claim is urgent,
const URGENT_PAUSE: Duration = Duration::from_millis(500);
/// and otherwise this often.
const PAUSE: Duration = Duration::from_secs(5);
/// The catalog is the Consul servers', so it is read only this often, and after a removal.
const CATALOG_PAUSE: Duration = Duration::from_secs(60);

/// A service that should be in Consul.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub scope: Scope,
    pub service: Registration,
}

/// All that one caller wants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub services: Vec<Wanted>,
    /// Services whose IDs begin with one of these stay, since it is not yet known whether they should.
    pub spared: Vec<String>,
    /// Whether something waits on the state of its checks.
    pub is_urgent: bool,
}

/// What is known of a wanted service.
#[derive(Clone, Debug, PartialEq)]
pub enum Sighting {
    /// It has not been sent yet.
    Pending,
    /// Consul has it as it is wanted.
    Registered {
        /// When it was last sent.
        since: Instant,
        /// Its checks, and its sidecar's.
        checks: Vec<CheckState>,
    },
    /// Consul cannot be asked, or does not take it.
    Failed(Error),
}

#[derive(Clone)]
struct Entry {
    /// The revision that brought its ID. A service that left and came back starts over, with no old results.
    born: u64,
    wanted: Arc<Wanted>,
}

#[derive(Clone, Default)]
struct Share {
    entries: BTreeMap<String, Entry>,
    spared: Vec<String>,
    is_urgent: bool,
}

#[derive(Clone, Default)]
struct Intent {
    revision: u64,
    shares: BTreeMap<String, Share>,
}

impl Intent {
    fn spares(&self, id: &str) -> bool {
        self.shares.values().flat_map(|share| &share.spared).any(|prefix| id.starts_with(prefix))
    }

    fn keeps(&self, id: &str) -> bool {
        self.spares(id) || self.shares.values().any(|share| share.entries.contains_key(id))
    }
}

#[derive(Default)]
struct Observation {
    /// The revision of the intent that the latest pass worked from.
    revision: u64,
    sightings: BTreeMap<String, (Entry, Sighting)>,
    outage: Option<Error>,
}

/// The services that one owner keeps in one Consul agent.
pub struct Registrar {
    client: Client,
    owner: String,
    intent: watch::Sender<Intent>,
    observation: watch::Sender<Observation>,
}

impl Registrar {
    /// `owner` must be the same after a restart, and differ from that of all others who use this Consul agent.
    pub fn new(client: Client, owner: String) -> Self {
        Self { client, owner, intent: watch::Sender::default(), observation: watch::Sender::default() }
    }

    /// The client that it works through.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Replaces what the caller `key` wants. An empty claim withdraws it all.
    pub fn claim(&self, key: &str, claim: Claim) {
        self.intent.send_if_modified(|intent| {
            let old = intent.shares.remove(key).unwrap_or_default();
            let mut share =
                Share { entries: BTreeMap::new(), spared: claim.spared, is_urgent: claim.is_urgent };
            let mut is_news = (&share.spared, share.is_urgent) != (&old.spared, old.is_urgent);
            for mut wanted in claim.services {
                wanted.service.meta.insert(OWNER_KEY.to_owned(), self.owner.clone());
                let before = old.entries.get(&wanted.service.id);
                let entry = before.filter(|before| *before.wanted == wanted).cloned().unwrap_or_else(|| {
                    is_news = true;
                    Entry { born: before.map_or(intent.revision + 1, |it| it.born), wanted: Arc::new(wanted) }
                });
                share.entries.insert(entry.wanted.service.id.clone(), entry);
            }
            is_news |= share.entries.len() != old.entries.len();
            if !share.entries.is_empty() || !share.spared.is_empty() {
                intent.shares.insert(key.to_owned(), share);
            } else if old.entries.is_empty() && old.spared.is_empty() {
                return false;
            }
            // Giving up what was only spared asks nothing of a Consul that has never been used.
            is_news &= intent.revision > 0 || intent.shares.get(key).is_some_and(|it| !it.entries.is_empty());
            intent.revision += u64::from(is_news);
            is_news
        });
    }

    /// Has it look at Consul now, and remove what this owner left there earlier.
    pub fn sweep(&self) {
        self.intent.send_modify(|intent| intent.revision += 1);
    }

    /// What is known of the service `id`, as the caller `key` wants it now.
    pub fn sighting(&self, key: &str, id: &str) -> Sighting {
        let entry = self.intent.borrow().shares.get(key).and_then(|share| share.entries.get(id)).cloned();
        let observation = self.observation.borrow();
        match (&observation.outage, entry.zip(observation.sightings.get(id))) {
            (Some(outage), _) => Sighting::Failed(outage.clone()),
            (None, Some((entry, (seen, sighting)))) if Arc::ptr_eq(&entry.wanted, &seen.wanted) => {
                sighting.clone()
            }
            (None, _) => Sighting::Pending,
        }
    }

    /// Ends after the first pass that ends after this call.
    pub fn next_pass(&self) -> impl Future<Output = ()> + use<> {
        let mut passes = self.observation.subscribe();
        async move { drop(passes.changed().await) }
    }

    /// Waits until all that has been claimed so far was tried, or Consul is known to be out.
    pub async fn settled(&self) {
        let revision = self.intent.borrow().revision;
        let mut passes = self.observation.subscribe();
        passes.wait_for(|seen| seen.revision >= revision || seen.outage.is_some()).await.ok();
    }

    /// As [`Registrar::settled`], but it waits an outage out.
    pub async fn in_step(&self) {
        let revision = self.intent.borrow().revision;
        let mut passes = self.observation.subscribe();
        passes.wait_for(|seen| seen.revision >= revision && seen.outage.is_none()).await.ok();
    }

    /// Works for as long as it is polled. It sends nothing before the first service or sweep.
    pub async fn run(&self) -> Infallible {
        let (mut intents, mut memory) = (self.intent.subscribe(), Memory::default());
        intents.wait_for(|intent| intent.revision > 0).await.ok();
        let mut retry = URGENT_PAUSE;
        loop {
            let intent = intents.borrow_and_update().clone();
            let (sightings, outage) = match memory.pass(&self.client, &self.owner, &intent).await {
                Ok(sightings) => (sightings, None),
                Err(error) => (BTreeMap::new(), Some(error)),
            };
            let pause = match &outage {
                Some(_) => retry,
                None if intent.shares.values().any(|share| share.is_urgent) => URGENT_PAUSE,
                None if intent.shares.is_empty() && memory.owes_nothing() => CATALOG_PAUSE,
                None => PAUSE,
            };
            retry = if outage.is_some() { (retry * 2).min(PAUSE) } else { URGENT_PAUSE };
            self.log(outage.as_ref());
            // Without ACLs, the Consul agent needs no help.
            let may_clear = outage.is_none() && self.client.has_token();
            self.observation.send_replace(Observation { revision: intent.revision, sightings, outage });
            if may_clear && memory.catalog_seen.is_none_or(|at| at.elapsed() >= CATALOG_PAUSE) {
                memory.catalog_seen = Some(Instant::now());
                if let Err(error) = ghosts::clear(&self.client, &self.owner, |id| intent.keeps(id)).await {
                    tracing::debug!("cannot look for leftovers in Consul's catalog: {error}");
                }
            }
            tokio::time::timeout(pause, intents.changed()).await.ok();
        }
    }

    fn log(&self, outage: Option<&Error>) {
        let (was_out, consul) = (self.observation.borrow().outage.is_some(), self.client.address());
        match outage {
            Some(error) if !was_out => {
                tracing::warn!("services are out of step with Consul, and tasks go on: {error}")
            }
            None if was_out => tracing::info!(consul, "services are in step with Consul again"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use yurta_config::ConsulConfig;

    use super::*;

    fn claim(port: u16) -> Claim {
        let service = Registration { id: "a".into(), port, ..Default::default() };
        Claim { services: vec![Wanted { scope: Scope::default(), service }], ..Default::default() }
    }

    #[test]
    fn only_news_wakes_the_loop_and_only_a_withdrawal_starts_a_service_over() {
        let registrar = Registrar::new(Client::new(&ConsulConfig::default()).unwrap(), "me".into());
        let after = |claim| {
            registrar.claim("key", claim);
            let intent = registrar.intent.borrow();
            (intent.revision, intent.shares.get("key").and_then(|share| Some(share.entries.get("a")?.born)))
        };
        assert_eq!(after(Claim { spared: vec!["a".into()], ..Default::default() }), (0, None));
        assert_eq!(after(Claim::default()), (0, None));
        assert_eq!(
            [after(claim(1)), after(claim(1)), after(claim(2))],
            [(1, Some(1)), (1, Some(1)), (2, Some(1))]
        );
        assert_eq!([after(Claim::default()), after(claim(2))], [(3, None), (4, Some(4))]);
    }
}
