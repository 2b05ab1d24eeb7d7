//! One round of listing and mending.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::{Entry, Intent, PAUSE, Sighting, drift};
use crate::services::Listing;
use crate::{Client, Error, Fault, Scope};

/// What a listing does not tell.
#[derive(Default)]
pub(super) struct Memory {
    /// What Consul last took for each ID, and when.
    sent: BTreeMap<String, (Entry, Instant)>,
    /// What Consul last refused for each ID, when, and why.
    refused: BTreeMap<String, (Entry, Instant, Error)>,
    /// The services that Consul would not remove, and when it last said so.
    stuck: BTreeMap<String, Instant>,
    /// When the catalog was last looked through, unless a service has been removed since.
    pub(super) catalog_seen: Option<Instant>,
}

/// Where a scope's services are, whoever asks.
fn place(scope: &Scope) -> Scope {
    Scope { token: None, ..scope.clone() }
}

/// The listings of one pass, each fetched when it is first needed.
struct Listings<'a> {
    client: &'a Client,
    fetched: BTreeMap<Scope, Result<Arc<Listing>, Error>>,
}

impl Listings<'_> {
    async fn of(&mut self, scope: &Scope) -> Result<Arc<Listing>, Error> {
        if let Some(known) = self.fetched.get(scope) {
            return known.clone();
        }
        let listing = self.client.within(scope).listing().await.map(Arc::new);
        self.fetched.insert(scope.clone(), listing.clone());
        listing
    }

    /// One that shows the service if it is there. Consul hides what a token may not read, and the agent's
    /// token may be weaker than the service's own.
    async fn showing(&mut self, entry: &Entry) -> Result<Arc<Listing>, Error> {
        let wanted = &entry.wanted;
        match self.of(&place(&wanted.scope)).await {
            Ok(listing) if listing.services.contains_key(&wanted.service.id) => Ok(listing),
            _ => self.of(&wanted.scope).await,
        }
    }
}

impl Memory {
    pub(super) fn owes_nothing(&self) -> bool {
        self.sent.is_empty() && self.stuck.is_empty()
    }

    /// Fails only if Consul gives no answer. What it refuses of one service holds up no other.
    pub(super) async fn pass(
        &mut self,
        client: &Client,
        owner: &str,
        intent: &Intent,
    ) -> Result<BTreeMap<String, (Entry, Sighting)>, Error> {
        let wanted: BTreeMap<_, _> = intent.shares.values().flat_map(|share| &share.entries).collect();
        self.refused.retain(|id, _| wanted.contains_key(id));
        let mut listings = Listings { client, fetched: BTreeMap::new() };
        let mut unwanted = self.strays(&mut listings, owner, intent).await?;
        unwanted.retain(|id, _| !wanted.contains_key(id));
        let is_over = |id, sent: &Entry| wanted.get(id).is_none_or(|entry| entry.born != sent.born);
        let over = self.sent.iter().filter(|(id, (sent, _))| is_over(*id, sent));
        unwanted.extend(over.map(|(id, (sent, _))| (id.clone(), sent.wanted.scope.clone())));
        unwanted.retain(|id, _| wanted.contains_key(id) || !intent.spares(id));
        self.stuck.retain(|id, _| unwanted.contains_key(id));
        // Removals come first: a `shutdown_delay` may be waiting for one.
        for (id, scope) in &unwanted {
            self.remove(client, id, scope).await?;
        }
        let mut has_written = false;
        for entry in wanted.values() {
            has_written |= self.mend(&mut listings, entry).await?;
        }
        if has_written {
            listings.fetched.clear();
        }
        let mut sightings = BTreeMap::new();
        for (id, entry) in wanted {
            sightings.insert(id.clone(), (entry.clone(), self.sighting(&mut listings, entry).await));
        }
        Ok(sightings)
    }

