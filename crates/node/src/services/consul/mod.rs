//! Services in Consul, and their checks.
//!
//! One loop follows the allocation's record, and tells the node's registrars what belongs in Consul. It writes
//! back what they see there. Nothing here waits for Consul, so an outage holds up only a rollout's verdict.

mod plan;
mod reading;
mod registration;
mod script;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use yurta_consul::{Fault, Sighting};
use yurta_job::{Service, ServiceProvider};
use yurta_model::{CheckResult, Index};

use super::offer::Problem;
use super::situation::Situation;
use crate::alloc::{Alloc, Record};
use crate::task::events::told;
use plan::{Entry, Plan};
use watch::Watch;

/// The part of an allocation's record that tells how it stands in Consul. It is not stored.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct InConsul {
    /// The latest result of each check.
    pub(crate) checks: Vec<CheckResult>,
    /// The spec, if any, whose services are all registered, with checks that let a rollout go on.
    pub(crate) passes: Option<Index>,
    /// The tasks whose services are claimed, and the group under the empty name.
    claimed: BTreeSet<String>,
}

fn is_consuls(service: &Service) -> bool {
    service.provider == ServiceProvider::Consul
}

/// Whether the allocation has any service in Consul.
pub(crate) fn is_used_by(record: &Record) -> bool {
    record.spec.group().all_services().any(is_consuls)
}

/// Waits until Consul has been told of the services that were withdrawn, or is known to be out.
pub(crate) async fn deregistered(alloc: &Alloc) {
    if is_used_by(&alloc.read()) {
        alloc.when(|record| record.consul.claimed.iter().all(|owner| record.is_offered(owner))).await;
        alloc.context.consul.settled().await;
    }
}

/// Looks after the allocation's services in Consul for as long as it is polled. Dropping it leaves them there.
pub(crate) async fn run(alloc: &Arc<Alloc>) -> Infallible {
    if !is_used_by(&alloc.read()) {
        alloc.context.consul.release(alloc.id);
        alloc.when(is_used_by).await;
    }
    let (mut watch, mut notices) = (Watch::default(), Notices::default());
    let look = |record: &Record| (Situation::of(alloc, record), record.awaits_verdict());
    loop {
        let (seen, spec) = {
            let record = alloc.read();
            (look(&record), record.spec.clone())
        };
        let (situation, is_judged) = (&seen.0, seen.1);
        let mut plan = Plan::of(alloc, &spec, situation);
        plan.claim(alloc, is_judged);
        notices.tell_of_problems(alloc, &plan.problems);
        let tokens =
            plan.tokens.drain(..).map(|mut token| async move { drop(token.changed().await) }.boxed());
        let changed = alloc.when(|record| look(record) != seen).boxed();
        let mut outdated = select_all(tokens.chain([changed]).collect::<Vec<_>>());
        loop {
            let news = any_pass(&plan);
            let key = alloc.id.to_string();
            let sightings =
                plan.entries.iter().map(|it| (it, it.registrar.sighting(&key, &it.wanted.service.id)));
            let sightings: Vec<_> = sightings.collect();
            notices.tell_of_waits(alloc, &sightings, is_judged);
            watch = watch.next(alloc, situation, &sightings);
            publish(alloc, situation, &plan, &watch);
            tokio::select! {
                // A result that the record has overtaken must not restart anything.
                biased;
                _ = &mut outdated => break,
                _ = news => {}
                never = std::future::poll_fn(|context| watch.poll(context)) => match never {},
            }
        }
    }
}

fn any_pass(plan: &Plan) -> impl Future + use<> {
    let never: BoxFuture<'static, ()> = std::future::pending().boxed();
    select_all(
        plan.entries
            .iter()
            .map(|entry| entry.registrar.next_pass().boxed())
            .chain([never])
            .collect::<Vec<_>>(),
    )
}

fn publish(alloc: &Alloc, situation: &Situation, plan: &Plan, watch: &Watch) {
    let is_whole = situation.is_complete() && plan.problems.is_empty() && plan.undecided.is_empty();
    let state = InConsul {
        checks: watch.results.values().cloned().collect(),
        passes: (is_whole && !watch.holds_up_rollout).then_some(situation.spec),
        claimed: plan.entries.iter().map(|entry| entry.owner.clone()).collect(),
    };
    let is_news = alloc.read().consul != state;
    if is_news {
        alloc.update(|record| {
            // Otherwise the loop is about to come round with something newer.
            if Situation::of(alloc, record) == *situation {
                record.consul = state;
            }
        });
    }
}

/// What the tasks' events have been told, so that each thing is told once.
#[derive(Default)]
struct Notices {
    problems: BTreeSet<(String, Problem)>,
    /// The services that Consul has had, by ID.
    registered: BTreeSet<String>,
    /// Why each owner waits.
    waits: BTreeMap<String, Fault>,
}

impl Notices {
    fn tell_of_problems(&mut self, alloc: &Alloc, problems: &BTreeSet<(String, Problem)>) {
        problems.difference(&self.problems).for_each(|(owner, problem)| super::log(alloc, owner, problem));
        self.problems.clone_from(problems);
    }

    /// A task whose services were registered waits for nothing during an outage, unless a rollout does.
    fn tell_of_waits(&mut self, alloc: &Alloc, seen: &[(&Entry, Sighting)], is_judged: bool) {
        let mut waits = BTreeMap::new();
        let registered = std::mem::take(&mut self.registered);
        for (entry, sighting) in seen {
            let (service, owner) = (&entry.wanted.service, &entry.owner);
            let was_registered = registered.contains(&service.id);
            if was_registered || matches!(sighting, Sighting::Registered { .. }) {
                self.registered.insert(service.id.clone());
            }
            match sighting {
                Sighting::Failed(error) if is_judged || !was_registered || !error.is_outage() => {
                    if !waits.contains_key(owner) && self.waits.get(owner) != Some(&error.fault) {
                        tell(
                            alloc,
                            owner,
                            &format!("Waiting for Consul to take service {:?}: {error}", service.name),
                        );
                    }
                    waits.entry(owner.clone()).or_insert(error.fault);
                }
                Sighting::Registered { .. } => {}
                _ => waits.extend(self.waits.get(owner).map(|fault| (owner.clone(), *fault))),
            }
        }
        let is_over =
            |owner: &&String| !waits.contains_key(*owner) && seen.iter().any(|(it, _)| it.owner == **owner);
        self.waits
            .keys()
            .filter(is_over)
            .for_each(|owner| tell(alloc, owner, "Services are registered in Consul"));
        self.waits = waits;
    }
}

fn tell(alloc: &Alloc, owner: &str, text: &str) {
    alloc.update(|record| {
        let concerned = record
            .tasks
            .iter_mut()
            .filter(|(name, task)| (owner.is_empty() || *name == owner) && !task.is_dead());
        concerned.for_each(|(_, task)| task.log(told("Consul", "message", text)));
    });
}
