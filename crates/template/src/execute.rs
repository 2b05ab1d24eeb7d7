//! Walks a template's tree and writes its output.

use std::cell::RefCell;

use crate::budget::fits;
use crate::error::{Fallible, Located, invalid, suggest};
use crate::go::print;
use crate::runtime::Runtime;
use crate::syntax::{Arm, Callee, Command, Node, Operand, Pipeline, Position, Term};
use crate::value::Value;
use crate::{ErrorKind, members};

type Run<T = Value> = Result<T, Located>;

trait Locate<T> {
    fn at(self, position: Position) -> Run<T>;
}

impl<T, E: Into<ErrorKind>> Locate<T> for Result<T, E> {
    fn at(self, position: Position) -> Run<T> {
        self.map_err(|error| error.into().at(position))
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// One call of one template.
struct Frame<'a, 'o> {
    runtime: &'a Runtime<'a>,
    /// Names lack their `$`, so the first one is empty.
    variables: Vec<(&'a str, Value)>,
    output: &'o mut String,
    marks: Option<&'o RefCell<Vec<Mark>>>,
}

/// Where a piece of the output came from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mark {
    /// Where it starts in the output.
    pub(crate) start: usize,
    pub(crate) position: Position,
    /// Whether it is a copy of the source, and not the result of an action.
    pub(crate) is_text: bool,
}

pub(crate) fn to_text<'a>(runtime: &'a Runtime<'a>, body: &'a [Node], dot: Value) -> Run<String> {
    let mut output = String::new();
    Frame { runtime, variables: vec![("", dot.clone())], output: &mut output, marks: None }
        .nodes(body, &dot)?;
    Ok(output)
}

/// The output of a pack's template, in which nil prints as nothing, and where each piece of it came from.
pub(crate) fn to_marked_text<'a>(
    runtime: &'a Runtime<'a>,
    body: &'a [Node],
    dot: Value,
) -> Run<(String, Vec<Mark>)> {
    let (mut output, marks) = (String::new(), RefCell::default());
    let variables = vec![("", dot.clone())];
    Frame { runtime, variables, output: &mut output, marks: Some(&marks) }.nodes(body, &dot)?;
    Ok((output, marks.take()))
}

/// The body of a template that `define` or `block` made.
pub(crate) fn defined<'a>(runtime: &Runtime<'a>, name: &str) -> Fallible<&'a [Node]> {
    let defined = &runtime.tree.defined;
    runtime.budget.work(name.len() / 32)?;
    defined.get(name).map(Vec::as_slice).ok_or_else(|| ErrorKind::UnknownTemplate {
        name: name.into(),
        suggestion: suggest(name, defined.keys().map(String::as_str)),
    })
}

/// The keys and elements that `range` visits.
fn elements(runtime: &Runtime<'_>, value: Value) -> Fallible<Box<dyn Iterator<Item = (Value, Value)>>> {
    Ok(match value {
        Value::Nil => Box::new(std::iter::empty()),
        Value::Int(count) => Box::new((0..count).map(|index| (index.into(), index.into()))),
        Value::List(list) => {
            Box::new((0..).map_while(move |i: usize| Some((i.into(), list.get(i)?.clone()))))
        }
        Value::Map(map) => {
            runtime.budget.allocate(map.entries().len() * crate::budget::ELEMENT)?;
            Box::new(map.entries().clone().into_iter().map(|(key, value)| (key.into(), value)))
        }
        other => return Err(invalid(format!("range cannot iterate over {}", other.type_name()))),
    })
}

