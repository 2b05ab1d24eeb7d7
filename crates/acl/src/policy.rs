//! A policy's rules, and which of them applies to a name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::capability::{Capability, Grant};
use crate::{Area, Level, Namespace, NodePool, Operator, Variable, Volume};

/// The rules of one policy, or of several that have been merged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub(crate) namespaces: Rules<Namespace>,
    /// By the label of the namespace, and then by path.
    pub(crate) variables: BTreeMap<String, Rules<Variable>>,
    pub(crate) node_pools: Rules<NodePool>,
    pub(crate) volumes: Rules<Volume>,
    pub(crate) areas: BTreeMap<Area, Grant<Level>>,
    pub(crate) operator: Grant<Operator>,
}

impl Policy {
    pub(crate) fn merge(&mut self, other: &Self) {
        self.namespaces.merge(&other.namespaces);
        self.node_pools.merge(&other.node_pools);
        self.volumes.merge(&other.volumes);
        self.operator.merge(other.operator);
        for (namespace, paths) in &other.variables {
            self.variables.entry(namespace.clone()).or_default().merge(paths);
        }
        for (area, level) in &other.areas {
            self.areas.entry(*area).or_default().merge(*level);
        }
    }

    /// The one rule for a variable: of those that fit, the one whose two labels spell out the most.
    pub(crate) fn variable_rule(&self, namespace: &str, path: &str) -> Option<Grant<Variable>> {
        let in_namespace =
            self.variables.iter().filter_map(|(label, paths)| Some((fit(label, namespace)?, paths)));
        best(in_namespace.flat_map(|(outer, paths)| {
            paths.fitting(path).map(move |(inner, grant)| ((outer.0 && inner.0, outer.1 + inner.1), grant))
        }))
    }
}

/// Rules of one kind, by label. In a label, `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rules<C>(BTreeMap<String, Grant<C>>);

impl<C> Default for Rules<C> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<C: Capability> Rules<C> {
    pub(crate) fn add(&mut self, label: &str, grant: Grant<C>) {
        self.0.entry(label.to_owned()).or_default().merge(grant);
    }

    fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(label, grant)| self.add(label, *grant));
    }

    /// The one rule for `name`: its own, or else the one whose label spells out the most of it.
    pub(crate) fn rule(&self, name: &str) -> Grant<C> {
        best(self.fitting(name)).unwrap_or_default()
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = Grant<C>> {
        self.0.values().copied()
    }

    fn fitting(&self, name: &str) -> impl Iterator<Item = (Fit, Grant<C>)> {
        self.0.iter().filter_map(move |(label, grant)| Some((fit(label, name)?, *grant)))
    }
}

/// Whether a label is the name itself, and how many of the name's bytes it spells out. Greater is closer.
type Fit = (bool, usize);

fn fit(label: &str, name: &str) -> Option<Fit> {
    let exact = !label.contains('*');
    let fits = if exact {
        label == name
    } else {
        wildmatch::WildMatchPattern::<'*', '\0'>::new(label).matches(name)
    };
    fits.then(|| (exact, label.bytes().filter(|byte| *byte != b'*').count()))
}

/// Of rules that fit equally well, a denial wins, and otherwise the first in the order of their labels.
fn best<C: Capability>(candidates: impl Iterator<Item = (Fit, Grant<C>)>) -> Option<Grant<C>> {
    candidates.min_by_key(|(fit, grant)| Reverse((*fit, grant.is_denial()))).map(|(_, grant)| grant)
}
