//! What one task, or the group, offers in the built-in catalog.

use std::sync::Arc;

use yurta_job::{Service, ServiceProvider};
use yurta_model::{Allocation, ServiceRegistration};

use super::address::Addresses;
use super::probe::Probe;
use super::resolve::{Error, Instance, Owner, Planned};
use super::situation::Situation;
use crate::alloc::{Alloc, Spec};
use crate::task::{self, Handle};

#[derive(Default)]
pub(super) struct Offer {
    pub(super) registrations: Vec<ServiceRegistration>,
    pub(super) checks: Vec<Planned>,
    pub(super) problems: Vec<Problem>,
}

/// Why a service is left out, or a check cannot run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Problem {
    pub(super) text: String,
    pub(super) gravity: Gravity,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gravity {
    /// The check fails, and counts as any failing check does.
    FailsCheck,
    /// The service is left out, and a rollout waits for it.
    OmitsService,
    /// Besides, tasks that start with it fail.
    FailsTask,
}

pub(super) fn is_native(service: &Service) -> bool {
    service.provider == ServiceProvider::Nomad
}

/// Resolves the `chosen` services of the task `name`, or else of the group, and gives what kept any from `take`.
pub(super) fn each(
    alloc: &Arc<Alloc>,
    spec: &Spec,
    situation: &Situation,
    name: &str,
    chosen: fn(&Service) -> bool,
    mut take: impl FnMut(&Owner<'_>, &Service, Instance),
) -> Vec<Problem> {
    let task = spec.tasks().find(|task| task.name == name);
    let services = task.as_ref().map_or(&spec.group().services, |task| &task.services);
    if !services.iter().any(chosen) {
        return Vec::new();
    }
    let handle = Handle::new(alloc, name);
    let environment = match task.as_ref().map(|task| handle.environment(task)) {
        None => task::group_environment(alloc, spec),
        Some(Ok(environment)) => environment,
        Some(Err(error)) => {
            let text = format!("services cannot be registered: {error}");
            return vec![Problem { text, gravity: Gravity::OmitsService }];
        }
    };
    let fill = |text: &str| environment.fill(text);
    let allocation = alloc.read().allocation.clone();
    let addresses = addresses(&handle, &allocation, situation);
    let owner = Owner { allocation: &allocation, task: name, addresses, fill: &fill };
    let problem = |service| {
        let error = owner.resolve(service).map(|instance| take(&owner, service, instance)).err()?;
        // As in Nomad, a task runs on without an address for its own service.
        let is_borne = task.is_some() && matches!(error, Error::Address { .. });
        let gravity = if is_borne { Gravity::OmitsService } else { Gravity::FailsTask };
        Some(Problem { text: error.to_string(), gravity })
    };
    services.iter().filter(|service| chosen(service)).filter_map(problem).collect()
}

impl Offer {
    /// The offer of the task `name`, or else of the group.
    pub(super) fn of(alloc: &Arc<Alloc>, spec: &Spec, situation: &Situation, name: &str) -> Self {
        let mut offer = Self::default();
        let add = |owner: &Owner<'_>, _: &Service, instance| offer.add(instance, alloc, owner.allocation);
        let problems = each(alloc, spec, situation, name, is_native, add);
        offer.problems.extend(problems);
        offer
    }

    fn note(&mut self, gravity: Gravity, text: String) {
        self.problems.push(Problem { text, gravity });
    }

    fn add(&mut self, instance: Instance, alloc: &Alloc, allocation: &Allocation) {
        for Planned { name, service, probe, .. } in &instance.checks {
            if let Probe::Impossible(reason) = probe {
                self.note(
                    Gravity::FailsCheck,
                    format!("check {name:?} of service {service:?} cannot run: {reason}"),
                );
            }
        }
        self.checks.extend(instance.checks);
        self.registrations.push(ServiceRegistration {
            id: instance.id,
            service_name: instance.name,
            namespace: allocation.namespace.clone(),
            node_id: allocation.node_id,
            datacenter: alloc.context.node.borrow().datacenter.clone(),
            job_id: allocation.job_id.clone(),
            alloc_id: allocation.id,
            tags: instance.tags,
            address: instance.endpoint.host,
            port: instance.endpoint.port,
            ..ServiceRegistration::default()
        });
    }
}

fn addresses(owner: &Handle, allocation: &Allocation, situation: &Situation) -> Addresses {
    let resources = &allocation.allocated_resources;
    let mut ports =
        resources.tasks.get(&owner.name).map(|it| task::mappings(&it.networks)).unwrap_or_default();
    ports.extend(resources.shared.ports.iter().cloned());
    let host = owner.alloc.context.node.borrow().attributes.get("unique.network.ip-address").cloned();
    let run = owner.running();
    Addresses {
        host: host.unwrap_or_default(),
        ports,
        network: situation.network.clone(),
        driver: run.as_ref().and_then(|run| run.address()),
        prefers_driver: run.as_ref().is_some_and(|run| run.advertises_address()),
        driver_ports: run.map(|run| run.port_map()).unwrap_or_default(),
    }
}
