//! What a server works out from the rest of a job.

use std::collections::BTreeSet;

use crate::{
    ChangeMode, Constraint, Consul, Duration, HealthCheck, Job, Service, ServiceProvider, Task, TaskGroup,
    UpdateStrategy,
};

const BRIDGE_PLUGINS: [&str; 5] = ["bridge", "firewall", "host-local", "loopback", "portmap"];

/// Fills in the fields that repeat or summarize others.
pub(super) fn complete(job: &mut Job) {
    if job.datacenters.is_empty() {
        job.datacenters.push("*".to_owned());
    }
    job.update = UpdateStrategy {
        health_check: HealthCheck::Unset,
        min_healthy_time: Duration::ZERO,
        healthy_deadline: Duration::ZERO,
        progress_deadline: Duration::ZERO,
        ..job.update
    };
    for group in &mut job.task_groups {
        let target = [("Namespace", &job.namespace), ("Job", &job.id), ("Group", &group.name)];
        let target = || target.iter().map(|(key, value)| ((*key).to_owned(), (*value).clone()));
        group.scaling.iter_mut().for_each(|policy| policy.target = target().collect());
        group.volumes.iter_mut().for_each(|(name, volume)| volume.name.clone_from(name));
        set_namespace(&mut group.services, &job.namespace);
        for task in &mut group.tasks {
            set_namespace(&mut task.services, &job.namespace);
            for policy in &mut task.scaling_policies {
                policy.target = target().chain([("Task".to_owned(), task.name.clone())]).collect();
            }
        }
    }
}

fn set_namespace(services: &mut [Service], job_namespace: &str) {
    for service in services.iter_mut().filter(|service| service.provider == ServiceProvider::Nomad) {
        job_namespace.clone_into(&mut service.namespace);
    }
}

/// Adds a constraint for each thing that the group needs of a node, in Nomad's order.
pub(super) fn constrain(group: &mut TaskGroup) {
    let implied = of_group(group);
    add(&mut group.constraints, implied);
    for task in &mut group.tasks {
        let of_services = for_consul(&task.services, task.consul.as_ref().or(group.consul.as_ref()));
        let implied = for_partition(task.consul.as_ref()).into_iter().chain(of_services);
        add(&mut task.constraints, implied.collect());
    }
}

fn add(constraints: &mut Vec<Constraint>, implied: Vec<Constraint>) {
    let parts = |it: &Constraint| (it.l_target.clone(), it.operand.clone(), it.r_target.clone());
    let mut present: BTreeSet<_> = constraints.iter().map(parts).collect();
    constraints.extend(implied.into_iter().filter(|constraint| present.insert(parts(constraint))));
}

pub(super) fn at_least(attribute: &str, version: &str) -> Constraint {
    Constraint::new(&format!("${{attr.{attribute}}}"), "semver", &format!(">= {version}"))
}

fn of_group(group: &TaskGroup) -> Vec<Constraint> {
    let tasks = || group.tasks.iter();
    let native = || group.all_services().filter(|service| service.provider == ServiceProvider::Nomad);
    let mut implied = Vec::from_iter(for_partition(group.consul.as_ref()));
    for cluster in tasks().filter_map(|task| Some(&task.vault.as_ref()?.cluster)).collect::<BTreeSet<_>>() {
        let named = if cluster == "default" { String::new() } else { format!("{cluster}.") };
        implied.push(at_least(&format!("vault.{named}version"), "0.6.1"));
    }
    let providers: BTreeSet<_> =
        tasks().flat_map(|task| &task.secrets).map(|secret| &secret.provider).collect();
    for provider in providers {
        implied.push(Constraint::new(&format!("${{attr.plugins.secrets.{provider}.version}}"), "is_set", ""));
    }
    let signals = Vec::from_iter(tasks().flat_map(signals).collect::<BTreeSet<_>>());
    if !signals.is_empty() {
        implied.push(Constraint::new("${attr.os.signals}", "set_contains", &signals.join(",")));
    }
    if native().next().is_some() {
        implied.push(Constraint::new("${attr.nomad.service_discovery}", "=", "true"));
    }
    if native().any(|service| !service.checks.is_empty()) {
        implied.push(at_least("nomad.version", "1.4.0"));
    }
    implied.extend(for_consul(&group.services, group.consul.as_ref()));
    if group.networks.iter().any(|network| network.mode == "bridge") {
        implied
            .extend(BRIDGE_PLUGINS.map(|plugin| at_least(&format!("plugins.cni.version.{plugin}"), "0.4.0")));
    }
    if group
        .services
        .iter()
        .any(|service| service.proxy().is_some_and(|proxy| proxy.transparent_proxy.is_some()))
    {
        implied.extend([
            at_least("plugins.cni.version.consul-cni", "1.4.2"),
            at_least("nomad.version", "1.8.0-dev"),
        ]);
    }
    if tasks().any(|task| !task.identities.is_empty())
        || group.all_services().any(|service| service.identity.is_some())
    {
        implied.push(at_least("nomad.version", "1.7.0-a"));
    }
    implied
}

fn signals(task: &Task) -> impl Iterator<Item = &str> {
    let templates = task.templates.iter().map(|template| (template.change_mode, &template.change_signal));
    let vault = task.vault.iter().map(|vault| (vault.change_mode, &vault.change_signal));
    let on_change =
        templates.chain(vault).filter(|(mode, _)| *mode == ChangeMode::Signal).map(|(_, signal)| signal);
    on_change.chain([&task.kill_signal]).map(String::as_str).filter(|signal| !signal.is_empty())
}

/// A service that names no cluster is in that of the `consul` block around it.
fn for_consul(services: &[Service], block: Option<&Consul>) -> Vec<Constraint> {
    let constraint = |service: &Service| {
        let mut clusters = [&service.cluster].into_iter().chain(block.map(|block| &block.cluster));
        let named = clusters.find(|name| !name.is_empty() && *name != "default");
        at_least(&named.map_or("consul.version".to_owned(), |name| format!("consul.{name}.version")), "1.8.0")
    };
    services.iter().filter(|service| service.provider == ServiceProvider::Consul).map(constraint).collect()
}

fn for_partition(consul: Option<&Consul>) -> Option<Constraint> {
    let partition = &consul.filter(|consul| !consul.partition.is_empty())?.partition;
    Some(Constraint::new("${attr.consul.partition}", "=", partition))
}
