//! Why allocations could not be placed, in plain words.

use std::collections::BTreeMap;

use yurta_model::AllocMetric;

use super::layout::{Table, counted, printable};

/// Each group that could not be placed in full, with the reasons.
pub(crate) fn failures(groups: &BTreeMap<String, AllocMetric>) -> String {
    let describe = |(group, metric): (&String, &AllocMetric)| {
        let unplaced = counted(u64::from(metric.coalesced_failures) + 1, "allocation");
        let reasons: String =
            reasons(metric).iter().map(|reason| format!("\n  * {}", printable(reason))).collect();
        format!("Task Group {group:?} (failed to place {unplaced}):{reasons}")
    };
    groups.iter().map(describe).collect::<Vec<_>>().join("\n")
}

fn reasons(metric: &AllocMetric) -> Vec<String> {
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

/// How the best nodes scored for one placement.
pub(super) fn scores(metric: &AllocMetric) -> Option<String> {
    let rows = metric.score_meta_data.iter().map(|node| {
        let parts: Vec<_> = node.scores.iter().map(|(name, score)| format!("{name}={score:.3}")).collect();
        cells![node.node_id, format!("{:.3}", node.norm_score), parts.join(" ")]
    });
    Table::new("Node|Final Score|Scores", rows).if_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_says_how_many_nodes_it_cost() {
        let metric = AllocMetric {
            nodes_evaluated: 4,
            constraint_filtered: [("${meta.rack} = r1".into(), 2)].into(),
            dimension_exhausted: [("memory".into(), 1), ("network: port 80 is taken".into(), 1)].into(),
            coalesced_failures: 2,
            ..AllocMetric::default()
        };
        let expected = "\
Task Group \"web\" (failed to place 3 allocations):
  * 2 nodes ruled out by: ${meta.rack} = r1
  * Not enough free memory on 1 node
  * No room on 1 node: network: port 80 is taken";
        assert_eq!(failures(&[("web".into(), metric)].into()), expected);
    }

    #[test]
    fn an_empty_pool_is_named() {
        let reasons = reasons(&AllocMetric { node_pool: "gpu".into(), ..AllocMetric::default() });
        assert!(matches!(&reasons[..], [only] if only.contains("node pool \"gpu\"")), "{reasons:?}");
    }
}
