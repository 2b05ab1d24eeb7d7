//! Nodes.

use std::collections::BTreeMap;

use yurta_model::api::{FullAllocation, NodeStub};
use yurta_model::{AllocStats, HostStats, Node, NodeId};

use super::layout::{Table, fields, page, section};
use super::view::{bytes, megabytes, span};
use super::{View, alloc};

/// `running` adds a column of how many allocations run on each node.
pub(crate) fn list(
    nodes: &[NodeStub],
    with_os: bool,
    running: Option<&BTreeMap<NodeId, usize>>,
    view: &View,
) -> String {
    let rows = nodes.iter().map(|node| {
        cells![
            view.id(node.id),
            node.node_pool,
            node.datacenter,
            node.name,
            node.node_class,
            node.attributes.get("os.name").map_or("", String::as_str),
            node.address,
            node.version,
            node.drain,
            node.scheduling_eligibility,
            node.status,
            running.and_then(|running| running.get(&node.id)).unwrap_or(&0),
        ]
    });
    Table::new("ID|Node Pool|DC|Name|Class|OS|Address|Version|Drain|Eligibility|Status|Running Allocs", rows)
        .only_if(with_os, "OS")
        .only_if(view.verbose, "Address|Version")
        .only_if(running.is_some(), "Running Allocs")
        .or("No nodes registered")
}

/// What a node measured just now.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// Absent if the node could not be asked.
    pub(crate) host: Option<HostStats>,
    pub(crate) allocs: Vec<AllocStats>,
}

/// A node with its allocations.
pub(crate) fn short(node: &Node, allocs: &[FullAllocation], view: &View) -> String {
    page([Some(facts(node, None)), allocations(allocs, view)])
}

/// A node in full. `with_stats` adds each core and disk of its machine.
pub(crate) fn status(
    node: &Node,
    allocs: &[FullAllocation],
    usage: &Usage,
    with_stats: bool,
    view: &View,
) -> String {
    let host = usage.host.as_ref();
    let if_verbose = |text: Option<String>| text.filter(|_| view.verbose);
    page([
        Some(facts(node, host)),
        section("Drivers", if_verbose(drivers(node, view))),
        section("Node Events", events(node, view)),
        section("Allocated Resources", allocated(node, allocs)),
        section("Allocation Resource Utilization", host.map(|_| used_by_allocations(node, &usage.allocs))),
        section("Host Resource Utilization", host.map(|host| used_by_host(node, host))),
        host.filter(|_| with_stats).map(host_stats),
        allocations(allocs, view),
        section("Attributes", if_verbose(Some(fields(&node.attributes)))),
        section("Meta", if_verbose(Some(fields(&node.meta)))),
    ])
}

fn allocations(allocs: &[FullAllocation], view: &View) -> Option<String> {
    section("Allocations", alloc::list(allocs.iter().map(FullAllocation::stub).collect(), view))
}

/// A node's metadata, by where it comes from.
pub(crate) fn meta(meta: &yurta_model::api::NodeMeta) -> String {
    let dynamic = meta.dynamic.iter().map(|(key, value)| (key, value.as_deref().unwrap_or("<unset>")));
    let parts =
        [("All", fields(&meta.meta)), ("Dynamic", fields(dynamic)), ("Static", fields(&meta.configured))];
    page(parts.map(|(title, body)| format!("{title} Meta\n{body}").trim_end().to_owned()))
}

fn drain(node: &Node) -> String {
    let Some(drain) = node.drain_strategy else { return node.drain.to_string() };
    let limit = match drain.force_deadline {
        _ if drain.deadline.as_nanos() < 0 => "force drain".to_owned(),
        Some(deadline) => format!("{} deadline", View::current(true).time(deadline)),
        None => "no deadline".to_owned(),
    };
    format!("true; {limit}{}", if drain.ignore_system_jobs { "; ignoring system jobs" } else { "" })
}

fn facts(node: &Node, host: Option<&HostStats>) -> String {
    let mut facts = pairs![
        "ID" => node.id,
        "Name" => node.name,
        "Node Pool" => node.node_pool,
        "Class" => node.node_class,
        "DC" => node.datacenter,
        "Drain" => drain(node),
        "Eligibility" => node.scheduling_eligibility,
        "Status" => node.status,
    ];
    facts.extend(host.map(|host| ("Uptime".into(), span(host.uptime))));
    let detected = node.drivers.iter().filter(|(_, driver)| driver.detected);
    let drivers =
        detected.map(|(name, driver)| format!("{name}{}", if driver.healthy { "" } else { " (unhealthy)" }));
    facts.push(("Driver Status".into(), drivers.collect::<Vec<_>>().join(",")));
    fields(facts)
}

fn drivers(node: &Node, view: &View) -> Option<String> {
    let rows = node.drivers.iter().map(|(name, driver)| {
        cells![
            name,
            driver.detected,
            driver.healthy,
            driver.health_description,
            view.time(driver.update_time)
        ]
    });
    Table::new("Driver|Detected|Healthy|Message|Time", rows).if_any()
}

