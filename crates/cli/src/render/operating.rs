//! Services, their checks, and root keys.

use std::collections::BTreeMap;

use yurta_model::api::NamespaceServices;
use yurta_model::{CheckResult, RootKeyMeta, ServiceRegistration, Timestamp};

use super::View;
use super::layout::{Table, counted, fields, page, section};

pub(crate) type Checks = BTreeMap<String, CheckResult>;

fn tags(tags: &[String]) -> String {
    format!("[{}]", tags.join(","))
}

fn address(instance: &ServiceRegistration) -> String {
    match (&instance.address, instance.port) {
        (host, 0) => host.clone(),
        (host, port) => super::alloc::socket(host, port),
    }
}

pub(crate) fn services(spaces: Vec<NamespaceServices>, with_namespaces: bool) -> String {
    let rows = spaces.iter().flat_map(|space| {
        space
            .services
            .iter()
            .map(|service| cells![service.service_name, space.namespace, tags(&service.tags)])
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    Table::new("Service Name|Namespace|Tags", rows)
        .only_if(with_namespaces, "Namespace")
        .or("No service registrations found")
}

pub(crate) fn instances(instances: Vec<ServiceRegistration>, view: &View) -> String {
    if view.verbose && !instances.is_empty() {
        return page(instances.iter().map(instance));
    }
    let row = |it: &ServiceRegistration| {
        cells![it.job_id, address(it), tags(&it.tags), view.id(it.node_id), view.id(it.alloc_id)]
    };
    Table::new("Job ID|Address|Tags|Node ID|Alloc ID", instances.iter().map(row))
        .or("No service registrations found")
}

fn instance(instance: &ServiceRegistration) -> String {
    fields(pairs![
        "ID" => instance.id,
        "Service Name" => instance.service_name,
        "Namespace" => instance.namespace,
        "Job ID" => instance.job_id,
        "Alloc ID" => instance.alloc_id,
        "Node ID" => instance.node_id,
        "Datacenter" => instance.datacenter,
        "Address" => address(instance),
        "Tags" => tags(&instance.tags),
    ])
}

fn owner(check: &CheckResult) -> &str {
    if check.task.is_empty() { "(group)" } else { &check.task }
}

fn in_order(checks: &Checks) -> Vec<&CheckResult> {
    let mut checks: Vec<_> = checks.values().collect();
    checks.sort_by_key(|check| (&check.service, &check.task, &check.check));
    checks
}

pub(crate) fn checks(checks: Checks, view: &View) -> String {
    let describe = |check: &CheckResult| {
        let mut facts = pairs!["ID" => check.id, "Name" => check.check, "Group" => check.group];
        facts.extend(pairs!["Task" => owner(check), "Service" => check.service, "Status" => check.status]);
        facts.extend(check.status_code.map(|code| ("StatusCode".to_owned(), code.to_string())));
        let time = view.time(Timestamp(check.timestamp.saturating_mul(1_000_000_000)));
        facts.extend(pairs!["Mode" => check.mode, "Timestamp" => time, "Output" => check.output]);
        fields(facts)
    };
    let title = format!("Status of {}", counted(checks.len() as u64, "Nomad Service Check"));
    page(std::iter::once(title).chain(in_order(&checks).into_iter().map(describe)))
}

/// The part of an allocation's status that is about its services, if it has any.
pub(crate) fn of_allocation(instances: &[ServiceRegistration], checks: &Checks) -> String {
    let instances = instances.iter().map(|it| cells![it.service_name, address(it), tags(&it.tags)]);
    let is_consuls = in_order(checks).iter().any(|it| it.id.starts_with("_nomad-check-"));
    let title = if is_consuls { "Consul Checks:" } else { "Nomad Service Checks:" };
    let checks =
        in_order(checks).into_iter().map(|it| cells![it.service, owner(it), it.check, it.mode, it.status]);
    page([
        section("Services:", Table::new("Name|Address|Tags", instances).if_any()),
        section(title, Table::new("Service|Task|Name|Mode|Status", checks).if_any()),
    ])
}

pub(crate) fn keys(keys: &[RootKeyMeta], view: &View) -> String {
    let row = |key: &RootKeyMeta| {
        cells![view.id(&key.key_id), key.state, view.time(key.create_time), view.time(key.publish_time)]
    };
    Table::new("Key|State|Create Time|Publish Time", keys.iter().map(row)).or("No keys found")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allocation_shows_only_the_sections_that_it_has() {
        assert_eq!(of_allocation(&[], &Checks::new()), "");
        let (service_name, address) = ("web".to_owned(), "::1".to_owned());
        let instance = ServiceRegistration { service_name, address, port: 80, ..Default::default() };
        assert_eq!(
            of_allocation(&[instance], &Checks::new()),
            "Services:\nName  Address   Tags\nweb   [::1]:80  []"
        );
    }

    #[test]
    fn a_check_shows_its_owner_and_its_time() {
        let check = CheckResult { timestamp: 60, status_code: Some(503), ..CheckResult::default() };
        let text = checks([("a".into(), check)].into(), &View::fixed());
        for line in ["Task       = (group)", "StatusCode = 503", "Timestamp  = 1970-01-01T00:01:00Z"] {
            assert!(text.contains(line), "{text}");
        }
    }
}
