//! The request that creates a task's container, as a pure function of the task and the node.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use bollard::models::{
    ContainerCreateBody, EndpointIpamConfig, EndpointSettings, HealthConfig, HostConfig, HostConfigLogConfig,
    NetworkingConfig, PortBinding, PortMap,
};
use yurta_config::{DockerConfig, DockerLogging};
use yurta_model::{AllocId, NodeId, PortMapping};

use super::config::{NetworkConfig, TaskConfig};
use super::policy::{self, Mounter};
use crate::{DriverError, Limits, NodeFacts, TaskLaunch, glob};

/// Marks the containers of one node. No other is ever removed as dangling.
pub(super) const NODE_LABEL: &str = "yurta.node_id";
/// Leads from a container to the state of its task.
pub(super) const STATE_LABEL: &str = "yurta.state_dir";
/// Log shippers and dashboards look for Nomad's labels.
const NOMAD_LABELS: &str = "com.hashicorp.nomad";
const DEFAULT_LOG_DRIVER: &str = "json-file";
const DEFAULT_CPU_PERIOD: i64 = 100_000;
/// The least that the kernel takes, in microseconds.
const MIN_CPU_QUOTA: i64 = 1000;

pub(super) fn build(
    launch: &TaskLaunch,
    task: &TaskConfig,
    plugin: &DockerConfig,
    node: &NodeFacts,
    mounter: &Mounter<'_>,
) -> Result<ContainerCreateBody, DriverError> {
    policy::check(&task.host, plugin)?;
    let (cap_add, cap_drop) = policy::capabilities(&task.cap_add, &task.cap_drop, &plugin.allow_caps)?;
    let ports = ports(&task.network, launch)?;
    let mut host = HostConfig {
        binds: Some(mounter.binds(&task.volumes, task.host.volume_driver.as_deref())?),
        mounts: Some(task.mounts.iter().map(|mount| mounter.mount(mount.clone())).collect::<Result<_, _>>()?),
        cap_add: Some(cap_add),
        cap_drop: Some(cap_drop),
        log_config: Some(logging(task.host.log_config.clone(), &plugin.logging)),
        pids_limit: task.host.pids_limit.or(plugin.pids_limit),
        port_bindings: Some(ports.clone()),
        ..task.host.clone()
    };
    limit(&mut host, task, &launch.limits, node)?;
    if let Some(dns) = &launch.dns {
        host.dns.get_or_insert_with(|| dns.servers.clone());
        host.dns_search.get_or_insert_with(|| dns.searches.clone());
        host.dns_options.get_or_insert_with(|| dns.options.clone());
    }
    let process = &task.process;
    let no_checks = HealthConfig { test: Some(vec!["NONE".into()]), ..HealthConfig::default() };
    Ok(ContainerCreateBody {
        image: Some(task.image.name.clone()),
        entrypoint: process.entrypoint.clone(),
        cmd: Some(process.command.clone()).filter(|command| !command.is_empty()),
        working_dir: process.work_dir.clone(),
        open_stdin: Some(process.interactive),
        tty: Some(process.tty),
        healthcheck: process.disable_healthchecks.then_some(no_checks),
        user: launch.user.clone(),
        stop_signal: launch.kill_signal.clone(),
        env: Some(environment(&launch.env, &task.network.port_map)),
        labels: Some(labels(launch, task, plugin, node)),
        hostname: task.network.hostname.clone(),
        exposed_ports: Some(ports.into_keys().collect()),
        networking_config: endpoint(&task.network, host.network_mode.as_deref()),
        host_config: Some(host),
        ..ContainerCreateBody::default()
    })
}

fn limit(
    host: &mut HostConfig,
    task: &TaskConfig,
    given: &Limits,
    node: &NodeFacts,
) -> Result<(), DriverError> {
    let mut limits = given.clone();
    if let Some(hard) = task.memory_hard_limit_mb {
        if hard.unsigned_abs() < limits.memory_mb {
            let memory = limits.memory_mb;
            let advice =
                format!("`memory_hard_limit` ({hard}) must be at least the task's `memory` ({memory})");
            return Err(DriverError::Invalid(advice));
        }
        limits.memory_max_mb = limits.memory_max_mb.max(hard);
    }
    host.memory = limits.hard_memory();
    // The same figure for memory and swap together leaves no swap.
    host.memory_swap = limits.hard_memory();
    host.memory_reservation = limits.soft_memory();
    host.cpu_shares = Some(limits.cpu_shares());
    if !limits.cores.is_empty() {
        host.cpuset_cpus.get_or_insert_with(|| crate::os::cgroup::list(&limits.cores));
    }
    if task.cpu_hard_limit {
        let period = task.cpu_cfs_period.unwrap_or(DEFAULT_CPU_PERIOD);
        let quota = period as f64 * limits.cpu_mhz as f64 / node.core_mhz().max(1.0);
        host.cpu_period = Some(period);
        host.cpu_quota = Some((quota as i64).max(MIN_CPU_QUOTA));
    }
    Ok(())
}

