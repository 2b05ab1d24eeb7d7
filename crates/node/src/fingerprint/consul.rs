//! Finds Consul, and keeps the node's attributes in step with it.
//!
//! An outage takes no attribute away, even across a restart of the agent: the servers would take the node for
//! one that no longer suits the allocations on it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use yurta_consul::{Error, Fault, Registrar};

use crate::allocations::Allocations;
use crate::context::Context;
use crate::services::consul::is_used_by;
use crate::store::{self, Survives};

/// How long the agent's start waits for Consul. A later answer is news like any other.
const FIRST_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

type Attributes = BTreeMap<String, String>;

/// The search for one cluster.
pub(crate) struct Search {
    context: Arc<Context>,
    registrar: Arc<Registrar>,
    /// Where the attributes are kept for the next agent.
    file: PathBuf,
    attributes: Attributes,
    /// How the latest attempt went.
    latest: Option<Result<(), Fault>>,
}

impl Search {
    /// Asks each cluster once. One that does not answer is described as it last was.
    pub(crate) async fn begin(context: &Arc<Context>, state_dir: PathBuf) -> Vec<Self> {
        let allowed =
            context.consul.registrars().filter(|_| context.config.options.allows_fingerprint("consul"));
        let begin = async |(name, registrar): (&String, &Arc<Registrar>)| {
            let (context, registrar) = (context.clone(), registrar.clone());
            let file = state_dir.join(format!("consul-{name}.json"));
            let mut search = Self { context, registrar, file, attributes: Attributes::new(), latest: None };
            search.show(store::read(&search.file).unwrap_or_default());
            tokio::time::timeout(FIRST_TIMEOUT, search.look()).await.ok();
            search
        };
        join_all(allowed.map(begin)).await
    }

    /// Goes on in the background. What is only remembered is dropped unless an allocation relies on it.
    pub(crate) fn carry_on(mut self, allocations: &Allocations) {
        let relies = |alloc: &Arc<crate::alloc::Alloc>| {
            let record = alloc.read();
            !record.is_finished() && is_used_by(&record)
        };
        if self.latest != Some(Ok(())) && !allocations.all().iter().any(relies) {
            self.show(Attributes::new());
        }
        allocations.context.workers.spawn(async move {
            let mut pause = FIRST_PAUSE;
            loop {
                tokio::time::sleep(pause).await;
                self.look().await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        });
    }

    async fn look(&mut self) {
        let outcome = self.registrar.client().attributes().await;
        let state = outcome.as_ref().map(drop).map_err(|error| error.fault);
        if self.latest.replace(state) != Some(state) {
            self.note_change(outcome.as_ref().err());
        }
        if let Some(found) = outcome.ok().filter(|found| *found != self.attributes) {
            if let Err(error) = store::write(&self.file, &found, Survives::AgentCrash) {
                tracing::warn!("cannot store what is known of Consul: {error}");
            }
            self.show(found);
        }
    }

    fn note_change(&self, error: Option<&Error>) {
        let consul = self.registrar.client().address();
        match error {
            None => {
                tracing::info!(consul, "Consul is available");
                self.registrar.sweep();
            }
            // Most machines have no Consul, and the registrar tells of an outage that matters.
            Some(error) if error.fault == Fault::Unreachable => tracing::debug!("{error}"),
            Some(error) => {
                tracing::warn!(consul, "cannot describe Consul, which needs `agent:read`: {error}")
            }
        }
    }

    fn show(&mut self, attributes: Attributes) {
        let old = std::mem::replace(&mut self.attributes, attributes);
        self.context.node.send_if_modified(|node| {
            node.attributes.retain(|name, _| !old.contains_key(name));
            node.attributes.extend(self.attributes.clone());
            old != self.attributes
        });
    }
}
