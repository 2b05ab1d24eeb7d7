//! The tree of a parsed template.
//!
//! Comments and trimmed space are gone from it, and positions compare equal, so that two trees are equal
//! exactly when their sources differ only in what cannot reach the output.

mod blocks;
mod pipeline;
mod scanner;

use std::collections::BTreeMap;

pub(crate) use blocks::parse;
pub(crate) use pipeline::stages;

use crate::functions::Function;

/// Which functions a template knows.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Dialect {
    /// Sprig's have a prefix.
    Task,
    /// Sprig's go by their own names, before any others.
    CommandLine,
    /// The same, and a pack's own come first. Its files share one range of positions, where this one starts at `offset`.
    Pack { offset: usize },
}

/// A byte offset in the source.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Position(pub(crate) usize);

impl PartialEq for Position {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Tree {
    pub(crate) root: Vec<Node>,
    pub(crate) defined: BTreeMap<String, Vec<Node>>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Node {
    Text(Position, String),
    Action(Pipeline),
    /// `if` or `with`, their `else if` and `else with` arms, and what follows a plain `else`.
    Choice(Vec<Arm>, Vec<Node>),
    Range(Arm, Vec<Node>),
    Template(Position, String, Option<Pipeline>),
    Break,
    Continue,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Arm {
    pub(crate) pipeline: Pipeline,
    pub(crate) sets_dot: bool,
    pub(crate) body: Vec<Node>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Pipeline {
    pub(crate) position: Position,
    pub(crate) variables: Vec<String>,
    /// `:=`, and not `=`.
    pub(crate) declares: bool,
    pub(crate) commands: Vec<Command>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Command {
    pub(crate) head: Operand,
    pub(crate) arguments: Vec<Operand>,
}

/// A term, and the fields or methods that follow it.
#[derive(Debug, PartialEq)]
pub(crate) struct Operand {
    pub(crate) position: Position,
    pub(crate) term: Term,
    pub(crate) fields: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Term {
    Dot,
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Variable(String),
    Function(Callee),
    Group(Box<Pipeline>),
}

/// A function, and the name that it was called by.
#[derive(Debug)]
pub(crate) struct Callee {
    pub(crate) name: String,
    pub(crate) function: &'static Function,
}

impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
