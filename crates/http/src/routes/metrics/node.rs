//! A node's gauges: what it has given out, and what its machine and its tasks use.

use yurta_model::api::{AllocReadings, NodeReadings};
use yurta_model::{ClientStatus, HostStats, ResourceUsage};
use yurta_state::NodeUsage;

use super::Reader;
use super::gauges::{Gauges, Labels, count};

const MIB: f64 = 1_048_576.0;

/// `standing` is the node's status, and its eligibility if the agent knows that.
pub(super) fn collect(
    gauges: &mut Gauges,
    readings: &NodeReadings,
    standing: (&str, Option<&str>),
    reader: Reader<'_>,
) {
    let (node, id) = (&readings.node, readings.node.id.to_string());
    let mut labels = vec![
        ("node_id", id.as_str()),
        ("datacenter", &node.datacenter),
        ("node_class", if node.node_class.is_empty() { "none" } else { &node.node_class }),
        ("node_pool", &node.node_pool),
    ];
    if reader.agent.config.telemetry.publish_allocation_metrics {
        let readable = readings.allocs.iter().filter(|alloc| reader.reads(&alloc.allocation.namespace));
        readable.for_each(|alloc| tasks(gauges, alloc));
    }
    labels.push(("node_status", standing.0));
    labels.extend(standing.1.map(|eligibility| ("node_scheduling_eligibility", eligibility)));
    room(gauges, &labels, readings);
    census(gauges, &labels, &readings.allocs);
    if let Some(stats) = &readings.host {
        host(gauges, &labels, stats);
    }
}

fn room(gauges: &mut Gauges, labels: &Labels<'_>, readings: &NodeReadings) {
    let (all, mut used) = (NodeUsage::capacity(&readings.node), NodeUsage::default());
    for alloc in readings.allocs.iter().filter(|alloc| !alloc.status.is_terminal()) {
        used.add(&alloc.allocation.allocated_resources);
    }
    for (name, all, used) in [
        ("cpu", all.cpu, used.cpu),
        ("memory", all.memory_mb, used.memory_mb),
        ("disk", all.disk_mb, used.disk_mb),
    ] {
        gauges.set("client.allocated", labels, &[(name, used as f64)]);
        gauges.set("client.unallocated", labels, &[(name, all.saturating_sub(used) as f64)]);
    }
}

fn census(gauges: &mut Gauges, labels: &Labels<'_>, allocs: &[AllocReadings]) {
    let values = [
        ("pending", count(allocs, |alloc| alloc.status == ClientStatus::Pending)),
        ("running", count(allocs, |alloc| alloc.status == ClientStatus::Running)),
        ("terminal", count(allocs, |alloc| alloc.status.is_terminal())),
    ];
    gauges.set("client.allocations", labels, &values);
    for state in ["pending", "running", "dead"] {
        let tasks = allocs.iter().flat_map(|alloc| alloc.tasks.values());
        gauges.set("client.tasks", labels, &[(state, count(tasks, |task| task.state.as_str() == state))]);
    }
}

fn host(gauges: &mut Gauges, labels: &Labels<'_>, stats: &HostStats) {
    let memory = &stats.memory;
    let sizes = [
        ("total", memory.total),
        ("available", memory.available),
        ("used", memory.used),
        ("free", memory.free),
    ];
    gauges.set("client.host.memory", labels, &sizes.map(|(name, bytes)| (name, bytes as f64)));
    gauges.set("client", labels, &[("uptime", stats.uptime as f64)]);
    for core in &stats.cpu {
        let values = [
            ("total_percent", core.total_percent),
            ("user", core.user),
            ("system", core.system),
            ("idle", core.idle),
        ];
        gauges.set("client.host.cpu", &[labels, &[("cpu", &core.cpu)]].concat(), &values);
    }
    // A device may be mounted in several places, and a series may appear only once.
    let disks: std::collections::BTreeMap<_, _> =
        stats.disk_stats.iter().map(|it| (&it.device, it)).collect();
    for (device, disk) in disks {
        let values = [
            ("size", disk.size as f64),
            ("used", disk.used as f64),
            ("available", disk.available as f64),
            ("used_percent", disk.used_percent),
            ("inodes_percent", disk.inodes_used_percent),
        ];
        gauges.set("client.host.disk", &[labels, &[("disk", device)]].concat(), &values);
    }
}

fn tasks(gauges: &mut Gauges, readings: &AllocReadings) {
    let (alloc, id) = (&readings.allocation, readings.allocation.id.to_string());
    for (task, stats) in readings.stats.iter().flat_map(|stats| &stats.tasks) {
        let labels = [
            ("alloc_id", id.as_str()),
            ("job", &alloc.job_id),
            ("namespace", &alloc.namespace),
            ("task_group", &alloc.task_group),
            ("task", task),
        ];
        if let Some(given) = alloc.allocated_resources.tasks.get(task) {
            let (mhz, bytes) = (given.cpu.cpu_shares as f64, given.memory.memory_mb as f64 * MIB);
            gauges.set("client.allocs", &labels, &[("cpu.allocated", mhz), ("memory.allocated", bytes)]);
        }
        gauges.set("client.allocs", &labels, &measured(&stats.resource_usage));
    }
}

/// Only what the driver has measured, since a zero would be taken for a measurement.
fn measured(usage: &ResourceUsage) -> Vec<(&'static str, f64)> {
    let ResourceUsage { memory_stats: memory, cpu_stats: cpu } = usage;
    let all = [
        ("RSS", "memory.rss", memory.rss as f64),
        ("Cache", "memory.cache", memory.cache as f64),
        ("Swap", "memory.swap", memory.swap as f64),
        ("Usage", "memory.usage", memory.usage as f64),
        ("Max Usage", "memory.max_usage", memory.max_usage as f64),
        ("Percent", "cpu.total_percent", cpu.percent),
        ("Percent", "cpu.total_ticks", cpu.total_ticks),
        ("System Mode", "cpu.system", cpu.system_mode),
        ("User Mode", "cpu.user", cpu.user_mode),
        ("Throttled Periods", "cpu.throttled_periods", cpu.throttled_periods as f64),
        ("Throttled Time", "cpu.throttled_time", cpu.throttled_time as f64),
    ];
    let is_measured = |field: &str| memory.measured.iter().chain(&cpu.measured).any(|name| name == field);
    all.into_iter().filter(|(field, ..)| is_measured(field)).map(|(_, name, value)| (name, value)).collect()
}