fn events(node: &Node, view: &View) -> Option<String> {
    let rows = node.events.iter().rev().map(|event| {
        let details: Vec<_> = event.details.iter().map(|(key, value)| format!("{key}: {value}")).collect();
        cells![view.time(event.timestamp), event.subsystem, event.message, details.join(", ")]
    });
    Table::new("Time|Subsystem|Message|Details", rows).only_if(view.verbose, "Details").if_any()
}

/// The MHz, MiB of memory and MiB of disk that a node can give to allocations.
fn capacity(node: &Node) -> (u64, u64, u64) {
    let (all, kept) = (&node.node_resources, &node.reserved_resources);
    (
        all.cpu.cpu_shares.saturating_sub(kept.cpu.cpu_shares),
        all.memory.memory_mb.saturating_sub(kept.memory.memory_mb),
        all.disk.disk_mb.saturating_sub(kept.disk.disk_mb),
    )
}

fn total(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

fn allocated(node: &Node, allocs: &[FullAllocation]) -> String {
    let (cpu, memory, disk) = capacity(node);
    let held = || {
        allocs
            .iter()
            .filter(|full| !full.alloc.client_status.is_terminal())
            .map(|full| &full.alloc.allocated_resources)
    };
    let row = cells![
        format!("{}/{cpu} MHz", total(held().map(|given| given.cpu()))),
        format!("{}/{}", megabytes(total(held().map(|given| given.memory_mb()))), megabytes(memory)),
        format!("{}/{}", megabytes(total(held().map(|given| given.shared.disk_mb))), megabytes(disk)),
        held().count(),
    ];
    Table::new("CPU|Memory|Disk|Alloc Count", [row]).to_string()
}

fn used_by_allocations(node: &Node, allocs: &[AllocStats]) -> String {
    let (cpu, memory, _) = capacity(node);
    let ticks = allocs.iter().fold(0.0, |sum, alloc| sum + alloc.resource_usage.cpu_stats.total_ticks);
    let used = total(allocs.iter().map(|stats| alloc::memory_in_use(&stats.resource_usage)));
    let row = cells![format!("{ticks:.0}/{cpu} MHz"), format!("{}/{}", bytes(used), megabytes(memory))];
    Table::new("CPU|Memory", [row]).to_string()
}

fn used_by_host(node: &Node, host: &HostStats) -> String {
    let row = cells![
        format!("{:.0}/{} MHz", host.cpu_ticks_consumed, node.node_resources.cpu.cpu_shares),
        format!("{}/{}", bytes(host.memory.used), bytes(host.memory.total)),
        format!("{}/{}", bytes(host.alloc_dir_stats.used), bytes(host.alloc_dir_stats.size)),
    ];
    Table::new("CPU|Memory|Disk", [row]).to_string()
}

fn host_stats(host: &HostStats) -> String {
    let percent = |value: f64| format!("{value:.2}%");
    let cores = host
        .cpu
        .iter()
        .map(|core| cells![core.cpu, percent(core.user), percent(core.system), percent(core.idle)]);
    let memory =
        [host.memory.total, host.memory.available, host.memory.used, host.memory.free].map(bytes).to_vec();
    let disks = host.disk_stats.iter().map(|disk| {
        let [size, used, available] = [disk.size, disk.used, disk.available].map(bytes);
        cells![
            disk.device,
            disk.mountpoint,
            size,
            used,
            available,
            percent(disk.used_percent),
            percent(disk.inodes_used_percent)
        ]
    });
    page([
        section("CPU Stats", Table::new("CPU|User|System|Idle", cores).if_any()),
        section("Memory Stats", Table::new("Total|Available|Used|Free", [memory]).if_any()),
        section(
            "Disk Stats",
            Table::new("Device|MountPoint|Size|Used|Available|Used Percent|Inodes Percent", disks).if_any(),
        ),
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use yurta_model::api::decode_value;

    use super::*;

    #[test]
    fn reserved_resources_and_finished_allocations_do_not_count() {
        let amounts = |cpu, memory| json!({"Cpu": {"CpuShares": cpu}, "Memory": {"MemoryMB": memory}});
        let node = json!({"NodeResources": amounts(1000, 600), "ReservedResources": amounts(100, 100)});
        let alloc = |status| {
            let alloc =
                json!({"ClientStatus": status, "AllocatedResources": {"Tasks": {"app": amounts(50, 64)}}});
            FullAllocation { alloc: decode_value(alloc).unwrap(), ..FullAllocation::default() }
        };
        let text =
            allocated(&decode_value(node).unwrap(), &[alloc("running"), alloc("pending"), alloc("complete")]);
        assert!(text.ends_with("\n100/900 MHz  128 MiB/500 MiB  0 B/0 B  2"), "{text}");
    }
}
