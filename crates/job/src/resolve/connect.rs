//! Adds the tasks and ports that a group's Connect services need.

use std::collections::BTreeMap;

use serde_json::json;

use super::implied::at_least;
use super::inherit::substitute;
use crate::{
    BindAddress, Check, Constraint, Duration, ExposePath, Gateway, Hook, Lifecycle, LogConfig, Network, Port,
    Resources, Service, SidecarTask, Task, TaskGroup,
};

/// Each is looked up among the group's tasks or ports, so the work grows with the square.
pub(crate) const MAX_CONNECT_PARTS: usize = 1000;

/// How many Connect services and exposed checks the group has.
pub(crate) fn connect_parts(group: &TaskGroup) -> usize {
    let services = group.services.iter().filter(|service| service.connect.is_some());
    services.map(|service| 1 + service.checks.iter().filter(|check| check.expose).count()).sum()
}

pub(super) fn inject(group: &mut TaskGroup, job_id: &str, job_name: &str) {
    // Validation refuses such a group.
    if connect_parts(group) > MAX_CONNECT_PARTS {
        return;
    }
    let mut services = std::mem::take(&mut group.services);
    let group_name = group.name.clone();
    let known =
        [("${NOMAD_JOB_ID}", job_id), ("${NOMAD_JOB_NAME}", job_name), ("${NOMAD_GROUP_NAME}", &group_name)];
    for service in services.iter_mut().filter(|service| service.connect.is_some()) {
        // The name is needed now, before a node could interpolate it.
        service.name = substitute(&service.name, &known);
        inject_for(service, group);
    }
    services.iter_mut().for_each(|service| expose_checks(service, &mut group.networks));
    group.services = services;
}

fn inject_for(service: &mut Service, group: &mut TaskGroup) {
    let Service { name, port_label, task_name, connect: Some(connect), .. } = service else { return };
    if let Some(sidecar) = &connect.sidecar_service {
        let task = proxy_task(group, "proxy", name);
        customize(task, connect.sidecar_task.as_ref());
        let label =
            if sidecar.port.is_empty() { format!("connect-proxy-{name}") } else { sidecar.port.clone() };
        add_port(&mut group.networks, label);
    } else if let Some(gateway) = &mut connect.gateway {
        let role = match gateway {
            Gateway { ingress: Some(_), .. } => "ingress",
            Gateway { terminating: Some(_), .. } => "terminating",
            _ => "mesh",
        };
        if role == "terminating" && port_label.is_empty() {
            *port_label = format!("connect-terminating-{name}");
            add_port(&mut group.networks, port_label.clone());
        } else if role == "mesh" {
            add_port(&mut group.networks, format!("connect-mesh-{name}-lan"));
        }
        let on_host = group.networks.first().is_none_or(Network::is_host);
        bind_gateway(gateway, on_host);
        let task = proxy_task(group, role, name);
        customize(task, connect.sidecar_task.as_ref());
        if on_host && matches!(task.driver.as_str(), "docker" | "podman") {
            task.config.entry("network_mode".to_owned()).or_insert_with(|| "host".into());
        }
    } else if connect.native {
        let only = group.tasks.len() == 1 && task_name.is_empty();
        if let Some(task) = group.tasks.iter_mut().find(|task| only || task.name == *task_name) {
            task.kind = format!("connect-native:{name}");
            task_name.clone_from(&task.name);
        }
    }
}

/// The task that runs Envoy in `role` for `service`, which is added if the group lacks it.
fn proxy_task<'a>(group: &'a mut TaskGroup, role: &str, service: &str) -> &'a mut Task {
    let kind = format!("connect-{role}:{service}");
    if let Some(position) = group.tasks.iter().position(|task| task.kind == kind) {
        return &mut group.tasks[position];
    }
    let uses = |driver: &str| group.tasks.iter().any(|task| task.driver == driver);
    let image =
        if role == "proxy" { "${meta.connect.sidecar_image}" } else { "${meta.connect.gateway_image}" };
    let args = json!([
        "-c",
        "${NOMAD_SECRETS_DIR}/envoy_bootstrap.json",
        "-l",
        "${meta.connect.log_level}",
        "--concurrency",
        "${meta.connect.proxy_concurrency}",
        "--disable-hot-restart",
    ]);
    let task = Task {
        name: format!("connect-{role}-{service}"),
        kind,
        driver: if uses("podman") && !uses("docker") { "podman" } else { "docker" }.to_owned(),
        config: BTreeMap::from([("image".to_owned(), image.into()), ("args".to_owned(), args)]),
        lifecycle: (role == "proxy").then_some(Lifecycle { hook: Hook::Prestart, sidecar: true }),
        constraints: vec![
            at_least("consul.version", "1.8.0"),
            Constraint::new("${attr.consul.grpc}", ">", "0"),
        ],
        resources: Resources { cpu: 250, memory_mb: 128, ..Resources::default() },
        log_config: LogConfig { max_files: 2, max_file_size_mb: 2, disabled: false },
        restart_policy: group.restart_policy.clone(),
        shutdown_delay: Duration::from_secs(5),
        ..Task::default()
    };
    group.tasks.push_mut(task)
}

