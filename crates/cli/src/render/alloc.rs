//! Allocations, their tasks and their files.

use std::cmp::Reverse;

use yurta_model::api::{AllocStub, FullAllocation};
use yurta_model::{AllocStats, AllocatedNetwork, Allocation, FileInfo, ResourceUsage, TaskState};

use super::layout::{Table, fields, page, section};
use super::view::{bytes, megabytes};
use super::{View, placement};

pub(crate) fn list(allocs: Vec<AllocStub>, view: &View) -> String {
    table(allocs, view).or("No allocations placed")
}

pub(super) fn table(mut allocs: Vec<AllocStub>, view: &View) -> Table {
    allocs.sort_by_key(|alloc| Reverse(alloc.create_index));
    let rows = allocs.iter().map(|alloc| {
        cells![
            view.id(alloc.id),
            view.id(alloc.eval_id),
            view.id(alloc.node_id),
            alloc.node_name,
            alloc.task_group,
            alloc.job_version,
            alloc.desired_status,
            alloc.client_status,
            view.age(alloc.create_time),
            view.age(alloc.modify_time),
        ]
    });
    Table::new("ID|Eval ID|Node ID|Node Name|Task Group|Version|Desired|Status|Created|Modified", rows)
        .only_if(view.verbose, "Eval ID|Node Name")
}

/// An allocation with a line for each task.
pub(crate) fn short(full: &FullAllocation, view: &View) -> String {
    let alloc = &full.alloc;
    let facts = fields(pairs![
        "ID" => alloc.id,
        "Name" => alloc.name,
        "Created" => view.age(alloc.create_time),
        "Modified" => view.age(alloc.modify_time),
    ]);
    let tasks = alloc.task_states.iter().map(|(name, state)| {
        let last = state.events.last().cloned().unwrap_or_default();
        cells![
            name,
            state.state,
            last.kind,
            view.time(last.time),
            lifecycle(full, name).unwrap_or("main".into())
        ]
    });
    page([Some(facts), section("Tasks", Table::new("Name|State|Last Event|Time|Lifecycle", tasks).if_any())])
}

/// An allocation in full. `usage` is absent if its node could not be asked.
pub(crate) fn status(
    full: &FullAllocation,
    usage: Option<&AllocStats>,
    services: Option<String>,
    with_stats: bool,
    view: &View,
) -> String {
    let alloc = &full.alloc;
    let mut parts =
        vec![Some(facts(full, view)), section("Allocation Addresses:", addresses(alloc)), services];
    for (name, state) in &alloc.task_states {
        let usage = usage.and_then(|usage| usage.tasks.get(name)).map(|task| &task.resource_usage);
        let hook = lifecycle(full, name).map(|hook| format!(" ({hook})")).unwrap_or_default();
        let title = format!("Task {name:?}{hook} is \"{}\"\nTask Resources:", state.state);
        parts.push(section(title, resources(alloc, name, usage)));
        parts.push(usage.filter(|_| with_stats).map(stats));
        parts.push(section("Waiting for the next start:", waiting_meta(state)));
        parts.push(Some(history(state, view)));
    }
    parts.push(section("Placement Metrics", placement::scores(&alloc.metrics).filter(|_| view.verbose)));
    page(parts)
}

/// The variables that the task's process still has with their old values.
fn waiting_meta(state: &TaskState) -> String {
    let waiting = state.yurta.iter().flat_map(|notes| &notes.waiting_meta);
    fields(
        waiting
            .map(|it| (&it.name, it.value.as_ref().map_or("<unset>".into(), |value| format!("{value:?}")))),
    )
}

fn lifecycle(full: &FullAllocation, task: &str) -> Option<String> {
    let lifecycle = full.job.spec.group(&full.alloc.task_group)?.task(task)?.lifecycle.as_ref()?;
    Some(format!("{}{}", lifecycle.hook, if lifecycle.sidecar { " sidecar" } else { "" }))
}

