//! Gives tasks and services the identities that their other blocks call for.

use std::collections::BTreeMap;

use crate::{Context, Identity, Service, ServiceProvider, Task, TaskGroup};

const DEFAULT: &str = "default";

pub(super) fn assign(group: &mut TaskGroup, context: &Context) {
    group.services.iter_mut().for_each(|service| name_service_identity(service, context));
    for task in &mut group.tasks {
        settle_default(task);
        task.services.iter_mut().for_each(|service| name_service_identity(service, context));
        if let Some(cluster) = task.vault.as_ref().map(|vault| vault.cluster.clone()) {
            add_default(task, "vault", &cluster, &context.vault_identities);
        }
        let consul = task.consul.as_ref().or(group.consul.as_ref());
        if consul.is_some() || !task.templates.is_empty() {
            let cluster = consul.map_or(DEFAULT, |consul| &consul.cluster).to_owned();
            add_default(task, "consul", &cluster, &context.consul_task_identities);
        }
    }
}

/// The default identity may arrive among the others, and always has the same audience.
fn settle_default(task: &mut Task) {
    let is_default = |identity: &mut Identity| matches!(identity.name.as_str(), "" | DEFAULT);
    if let Some(identity) = task.identities.extract_if(.., is_default).last() {
        task.identity = identity;
    }
    DEFAULT.clone_into(&mut task.identity.name);
    task.identity.audience = vec!["nomadproject.io".to_owned()];
}

fn add_default(task: &mut Task, product: &str, cluster: &str, defaults: &BTreeMap<String, Identity>) {
    let Some(default) = defaults.get(cluster) else { return };
    let name = format!("{product}_{cluster}");
    if !task.identities.iter().any(|identity| identity.name == name) {
        task.identities.push(Identity { name, ..default.clone() });
    }
}

fn name_service_identity(service: &mut Service, context: &Context) {
    if service.provider != ServiceProvider::Consul {
        return;
    }
    if service.identity.is_none() {
        service.identity = context.consul_service_identities.get(&service.cluster).cloned();
    }
    if let Some(identity) = &mut service.identity {
        let task =
            if service.task_name.is_empty() { String::new() } else { format!("{}-", service.task_name) };
        identity.name = format!("consul-service_{task}{}-{}", service.name, service.port_label);
        identity.service_name.clone_from(&service.name);
    }
}