fn customize(task: &mut Task, changes: Option<&SidecarTask>) {
    let Some(changes) = changes.cloned() else { return };
    if !changes.driver.is_empty() && changes.driver != task.driver {
        task.config.clear();
    }
    for (field, value) in [
        (&mut task.name, changes.name),
        (&mut task.driver, changes.driver),
        (&mut task.user, changes.user),
        (&mut task.kill_signal, changes.kill_signal),
    ] {
        if !value.is_empty() {
            *field = value;
        }
    }
    task.config.extend(changes.config);
    task.env.extend(changes.env);
    task.meta.extend(changes.meta);
    task.resources = changes.resources;
    task.log_config = changes.log_config;
    task.kill_timeout = changes.kill_timeout;
    task.shutdown_delay = changes.shutdown_delay;
    task.volume_mounts = changes.volume_mounts;
    if !changes.identities.is_empty() {
        task.identities = changes.identities;
    }
}

/// Inside its own network a gateway cannot bind the node's address, so it listens on all.
fn bind_gateway(gateway: &mut Gateway, on_host: bool) {
    let proxy = gateway.proxy.get_or_insert_default();
    if on_host || !proxy.envoy_gateway_bind_addresses.is_empty() {
        return;
    }
    let ports: Vec<(&str, i32)> = match (&gateway.ingress, &gateway.terminating) {
        (Some(ingress), _) => ingress
            .listeners
            .iter()
            .flat_map(|listener| {
                listener.services.iter().map(|service| (&*service.name, listener.port.into()))
            })
            .collect(),
        (None, Some(_)) => vec![("default", -1)],
        (None, None) => vec![("lan", -1), ("wan", -1)],
    };
    let everywhere =
        |(name, port): (&str, i32)| (name.to_owned(), BindAddress { address: "0.0.0.0".to_owned(), port });
    proxy.envoy_gateway_bind_addresses = ports.into_iter().map(everywhere).collect();
    proxy.envoy_gateway_no_default_bind = true;
    proxy.envoy_gateway_bind_tagged_addresses = false;
}

fn add_port(networks: &mut [Network], label: String) {
    if let Some(network) =
        networks.first_mut().filter(|network| network.ports().all(|port| port.label != label))
    {
        network.dynamic_ports.push(Port { label, to: -1, ..Port::default() });
    }
}

/// Opens a path through the proxy for each check that asks for one.
fn expose_checks(service: &mut Service, networks: &mut [Network]) {
    let Some(sidecar) = service.connect.as_mut().and_then(|connect| connect.sidecar_service.as_mut()) else {
        return;
    };
    let port = networks.iter().flat_map(Network::ports).find(|port| port.label == service.port_label);
    let inner = port.and_then(|port| if port.to > 0 { port.to.try_into().ok() } else { Some(port.value) });
    let local_path_port = inner.or_else(|| service.port_label.parse().ok()).unwrap_or_default();
    for check in service.checks.iter_mut().filter(|check| check.expose) {
        if check.port_label.is_empty() {
            check.port_label = format!("svc_{}_ck_{:06x}", service.name, fingerprint(check));
            add_port(networks, check.port_label.clone());
        }
        let (path, protocol, listener_port) =
            (check.path.clone(), check.protocol.clone(), check.port_label.clone());
        let exposed = ExposePath { path, protocol, local_path_port, listener_port };
        let paths = &mut sidecar.proxy.get_or_insert_default().expose.get_or_insert_default().paths;
        if !paths.contains(&exposed) {
            paths.push(exposed);
        }
    }
}

/// 24 bits of FNV-1a. It must never change: a port with another label replaces the allocation.
fn fingerprint(check: &Check) -> u32 {
    let bytes = check.name.bytes().chain([0]).chain(check.path.bytes());
    bytes.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)) >> 8
}
