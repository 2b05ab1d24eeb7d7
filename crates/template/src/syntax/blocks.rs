//! Parses text, actions and the blocks that `end` closes.

use std::collections::BTreeMap;

use super::scanner::{Scanner, syntax};
use super::{Arm, Dialect, Node, Position, Tree};
use crate::budget::{MAX_NESTING, MAX_SOURCE};
use crate::error::Located;
use crate::{Delimiters, ErrorKind, Limit};

pub(super) struct Parser<'a> {
    pub(super) scanner: Scanner<'a>,
    /// The variables in scope, other than `$`, innermost last.
    pub(super) variables: Vec<&'a str>,
    pub(super) dialect: Dialect,
    defined: BTreeMap<String, Vec<Node>>,
    depth: usize,
    in_range: bool,
}

/// What ended a list of nodes. After `Else`, its action is still open.
enum Stop {
    Eof,
    End(Position),
    Else(Position),
}

pub(crate) fn parse(source: &str, delimiters: &Delimiters<'_>, dialect: Dialect) -> Result<Tree, Located> {
    let offset = if let Dialect::Pack { offset } = dialect { offset } else { 0 };
    if source.len() > MAX_SOURCE {
        return Err(ErrorKind::from(Limit::Source).at(Position(offset)));
    }
    let scanner = Scanner::new(source, *delimiters).starting_at(offset);
    let mut parser = Parser {
        scanner,
        variables: Vec::new(),
        dialect,
        defined: BTreeMap::new(),
        depth: 0,
        in_range: false,
    };
    match parser.nodes()? {
        (root, Stop::Eof) => Ok(Tree { root, defined: parser.defined }),
        (_, Stop::End(position)) => Err(syntax(position, "this `end` closes nothing")),
        (_, Stop::Else(position)) => Err(stray_else(position)),
    }
}

fn stray_else(position: Position) -> Located {
    syntax(position, "this `else` has no `if`, `with` or `range` to belong to")
}

fn expect_end(stop: Stop, opened: Position, keyword: &str) -> Result<(), Located> {
    match stop {
        Stop::End(_) => Ok(()),
        Stop::Else(position) => Err(stray_else(position)),
        Stop::Eof => Err(syntax(opened, format!("this `{keyword}` has no `end`"))),
    }
}

fn is_blank(nodes: &[Node]) -> bool {
    nodes.iter().all(|node| matches!(node, Node::Text(_, text) if text.trim().is_empty()))
}

