//! Keeps the account of why nodes were passed over.

use std::collections::BTreeMap;

use yurta_model::{AllocMetric, Node};

/// Notes a node that takes work and is in the job's pool and datacenters.
pub(super) fn considered(metric: &mut AllocMetric, node: &Node) {
    metric.nodes_evaluated += 1;
    metric.nodes_in_pool += 1;
    tally(&mut metric.nodes_available, &node.datacenter);
}

/// Notes a node that a rule excludes.
pub(super) fn filtered(metric: &mut AllocMetric, node: &Node, rule: &str) {
    metric.nodes_filtered += 1;
    tally(&mut metric.class_filtered, &node.node_class);
    tally(&mut metric.constraint_filtered, rule);
}

/// Notes a node that has too little of something.
pub(super) fn exhausted(metric: &mut AllocMetric, node: &Node, dimension: &str) {
    metric.nodes_exhausted += 1;
    tally(&mut metric.class_exhausted, &node.node_class);
    tally(&mut metric.dimension_exhausted, dimension);
}

fn tally(counts: &mut BTreeMap<String, u32>, key: &str) {
    if let Some(count) = counts.get_mut(key) {
        *count += 1;
    } else if !key.is_empty() {
        counts.insert(key.to_owned(), 1);
    }
}
