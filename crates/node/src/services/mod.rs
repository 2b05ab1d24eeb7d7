//! Native services and their checks.
//!
//! One loop follows the allocation's record. It writes back the instances that the node reports to the catalog,
//! the checks' results, and whether they let a rollout go on. A first start, an edit and a restarted agent all
//! take the same path: resolve every service again, and keep the checks that came out the same.

mod address;
pub(crate) mod consul;
mod monitor;
mod offer;
mod probe;
mod resolve;
mod restart;
mod situation;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use yurta_model::{ServiceRegistration, TaskEvent};

use crate::alloc::{Alloc, Spec};
use crate::task::events::Event;
use monitor::Monitor;
use offer::{Gravity, Offer, Problem};
use situation::{Situation, Standing};

/// Looks after the services of an allocation for as long as it is polled.
pub(crate) async fn run(alloc: &Arc<Alloc>) -> Infallible {
    alloc
        .when(|record| {
            record.spec.group().all_services().any(offer::is_native) || !record.services.is_empty()
        })
        .await;
    let mut services = Services::new(alloc);
    loop {
        let (situation, spec) = {
            let record = alloc.read();
            (Situation::of(alloc, &record), record.spec.clone())
        };
        services.adapt(&situation, &spec);
        let mut changed = std::pin::pin!(alloc.when(|record| Situation::of(alloc, record) != situation));
        loop {
            services.publish(&situation);
            tokio::select! {
                // A result that the record has overtaken must not restart anything.
                biased;
                () = &mut changed => break,
                unhealthy = std::future::poll_fn(|context| services.poll(context)) => {
                    unhealthy.iter().for_each(|check| services.restart_for(check, &situation));
                }
            }
        }
    }
}

struct Services<'a> {
    alloc: &'a Arc<Alloc>,
    /// The instances of each owner that runs.
    registrations: BTreeMap<String, Vec<ServiceRegistration>>,
    /// By the check's ID.
    monitors: BTreeMap<String, Monitor>,
    /// The present problems of each owner, each of which has been logged once.
    problems: BTreeSet<(String, Problem)>,
}

impl<'a> Services<'a> {
    /// Starts from what an earlier agent registered, so that the catalog sees no gap.
    fn new(alloc: &'a Arc<Alloc>) -> Self {
        let registrations = alloc.read().services.clone();
        Self { alloc, registrations, monitors: BTreeMap::new(), problems: BTreeSet::new() }
    }

    fn adapt(&mut self, situation: &Situation, spec: &Spec) {
        let (mut monitors, logged) = (std::mem::take(&mut self.monitors), std::mem::take(&mut self.problems));
        for (owner, standing) in &situation.owners {
            let offer = match standing {
                Standing::Excused | Standing::Absent => {
                    self.registrations.remove(owner);
                    continue;
                }
                Standing::Unknown => continue,
                Standing::Withdrawn | Standing::Offered(_) => Offer::of(self.alloc, spec, situation, owner),
            };
            self.registrations.insert(owner.clone(), offer.registrations);
            self.problems.extend(offer.problems.into_iter().map(|problem| (owner.clone(), problem)));
            let Standing::Offered(since) = *standing else { continue };
            for check in offer.checks {
                let old = monitors.remove(&check.id);
                self.monitors.insert(check.id.clone(), Monitor::new(check, owner, since, old));
            }
        }
        self.problems.difference(&logged).for_each(|(owner, problem)| log(self.alloc, owner, problem));
    }

    /// Ready once any probes have ended, with the IDs of the checks that ask for a restart.
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Vec<String>> {
        let (mut has_news, mut unhealthy) = (false, Vec::new());
        for (id, monitor) in &mut self.monitors {
            if let Poll::Ready(restarts) = monitor.poll(context) {
                has_news = true;
                unhealthy.extend(restarts.then(|| id.clone()));
            }
        }
        if has_news { Poll::Ready(unhealthy) } else { Poll::Pending }
    }

    fn restart_for(&self, id: &str, situation: &Situation) {
        if let Some(Monitor { check, .. }) = self.monitors.get(id) {
            restart::for_check(self.alloc, situation, &check.block.task_name, &check.name);
        }
    }

    fn publish(&self, situation: &Situation) {
        let is_resolved = self.problems.iter().all(|(_, problem)| problem.gravity == Gravity::FailsCheck);
        let passes =
            is_resolved && situation.is_complete() && !self.monitors.values().any(Monitor::holds_up_rollout);
        self.alloc.update(|record| {
            // Otherwise the loop is about to come round with something newer.
            if Situation::of(self.alloc, record) == *situation {
                record.services.clone_from(&self.registrations);
                record.checks = self.monitors.values().map(|it| it.result(&record.allocation.name)).collect();
                record.checks_pass = passes.then_some(situation.spec);
            }
        });
    }
}

/// Tells of a problem in the events of its owner's tasks. It never fails those that were running before an
/// edit brought it.
fn log(alloc: &Alloc, owner: &str, Problem { text, gravity }: &Problem) {
    tracing::warn!(alloc = %alloc.id, "{text}");
    alloc.update(|record| {
        let is_concerned = |name: &str| owner.is_empty() || name == owner;
        let ran_before = record.tasks.iter().any(|(name, task)| {
            is_concerned(name) && task.is_running() && task.started_with != record.spec.index
        });
        let fails_task = *gravity == Gravity::FailsTask && !ran_before;
        for (_, task) in record.tasks.iter_mut().filter(|(name, task)| is_concerned(name) && !task.is_dead())
        {
            task.log(TaskEvent { fails_task, ..Event::SetupFailure(text.to_owned()).into() });
        }
    });
}