impl Parser<'_> {
    pub(super) fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Located>,
    ) -> Result<T, Located> {
        if self.depth >= MAX_NESTING {
            return Err(ErrorKind::from(Limit::Nesting).at(self.scanner.position()));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Stop), Located> {
        let mut nodes = Vec::new();
        while self.text(&mut nodes) {
            if self.scanner.comment()? {
                continue;
            }
            self.scanner.space();
            let position = self.scanner.position();
            if self.scanner.keyword("end") {
                return self.scanner.close().map(|()| (nodes, Stop::End(position)));
            } else if self.scanner.keyword("else") {
                return Ok((nodes, Stop::Else(position)));
            } else if self.scanner.keyword("define") {
                self.define(position)?;
            } else {
                nodes.push(self.action(position)?);
            }
        }
        Ok((nodes, Stop::Eof))
    }

    /// Adds the text before the next action, joined to any before a comment. Says whether an action follows.
    fn text(&mut self, nodes: &mut Vec<Node>) -> bool {
        let position = self.scanner.position();
        let (text, more) = self.scanner.text();
        // A pack's output is traced back to its source, so each text must stay where it was written.
        let joins = !matches!(self.dialect, Dialect::Pack { .. });
        match nodes.last_mut() {
            Some(Node::Text(_, before)) if joins => before.push_str(text),
            _ if text.is_empty() => {}
            _ => nodes.push(Node::Text(position, text.into())),
        }
        more
    }

    fn action(&mut self, position: Position) -> Result<Node, Located> {
        let keywords = ["if", "with", "range", "template", "block", "break", "continue"];
        match keywords.into_iter().find(|keyword| self.scanner.keyword(keyword)) {
            Some(keyword @ ("if" | "with")) => self.choice(position, keyword),
            Some("range") => self.range(position),
            Some(keyword @ ("template" | "block")) => self.template(position, keyword == "block"),
            Some(keyword) if !self.in_range => {
                Err(syntax(position, format!("`{keyword}` is outside a `range`")))
            }
            Some(keyword) => {
                self.scanner.close().map(|()| if keyword == "break" { Node::Break } else { Node::Continue })
            }
            None => {
                self.pipeline(1).and_then(|pipeline| self.scanner.close().map(|()| Node::Action(pipeline)))
            }
        }
    }

    fn arm(&mut self, keyword: &str) -> Result<(Arm, Stop), Located> {
        let pipeline = self.pipeline(if keyword == "range" { 2 } else { 1 })?;
        self.scanner.close()?;
        let (body, stop) = self.nested(Self::nodes)?;
        Ok((Arm { pipeline, sets_dot: keyword != "if", body }, stop))
    }

    /// What follows a plain `else`, if there is one, up to the block's `end`.
    fn otherwise(&mut self, stop: Stop, opened: Position, keyword: &str) -> Result<Vec<Node>, Located> {
        let (nodes, stop) = match stop {
            Stop::Else(_) => self.scanner.close().and_then(|()| self.nested(Self::nodes))?,
            stop => (Vec::new(), stop),
        };
        expect_end(stop, opened, keyword).map(|()| nodes)
    }

    fn choice(&mut self, position: Position, keyword: &str) -> Result<Node, Located> {
        let scope = self.variables.len();
        let mut arms = Vec::new();
        let stop = loop {
            let (arm, stop) = self.arm(keyword)?;
            arms.push(arm);
            if !(matches!(stop, Stop::Else(_)) && self.scanner.space() && self.scanner.keyword(keyword)) {
                break stop;
            }
        };
        let otherwise = self.otherwise(stop, position, keyword)?;
        self.variables.truncate(scope);
        Ok(Node::Choice(arms, otherwise))
    }

    fn range(&mut self, position: Position) -> Result<Node, Located> {
        let scope = self.variables.len();
        let outer = std::mem::replace(&mut self.in_range, true);
        let (arm, stop) = self.arm("range")?;
        self.in_range = outer;
        let otherwise = self.otherwise(stop, position, "range")?;
        self.variables.truncate(scope);
        Ok(Node::Range(arm, otherwise))
    }

    fn template(&mut self, position: Position, is_block: bool) -> Result<Node, Located> {
        self.scanner.space();
        let name = self.scanner.string()?;
        self.scanner.space();
        let pipeline = if self.scanner.at_close() && !is_block { None } else { Some(self.pipeline(1)?) };
        self.scanner.close()?;
        if is_block {
            self.definition(position, "block", name.clone())?;
        }
        Ok(Node::Template(position, name, pipeline))
    }

    fn define(&mut self, position: Position) -> Result<(), Located> {
        if self.depth > 0 {
            return Err(syntax(position, "`define` cannot be inside another block"));
        }
        self.scanner.space();
        let name = self.scanner.string()?;
        self.scanner.close()?;
        self.definition(position, "define", name)
    }

    fn definition(&mut self, position: Position, keyword: &str, name: String) -> Result<(), Located> {
        let outer = (std::mem::take(&mut self.variables), std::mem::take(&mut self.in_range));
        let (body, stop) = self.nested(Self::nodes)?;
        expect_end(stop, position, keyword)?;
        (self.variables, self.in_range) = outer;
        if self.defined.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.defined.insert(name, body);
        } else if !is_blank(&body) {
            return Err(syntax(position, format!("template {name:?} is defined twice")));
        }
        Ok(())
    }
}
