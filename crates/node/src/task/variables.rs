//! The `NOMAD_*` variables.

use std::collections::BTreeMap;

use yurta_driver::TaskPaths;
use yurta_model::{AllocatedNetwork, AllocatedResources, Allocation, PortMapping};

use super::interpolate::clean;
use crate::alloc::Spec;

pub(super) type Variables = BTreeMap<String, String>;

/// Where a task finds its folders.
pub(super) fn folders(paths: TaskPaths) -> Variables {
    let socket = format!("unix://{}/api.sock", paths.secrets);
    let all = [
        ("ALLOC_DIR", paths.alloc),
        ("TASK_DIR", paths.local),
        ("SECRETS_DIR", paths.secrets),
        ("UNIX_ADDR", socket),
    ];
    all.into_iter().map(|(name, value)| (format!("NOMAD_{name}"), value)).collect()
}

/// What tells a task who it is. With the empty name, it is what holds for the group.
pub(super) fn identity(allocation: &Allocation, spec: &Spec, task: &str, datacenter: &str) -> Variables {
    let job = spec.job();
    let given = allocation.allocated_resources.tasks.get(task);
    let memory_max = given.map(|given| given.memory.memory_max_mb).filter(|mb| *mb > 0);
    let all = [
        ("CPU_LIMIT", given.map(|given| given.cpu.cpu_shares.to_string()).unwrap_or_default()),
        (
            "CPU_CORES",
            given.map(|given| crate::fingerprint::ranges(&given.cpu.reserved_cores)).unwrap_or_default(),
        ),
        ("MEMORY_LIMIT", given.map(|given| given.memory.memory_mb.to_string()).unwrap_or_default()),
        ("MEMORY_MAX_LIMIT", memory_max.map(|mb| mb.to_string()).unwrap_or_default()),
        ("ALLOC_ID", allocation.id.to_string()),
        ("SHORT_ALLOC_ID", allocation.id.short()),
        ("ALLOC_NAME", allocation.name.clone()),
        ("ALLOC_INDEX", allocation.name_index().to_string()),
        ("TASK_NAME", task.to_owned()),
        ("GROUP_NAME", allocation.task_group.clone()),
        ("JOB_ID", job.id.clone()),
        ("JOB_NAME", job.name.clone()),
        ("JOB_PARENT_ID", job.parent_id.clone()),
        ("DC", datacenter.to_owned()),
        ("NAMESPACE", allocation.namespace.clone()),
        ("REGION", job.region.clone()),
    ];
    all.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (format!("NOMAD_{name}"), value))
        .collect()
}

/// The variable that holds a key of `meta`.
pub(crate) fn meta_variable(key: &str) -> String {
    format!("NOMAD_META_{}", clean(key))
}

/// `meta`, under each key as it is written and in upper case.
pub(super) fn meta(meta: &Variables) -> Variables {
    let upper = meta.iter().map(|(key, value)| (key.to_uppercase(), value.clone()));
    upper.chain(meta.clone()).map(|(key, value)| (meta_variable(&key), value)).collect()
}

/// The ports of old-style networks.
pub(crate) fn mappings(networks: &[AllocatedNetwork]) -> Vec<PortMapping> {
    let ports = networks.iter().flat_map(|network| network.ports().map(move |port| (port, &network.ip)));
    ports
        .map(|(port, ip)| PortMapping {
            label: port.label.clone(),
            value: port.value,
            to: port.to,
            host_ip: ip.clone(),
        })
        .collect()
}

pub(crate) fn address(port: &PortMapping) -> String {
    let PortMapping { host_ip, value, .. } = port;
    if host_ip.contains(':') { format!("[{host_ip}]:{value}") } else { format!("{host_ip}:{value}") }
}

/// The group's ports, the task's own, and those of its siblings under their names.
pub(super) fn ports(resources: &AllocatedResources, task: &str) -> Variables {
    let mut variables = Variables::new();
    let mut set =
        |kind: &str, label: &str, value: String| variables.insert(format!("NOMAD_{kind}_{label}"), value);
    let mut own = resources.shared.ports.clone();
    for (name, given) in &resources.tasks {
        for port in mappings(&given.networks) {
            if name == task {
                own.push(port);
                continue;
            }
            let label = clean(&format!("{name}_{}", port.label));
            set("ADDR", &label, address(&port));
            set("IP", &label, port.host_ip.clone());
            set("PORT", &label, port.value.to_string());
        }
    }
    for port in own {
        let label = clean(&port.label);
        set("ADDR", &label, address(&port));
        set("IP", &label, port.host_ip.clone());
        set(if port.host_ip.contains(':') { "IPv6" } else { "IPv4" }, &label, port.host_ip.clone());
        set("PORT", &label, port.inner().to_string());
        set("HOST_PORT", &label, port.value.to_string());
        // Nomad leaves the label of these three as it is written.
        for label in [&label, &port.label] {
            set("ALLOC_PORT", label, port.inner().to_string());
            set("HOST_ADDR", label, address(&port));
            set("HOST_IP", label, port.host_ip.clone());
        }
    }
    variables
}