/// Every published port, for both TCP and UDP.
fn ports(network: &NetworkConfig, launch: &TaskLaunch) -> Result<PortMap, DriverError> {
    let find = |key: &str, label: &String, among: &[PortMapping]| {
        among.iter().find(|port| port.label == *label).cloned().ok_or_else(|| {
            let advice = match key {
                "ports" => "add it to the group's `network` block",
                _ => {
                    "declare it in the task's `resources`, or use `ports` with `to` in the group's `network`"
                }
            };
            DriverError::Invalid(format!("`{key}` names the port {label:?}, which the task lacks: {advice}"))
        })
    };
    let all = [launch.ports.as_slice(), &launch.task_ports].concat();
    for label in network.port_map.keys().filter(|label| !network.ports.contains(label)) {
        find("port_map", label, &launch.task_ports)?;
    }
    let named = network.ports.iter().map(|label| find("ports", label, &all));
    let mut published = PortMap::new();
    for port in named.chain(launch.task_ports.iter().cloned().map(Ok)) {
        let port = port?;
        let inner = network.port_map.get(&port.label).copied().unwrap_or(port.inner());
        let binding = PortBinding { host_ip: Some(port.host_ip), host_port: Some(port.value.to_string()) };
        for protocol in ["tcp", "udp"] {
            let bindings =
                published.entry(format!("{inner}/{protocol}")).or_default().get_or_insert_default();
            if !bindings.contains(&binding) {
                bindings.push(binding.clone());
            }
        }
    }
    Ok(published)
}

/// With `port_map`, `NOMAD_PORT_label` is the port inside the container.
fn environment(env: &BTreeMap<String, String>, port_map: &BTreeMap<String, u16>) -> Vec<String> {
    let mut env = env.clone();
    for (label, port) in port_map {
        let label = label.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "_");
        env.insert(format!("NOMAD_PORT_{label}"), port.to_string());
    }
    env.iter().map(|(key, value)| format!("{key}={value}")).collect()
}

fn labels(
    launch: &TaskLaunch,
    task: &TaskConfig,
    plugin: &DockerConfig,
    node: &NodeFacts,
) -> HashMap<String, String> {
    let (names, node_id) = (&launch.names, node.id.to_string());
    let offered = [
        ("job_name", &names.job_name),
        ("job_id", &names.job_id),
        ("parent_job_id", &names.parent_job_id),
        ("task_group_name", &names.group),
        ("task_name", &launch.id.name),
        ("namespace", &names.namespace),
        ("node_name", &node.name),
        ("node_id", &node_id),
    ];
    let is_wanted = |key: &str| plugin.extra_labels.iter().any(|pattern| glob::matches(pattern, key));
    let extra = offered.into_iter().filter(|(key, value)| is_wanted(key) && !value.is_empty());
    let nomad = extra.map(|(key, value)| (format!("{NOMAD_LABELS}.{key}"), value.clone()));
    let own = own_labels(node.id, launch.id.alloc, &launch.id.state_dir);
    // Later entries win, so a job cannot forge these.
    task.labels.clone().into_iter().chain(nomad).chain(own).collect()
}

/// The labels of every container that the node makes.
pub(super) fn own_labels(node: NodeId, alloc: AllocId, state_dir: &Path) -> [(String, String); 3] {
    [
        (format!("{NOMAD_LABELS}.alloc_id"), alloc.to_string()),
        (NODE_LABEL.to_owned(), node.to_string()),
        (STATE_LABEL.to_owned(), state_dir.to_string_lossy().into_owned()),
    ]
}

fn logging(asked: Option<HostConfigLogConfig>, node: &DockerLogging) -> HostConfigLogConfig {
    let HostConfigLogConfig { typ, config } = asked.unwrap_or_default();
    let mut config = config.unwrap_or_default();
    if typ.is_none() && config.is_empty() {
        config.extend(node.config.clone());
    }
    let driver = typ.unwrap_or_else(|| node.driver.clone());
    if driver == DEFAULT_LOG_DRIVER && config.is_empty() {
        config.extend([("max-file", "2"), ("max-size", "2m")].map(|(key, value)| (key.into(), value.into())));
    }
    HostConfigLogConfig { typ: Some(driver), config: Some(config) }
}

fn endpoint(network: &NetworkConfig, mode: Option<&str>) -> Option<NetworkingConfig> {
    let NetworkConfig { aliases, ipv4_address, ipv6_address, mac_address, .. } = network;
    let settings = EndpointSettings {
        aliases: aliases.clone(),
        mac_address: mac_address.clone(),
        ipam_config: ipv4_address.as_ref().or(ipv6_address.as_ref()).map(|_| EndpointIpamConfig {
            ipv4_address: ipv4_address.clone(),
            ipv6_address: ipv6_address.clone(),
            link_local_ips: None,
        }),
        ..EndpointSettings::default()
    };
    (settings != EndpointSettings::default()).then(|| NetworkingConfig {
        endpoints_config: Some([(mode.unwrap_or("default").to_owned(), settings)].into()),
    })
}

#[cfg(test)]
mod tests;
