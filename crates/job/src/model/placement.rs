//! Rules for choosing nodes.

use yurta_job_derive::Spec;

/// How a constraint or an affinity compares its two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `=`, `==` or `is`.
    Equal,
    /// `!=` or `not`.
    NotEqual,
    /// `<`.
    Less,
    /// `<=`.
    LessOrEqual,
    /// `>`.
    Greater,
    /// `>=`.
    GreaterOrEqual,
    /// No two allocations share a node.
    DistinctHosts,
    /// Few allocations share a value of the attribute.
    DistinctProperty,
    /// The attribute matches a regular expression.
    Regexp,
    /// The attribute is a version in a range. Prereleases match only ranges that name one.
    Version,
    /// The attribute is a version in a range, ordered by Semantic Versioning.
    Semver,
    /// `set_contains` or `set_contains_all`.
    SetContainsAll,
    /// The attribute's list has one of the items.
    SetContainsAny,
    /// The node has the attribute.
    IsSet,
    /// The node lacks the attribute.
    IsNotSet,
}

impl Operator {
    pub(crate) const SPELLINGS: [(&str, Self); 19] = [
        ("=", Self::Equal),
        ("==", Self::Equal),
        ("is", Self::Equal),
        ("!=", Self::NotEqual),
        ("not", Self::NotEqual),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("distinct_hosts", Self::DistinctHosts),
        ("distinct_property", Self::DistinctProperty),
        ("regexp", Self::Regexp),
        ("version", Self::Version),
        ("semver", Self::Semver),
        ("set_contains", Self::SetContainsAll),
        ("set_contains_all", Self::SetContainsAll),
        ("set_contains_any", Self::SetContainsAny),
        ("is_set", Self::IsSet),
        ("is_not_set", Self::IsNotSet),
    ];

    /// The operator that `operand` spells.
    pub(crate) fn from_operand(operand: &str) -> Option<Self> {
        Self::SPELLINGS.iter().find(|(spelling, _)| *spelling == operand).map(|(_, operator)| *operator)
    }
}

/// Something that a node must meet.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct Constraint {
    /// The left side, such as `${attr.kernel.name}`.
    #[spec(hcl = "attribute")]
    pub l_target: String,
    /// The right side.
    #[spec(hcl = "value")]
    pub r_target: String,
    /// The operator, as it was spelled.
    #[spec(hcl = "operator", default = "=", eager)]
    pub operand: String,
}

impl Constraint {
    /// A constraint from its three parts, in reading order.
    pub fn new(l_target: &str, operand: &str, r_target: &str) -> Self {
        Self { l_target: l_target.to_owned(), r_target: r_target.to_owned(), operand: operand.to_owned() }
    }

    /// The operator, which every valid constraint has.
    pub fn operator(&self) -> Option<Operator> {
        Operator::from_operand(&self.operand)
    }
}

impl std::fmt::Display for Constraint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.l_target, self.operand, self.r_target)
    }
}

/// Something that makes a node more or less welcome.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct Affinity {
    /// The left side, such as `${node.datacenter}`.
    #[spec(hcl = "attribute")]
    pub l_target: String,
    /// The right side.
    #[spec(hcl = "value")]
    pub r_target: String,
    /// The operator, as it was spelled.
    #[spec(hcl = "operator", default = "=", eager)]
    pub operand: String,
    /// From -100 to 100. Negative weights repel.
    #[spec(nullable, default = 50)]
    pub weight: i32,
}

impl Affinity {
    /// The operator, which every valid affinity has.
    pub fn operator(&self) -> Option<Operator> {
        Operator::from_operand(&self.operand)
    }
}

/// A wish to spread allocations over the values of an attribute.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct Spread {
    /// Such as `${node.datacenter}`.
    #[spec(key)]
    pub attribute: String,
    /// From 1 to 100.
    #[spec(nullable, default = 50)]
    pub weight: i32,
    /// The shares. Without any, the spread is even.
    #[spec(block = "target", unordered)]
    pub spread_target: Vec<SpreadTarget>,
}

/// The share of allocations that one value should have.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct SpreadTarget {
    /// The attribute's value.
    #[spec(label, key)]
    pub value: String,
    /// Its share.
    pub percent: u32,
}
