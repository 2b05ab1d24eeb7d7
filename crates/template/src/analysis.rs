//! What a template could read, told without running it.

use std::collections::BTreeSet;

use crate::System;
use crate::functions::{Reads, expand_variables};
use crate::syntax::{Command, Node, Operand, Pipeline, Term, Tree};

/// The environment variables that a template names.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EnvUse {
    /// The names that it spells out.
    pub names: BTreeSet<String>,
    /// Whether it also computes a name, which could be any.
    pub computed: bool,
}

impl EnvUse {
    /// False only if no run of the template reads this variable.
    pub fn may_read(&self, name: &str) -> bool {
        self.computed || self.names.contains(name)
    }
}

pub(crate) fn env_use(tree: &Tree) -> EnvUse {
    let mut found = EnvUse::default();
    each_call(tree, &mut |reads, first| match (reads, first) {
        (Reads::Env, Some(name)) => found.names.extend([name.into()]),
        (Reads::EnvInText, Some(text)) => {
            expand_variables(text).for_each(|(_, name)| found.names.extend(name.map(String::from)));
        }
        (Reads::Env | Reads::EnvInText, None) => found.computed = true,
        _ => {}
    });
    found
}

pub(crate) fn systems(tree: &Tree) -> BTreeSet<System> {
    let mut found = BTreeSet::new();
    each_call(tree, &mut |reads, _| {
        if let Reads::System(system) = reads {
            found.insert(system);
        }
    });
    found
}

pub(crate) fn verbatim(tree: &Tree) -> Vec<&str> {
    let mut pending: Vec<&Node> = tree.defined.values().chain([&tree.root]).flatten().collect();
    let mut found = Vec::new();
    while let Some(node) = pending.pop() {
        match node {
            Node::Text(_, text) => found.push(text.as_str()),
            Node::Choice(arms, otherwise) => {
                pending.extend(arms.iter().flat_map(|arm| &arm.body).chain(otherwise));
            }
            Node::Range(arm, otherwise) => pending.extend(arm.body.iter().chain(otherwise)),
            Node::Action(_) | Node::Template(..) | Node::Break | Node::Continue => {}
        }
    }
    found
}

/// Is told what a called function reads, and its first argument if that is a literal string.
type Visitor<'a> = dyn FnMut(Reads, Option<&str>) + 'a;

fn each_call(tree: &Tree, visit: &mut Visitor<'_>) {
    tree.defined.values().chain([&tree.root]).for_each(|body| in_nodes(body, visit));
}

fn in_nodes(nodes: &[Node], visit: &mut Visitor<'_>) {
    for node in nodes {
        let (arms, otherwise) = match node {
            Node::Choice(arms, otherwise) => (arms.as_slice(), otherwise),
            Node::Range(arm, otherwise) => (std::slice::from_ref(arm), otherwise),
            Node::Action(pipeline) | Node::Template(_, _, Some(pipeline)) => {
                in_pipeline(pipeline, visit);
                continue;
            }
            Node::Text(..) | Node::Template(_, _, None) | Node::Break | Node::Continue => continue,
        };
        for arm in arms {
            in_pipeline(&arm.pipeline, visit);
            in_nodes(&arm.body, visit);
        }
        in_nodes(otherwise, visit);
    }
}

fn in_pipeline(pipeline: &Pipeline, visit: &mut Visitor<'_>) {
    let mut piped = None;
    for Command { head, arguments } in &pipeline.commands {
        in_operand(head, arguments.first().map_or(piped, literal), visit);
        arguments.iter().for_each(|argument| in_operand(argument, None, visit));
        piped = literal(head);
    }
}

fn in_operand(operand: &Operand, first: Option<&str>, visit: &mut Visitor<'_>) {
    match &operand.term {
        Term::Function(callee) => visit(callee.function.reads, first),
        Term::Group(pipeline) => in_pipeline(pipeline, visit),
        _ => {}
    }
}

fn literal(operand: &Operand) -> Option<&str> {
    if let Term::Text(text) = &operand.term { Some(text) } else { None }
}
