//! The `version` and `semver` operators.
//!
//! Attributes such as `22.04` and `5.15.0-91-generic` are not strict Semantic Versions, and both operators
//! read them, so the parsing is lenient and done here.

use std::cmp::Ordering;

/// How prereleases are matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// A prerelease is in a range only if the bound is a prerelease of the same version.
    Version,
    /// A prerelease is ordered like any other version. There is no `~>`.
    Semver,
}

/// Whether `version` meets every comma-separated condition in `range`. Anything unreadable matches nothing.
pub(super) fn in_range(version: &str, range: &str, dialect: Dialect) -> bool {
    Version::parse(version).is_some_and(|version| {
        range.split(',').all(|condition| meets(&version, condition.trim(), dialect).unwrap_or(false))
    })
}

fn meets(version: &Version<'_>, condition: &str, dialect: Dialect) -> Option<bool> {
    let (operator, bound) = condition.split_at(condition.find(|c| !"<>=!~".contains(c))?);
    let bound = Version::parse(bound)?;
    let order = version.compare(&bound);
    let comparable = dialect == Dialect::Semver
        || version.prerelease.is_empty()
        || (!bound.prerelease.is_empty() && version.compare_numbers(&bound).is_eq());
    Some(match operator {
        "" | "=" => order.is_eq(),
        "!=" => order.is_ne(),
        ">" => comparable && order.is_gt(),
        ">=" => comparable && order.is_ge(),
        "<" => comparable && order.is_lt(),
        "<=" => comparable && order.is_le(),
        "~>" if dialect == Dialect::Version => {
            let mut fixed = 0..bound.numbers.len().saturating_sub(1);
            comparable
                && order.is_ge()
                && version.prerelease.is_empty() == bound.prerelease.is_empty()
                && fixed.all(|position| version.number(position) == bound.number(position))
        }
        _ => return None,
    })
}

struct Version<'a> {
    numbers: Vec<u64>,
    prerelease: Vec<Identifier<'a>>,
}

/// Numbers come before words, as Semantic Versioning has it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Number(u64),
    Word(&'a str),
}

impl<'a> Version<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = text.split_once('+').map_or(text, |(version, _build)| version);
        let (numbers, rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        if !rest.chars().all(|c| c.is_ascii_alphanumeric() || "-.~".contains(c)) {
            return None;
        }
        let identifiers = rest.strip_prefix('-').unwrap_or(rest).split_terminator('.');
        Some(Self {
            numbers: numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?,
            prerelease: identifiers
                .map(|it| it.parse().map_or(Identifier::Word(it), Identifier::Number))
                .collect(),
        })
    }

    fn number(&self, position: usize) -> u64 {
        self.numbers.get(position).copied().unwrap_or(0)
    }

    fn compare_numbers(&self, other: &Self) -> Ordering {
        let positions = 0..self.numbers.len().max(other.numbers.len());
        positions.clone().map(|at| self.number(at)).cmp(positions.map(|at| other.number(at)))
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.compare_numbers(other)
            .then(self.prerelease.is_empty().cmp(&other.prerelease.is_empty()))
            .then_with(|| self.prerelease.cmp(&other.prerelease))
    }
}
