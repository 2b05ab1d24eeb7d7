//! Expressions.

use super::{Call, Expr, For, Kind, Loop, Operator, Parser, Step, StepKind};
use crate::cursor::{Parsed, unclosed};
use crate::{Diagnostic, Label, Number, Span, Value};

/// Each operator with how tightly it binds. A token comes before those that it starts with.
const OPERATORS: [(&str, Operator, u8); 13] = [
    ("||", Operator::Or, 1),
    ("&&", Operator::And, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::NotEqual, 3),
    ("<=", Operator::LessOrEqual, 4),
    (">=", Operator::GreaterOrEqual, 4),
    ("<", Operator::Less, 4),
    (">", Operator::Greater, 4),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.cursor.descend()?;
        let first = self.chain(0)?;
        let whole = if self.eat("?")? { self.conditional(first) } else { Ok(first) };
        self.cursor.depth -= 1;
        whole
    }

    fn conditional(&mut self, condition: Expr) -> Parsed<Expr> {
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.expression()?;
        let span = condition.span.to(otherwise.span);
        Ok(Expr { kind: Kind::Conditional(Box::new([condition, then, otherwise])), span })
    }

    /// Operands joined by operators that bind more tightly than `floor`.
    fn chain(&mut self, floor: u8) -> Parsed<Expr> {
        let first = self.operand()?;
        let mut rest = Vec::new();
        while let Some((operator, binding)) = self.operator(floor)? {
            self.cursor.descend()?;
            rest.push((operator, self.chain(binding)?));
            self.cursor.depth -= 1;
        }
        Ok(match rest.last() {
            Some((_, last)) => {
                Expr { span: first.span.to(last.span), kind: Kind::Chain(Box::new(first), rest) }
            }
            None => first,
        })
    }

    fn operator(&mut self, floor: u8) -> Parsed<Option<(Operator, u8)>> {
        self.skip()?;
        if matches!(self.cursor.peek(), Some(b',' | b'\n' | b')' | b']' | b'}')) {
            return Ok(None);
        }
        let found = OPERATORS.iter().find(|(token, _, binding)| *binding > floor && self.cursor.eat(token));
        Ok(found.map(|(_, operator, binding)| (*operator, *binding)))
    }

    fn operand(&mut self) -> Parsed<Expr> {
        self.skip()?;
        self.cursor.count_term()?;
        let start = self.cursor.at;
        let wrap = match self.cursor.peek() {
            Some(b'!') => Kind::Not,
            Some(b'-') => Kind::Negate,
            _ => return self.term().and_then(|kind| self.lookups(kind, start)),
        };
        self.cursor.at += 1;
        self.cursor.descend()?;
        let inner = Box::new(self.operand()?);
        self.cursor.depth -= 1;
        Ok(Expr { span: Span { start, ..inner.span }, kind: wrap(inner) })
    }

    fn term(&mut self) -> Parsed<Kind> {
        let opening = self.cursor.here();
        match self.cursor.peek() {
            Some(b'"') => self.quoted(),
            Some(b'0'..=b'9') => self.number(),
            Some(b'<') if self.cursor.sees("<<") => self.heredoc(),
            Some(bracket @ (b'(' | b'[' | b'{')) => {
                self.cursor.at += 1;
                self.with_lines(true, |parser| match bracket {
                    b'(' => parser.parenthesised(),
                    b'[' => parser.list(opening),
                    _ => parser.map(opening),
                })
            }
            _ => self.named(),
        }
    }

    fn number(&mut self) -> Parsed<Kind> {
        let start = self.cursor.at;
        let number = Number::parse(self.cursor.digits());
        let too_large = || Diagnostic::error("this number is too large").at(self.cursor.since(start)).into();
        number.map(|number| Kind::Literal(number.into())).ok_or_else(too_large)
    }

    /// A lookup with no steps stands for the parentheses, so that what they hold keeps its own span.
    fn parenthesised(&mut self) -> Parsed<Kind> {
        let inner = Box::new(self.expression()?);
        self.expect(")")?;
        Ok(Kind::Lookup(inner, Vec::new()))
    }

    fn named(&mut self) -> Parsed<Kind> {
        let name = self.name("a value")?;
        let opening = Span { start: name.span.end, end: name.span.end + 1, ..name.span };
        if self.eat("(")? {
            return self.with_lines(true, |parser| parser.call(name, opening));
        }
        self.cursor.at = name.span.end;
        Ok(match name.text.as_str() {
            "true" => Kind::Literal(true.into()),
            "false" => Kind::Literal(false.into()),
            "null" => Kind::Literal(Value::Null),
            _ => Kind::Reference(name.text, Vec::new()),
        })
    }

    fn call(&mut self, name: Label, opening: Span) -> Parsed<Kind> {
        let (mut arguments, mut spread) = (Vec::new(), false);
        while !spread && !self.closes(opening, "call", ")")? {
            arguments.push(self.expression()?);
            spread = self.eat("...")?;
            if spread { self.expect(")")? } else { self.comma(")")? }
        }
        Ok(Kind::Call(Call { name, arguments, spread }))
    }

    fn closes(&mut self, opening: Span, what: &str, closer: &str) -> Parsed<bool> {
        self.cursor.skip(true)?;
        match self.cursor.peek() {
            None => Err(unclosed(opening, what, closer).into()),
            Some(_) => Ok(self.cursor.eat(closer)),
        }
    }

    fn comma(&mut self, closer: &str) -> Parsed<()> {
        if self.eat(",")? || self.cursor.sees(closer) || self.cursor.peek().is_none() {
            return Ok(());
        }
        Err(self.cursor.unexpected(&format!("`,` or `{closer}`")).into())
    }

    fn list(&mut self, opening: Span) -> Parsed<Kind> {
        self.skip()?;
        if self.cursor.eat_word("for") {
            return self.for_expression(false);
        }
        let mut items = Vec::new();
        while !self.closes(opening, "list", "]")? {
            items.push(self.expression()?);
            self.comma("]")?;
        }
        Ok(Kind::List(items))
    }

    fn map(&mut self, opening: Span) -> Parsed<Kind> {
        self.skip()?;
        if self.cursor.eat_word("for") {
            return self.for_expression(true);
        }
        self.multiline = false;
        let mut entries = Vec::new();
        while !self.closes(opening, "map", "}")? {
            entries.push((self.map_key()?, self.expression()?));
            if !self.eat("\n")? {
                self.comma("}")?;
            }
        }
        Ok(Kind::Map(entries))
    }

    /// Reads a key and the `=` or `:` after it.
    fn map_key(&mut self) -> Parsed<Expr> {
        let mut key = self.expression()?;
        let written =
            self.cursor.text_since(key.span.start).get(..key.span.end - key.span.start).unwrap_or_default();
        match &key.kind {
            Kind::Reference(_, steps) if !steps.is_empty() => {
                let error = Diagnostic::error("this key could be a text or a reference").at(key.span);
                let help = "put a text in quotes, or a reference in parentheses";
                return Err(error.help(help).fix(format!("\"{written}\"")).into());
            }
            Kind::Reference(..) | Kind::Literal(Value::Null) => key.kind = Kind::Literal(written.into()),
            _ => {}
        }
        if self.eat("=")? || self.cursor.eat(":") {
            return Ok(key);
        }
        let error = self.cursor.unexpected("`=` after the key");
        Err(if self.cursor.sees("{") { error.help("a map holds no blocks").fix("= {") } else { error }.into())
    }

    /// Reads what follows `for`, up to the end of the collection.
    pub(super) fn loop_head(&mut self) -> Parsed<Loop> {
        let first = self.name("a name for each element")?.text;
        let (key, value) = match self.eat(",")? {
            true => (Some(first), self.name("a name for each element")?.text),
            false => (None, first),
        };
        self.skip()?;
        if !self.cursor.eat_word("in") {
            return Err(self.cursor.unexpected("`in`").into());
        }
        Ok(Loop { key, value, collection: self.expression()? })
    }

    fn for_expression(&mut self, is_map: bool) -> Parsed<Kind> {
        let over = self.loop_head()?;
        self.expect(":")?;
        let mut result =
            Box::new(For { over, key: None, value: self.expression()?, grouped: false, filter: None });
        if is_map {
            self.expect("=>")?;
            result.key = Some(std::mem::replace(&mut result.value, self.expression()?));
            result.grouped = self.eat("...")?;
        }
        self.skip()?;
        if self.cursor.eat_word("if") {
            result.filter = Some(self.expression()?);
        }
        self.expect(if is_map { "}" } else { "]" })?;
        Ok(Kind::For(result))
    }

    /// Adds the steps that follow a term which began at `start`.
    fn lookups(&mut self, mut kind: Kind, start: usize) -> Parsed<Expr> {
        let mut span = self.cursor.since(start);
        let mut steps = self.steps(false)?;
        if let Kind::Reference(root, keys) = &mut kind {
            let fixed = steps.iter().take_while(|step| matches!(step.kind, StepKind::Key(_))).count();
            keys.extend(steps.drain(..fixed));
            span = keys.last().map_or(span, |last| span.to(last.span));
            if let ("local", Some(StepKind::Key(Value::String(name)))) =
                (root.as_str(), keys.first().map(|key| &key.kind))
            {
                self.locals_used.push(name.clone());
            }
        }
        let base = Expr { kind, span };
        Ok(match steps.last() {
            Some(last) => Expr { span: span.to(last.span), kind: Kind::Lookup(Box::new(base), steps) },
            None => base,
        })
    }

    /// With `dots_only`, as after `.*`, a bracket or another splat ends the steps.
    fn steps(&mut self, dots_only: bool) -> Parsed<Vec<Step>> {
        let (mut steps, depth) = (Vec::new(), self.cursor.depth);
        loop {
            let end = self.cursor.at;
            self.skip()?;
            let start = self.cursor.at;
            let kind = match self.cursor.peek() {
                Some(b'.') if !(self.cursor.sees("...") || dots_only && self.cursor.sees(".*")) => {
                    self.dot()?
                }
                Some(b'[') if !dots_only => self.bracket()?,
                _ => {
                    (self.cursor.at, self.cursor.depth) = (end, depth);
                    return Ok(steps);
                }
            };
            self.cursor.count_term()?;
            steps.push(Step { kind, span: self.cursor.since(start) });
        }
    }

    fn dot(&mut self) -> Parsed<StepKind> {
        self.cursor.at += 1;
        if self.eat("*")? {
            return self.splat(true);
        }
        Ok(StepKind::Key(match Number::parse(self.cursor.take_bytes(|byte| byte.is_ascii_digit())) {
            Some(index) => index.into(),
            None => self.name("a name after the `.`")?.text.into(),
        }))
    }

    fn bracket(&mut self) -> Parsed<StepKind> {
        self.cursor.at += 1;
        let index = self.with_lines(true, |parser| {
            let index = if parser.eat("*")? { None } else { Some(parser.expression()?) };
            parser.expect("]").map(|()| index)
        })?;
        match index {
            None => self.splat(false),
            Some(Expr { kind: Kind::Literal(key), .. }) => Ok(StepKind::Key(key)),
            Some(index) => Ok(StepKind::Index(Box::new(index))),
        }
    }

    /// A splat is one more level for all the steps after it.
    fn splat(&mut self, dots_only: bool) -> Parsed<StepKind> {
        self.cursor.descend()?;
        self.steps(dots_only).map(StepKind::Splat)
    }
}
