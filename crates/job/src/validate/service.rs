//! Rules for services and their checks.

use std::collections::HashSet;

use super::group::Surroundings;
use super::{At, task};
use crate::path::quoted;
use crate::{AddressMode, Check, CheckKind, Duration, Network, OnUpdate, Service, ServiceProvider, Task};

const SECOND: Duration = Duration::from_secs(1);
const KINDS: [&str; 6] =
    ["", "api-gateway", "connect-proxy", "ingress-gateway", "mesh-gateway", "terminating-gateway"];
const METHODS: [&str; 10] =
    ["", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];

pub(super) fn check_group(around: &Surroundings<'_>, at: &At<'_>) {
    let group = around.group;
    let providers: HashSet<_> = group.all_services().map(|service| service.provider).collect();
    at.require(providers.len() <= 1, "must use the same `provider` for all its services");
    at.distinct("Services", &group.services, "name and port", |it| (&it.name, &it.port_label, &it.task_name));
    for (service, at) in at.each("Services", &group.services) {
        check_service(service, &at);
        let message = "cannot be \"driver\" in a group's service";
        at.field("AddressMode").require(service.address_mode != AddressMode::Driver, message);
        for (check, at) in at.each("Checks", &service.checks) {
            match check.task_name.as_str() {
                "" => at
                    .field("TaskName")
                    .require(check.kind != CheckKind::Script, "is required for a script check"),
                task => at.field("TaskName").refers_to("task", task, &around.tasks),
            }
        }
    }
}

pub(super) fn check_task(task: &Task, around: &Surroundings<'_>, at: &At<'_>) {
    let own: HashSet<_> =
        task.resources.networks.iter().flat_map(Network::ports).map(|port| &port.label).collect();
    let check_address = |label: &String, mode: Option<AddressMode>, at: &At<'_>| {
        let is_inner = matches!(mode, Some(AddressMode::Alloc | AddressMode::AllocIpv6));
        at.field("AddressMode")
            .require(!is_inner, "can use the allocation's address only in a group's service");
        let is_number = mode == Some(AddressMode::Driver) && label.parse::<u16>().is_ok();
        if !label.is_empty() && !is_number && !own.contains(label) {
            at.field("PortLabel").refers_to("port", label, &around.ports);
        }
    };
    at.distinct("Services", &task.services, "name and port", |it| (&it.name, &it.port_label));
    for (service, at) in at.each("Services", &task.services) {
        check_service(service, &at);
        check_address(&service.port_label, Some(service.address_mode), &at);
        at.field("Connect").require(service.connect.is_none(), "is only for a group's services");
        at.field("TaskName")
            .require(service.task_name == task.name, "must be the task that holds the service");
        at.distinct("Checks", &service.checks, "name", |check| &check.name);
        at.each("Checks", &service.checks)
            .for_each(|(check, at)| check_address(&check.port_label, check.address_mode, &at));
    }
}

fn check_service(service: &Service, at: &At<'_>) {
    at.field("Name").require(
        is_dns_label(&service.name),
        format_args!("must be up to 63 letters, digits and inner dashes, but is {}", quoted(&service.name)),
    );
    let message = "must be \"auto\" when an `address` is given";
    at.field("AddressMode")
        .require(service.address.is_empty() || service.address_mode == AddressMode::Auto, message);
    at.field("Kind").one_of(&service.kind, &KINDS);
    let is_native = service.provider == ServiceProvider::Nomad;
    at.field("Connect").require(!is_native || service.connect.is_none(), "is only for Consul services");
    if let Some(identity) = &service.identity {
        let at = at.field("Identity");
        at.require(!is_native, "is only for Consul services");
        at.field("Audience").require(!identity.audience.is_empty(), "is required");
        task::warn_of_weak_identity(identity, &at);
    }
    for (check, at) in at.each("Checks", &service.checks) {
        let has_port = !check.port_label.is_empty() || !service.port_label.is_empty();
        let needs_port = check.kind != CheckKind::Script;
        at.require(has_port || !needs_port, "needs a `port`, here or in its service");
        check_check(check, &at);
        check_provider(check, is_native, &at);
    }
}

/// References are replaced on the node, so each stands for some valid part of a name.
fn is_dns_label(name: &str) -> bool {
    let mut parts = name.split("${");
    let first = parts.next().unwrap_or_default().to_owned();
    let plain =
        parts.fold(first, |plain, part| plain + "x" + part.split_once('}').map_or("{", |(_, rest)| rest));
    (1..64).contains(&plain.len())
        && plain.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && !plain.starts_with('-')
        && !plain.ends_with('-')
}

fn check_check(check: &Check, at: &At<'_>) {
    at.field("Interval").at_least(check.interval, SECOND);
    at.field("Timeout").at_least(check.timeout, SECOND);
    at.field("InitialStatus").one_of(&check.initial_status, &["", "passing", "warning", "critical"]);
    at.field("AddressMode")
        .require(check.address_mode != Some(AddressMode::Auto), "can be \"auto\" only in a service");
    match check.kind {
        CheckKind::Http => {
            at.field("Path").given(&check.path);
            let is_url = check.path.split('/').next().is_some_and(|first| first.ends_with(':'));
            at.field("Path").require(!is_url, "must be a path, without a scheme and a host");
        }
        CheckKind::Script => at.field("Command").given(&check.command),
        CheckKind::Tcp | CheckKind::Grpc => {}
    }
    let can_expose = matches!(check.kind, CheckKind::Http | CheckKind::Grpc);
    at.field("Expose").require(!check.expose || can_expose, "is only for HTTP and gRPC checks");
    if let Some(restart) = &check.check_restart {
        at.field("CheckRestart").field("Grace").not_negative(restart.grace);
        let message = match check.on_update {
            OnUpdate::Ignore => "cannot be \"ignore\" when there is a `check_restart`",
            OnUpdate::IgnoreWarnings if !restart.ignore_warnings => {
                "needs `ignore_warnings` in `check_restart` too"
            }
            OnUpdate::IgnoreWarnings | OnUpdate::RequireHealthy => return,
        };
        at.field("OnUpdate").error(message, None);
    }
}

fn check_provider(check: &Check, is_native: bool, at: &At<'_>) {
    for (field, count) in [
        ("SuccessBeforePassing", check.success_before_passing),
        ("FailuresBeforeCritical", check.failures_before_critical),
        ("FailuresBeforeWarning", check.failures_before_warning),
    ] {
        let is_allowed = !is_native && check.kind != CheckKind::Script;
        at.field(field).require(count == 0 || is_allowed, "is only for Consul's HTTP, TCP and gRPC checks");
    }
    if is_native {
        at.field("Type").one_of(check.kind.as_str(), &["http", "tcp"]);
        at.field("Method").one_of(&check.method.to_uppercase(), &METHODS);
        let message = "can be \"ignore_warnings\" only in a Consul service";
        at.field("OnUpdate").require(check.on_update != OnUpdate::IgnoreWarnings, message);
        let ignores_warnings = check.check_restart.as_ref().is_some_and(|restart| restart.ignore_warnings);
        at.field("CheckRestart")
            .field("IgnoreWarnings")
            .require(!ignores_warnings, "is only for Consul services");
        at.field("TLSServerName").require(check.tls_server_name.is_empty(), "is only for Consul services");
    }
}