impl<'a> Frame<'a, '_> {
    fn nodes(&mut self, nodes: &'a [Node], dot: &Value) -> Run<Flow> {
        for node in nodes {
            let scope = self.variables.len();
            self.mark(node);
            let flow = match node {
                Node::Text(position, text) => self.write(text).at(*position).map(|()| Flow::Next),
                Node::Action(pipeline) => self.action(pipeline, dot).map(|()| Flow::Next),
                Node::Choice(arms, otherwise) => self.choice(arms, otherwise, dot),
                Node::Range(arm, otherwise) => self.range(arm, otherwise, dot),
                Node::Template(position, name, pipeline) => {
                    self.template(*position, name, pipeline.as_ref(), dot)
                }
                Node::Break => Ok(Flow::Break),
                Node::Continue => Ok(Flow::Continue),
            }?;
            if matches!(node, Node::Choice(..) | Node::Range(..)) {
                self.variables.truncate(scope);
            }
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn mark(&self, node: &Node) {
        let (marks, position, is_text) = match (self.marks, node) {
            (Some(marks), Node::Text(position, _)) => (marks, *position, true),
            (Some(marks), Node::Action(pipeline)) => (marks, pipeline.position, false),
            _ => return,
        };
        let (mut marks, start) = (marks.borrow_mut(), self.output.len());
        marks.pop_if(|last| last.start == start);
        marks.push(Mark { start, position, is_text });
    }

    fn block(&mut self, position: Position, nodes: &'a [Node], dot: &Value) -> Run<Flow> {
        let _level = self.runtime.budget.descend().at(position)?;
        self.runtime.budget.work(1).at(position)?;
        self.nodes(nodes, dot)
    }

    fn write(&mut self, text: &str) -> Fallible<()> {
        fits(1, self.output.len() + text.len())?;
        self.runtime.budget.allocate(text.len())?;
        self.output.push_str(text);
        Ok(())
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Run<()> {
        match self.pipeline(pipeline, dot)? {
            _ if !pipeline.variables.is_empty() => Ok(()),
            Value::Nil if self.runtime.host.is_some() => Ok(()),
            Value::Nil => self.write("<no value>").at(pipeline.position),
            value => {
                self.runtime.budget.inspect(&value).at(pipeline.position)?;
                self.write(&print::plain(&value)).at(pipeline.position)
            }
        }
    }

    fn choice(&mut self, arms: &'a [Arm], otherwise: &'a [Node], dot: &Value) -> Run<Flow> {
        let mut position = Position(0);
        for arm in arms {
            position = arm.pipeline.position;
            let value = self.pipeline(&arm.pipeline, dot)?;
            if value.is_true() {
                return self.block(position, &arm.body, if arm.sets_dot { &value } else { dot });
            }
        }
        self.block(position, otherwise, dot)
    }

    fn range(&mut self, arm: &'a Arm, otherwise: &'a [Node], dot: &Value) -> Run<Flow> {
        let Pipeline { position, variables, .. } = &arm.pipeline;
        let value = self.pipeline(&arm.pipeline, dot)?;
        let mut elements = elements(self.runtime, value).at(*position)?.peekable();
        if elements.peek().is_none() {
            return self.block(*position, otherwise, dot);
        }
        let scope = self.variables.len();
        for (key, element) in elements {
            for (name, value) in variables.iter().rev().zip([element.clone(), key]) {
                *self.variable(name).at(*position)? = value;
            }
            if self.block(*position, &arm.body, &element)? == Flow::Break {
                break;
            }
            self.variables.truncate(scope);
        }
        Ok(Flow::Next)
    }

    fn template(
        &mut self,
        position: Position,
        name: &str,
        data: Option<&'a Pipeline>,
        dot: &Value,
    ) -> Run<Flow> {
        let body = defined(self.runtime, name).at(position)?;
        let dot = data.map_or(Ok(Value::Nil), |pipeline| self.pipeline(pipeline, dot))?;
        let variables = vec![("", dot.clone())];
        Frame { runtime: self.runtime, variables, output: self.output, marks: self.marks }
            .block(position, body, &dot)
    }

    fn variable(&mut self, name: &str) -> Fallible<&mut Value> {
        self.runtime.budget.work(self.variables.len() * (name.len() + 32) / 512)?;
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found
            .map(|(_, value)| value)
            .ok_or_else(|| ErrorKind::UnknownVariable { name: format!("${name}"), suggestion: None })
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Run {
        let _level = self.runtime.budget.descend().at(pipeline.position)?;
        let mut piped = None;
        for Command { head, arguments } in &pipeline.commands {
            piped = Some(self.operand(head, arguments, piped, dot)?);
        }
        let value = piped.unwrap_or_default();
        self.assign(pipeline, &value).at(pipeline.position).map(|()| value)
    }

    fn assign(&mut self, pipeline: &'a Pipeline, value: &Value) -> Fallible<()> {
        for name in &pipeline.variables {
            if pipeline.declares {
                self.variables.push((name, value.clone()));
            } else {
                *self.variable(name)? = value.clone();
            }
        }
        Ok(())
    }

    /// Evaluates an operand. The arguments go to its last field, or else to its function.
    fn operand(
        &mut self,
        operand: &'a Operand,
        arguments: &'a [Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Run {
        let Operand { position, term, fields } = operand;
        self.runtime.budget.work(1).at(*position)?;
        if let (Term::Function(callee), true) = (term, fields.is_empty()) {
            return self.call(*position, callee, arguments, piped, dot);
        }
        let value = match term {
            Term::Function(callee) => self.call(*position, callee, &[], None, dot),
            Term::Group(pipeline) => self.pipeline(pipeline, dot),
            simple => self.simple(simple, dot).at(*position),
        }?;
        let arguments = self.arguments(arguments, piped, dot)?;
        members::follow(self.runtime, value, fields, &arguments).at(*position)
    }

    fn simple(&mut self, term: &Term, dot: &Value) -> Fallible {
        Ok(match term {
            Term::Dot => dot.clone(),
            Term::Bool(value) => Value::Bool(*value),
            Term::Int(value) => Value::Int(*value),
            Term::Float(value) => Value::Float(*value),
            Term::Text(text) => self.runtime.budget.allocate(text.len()).map(|()| text.as_str().into())?,
            Term::Variable(name) => self.variable(name)?.clone(),
            Term::Nil | Term::Function(_) | Term::Group(_) => Value::Nil,
        })
    }

    fn arguments(&mut self, operands: &'a [Operand], piped: Option<Value>, dot: &Value) -> Run<Vec<Value>> {
        let mut values = Vec::new();
        for operand in operands {
            values.push(self.operand(operand, &[], None, dot)?);
        }
        values.extend(piped);
        Ok(values)
    }

    fn call(
        &mut self,
        at: Position,
        callee: &Callee,
        operands: &'a [Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Run {
        let mut arguments = Vec::new();
        for operand in operands {
            let value = self.operand(operand, &[], None, dot)?;
            // `and` and `or` leave the rest unevaluated, so that one argument can guard the next.
            if callee.name == if value.is_true() { "or" } else { "and" } {
                return Ok(value);
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        callee.function.call(&callee.name, self.runtime, &arguments).at(at)
    }
}
