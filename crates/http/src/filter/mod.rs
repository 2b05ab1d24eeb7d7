//! The `filter` language, which picks the entries of a list by their JSON.

mod evaluate;
mod parse;
#[cfg(test)]
mod tests;
mod tokens;

use regex::Regex;
use serde_json::Value;

const MAX_BYTES: usize = 16 << 10;
const MAX_DEPTH: usize = 32;
const MAX_PATTERNS: usize = 32;
/// For one entry. Only nested `any` and `all` come near it.
const MAX_STEPS: usize = 50_000;

/// Why a filter cannot be read or applied.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum FilterError {
    #[error("expected {expected} at character {}", .at + 1)]
    Syntax { at: usize, expected: &'static str },
    #[error("{0}")]
    Pattern(String),
    #[error("it is past the limit of {0} {1}")]
    Limit(usize, &'static str),
    #[error("there is no field `{name}` in the selector `{selector}`{hint}")]
    UnknownField { selector: String, name: String, hint: String },
    #[error("`{selector}` is {found}, which cannot be {operation}")]
    Mismatch { selector: String, found: &'static str, operation: String },
}

/// A parsed expression.
#[derive(Debug)]
pub(crate) struct Filter {
    expression: Expression,
    /// The selectors that start at the entry, and not at a name bound by `any` or `all`.
    roots: Vec<Selector>,
}

impl Filter {
    pub(crate) fn parse(text: &str) -> Result<Self, FilterError> {
        if text.len() > MAX_BYTES {
            return Err(FilterError::Limit(MAX_BYTES, "bytes"));
        }
        parse::filter(tokens::split(text)?, text.chars().count())
    }

    /// Refuses selectors that no entry shaped like `sample` has, so that a typo fails even on an empty list.
    pub(crate) fn check(&self, sample: &Value) -> Result<(), FilterError> {
        self.roots.iter().try_for_each(|selector| evaluate::select(sample, "", selector, 0).map(drop))
    }

    /// Whether any selector starts with this field.
    pub(crate) fn reads(&self, field: &str) -> bool {
        self.roots.iter().any(|selector| selector.first().is_some_and(|first| first == field))
    }

    /// Whether every selector starts with one of these fields.
    pub(crate) fn reads_only(&self, fields: &[&str]) -> bool {
        self.roots
            .iter()
            .all(|selector| selector.first().is_some_and(|first| fields.contains(&first.as_str())))
    }

    pub(crate) fn accepts(&self, entry: &Value) -> Result<bool, FilterError> {
        evaluate::holds(&self.expression, entry)
    }
}

type Selector = Vec<String>;

#[derive(Debug)]
enum Expression {
    Or(Vec<Expression>),
    And(Vec<Expression>),
    Not(Box<Expression>),
    Test(Selector, Test),
    /// `any` or `all` of a list or map.
    Each {
        all: bool,
        collection: Selector,
        names: Names,
        body: Box<Expression>,
    },
}

/// What `any` and `all` bind.
#[derive(Debug)]
enum Names {
    /// A list's items or a map's keys.
    One(String),
    /// Indexes or keys, and then values.
    Two(String, String),
}

#[derive(Debug)]
enum Test {
    Equals(String),
    Contains(String),
    Matches(Regex),
    Empty,
    Nil,
}
