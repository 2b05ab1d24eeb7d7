//! Decides which tokens a group needs.

use yurta_job::{Service, ServiceProvider, Task, TaskGroup};
use yurta_model::{Holder, Issuer};

/// The place of one token. It holds one token after another.
pub(super) type Slot = (Issuer, Holder);

/// A token that a group needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Need {
    pub(super) slot: Slot,
    pub(super) cluster: String,
    /// The issuer's namespace, if the job names one.
    pub(super) namespace: String,
    /// The identity to log in with. Without one, a server makes the token.
    pub(super) identity: Option<String>,
    /// The tasks that hear of trouble with it, and that it lasts for.
    pub(super) tasks: Vec<String>,
}

pub(super) fn needs(group: &TaskGroup) -> Vec<Need> {
    let mut needs = Vec::new();
    for task in &group.tasks {
        needs.extend(for_vault(task).into_iter().chain(for_consul(group, task)));
        needs.extend(task.services.iter().filter_map(|service| for_service(group, Some(task), service)));
    }
    needs.extend(group.services.iter().filter_map(|service| for_service(group, None, service)));
    needs.sort_by(|a, b| a.slot.cmp(&b.slot));
    needs.dedup_by(|a, b| a.slot == b.slot);
    needs
}

pub(super) fn slot_of(service: &Service) -> Slot {
    (Issuer::Consul, Holder::Service(Holder::service_key(service)))
}

fn for_vault(task: &Task) -> Option<Need> {
    let vault = task.vault.as_ref()?;
    Some(Need {
        slot: (Issuer::Vault, Holder::Task(task.name.clone())),
        cluster: vault.cluster.clone(),
        namespace: vault.namespace.clone(),
        identity: Some(format!("vault_{}", vault.cluster)),
        tasks: vec![task.name.clone()],
    })
}

fn for_consul(group: &TaskGroup, task: &Task) -> Option<Need> {
    let consul = task.consul.as_ref().or(group.consul.as_ref());
    let cluster = consul.map_or("default", |consul| &consul.cluster);
    let identity = task.identities.iter().find(|it| it.name.strip_prefix("consul_") == Some(cluster))?;
    Some(Need {
        slot: (Issuer::Consul, Holder::Task(task.name.clone())),
        cluster: cluster.to_owned(),
        namespace: consul.map(|consul| consul.namespace.clone()).unwrap_or_default(),
        identity: Some(identity.name.clone()),
        tasks: vec![task.name.clone()],
    })
}

fn for_service(group: &TaskGroup, owner: Option<&Task>, service: &Service) -> Option<Need> {
    let is_needed = service.identity.is_some() || service.connect.is_some();
    let consul = owner.and_then(|task| task.consul.as_ref()).or(group.consul.as_ref());
    let tasks = owner.map_or(group.tasks.as_slice(), std::slice::from_ref);
    (service.provider == ServiceProvider::Consul && is_needed).then(|| Need {
        slot: slot_of(service),
        cluster: service.cluster.clone(),
        namespace: consul.map(|consul| consul.namespace.clone()).unwrap_or_default(),
        identity: service.identity.as_ref().map(|identity| identity.name.clone()),
        tasks: tasks.iter().map(|task| task.name.clone()).collect(),
    })
}
