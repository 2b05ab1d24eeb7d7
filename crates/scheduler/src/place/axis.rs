//! Counts allocations by the value of a node attribute, for `spread` and `distinct_property`.

use std::collections::HashMap;

use yurta_job::{Job, Spread, TaskGroup};
use yurta_model::Node;

use super::ledger::{Ledger, Move};
use crate::rules::{Distinct, Rules, Scope, Target};

/// Stands for every value that a spread with targets does not name.
const OTHERS: &str = "*";

/// One attribute, and what its counts mean.
pub(super) struct Axis<'a> {
    rule: Rule<'a>,
    /// The position in `values` of each value. `None` is for nodes without the attribute.
    positions: HashMap<Option<String>, usize>,
    values: Vec<Value>,
}

enum Rule<'a> {
    Distinct(Distinct<'a>),
    /// `share` is its part of the weight of all spreads, and `count` the size of the group.
    Spread {
        spread: &'a Spread,
        share: f64,
        count: f64,
    },
}

struct Value {
    text: Option<String>,
    used: u32,
}

impl<'a> Axis<'a> {
    /// The axes of a group, with its live allocations counted.
    pub(super) fn all(
        job: &'a Job,
        group: &'a TaskGroup,
        rules: &Rules<'a>,
        ledger: &Ledger<'_>,
    ) -> Vec<Self> {
        let spreads = || job.spreads.iter().chain(&group.spreads);
        let total = spreads().map(|spread| f64::from(spread.weight)).sum::<f64>().max(1.0);
        let count = f64::from(group.count.max(1));
        let spreads =
            spreads().map(|spread| Rule::Spread { spread, share: f64::from(spread.weight) / total, count });
        let limits = rules.distinct.iter().filter(|distinct| !distinct.hosts).copied().map(Rule::Distinct);
        limits.chain(spreads).map(|rule| Self::new(rule, &group.name, ledger)).collect()
    }

    fn new(rule: Rule<'a>, group: &str, ledger: &Ledger<'_>) -> Self {
        let scope = if let Rule::Distinct(distinct) = rule { distinct.scope } else { Scope::Group };
        let mut axis = Self { rule, positions: HashMap::new(), values: Vec::new() };
        for (node, residents) in ledger.residents(scope, group) {
            if let Some(node) = ledger.state.nodes().get(&node) {
                let position = axis.locate(node);
                axis.values[position].used += residents;
            }
        }
        axis
    }

    /// The position of `node`'s value, which the other methods take.
    pub(super) fn locate(&mut self, node: &Node) -> usize {
        let text = match self.rule {
            Rule::Distinct(distinct) => distinct.attribute.on(node).map(Into::into),
            Rule::Spread { spread, .. } => Target(&spread.attribute).on(node).map(|value| {
                let targets = &spread.spread_target;
                let own = targets.is_empty() || targets.iter().any(|target| target.value == value);
                if own { value.into() } else { OTHERS.to_owned() }
            }),
        };
        *self.positions.entry(text).or_insert_with_key(|text| {
            self.values.push(Value { text: text.clone(), used: 0 });
            self.values.len() - 1
        })
    }

    pub(super) fn record(&mut self, position: usize, way: Move) {
        way.apply(&mut self.values[position].used);
    }

    pub(super) fn is_spread(&self) -> bool {
        matches!(self.rule, Rule::Spread { .. })
    }

    /// Whether a limit keeps more allocations from having this value.
    pub(super) fn is_full(&self, position: usize) -> bool {
        matches!(self.rule, Rule::Distinct(distinct) if self.values[position].used >= distinct.limit)
    }

    /// Says why, in Nomad's words, if it is full.
    pub(super) fn refusal(&self, position: usize) -> Option<String> {
        let (Rule::Distinct(distinct), true) = (&self.rule, self.is_full(position)) else { return None };
        let Value { text, used } = &self.values[position];
        let (attribute, value) = (distinct.attribute.text(), text.as_deref()?);
        Some(format!("distinct_property: {attribute}={value} used by {used} allocs"))
    }

    /// How welcome one more allocation with this value is. Going past an even share or a target costs a whole
    /// point, which is more than bin packing can offer.
    pub(super) fn score(&self, position: usize) -> f64 {
        let Rule::Spread { spread, share, count } = self.rule else { return 0.0 };
        let Value { text, used } = &self.values[position];
        let used = f64::from(*used);
        let score = match text {
            None => -2.0 * count - 2.0,
            Some(_) if spread.spread_target.is_empty() => 0.0 - used,
            Some(value) => match percent(spread, value) / 100.0 * count {
                wanted if used < wanted => (wanted - used) / wanted,
                0.0 => -2.0 - used / count,
                wanted => -1.0 - (used - wanted) / count,
            },
        };
        score * share
    }
}

/// The share that `value` should have. Values without a target have what the targets leave.
fn percent(spread: &Spread, value: &str) -> f64 {
    let targets = || spread.spread_target.iter();
    let rest = || (100.0 - targets().map(|target| f64::from(target.percent)).sum::<f64>()).max(0.0);
    targets().find(|target| target.value == value).map_or_else(rest, |target| f64::from(target.percent))
}
