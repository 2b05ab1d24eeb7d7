//! Why allocations could not be placed, in plain words.

use std::collections::BTreeMap;

use yurta_model::AllocMetric;
use yurta_wording::placement::{reasons, unplaced};

use super::layout::{Table, printable};

/// Each group that could not be placed in full, with the reasons.
pub(crate) fn failures(groups: &BTreeMap<String, AllocMetric>) -> String {
    let describe = |(group, metric): (&String, &AllocMetric)| {
        let unplaced = unplaced(metric);
        let reasons: String =
            reasons(metric).iter().map(|reason| format!("\n  * {}", printable(reason))).collect();
        format!("Task Group {group:?} (failed to place {unplaced}):{reasons}")
    };
    groups.iter().map(describe).collect::<Vec<_>>().join("\n")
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
