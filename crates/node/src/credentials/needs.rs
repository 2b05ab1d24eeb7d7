//! Decides which tokens a group needs.

use yurta_job::{Service, ServiceProvider, Task};
use yurta_model::{ConsulPlace, Holder, Issuer};

use crate::alloc::lifecycle::{Order, order};
use crate::alloc::{Record, Spec};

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
    /// The tasks that it is fetched for, and that hear of trouble with it.
    pub(super) tasks: Vec<String>,
}

/// How much a token is needed now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    /// One that is held is kept, but none is fetched.
    Later,
    Starting,
    Running,
    Over,
}

/// A service's token lasts as long as its allocation, since the service is deregistered after its task's end.
pub(super) fn use_of(record: &Record, need: &Need) -> Use {
    let alive = || record.each_task().filter(|(task, it)| need.tasks.contains(&task.name) && !it.is_dead());
    if record.is_finished() || matches!(need.slot.1, Holder::Task(_)) && alive().next().is_none() {
        Use::Over
    } else if alive().any(|(_, it)| it.is_running()) {
        Use::Running
    } else if record.attached_at.is_some() && alive().any(|(task, _)| order(record, task) == Order::Run) {
        Use::Starting
    } else {
        Use::Later
    }
}

pub(super) fn product(issuer: Issuer) -> &'static str {
    match issuer {
        Issuer::Consul => "Consul",
        Issuer::Vault => "Vault",
    }
}

pub(super) fn needs(spec: &Spec) -> Vec<Need> {
    let (group, mut needs) = (spec.group(), Vec::new());
    for task in &group.tasks {
        needs.extend(for_vault(task).into_iter().chain(for_consul(spec, task)));
        needs.extend(task.services.iter().filter_map(|service| for_service(spec, Some(task), service)));
    }
    needs.extend(group.services.iter().filter_map(|service| for_service(spec, None, service)));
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

fn for_consul(spec: &Spec, task: &Task) -> Option<Need> {
    let ConsulPlace { cluster, namespace } = ConsulPlace::of(spec.job(), spec.group(), Some(task), None);
    let identity = task.identities.iter().find(|it| it.name.strip_prefix("consul_") == Some(cluster))?;
    Some(Need {
        slot: (Issuer::Consul, Holder::Task(task.name.clone())),
        cluster: cluster.to_owned(),
        namespace: namespace.to_owned(),
        identity: Some(identity.name.clone()),
        tasks: vec![task.name.clone()],
    })
}

fn for_service(spec: &Spec, owner: Option<&Task>, service: &Service) -> Option<Need> {
    let is_needed = service.identity.is_some() || service.connect.is_some();
    let ConsulPlace { cluster, namespace } = ConsulPlace::of(spec.job(), spec.group(), owner, Some(service));
    let tasks = owner.map_or(spec.group().tasks.as_slice(), std::slice::from_ref);
    (service.provider == ServiceProvider::Consul && is_needed).then(|| Need {
        slot: slot_of(service),
        cluster: cluster.to_owned(),
        namespace: namespace.to_owned(),
        identity: service.identity.as_ref().map(|identity| identity.name.clone()),
        tasks: tasks.iter().map(|task| task.name.clone()).collect(),
    })
}
