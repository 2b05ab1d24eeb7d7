//! Rules for the Consul service mesh.

use std::collections::HashSet;

use super::At;
use super::group::Surroundings;
use crate::resolve::{MAX_CONNECT_PARTS, connect_parts};
use crate::{Connect, Gateway, Service, Upstream};

pub(super) fn check(around: &Surroundings<'_>, at: &At<'_>) {
    let services = &around.group.services;
    let message =
        format_args!("is past the limit of {MAX_CONNECT_PARTS} Connect services and exposed checks");
    at.require(connect_parts(around.group) <= MAX_CONNECT_PARTS, message);
    let mut listeners = HashSet::new();
    for (service, at) in at.each("Services", services) {
        let has_sidecar = service.connect.as_ref().is_some_and(|connect| connect.sidecar_service.is_some());
        for (check, at) in at.each("Checks", &service.checks) {
            at.field("Expose")
                .require(!check.expose || has_sidecar, "needs a `sidecar_service` in `connect`");
        }
        service.connect.iter().for_each(|connect| check_connect(connect, service, around, &at));
        if let Some(proxy) = service.proxy() {
            let at = at.field("Connect").field("SidecarService").field("Proxy");
            at.field("Config").settings(&proxy.config);
            at.each("Upstreams", &proxy.upstreams)
                .for_each(|(it, at)| check_upstream(it, &mut listeners, &at));
        }
    }
}

fn exactly_one(choices: [bool; 3]) -> bool {
    choices.into_iter().filter(|chosen| *chosen).count() == 1
}

fn check_connect(connect: &Connect, service: &Service, around: &Surroundings<'_>, service_at: &At<'_>) {
    let at = service_at.field("Connect");
    let choices = [connect.native, connect.sidecar_service.is_some(), connect.gateway.is_some()];
    at.require(exactly_one(choices), "needs exactly one of `native`, `sidecar_service` and `gateway`");
    let mode = match around.group.networks.as_slice() {
        [network] => Some(network.mode.as_str()),
        _ => None,
    };
    let is_isolated = mode.is_some_and(|mode| mode == "bridge" || mode.starts_with("cni/"));
    if connect.native {
        service_at
            .field("PortLabel")
            .require(!service.port_label.is_empty(), "is required for Connect native");
        match service.task_name.as_str() {
            "" => service_at.field("TaskName").error("is required for Connect native", None),
            task => service_at.field("TaskName").refers_to("task", task, &around.tasks),
        }
    }
    if connect.sidecar_service.is_some() {
        at.require(
            is_isolated,
            "needs the group to have one `network`, in the mode \"bridge\" or \"cni/...\"",
        );
    }
    if let Some(gateway) = &connect.gateway {
        at.require(mode.is_some(), "needs the group to have one `network`");
        check_gateway(gateway, &at.field("Gateway"));
    }
    connect
        .sidecar_task
        .iter()
        .for_each(|task| at.field("SidecarTask").field("Config").settings(&task.config));
}

fn check_upstream<'a>(upstream: &'a Upstream, listeners: &mut HashSet<(&'a str, u16, &'a str)>, at: &At<'_>) {
    let listener =
        (&*upstream.local_bind_address, upstream.local_bind_port, &*upstream.local_bind_socket_path);
    at.field("LocalBindPort").require(listeners.insert(listener), "is already used by another upstream");
    at.field("MeshGateway")
        .field("Mode")
        .one_of(&upstream.mesh_gateway.mode, &["", "local", "remote", "none"]);
    at.field("Config").settings(&upstream.config);
}

fn check_gateway(gateway: &Gateway, at: &At<'_>) {
    let choices = [gateway.ingress.is_some(), gateway.terminating.is_some(), gateway.mesh.is_some()];
    at.require(exactly_one(choices), "needs exactly one of `ingress`, `terminating` and `mesh`");
    if let Some(proxy) = &gateway.proxy {
        let at = at.field("Proxy");
        at.field("EnvoyDNSDiscoveryType")
            .one_of(&proxy.envoy_dns_discovery_type, &["", "STRICT_DNS", "LOGICAL_DNS"]);
        at.field("Config").settings(&proxy.config);
    }
    if let Some(ingress) = &gateway.ingress {
        let at = at.field("Ingress");
        at.require(!ingress.listeners.is_empty(), "needs at least one `listener`");
        for (listener, at) in at.each("Listeners", &ingress.listeners) {
            at.field("Port").at_least(listener.port, 1);
            at.field("Protocol").one_of(&listener.protocol, &["tcp", "http", "http2", "grpc"]);
            at.require(!listener.services.is_empty(), "needs at least one `service`");
            at.each("Services", &listener.services)
                .for_each(|(service, at)| at.field("Name").given(&service.name));
        }
    }
    if let Some(terminating) = &gateway.terminating {
        let at = at.field("Terminating");
        at.require(!terminating.services.is_empty(), "needs at least one `service`");
        for (service, at) in at.each("Services", &terminating.services) {
            at.field("Name").given(&service.name);
            at.require(
                service.cert_file.is_empty() == service.key_file.is_empty(),
                "needs both `cert_file` and `key_file`",
            );
        }
    }
}
