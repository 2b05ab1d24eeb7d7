//! Why allocations could not be placed.

use yurta_model::AllocMetric;

use crate::counted;

/// How many allocations the account is about.
pub fn unplaced(metric: &AllocMetric) -> String {
    counted(u64::from(metric.coalesced_failures) + 1, "allocation")
}

/// One sentence for each thing that stood in the way. There is at least one.
pub fn reasons(metric: &AllocMetric) -> Vec<String> {
    let mut reasons = Vec::new();
    if metric.nodes_evaluated == 0 {
        reasons.push(no_candidates(metric));
    }
    let empty = metric.nodes_available.iter().filter(|(_, count)| **count == 0);
    reasons.extend(empty.map(|(name, _)| format!("Datacenter {name:?} has no node that takes work")));
    let excluded =
        |(rule, count): (&String, &u32)| format!("{} ruled out by: {rule}", counted(*count, "node"));
    reasons.extend(metric.constraint_filtered.iter().map(excluded));
    if let Some(count) = metric.constraint_filtered.get("${attr.consul.version} semver >= 1.8.0") {
        reasons.push(format!(
            "No Consul agent of version 1.8 or later was found on {}: start one, or set provider = \"nomad\" in each service",
            counted(*count, "node")
        ));
    }
    reasons.extend(metric.dimension_exhausted.iter().map(|(resource, count)| {
        let nodes = counted(*count, "node");
        match resource.as_str() {
            "cpu" | "cores" | "memory" | "disk" => format!("Not enough free {resource} on {nodes}"),
            _ => format!("No room on {nodes}: {resource}"),
        }
    }));
    for (classes, fate) in [(&metric.class_filtered, "ruled out"), (&metric.class_exhausted, "full")] {
        reasons.extend(
            classes
                .iter()
                .map(|(class, count)| format!("Class {class:?}: {} {fate}", counted(*count, "node"))),
        );
    }
    if reasons.is_empty() {
        let (seen, filtered, full) = (metric.nodes_evaluated, metric.nodes_filtered, metric.nodes_exhausted);
        reasons.push(format!("Of {}, {filtered} did not suit and {full} had no room", counted(seen, "node")));
    }
    reasons
}

fn no_candidates(metric: &AllocMetric) -> String {
    let pool = match metric.node_pool.as_str() {
        "" => "the job's node pool".to_owned(),
        name => format!("node pool {name:?}"),
    };
    format!("No node is ready, eligible, and in both {pool} and one of the job's datacenters")
}
