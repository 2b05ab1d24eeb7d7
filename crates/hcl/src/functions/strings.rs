//! Functions on strings. A character is what a reader sees as one: a grapheme cluster.

use unicode_segmentation::UnicodeSegmentation;

use super::{Arguments, Blame, Function, MANY, Outcome, count};
use crate::go::regex::translate;
use crate::limits::VALUE_BYTES;

pub(super) const FUNCTIONS: &[Function] = &[
    ("chomp", 1..=1, |a| Ok(a.text(0)?.trim_end_matches(['\r', '\n']).into())),
    ("indent", 2..=2, indent),
    ("join", 2..=MANY, join),
    ("lower", 1..=1, |a| Ok(recase(&a.text(0)?, |c| c.to_lowercase().next().unwrap_or(c)).into())),
    ("regex_replace", 3..=3, regex_replace),
    ("replace", 3..=3, |a| replace(&a, &a.text(0)?, &a.text(1)?, &a.text(2)?)),
    ("split", 2..=2, split),
    ("strlen", 1..=1, |a| Ok(count(characters(&a, &a.text(0)?)?.len()))),
    ("strrev", 1..=1, strrev),
    ("substr", 3..=3, substr),
    ("title", 1..=1, title),
    ("trim", 2..=2, trim),
    ("trimprefix", 2..=2, |a| {
        a.text(0).and_then(|text| Ok(text.strip_prefix(&*a.text(1)?).unwrap_or(&text).into()))
    }),
    ("trimspace", 1..=1, |a| Ok(a.text(0)?.trim().into())),
    ("trimsuffix", 2..=2, |a| {
        a.text(0).and_then(|text| Ok(text.strip_suffix(&*a.text(1)?).unwrap_or(&text).into()))
    }),
    ("upper", 1..=1, |a| Ok(recase(&a.text(0)?, upper).into())),
];

pub(super) fn characters<'t>(arguments: &Arguments<'_>, text: &'t str) -> Outcome<Vec<&'t str>> {
    arguments.budget.work(text.len() / 2)?;
    Ok(text.graphemes(true).collect())
}

pub(super) fn strrev(arguments: Arguments<'_>) -> Outcome {
    Ok(characters(&arguments, &arguments.text(0)?)?.into_iter().rev().collect::<String>().into())
}

fn recase(text: &str, change: impl FnMut(char) -> char) -> String {
    text.chars().map(change).collect()
}

/// A letter whose capital is two letters, such as `ß`, stays as it is.
fn upper(c: char) -> char {
    let mut capital = c.to_uppercase();
    if capital.len() == 1 { capital.next().unwrap_or(c) } else { c }
}

fn title(arguments: Arguments<'_>) -> Outcome {
    let separates = |c: char| if c.is_ascii() { !c.is_alphanumeric() && c != '_' } else { c.is_whitespace() };
    let mut starts_word = true;
    let change = |c| if std::mem::replace(&mut starts_word, separates(c)) { upper(c) } else { c };
    Ok(recase(&arguments.text(0)?, change).into())
}

fn replace(arguments: &Arguments<'_>, text: &str, old: &str, new: &str) -> Outcome {
    let mut result = String::new();
    let mut end = 0;
    for (start, found) in text.match_indices(old) {
        arguments.budget.allocate(VALUE_BYTES + new.len())?;
        result.extend([&text[end..start], new]);
        end = start + found.len();
    }
    Ok((result + &text[end..]).into())
}

fn indent(arguments: Arguments<'_>) -> Outcome {
    let width = arguments.integer(0)?;
    arguments.budget.allocate(width)?;
    replace(&arguments, &arguments.text(1)?, "\n", &format!("\n{}", " ".repeat(width)))
}

fn join(arguments: Arguments<'_>) -> Outcome {
    let separator = arguments.text(0)?;
    let mut parts = Vec::new();
    for index in arguments.indices().skip(1) {
        parts.extend(arguments.texts(index)?);
    }
    arguments.budget.allocate(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.join(&separator).into())
}

fn split(arguments: Arguments<'_>) -> Outcome {
    let (separator, text) = (arguments.text(0)?, arguments.text(1)?);
    let parts = text.split(&*separator).filter(|part| !separator.is_empty() || !part.is_empty());
    parts.map(|part| Ok(arguments.budget.work(1).map(|()| part)?)).collect()
}

/// A negative offset counts from the end, and a negative length takes all the rest.
fn substr(arguments: Arguments<'_>) -> Outcome {
    let text = arguments.text(0)?;
    let all = characters(&arguments, &text)?;
    let (offset, length): (isize, isize) = (arguments.integer(1)?, arguments.integer(2)?);
    let start = usize::try_from(offset).unwrap_or_else(|_| all.len().saturating_add_signed(offset));
    Ok(all.into_iter().skip(start).take(length.try_into().unwrap_or(usize::MAX)).collect::<String>().into())
}

fn trim(arguments: Arguments<'_>) -> Outcome {
    let unwanted: std::collections::BTreeSet<char> = arguments.text(1)?.chars().collect();
    Ok(arguments.text(0)?.trim_matches(|c| unwanted.contains(&c)).into())
}

const REGEX_STEPS: usize = 300;
const MAX_REGEX_BYTES: usize = 1 << 20;

fn regex_replace(arguments: Arguments<'_>) -> Outcome {
    let (text, pattern, new) = (arguments.text(0)?, arguments.text(1)?, arguments.text(2)?);
    let budget = arguments.budget;
    budget.work(REGEX_STEPS + 20 * pattern.len())?;
    let (regex, size) = compile(&translate(&pattern))?;
    let search = |rest: usize| budget.work(8 + rest.saturating_mul(size) / (1 << 22));
    budget.work(size / 64 + text.len().saturating_mul(size) / (1 << 17))?;
    let (mut result, mut end) = (String::new(), 0);
    let groups_used = new.matches('$').count();
    for captures in regex.captures_iter(&text) {
        let found = captures.get_match();
        search((text.len() - end) / 8)?;
        budget.allocate(new.len().saturating_add(groups_used.saturating_mul(found.len())))?;
        result += &text[end..found.start()];
        captures.expand(&new, &mut result);
        end = found.end();
    }
    Ok((result + &text[end..]).into())
}

/// The regular expression, and a bound on its size, which the cost of a search grows with.
fn compile(pattern: &str) -> Outcome<(regex::Regex, usize)> {
    const USUAL_BYTES: usize = 16 << 10;
    let within = |size| {
        regex::RegexBuilder::new(pattern).size_limit(size).nest_limit(32).build().map(|regex| (regex, size))
    };
    let compiled = within(USUAL_BYTES).or_else(|_| within(MAX_REGEX_BYTES));
    compiled
        .map_err(|error| error.to_string().lines().last().unwrap_or_default().replace("error: ", ""))
        .blame(1)
}
