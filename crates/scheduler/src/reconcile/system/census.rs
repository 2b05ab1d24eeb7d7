//! Counts a system job's allocations against its `distinct_*` constraints, which decide how many nodes it is for.

use std::collections::HashMap;

use yurta_model::Node;

use crate::rules::{Rules, Shared};

#[derive(Default)]
pub(super) struct Census<'a>(HashMap<Shared<'a>, u32>);

impl<'a> Census<'a> {
    pub(super) fn has_room(&self, group: &'a str, rules: &Rules<'a>, node: &Node) -> bool {
        shares(group, rules, node)
            .iter()
            .all(|(shared, limit)| self.0.get(shared).is_none_or(|used| used < limit))
    }

    /// Counts an allocation that comes to `node`, or with a `step` of -1 one that leaves it.
    pub(super) fn count(&mut self, group: &'a str, rules: &Rules<'a>, node: &Node, step: i32) {
        for shared in shares(group, rules, node).into_keys() {
            let used = self.0.entry(shared).or_default();
            *used = used.saturating_add_signed(step);
        }
    }
}

/// Each limited value that `node` has, with the lowest of its limits.
fn shares<'a>(group: &'a str, rules: &Rules<'a>, node: &Node) -> HashMap<Shared<'a>, u32> {
    let mut shares = HashMap::new();
    for distinct in &rules.distinct {
        let Some(shared) = distinct.shared(group, node) else { continue };
        let limit = distinct.limit;
        shares.entry(shared).and_modify(|lowest: &mut u32| *lowest = (*lowest).min(limit)).or_insert(limit);
    }
    shares
}
