//! Rules for constraints, affinities and spreads.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::At;
use crate::path::quoted;
use crate::{Affinity, Constraint, JobKind, Operator, Spread};

const NODE_FIELDS: [&str; 5] =
    ["${node.class}", "${node.datacenter}", "${node.pool}", "${node.unique.id}", "${node.unique.name}"];

pub(super) fn check(
    constraints: &[Constraint],
    affinities: &[Affinity],
    spreads: &[Spread],
    kind: JobKind,
    at: &At<'_>,
) {
    let ranks = kind != JobKind::System;
    at.each("Constraints", constraints).for_each(|(constraint, at)| check_constraint(constraint, &at));
    for (affinity, at) in at.each("Affinities", affinities) {
        at.require(ranks, "is not for system jobs");
        check_affinity(affinity, &at);
    }
    for (spread, at) in at.each("Spreads", spreads) {
        at.require(ranks, "is not for system jobs");
        check_spread(spread, &at);
    }
}

/// Allocations are told apart, so a task or a device cannot ask for it.
pub(super) fn refuse_distinct(constraints: &[Constraint], at: &At<'_>) {
    for (constraint, at) in at.each("Constraints", constraints) {
        let is_distinct =
            matches!(constraint.operator(), Some(Operator::DistinctHosts | Operator::DistinctProperty));
        at.require(
            !is_distinct,
            format_args!("uses `{}`, which belongs in a group or a job", constraint.operand),
        );
    }
}

fn check_constraint(constraint: &Constraint, at: &At<'_>) {
    let Some(operator) = constraint.operator() else {
        return at
            .field("Operand")
            .one_of(&constraint.operand, &Operator::SPELLINGS.map(|(spelling, _)| spelling));
    };
    if operator != Operator::DistinctHosts {
        at.field("LTarget").given(&constraint.l_target);
        check_attribute(&constraint.l_target, &at.field("LTarget"));
    }
    check_value(operator, &constraint.r_target, &at.field("RTarget"));
}

fn check_attribute(attribute: &str, at: &At<'_>) {
    let Some(name) = attribute.strip_prefix("${") else { return };
    if !name.ends_with('}') {
        at.error(format_args!("must be a single reference, but is {}", quoted(attribute)), None);
    } else if name.starts_with("node.") {
        at.one_of(attribute, &NODE_FIELDS);
    } else {
        let is_known = ["attr.", "meta.", "device."].iter().any(|prefix| name.starts_with(prefix));
        let message =
            format_args!("must refer to `attr`, `meta`, `node` or `device`, but is {}", quoted(attribute));
        at.require(is_known, message);
    }
}

fn check_value(operator: Operator, value: &str, at: &At<'_>) {
    match operator {
        Operator::DistinctHosts => {}
        Operator::DistinctProperty => {
            let is_count = value.is_empty() || value.parse::<u64>().is_ok_and(|count| count > 0);
            at.require(is_count, format_args!("must be a count of at least 1, but is {}", quoted(value)));
        }
        Operator::IsSet | Operator::IsNotSet => at.require(value.is_empty(), "is not used by this operator"),
        Operator::Regexp => check_regexp(value, at),
        Operator::Version | Operator::Semver => {
            let is_range = value.split(',').all(|bound| is_bound(bound.trim(), operator));
            at.require(
                is_range,
                format_args!("must be a range such as \">= 1.2, < 2\", but is {}", quoted(value)),
            );
        }
        _ => at.given(value),
    }
}

fn check_regexp(pattern: &str, at: &At<'_>) {
    // What a reference stands for is known only on a node.
    if pattern.contains("${") {
        return;
    }
    if let Err(error) = RegexBuilder::new(pattern).size_limit(1 << 20).build() {
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        at.error(format_args!("is not a regular expression: {reason} in {}", quoted(pattern)), None);
    }
}

fn is_bound(bound: &str, operator: Operator) -> bool {
    static BOUND: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"^(=|!=|[<>]=?|~>)? *v?[0-9]+(\.[0-9]+)*[-0-9A-Za-z~.]*(\+[-0-9A-Za-z~.]+)?$")
    });
    let is_pessimistic_semver = operator == Operator::Semver && bound.starts_with("~>");
    !is_pessimistic_semver && BOUND.as_ref().is_ok_and(|pattern| pattern.is_match(bound))
}

fn check_affinity(affinity: &Affinity, at: &At<'_>) {
    use Operator::{DistinctHosts, DistinctProperty, IsNotSet, IsSet};
    let ranks =
        |operator: &Operator| !matches!(operator, DistinctHosts | DistinctProperty | IsSet | IsNotSet);
    match affinity.operator().filter(ranks) {
        Some(operator) => check_value(operator, &affinity.r_target, &at.field("RTarget")),
        None => {
            let allowed = Operator::SPELLINGS.iter().filter(|(_, operator)| ranks(operator));
            at.field("Operand")
                .one_of(&affinity.operand, &allowed.map(|(spelling, _)| *spelling).collect::<Vec<_>>());
        }
    }
    at.field("LTarget").given(&affinity.l_target);
    let weight = affinity.weight;
    let message = format_args!("must be between -100 and 100 and not zero, but is {weight}");
    at.field("Weight").require(weight != 0 && (-100..=100).contains(&weight), message);
}

fn check_spread(spread: &Spread, at: &At<'_>) {
    at.field("Attribute").given(&spread.attribute);
    let weight = spread.weight;
    at.field("Weight")
        .require((1..=100).contains(&weight), format_args!("must be between 1 and 100, but is {weight}"));
    at.distinct("SpreadTarget", &spread.spread_target, "value", |target| &target.value);
    let total: u64 = spread.spread_target.iter().map(|target| u64::from(target.percent)).sum();
    at.require(total <= 100, format_args!("has targets that add up to {total}%, which is more than 100%"));
}