    /// All that bears the owner's mark, in the agent's namespace and in those that are in use.
    async fn strays(
        &self,
        listings: &mut Listings<'_>,
        owner: &str,
        intent: &Intent,
    ) -> Result<BTreeMap<String, Scope>, Error> {
        let entries = intent.shares.values().flat_map(|share| share.entries.values());
        let places: BTreeSet<_> =
            entries.map(|entry| place(&entry.wanted.scope)).chain([Scope::default()]).collect();
        let mut found = BTreeMap::new();
        for place in places {
            match listings.of(&place).await {
                Ok(listing) => {
                    found.extend(drift::owned(owner, &listing).map(|id| (id.clone(), place.clone())))
                }
                Err(error) if error.is_outage() && place == Scope::default() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(found)
    }

    async fn remove(&mut self, client: &Client, id: &str, scope: &Scope) -> Result<(), Error> {
        if self.stuck.get(id).is_some_and(|at| at.elapsed() < PAUSE) {
            return Ok(());
        }
        // The agent's token comes first, since the service's may have been revoked by now.
        let mut outcome = client.within(&place(scope)).deregister(id).await;
        if scope.token.is_some() && outcome.as_ref().is_err_and(|error| !error.is_outage()) {
            outcome = client.within(scope).deregister(id).await;
        }
        match outcome {
            Ok(()) => {
                self.stuck.remove(id);
                self.catalog_seen = None;
            }
            Err(error) if error.fault == Fault::Unreachable => return Err(error),
            Err(error) => {
                if self.stuck.insert(id.to_owned(), Instant::now()).is_none() {
                    tracing::warn!(
                        service = id,
                        "cannot remove a service from Consul, and will keep trying: {error}"
                    );
                }
                if error.is_outage() {
                    return Ok(());
                }
            }
        }
        // If it is still there, the next listing shows it.
        self.sent.remove(id);
        Ok(())
    }

    /// Sends a service unless Consul has it as it is, and tells whether it did.
    async fn mend(&mut self, listings: &mut Listings<'_>, entry: &Entry) -> Result<bool, Error> {
        let (service, now) = (&entry.wanted.service, Instant::now());
        let is_current = |other: &Entry| Arc::ptr_eq(&other.wanted, &entry.wanted);
        if self
            .refused
            .get(&service.id)
            .is_some_and(|(refused, at, _)| is_current(refused) && now < *at + PAUSE)
        {
            return Ok(false);
        }
        let sent = self.sent.get(&service.id).map(|(sent, _)| sent);
        let outcome = match listings.showing(entry).await {
            Ok(listing) if sent.is_some_and(is_current) && drift::is_intact(service, &listing) => Ok(false),
            Ok(listing) => {
                let body = drift::to_send(service, sent.map(|sent| &sent.wanted.service), &listing);
                listings.client.within(&entry.wanted.scope).register(&body).await.map(|()| true)
            }
            Err(error) => Err(error),
        };
        match outcome {
            Ok(has_written) => {
                if has_written {
                    self.sent.insert(service.id.clone(), (entry.clone(), now));
                }
                if self.refused.remove(&service.id).is_some() {
                    tracing::info!(service = service.id, "Consul has now taken the service");
                }
                Ok(has_written)
            }
            Err(error) if error.fault == Fault::Unreachable => Err(error),
            Err(error) => {
                if self.refused.get(&service.id).is_none_or(|(_, _, before)| *before != error) {
                    tracing::warn!(
                        service = service.id,
                        "cannot register a service, and will keep trying: {error}"
                    );
                }
                self.refused.insert(service.id.clone(), (entry.clone(), now, error));
                Ok(false)
            }
        }
    }

    async fn sighting(&self, listings: &mut Listings<'_>, entry: &Entry) -> Sighting {
        let service = &entry.wanted.service;
        if let Some((_, _, error)) = self.refused.get(&service.id) {
            return Sighting::Failed(error.clone());
        }
        match (listings.showing(entry).await, self.sent.get(&service.id)) {
            (Err(error), _) => Sighting::Failed(error),
            (Ok(listing), Some((_, since))) if listing.services.contains_key(&service.id) => {
                let ids = [Some(service.id.clone()), service.sidecar_id()];
                let checks =
                    listing.checks.values().filter(|it| ids.iter().flatten().any(|id| *id == it.service_id));
                Sighting::Registered { since: *since, checks: checks.cloned().collect() }
            }
            (Ok(_), _) => Sighting::Pending,
        }
    }
}
