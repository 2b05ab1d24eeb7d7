//! What can go wrong in a template, and where.

use crate::syntax::Position;
use crate::{Limit, Query};

/// A mistake at a place in a template.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {kind}")]
pub struct Error {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    pub kind: ErrorKind,
}

/// The cause of an [`Error`]. Messages name types and keys, never data, which may be secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ErrorKind {
    #[error("{0}")]
    Syntax(String),
    #[error("function {name:?} is not defined{}", hint(.suggestion))]
    UnknownFunction { name: String, suggestion: Option<String> },
    #[error("variable {name} is not defined{}", hint(.suggestion))]
    UnknownVariable { name: String, suggestion: Option<String> },
    #[error("template {name:?} is not defined{}", hint(.suggestion))]
    UnknownTemplate { name: String, suggestion: Option<String> },
    #[error("{owner} has no field or method {name:?}{}", hint(.suggestion))]
    UnknownField { owner: &'static str, name: String, suggestion: Option<String> },
    #[error("map has no entry for key {0:?}")]
    MissingKey(String),
    /// A value that the operation cannot take.
    #[error("{0}")]
    Invalid(String),
    #[error("error calling {function}: {cause}")]
    Call { function: String, cause: Box<ErrorKind> },
    #[error("function is disabled by the node's function_denylist")]
    Denied,
    #[error("Yurta does not offer this: {0}")]
    Unsupported(&'static str),
    #[error("cannot read {query}: {reason}")]
    Refused { query: Box<Query>, reason: String },
    #[error(transparent)]
    Limit(#[from] Limit),
}

pub(crate) fn hint(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default()
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    yurta_hcl::suggest(word, candidates).map(String::from)
}

pub(crate) type Fallible<T = crate::value::Value> = Result<T, ErrorKind>;

pub(crate) fn invalid(message: impl ToString) -> ErrorKind {
    ErrorKind::Invalid(message.to_string())
}

/// An error whose place is still an offset. Boxed, to keep the frames of recursive functions small.
#[derive(Debug)]
pub(crate) struct Located(Box<(Position, ErrorKind)>);

impl ErrorKind {
    pub(crate) fn at(self, position: Position) -> Located {
        Located(Box::new((position, self)))
    }
}

impl Located {
    pub(crate) fn into_kind(self) -> ErrorKind {
        self.0.1
    }

    pub(crate) fn offset(&self) -> usize {
        self.0.0.0
    }

    pub(crate) fn in_source(self, source: &str) -> Error {
        let (Position(offset), kind) = *self.0;
        let before = source.get(..offset).unwrap_or(source);
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Error { line: before.matches('\n').count() + 1, column, kind }
    }
}
