//! What a region's configuration and namespaces ask of a job, whether a user or another region submits it.

use std::collections::{BTreeMap, BTreeSet};

use yurta_config::{AgentConfig, IdentityConfig};
use yurta_job::{Context, Duration, Identity, Job, OnChange};
use yurta_model::NamespaceCapabilities;
use yurta_model::api::GroupForecast;
use yurta_state::State;

/// Why a job is refused while the operator has closed the cluster to new work.
pub const CLOSED: &str =
    "job registration and scaling are disabled by the scheduler's `reject_job_registration`";

/// How many variables or tasks a warning names.
const MAX_NAMED: usize = 8;

/// The settings of this agent that bear on a job.
pub fn context(config: &AgentConfig) -> Context {
    let priority = |priority: i64| priority.try_into().unwrap_or(i32::MAX);
    let (server, consul, vault) = (&config.server, &config.consul, &config.vault);
    Context {
        region: config.region.clone(),
        default_priority: priority(server.job_default_priority),
        max_priority: priority(server.job_max_priority),
        max_count: server.job_max_count,
        vault_identities: vault
            .all()
            .flat_map(|it| identities(&it.name, it.default_identity.as_ref()))
            .collect(),
        consul_service_identities: consul
            .iter()
            .flat_map(|it| identities(&it.name, it.service_identity.as_ref()))
            .collect(),
        consul_task_identities: consul
            .iter()
            .flat_map(|it| identities(&it.name, it.task_identity.as_ref()))
            .collect(),
    }
}

fn identities(cluster: &str, pattern: Option<&IdentityConfig>) -> BTreeMap<String, Identity> {
    let identity = |pattern: &IdentityConfig| Identity {
        audience: pattern.aud.clone(),
        env: pattern.env,
        file: pattern.file,
        ttl: Duration::from(pattern.ttl.unwrap_or_default()),
        ..Identity::default()
    };
    pattern.map(|pattern| (cluster.to_owned(), identity(pattern))).into_iter().collect()
}

/// Each driver and network mode that the job uses and its namespace does not allow.
pub fn forbidden(state: &State, job: &Job) -> Vec<String> {
    let namespace = state.namespaces().get(&job.namespace);
    let Some(allowed) = namespace.and_then(|namespace| namespace.capabilities.as_ref()) else {
        return Vec::new();
    };
    let NamespaceCapabilities {
        enabled_task_drivers,
        disabled_task_drivers,
        enabled_network_modes,
        disabled_network_modes,
    } = allowed;
    let groups = job.task_groups.iter();
    let drivers = groups.clone().flat_map(|group| &group.tasks).map(|task| task.driver.as_str());
    let networks = groups.flat_map(|group| &group.networks);
    let modes = networks.map(|network| if network.is_host() { "host" } else { network.mode.as_str() });
    let drivers =
        outside(drivers, enabled_task_drivers, disabled_task_drivers).map(|name| ("task driver", name));
    let modes =
        outside(modes, enabled_network_modes, disabled_network_modes).map(|name| ("network mode", name));
    let explain = |(noun, name)| {
        let namespace = &job.namespace;
        format!("used {noun} {name:?} is not allowed in namespace {namespace:?}: see its `capabilities`")
    };
    drivers.chain(modes).map(explain).collect()
}

fn outside<'a>(
    used: impl Iterator<Item = &'a str>,
    enabled: &[String],
    disabled: &[String],
) -> impl Iterator<Item = &'a str> {
    let lists = |list: &[String], name: &str| list.iter().any(|listed| listed == name);
    let used: BTreeSet<_> = used.collect();
    used.into_iter()
        .filter(move |name| lists(disabled, name) || !(enabled.is_empty() || lists(enabled, name)))
}

/// A program may read a key that no field names, so its owner is told that it will not see the new value yet.
pub fn meta_warning(groups: &[GroupForecast]) -> Option<String> {
    let (mut tasks, mut keys) = (BTreeSet::new(), BTreeSet::new());
    for group in groups {
        let changes = group.cohorts.iter().flat_map(|cohort| &cohort.change.tasks);
        for task in changes.filter(|task| !task.waiting_meta.is_empty()) {
            tasks.insert(format!("{}.{}", group.name, task.name));
            keys.extend(task.waiting_meta.iter().map(|key| format!("NOMAD_META_{key}")));
        }
    }
    (!keys.is_empty()).then(|| {
        format!(
            "running tasks ({}) keep the old value of {} until their next start. To replace them on every \
             change of meta, as Nomad does, add `meta {{ {} = \"replace\" }}` to the job or group, or set \
             `server {{ on_change = \"replace\" }}`",
            some_of(&tasks),
            some_of(&keys),
            OnChange::KEY
        )
    })
}

fn some_of(names: &BTreeSet<String>) -> String {
    let named = names.iter().take(MAX_NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
