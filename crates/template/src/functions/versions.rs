//! Sprig's semantic versions, and its language of constraints on them.

use std::cmp::Ordering;

use semver::Version;

use super::{Call, Function, function};
use crate::error::{Fallible, invalid};
use crate::value::{RecordKind, Value};

pub(super) const SPRIG: &[Function] = &[
    function("semver", 1..=1, |c| {
        let version = version(c, 0)?;
        let fields = [
            ("Major", version.major.into()),
            ("Minor", version.minor.into()),
            ("Patch", version.patch.into()),
            ("Prerelease", version.pre.as_str().into()),
            ("Metadata", version.build.as_str().into()),
            ("Original", c.any(0).clone()),
        ];
        Ok(Value::record(RecordKind::Version(version), fields))
    }),
    function("semverCompare", 2..=2, |c| {
        let (constraints, version) = (c.text(0)?, version(c, 1)?);
        c.budget().work(constraints.len().saturating_mul(1 + version.pre.len() / 32))?;
        let met: Option<Vec<_>> = constraints.split("||").map(|all| meets_all(all, &version)).collect();
        Ok(met
            .ok_or_else(|| invalid("argument 1 is not a constraint such as \">= 1.2, < 2\""))?
            .contains(&true)
            .into())
    }),
];

pub(crate) const METHODS_OF_VERSION: &[Function] = &[
    function("String", 1..=1, |c| Ok(version(c, 0)?.to_string().into())),
    function("Compare", 2..=2, |c| Ok((order(c)? as i64).into())),
    function("LessThan", 2..=2, |c| Ok(order(c)?.is_lt().into())),
    function("GreaterThan", 2..=2, |c| Ok(order(c)?.is_gt().into())),
    function("Equal", 2..=2, |c| Ok(order(c)?.is_eq().into())),
];

fn order(call: &Call<'_>) -> Fallible<Ordering> {
    Ok(version(call, 0)?.cmp_precedence(&version(call, 1)?))
}

fn version(call: &Call<'_>, index: usize) -> Fallible<Version> {
    if let Value::Record(record) = call.any(index)
        && let RecordKind::Version(version) = &record.kind
    {
        return Ok(version.clone());
    }
    let parsed = parse(call.text(index)?).filter(|(_, given)| *given > 0);
    parsed.map(|(version, _)| version).ok_or_else(|| invalid("the text is not a semantic version"))
}

/// A version whose last numbers may be left out or be wildcards, and how many of them were given.
fn parse(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, labels) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let given = numbers.split('.').take(4).take_while(|number| !matches!(*number, "x" | "X" | "*"));
    let given: Vec<u64> = given.map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let number = |index| given.get(index).copied().unwrap_or(0u64);
    let version = format!("{}.{}.{}{labels}", number(0), number(1), number(2)).parse().ok()?;
    (given.len() <= 3).then_some((version, given.len()))
}

/// Whether a version meets constraints joined by commas or spaces. `None` if they are malformed.
fn meets_all(constraints: &str, version: &Version) -> Option<bool> {
    let mut words = constraints.split([',', ' ']).filter(|word| !word.is_empty()).peekable();
    words.peek()?;
    let (mut met, mut names_prerelease) = (true, false);
    while let Some(word) = words.next() {
        let (operator, bound) = word.split_at(word.find(|c| !"=!<>~^".contains(c)).unwrap_or(word.len()));
        let (bound, given) = parse(if bound.is_empty() { words.next()? } else { bound })?;
        names_prerelease |= !bound.pre.is_empty();
        met &= match words.next_if_eq(&"-") {
            Some(_) => {
                let (end, end_given) = parse(words.next()?)?;
                meets(">=", &bound, given, version)? && meets("<=", &end, end_given, version)?
            }
            None => meets(operator, &bound, given, version)?,
        };
    }
    Some(met && (version.pre.is_empty() || names_prerelease))
}

fn meets(operator: &str, bound: &Version, given: usize, version: &Version) -> Option<bool> {
    let numbers = |version: &Version| [version.major, version.minor, version.patch];
    let by_first = |count| numbers(version).iter().take(count).cmp(numbers(bound).iter().take(count));
    let order = if given == 3 { version.cmp_precedence(bound) } else { by_first(given) };
    let first_not_zero = numbers(bound).iter().position(|number| *number > 0).map_or(3, |index| index + 1);
    Some(match operator {
        "" | "=" => order.is_eq(),
        "!=" => order.is_ne(),
        ">" => order.is_gt(),
        "<" => order.is_lt(),
        ">=" | "=>" => order.is_ge(),
        "<=" | "=<" => order.is_le(),
        "~" | "~>" => order.is_ge() && by_first(given.min(2)).is_eq(),
        "^" => order.is_ge() && by_first(given.min(first_not_zero)).is_eq(),
        _ => return None,
    })
}
