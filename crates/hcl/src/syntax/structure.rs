//! Blocks and attributes, and the habits of HCL1 that HCL2 refuses.

use std::collections::HashSet;

use super::{Attribute, Block, Body, Kind, Parser};
use crate::cursor::{Parsed, continues_name, is_name, unclosed};
use crate::render::clip;
use crate::{Diagnostic, Label, Span, Value};

/// The block whose body is being read.
#[derive(Clone, Copy)]
struct Enclosing<'a> {
    kind: &'a str,
    brace: Span,
    /// Whether its first item is on the line of its brace.
    inline: bool,
}

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Parsed<Body> {
        self.cursor.skip(true)?;
        if self.cursor.sees("{") {
            let error = Diagnostic::error("this file is JSON, not HCL").at(self.cursor.here());
            return Err(error.help("only job, variable and configuration files may be JSON").into());
        }
        self.body(None)
    }

    fn body(&mut self, enclosing: Option<Enclosing<'_>>) -> Parsed<Body> {
        let (mut body, mut names) = (Body::default(), HashSet::new());
        loop {
            self.cursor.skip(true)?;
            match (self.cursor.peek(), enclosing) {
                (None, None) => return Ok(body),
                (None, Some(block)) => return Err(unclosed(block.brace, "block", "}").into()),
                (_, Some(_)) if self.cursor.eat("}") => return Ok(body),
                _ => {}
            }
            let (name, bare) = self.item_name()?;
            let is_attribute = self.eat("=")?;
            if !bare {
                self.diagnostics.push(not_bare(&name, enclosing.filter(|_| is_attribute)));
            }
            if !is_attribute {
                body.blocks.push(self.block(name)?);
            } else if names.insert(name.text.clone()) {
                body.attributes.push(self.attribute(name)?);
            } else {
                let error = Diagnostic::error(format!("`{}` is set twice", name.text)).at(name.span);
                self.diagnostics.push(error.help("remove one of the two"));
                self.expression()?;
            }
            self.item_end(enclosing, is_attribute && body.attributes.len() + body.blocks.len() == 1)?;
        }
    }

    /// The name that starts an item, and whether it is written as HCL2 wants it.
    fn item_name(&mut self) -> Parsed<(Label, bool)> {
        self.cursor.count_term()?;
        if self.cursor.sees("\"") {
            return Ok((self.quoted_label()?, false));
        }
        let start = self.name("an argument or a block")?.span.start;
        let bare = self.dotted || !self.cursor.sees(".");
        self.cursor.take_chars(|c| continues_name(c) || c == '.');
        Ok((self.cursor.label(self.cursor.text_since(start), start)?, bare))
    }

    fn quoted_label(&mut self) -> Parsed<Label> {
        let start = self.cursor.at;
        let kind = self.quoted()?;
        let span = self.cursor.since(start);
        let Kind::Literal(Value::String(text)) = kind else {
            let error = Diagnostic::error("a label cannot hold `${ }` or `%{ }`").at(span);
            return Err(error
                .help("use a `dynamic` block with `labels`, or set `name` inside the block")
                .into());
        };
        self.cursor.label(text, start)
    }

    fn attribute(&mut self, name: Label) -> Parsed<Attribute> {
        self.locals_used.clear();
        let value = self.expression()?;
        Ok(Attribute { name, value, locals_used: std::mem::take(&mut self.locals_used) })
    }

    fn block(&mut self, kind: Label) -> Parsed<Block> {
        let labels = self.labels(&kind)?;
        let brace = self.cursor.since(self.cursor.at - 1);
        self.skip()?;
        let inline = self.cursor.peek() != Some(b'\n');
        self.cursor.descend()?;
        let body = self.body(Some(Enclosing { kind: &kind.text, brace, inline }))?;
        self.cursor.depth -= 1;
        Ok(Block { kind, labels, body })
    }

    /// Reads up to and including the opening brace.
    fn labels(&mut self, kind: &Label) -> Parsed<Vec<Label>> {
        let mut labels = Vec::new();
        while !self.eat("{")? {
            self.cursor.count_term()?;
            labels.push(match self.cursor.peek() {
                Some(b'"') => self.quoted_label()?,
                Some(b':') => {
                    return Err(self
                        .cursor
                        .unexpected("`=` or `{`")
                        .help("set an argument with `=`")
                        .fix(" =")
                        .into());
                }
                None | Some(b'\n') => {
                    let name = clip(&kind.text, 40);
                    let help = format!(
                        "write `{name} = VALUE` for an argument, or end this line with `{{` for a block"
                    );
                    return Err(self.cursor.unexpected("`=` or `{`").help(help).into());
                }
                _ => self.name(if labels.is_empty() { "`=` or `{`" } else { "`{`" })?,
            });
        }
        Ok(labels)
    }

    /// Checks what follows an item. Only a block's `sole_attribute` may share a line with its braces.
    fn item_end(&mut self, enclosing: Option<Enclosing<'_>>, sole_attribute: bool) -> Parsed<()> {
        self.skip()?;
        let place = self.cursor.here();
        if self.cursor.eat(",") || self.cursor.eat(";") {
            let error = Diagnostic::error("the items of a block are separated by line ends alone").at(place);
            self.skip()?;
            self.diagnostics.push(match self.cursor.peek() {
                Some(b'\n' | b'}') => error.help("remove it").fix(""),
                _ => error.help("put each on a line of its own").fix("\n"),
            });
            return Ok(());
        }
        let problem = match (self.cursor.peek(), enclosing.is_some_and(|block| block.inline)) {
            (None, _) | (Some(b'\n'), false) => return Ok(()),
            (Some(b'}'), true) if sole_attribute => return Ok(()),
            (Some(b'\n' | b'}' | b'"' | b'_' | b'a'..=b'z' | b'A'..=b'Z'), true) => {
                let error = Diagnostic::error("only a block with one argument may be written on one line");
                let brace = enclosing.map(|block| block.brace);
                error.at(brace).help("put each item, and the closing `}`, on a line of its own").fix("{\n")
            }
            (Some(b'}'), false) if enclosing.is_some() => self
                .cursor
                .unexpected("the end of the line")
                .help("put the `}` on a line of its own")
                .fix("\n}"),
            _ => return Err(self.cursor.unexpected("the end of the line").into()),
        };
        self.diagnostics.push(problem);
        Ok(())
    }
}

/// The error for a name in quotes or with dots. `within` is the block of which it names an argument.
fn not_bare(name: &Label, within: Option<Enclosing<'_>>) -> Diagnostic {
    let text = clip(&name.text, 80);
    if is_name(&name.text) {
        let error = Diagnostic::error(format!("the name `{text}` must not be in quotes")).at(name.span);
        return error.label("HCL1 allowed this").help("remove the quotes").fix(&name.text);
    }
    let error = Diagnostic::error(format!("`{text}` cannot be a name in a block")).at(name.span);
    let error = error.label("a name has only letters, digits, `-` and `_`");
    match within.map(|block| clip(block.kind, 40)) {
        Some(kind) => error
            .help(format!("make the block a map, whose keys may be quoted: {kind} = {{ \"{text}\" = ... }}")),
        None => error,
    }
}