fn facts(full: &FullAllocation, view: &View) -> String {
    let alloc = &full.alloc;
    let mut facts = pairs![
        "ID" => alloc.id,
        "Eval ID" => view.id(alloc.eval_id),
        "Name" => alloc.name,
        "Node ID" => view.id(alloc.node_id),
        "Node Name" => alloc.node_name,
        "Job ID" => alloc.job_id,
        "Job Version" => full.job.version,
        "Client Status" => alloc.client_status,
        "Client Description" => alloc.client_description,
        "Desired Status" => alloc.desired_status,
        "Desired Description" => alloc.desired_description,
        "Created" => view.age(alloc.create_time),
        "Modified" => view.age(alloc.modify_time),
    ];
    if let Some(deployment) = alloc.deployment_id {
        let health = alloc.healthy().map_or("unset", |healthy| if healthy { "healthy" } else { "unhealthy" });
        facts.extend(pairs!["Deployment ID" => view.id(deployment), "Deployment Health" => health]);
    }
    let reschedules = alloc.reschedule_tracker.as_ref().map(|tracker| tracker.events.len().to_string());
    let occasional = [
        ("Canary", alloc.is_canary().then(|| "true".into())),
        ("Reschedule Attempts", reschedules),
        ("Replacement Alloc ID", alloc.next_allocation.map(|id| view.id(id))),
    ];
    facts.extend(occasional.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    if view.verbose {
        facts.extend(pairs![
            "Evaluated Nodes" => alloc.metrics.nodes_evaluated,
            "Filtered Nodes" => alloc.metrics.nodes_filtered,
            "Exhausted Nodes" => alloc.metrics.nodes_exhausted,
            "Allocation Time" => alloc.metrics.allocation_time,
            "Failures" => alloc.metrics.coalesced_failures,
        ]);
    }
    fields(facts)
}

pub(super) fn socket(ip: &str, port: u16) -> String {
    if ip.contains(':') { format!("[{ip}]:{port}") } else { format!("{ip}:{port}") }
}

fn addresses(alloc: &Allocation) -> Option<String> {
    let shared = &alloc.allocated_resources.shared;
    let rows = shared.ports.iter().map(|port| {
        let is_static = shared
            .networks
            .iter()
            .flat_map(|network| &network.reserved_ports)
            .any(|fixed| fixed.label == port.label);
        let mapped = if port.to > 0 { format!(" -> {}", port.to) } else { String::new() };
        cells![port.label, if is_static { "no" } else { "yes" }, socket(&port.host_ip, port.value) + &mapped]
    });
    Table::new("Label|Dynamic|Address", rows).if_any()
}

fn resources(alloc: &Allocation, task: &str, usage: Option<&ResourceUsage>) -> String {
    let given = alloc.allocated_resources.tasks.get(task).cloned().unwrap_or_default();
    let (mut cpu, mut memory) = (format!("{} MHz", given.cpu.cpu_shares), megabytes(given.memory.memory_mb));
    if let Some(usage) = usage {
        cpu = format!("{:.0}/{cpu}", usage.cpu_stats.total_ticks);
        memory = format!("{}/{memory}", bytes(memory_in_use(usage)));
    }
    if given.memory.memory_max_mb > 0 {
        memory += &format!(" (max {})", megabytes(given.memory.memory_max_mb));
    }
    let ports = |network: &AllocatedNetwork| -> Vec<String> {
        network.ports().map(|port| format!("{}: {}", port.label, socket(&network.ip, port.value))).collect()
    };
    let addresses = given.networks.iter().flat_map(ports).collect::<Vec<_>>().join(", ");
    let row = cells![cpu, memory, megabytes(alloc.allocated_resources.shared.disk_mb), addresses];
    Table::new("CPU|Memory|Disk|Addresses", [row]).only_if(!addresses.is_empty(), "Addresses").to_string()
}

/// Control groups of version 2 do not always measure the resident set.
pub(super) fn memory_in_use(usage: &ResourceUsage) -> u64 {
    if usage.memory_stats.rss > 0 { usage.memory_stats.rss } else { usage.memory_stats.usage }
}

fn stats(usage: &ResourceUsage) -> String {
    let (memory, cpu) = (&usage.memory_stats, &usage.cpu_stats);
    let percent = |value: f64| format!("{value:.2}%");
    let measured = |pairs: Vec<(String, String)>, names: &[String]| {
        fields(pairs.into_iter().filter(|(name, _)| names.contains(name)))
    };
    let of_memory = pairs![
        "RSS" => bytes(memory.rss),
        "Cache" => bytes(memory.cache),
        "Swap" => bytes(memory.swap),
        "Usage" => bytes(memory.usage),
        "Max Usage" => bytes(memory.max_usage),
    ];
    let of_cpu = pairs![
        "Percent" => percent(cpu.percent),
        "System Mode" => percent(cpu.system_mode),
        "User Mode" => percent(cpu.user_mode),
        "Throttled Periods" => cpu.throttled_periods,
        "Throttled Time" => cpu.throttled_time,
    ];
    page([
        section("Memory Stats", measured(of_memory, &memory.measured)),
        section("CPU Stats", measured(of_cpu, &cpu.measured)),
    ])
}

fn history(state: &TaskState, view: &View) -> String {
    let facts = fields(pairs![
        "Started At" => view.time(state.started_at),
        "Finished At" => view.time(state.finished_at),
        "Total Restarts" => state.restarts,
        "Last Restart" => view.time(state.last_restart),
    ]);
    let events = state.events.iter().rev().map(|event| {
        let message = if event.display_message.is_empty() { &event.message } else { &event.display_message };
        cells![view.time(event.time), event.kind, message]
    });
    page([
        section("Task Events:", facts),
        section("Recent Events:", Table::new("Time|Type|Description", events).if_any()),
    ])
}

/// A folder's entries, or with `content_type` one file's. `exact` gives sizes in bytes.
pub(crate) fn files(files: &[FileInfo], exact: bool, content_type: bool, view: &View) -> String {
    let rows = files.iter().map(|file| {
        let size = if exact { file.size.to_string() } else { bytes(file.size) };
        let name = format!("{}{}", file.name, if file.is_dir { "/" } else { "" });
        cells![file.file_mode, size, view.time(file.mod_time), file.content_type, name]
    });
    Table::new("Mode|Size|Modified Time|Content Type|Name", rows)
        .only_if(content_type, "Content Type")
        .to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use yurta_model::api::decode_value;

    use super::*;

    #[test]
    fn addresses_show_mappings_and_which_ports_are_static() {
        let shared = json!({
            "Networks": [{"ReservedPorts": [{"Label": "db"}]}],
            "Ports": [
                {"Label": "db", "Value": 5432, "HostIP": "::1"},
                {"Label": "http", "Value": 20001, "To": 80, "HostIP": "127.0.0.1"},
            ],
        });
        let alloc = decode_value(json!({"AllocatedResources": {"Shared": shared}})).unwrap();
        let expected =
            "Label  Dynamic  Address\ndb     no       [::1]:5432\nhttp   yes      127.0.0.1:20001 -> 80";
        assert_eq!(addresses(&alloc).unwrap(), expected);
    }

    #[test]
    fn only_what_was_measured_is_shown() {
        let usage = decode_value(json!({"MemoryStats": {"Usage": 2048, "Measured": ["Usage"]}})).unwrap();
        assert_eq!((stats(&usage).as_str(), memory_in_use(&usage)), ("Memory Stats\nUsage = 2.0 KiB", 2048));
    }
}
