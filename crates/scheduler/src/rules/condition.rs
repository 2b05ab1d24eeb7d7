//! The comparison in a constraint or an affinity.

use std::borrow::Cow;
use std::cmp::Ordering;

use regex::Regex;
use yurta_job::Operator;
use yurta_model::Node;

use super::version::{Dialect, in_range};

/// One side of a comparison: a node's property if the whole text is `${...}`, and otherwise the text itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target<'a>(pub &'a str);

impl<'a> Target<'a> {
    /// As the job wrote it.
    pub(crate) fn text(self) -> &'a str {
        self.0
    }

    /// Its value on `node`, or `None` if the node lacks the property.
    pub(crate) fn on(self, node: &Node) -> Option<Cow<'a, str>> {
        match self.property() {
            Some(name) => node.property(name).map(Cow::Owned),
            None => Some(Cow::Borrowed(self.0)),
        }
    }

    fn property(self) -> Option<&'a str> {
        self.0.strip_prefix("${")?.strip_suffix('}')
    }
}

/// A comparison that is ready to be tried on many nodes.
pub(crate) struct Condition<'a> {
    left: Target<'a>,
    operator: Option<Operator>,
    right: Target<'a>,
    /// The pattern of a `regexp` whose right side is the same on every node.
    pattern: Option<Regex>,
}

impl<'a> Condition<'a> {
    pub(crate) fn new(left: &'a str, operator: Option<Operator>, right: &'a str) -> Self {
        let fixed = operator == Some(Operator::Regexp) && Target(right).property().is_none();
        let pattern = if fixed { Regex::new(right).ok() } else { None };
        Self { left: Target(left), operator, right: Target(right), pattern }
    }

    pub(crate) fn holds_on(&self, node: &Node) -> bool {
        match (self.operator, self.left.on(node), self.right.on(node)) {
            (Some(Operator::IsSet), left, _) => left.is_some(),
            (Some(Operator::IsNotSet), left, _) => left.is_none(),
            (Some(Operator::NotEqual), left, right) => left != right,
            (Some(operator), Some(left), Some(right)) => self.compare(&left, operator, &right),
            _ => false,
        }
    }

    fn compare(&self, left: &str, operator: Operator, right: &str) -> bool {
        let has = |wanted: &str| left.split(',').any(|item| item.trim() == wanted.trim());
        match operator {
            Operator::Equal => left == right,
            Operator::Less => order(left, right).is_lt(),
            Operator::LessOrEqual => order(left, right).is_le(),
            Operator::Greater => order(left, right).is_gt(),
            Operator::GreaterOrEqual => order(left, right).is_ge(),
            Operator::Regexp => match &self.pattern {
                Some(pattern) => pattern.is_match(left),
                None => Regex::new(right).is_ok_and(|pattern| pattern.is_match(left)),
            },
            Operator::Version => in_range(left, right, Dialect::Version),
            Operator::Semver => in_range(left, right, Dialect::Semver),
            Operator::SetContainsAll => right.split(',').all(has),
            Operator::SetContainsAny => right.split(',').any(has),
            // These do not compare two values.
            Operator::NotEqual
            | Operator::IsSet
            | Operator::IsNotSet
            | Operator::DistinctHosts
            | Operator::DistinctProperty => false,
        }
    }
}

/// By value if both are numbers, and otherwise as text. Integers come first, since floats round large ones.
fn order(left: &str, right: &str) -> Ordering {
    let integers = || Some(left.parse::<i128>().ok()?.cmp(&right.parse().ok()?));
    let floats = || left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?);
    integers().or_else(floats).unwrap_or_else(|| left.cmp(right))
}
