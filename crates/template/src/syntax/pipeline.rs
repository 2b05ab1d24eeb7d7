//! Parses what is inside an action.

use super::blocks::Parser;
use super::scanner::{Scanner, is_word, syntax};
use super::{Callee, Command, Dialect, Operand, Pipeline, Position, Term};
use crate::error::{Located, suggest};
use crate::{ErrorKind, functions};

/// The most variables in scope at once. They are searched in order.
const MAX_VARIABLES: usize = 1024;

/// The `$a, $b :=` that starts a pipeline: the names without their `$`, and whether it declares them.
fn targets<'a>(scanner: &mut Scanner<'a>) -> Option<(Vec<&'a str>, bool)> {
    let mut names = Vec::new();
    while names.is_empty() || scanner.eat(",") {
        scanner.space();
        names.push(scanner.eat("$").then(|| scanner.word())?);
        scanner.space();
    }
    let declares = scanner.eat(":=");
    (declares || scanner.eat("=")).then_some((names, declares))
}

impl Parser<'_> {
    pub(super) fn pipeline(&mut self, most_variables: usize) -> Result<Pipeline, Located> {
        self.scanner.space();
        let position = self.scanner.position();
        let (names, declares) = self.scanner.attempt(targets).unwrap_or_default();
        if names.len() > most_variables {
            return Err(syntax(position, "too many variables: `range` sets up to two, anything else one"));
        }
        let mut commands = vec![self.command()?];
        while self.scanner.eat("|") {
            self.scanner.space();
            if !self.at_end_of_command() {
                commands.push(self.command()?);
            }
        }
        if declares {
            self.variables.extend(&names);
        }
        if self.variables.len() > MAX_VARIABLES {
            return Err(syntax(position, format!("more than {MAX_VARIABLES} variables are in scope")));
        }
        Ok(Pipeline {
            position,
            variables: names.into_iter().map(String::from).collect(),
            declares,
            commands,
        })
    }

    fn at_end_of_command(&self) -> bool {
        self.scanner.at_close() || matches!(self.scanner.peek(), None | Some('|' | ')'))
    }

    fn command(&mut self) -> Result<Command, Located> {
        self.scanner.space();
        let head = self.operand()?;
        let mut arguments = Vec::new();
        while self.scanner.space() && !self.at_end_of_command() {
            arguments.push(self.operand()?);
        }
        Ok(Command { head, arguments })
    }

    fn operand(&mut self) -> Result<Operand, Located> {
        let position = self.scanner.position();
        let mut fields = Vec::from_iter(self.scanner.field().map(String::from));
        let term = match fields.is_empty() {
            true if self.scanner.eat("(") => self.nested(Self::group)?,
            true => self.term(position)?,
            false => Term::Dot,
        };
        fields.extend(std::iter::from_fn(|| self.scanner.field().map(String::from)));
        Ok(Operand { position, term, fields })
    }

    fn group(&mut self) -> Result<Term, Located> {
        let pipeline = Box::new(self.pipeline(1)?);
        if self.scanner.eat(")") { Ok(Term::Group(pipeline)) } else { Err(self.scanner.expected("`)`")) }
    }

    fn term(&mut self, position: Position) -> Result<Term, Located> {
        match self.scanner.peek() {
            _ if self.scanner.at_number() => self.scanner.number(),
            _ if self.scanner.eat(".") => Ok(Term::Dot),
            _ if self.scanner.eat("$") => self.variable(position),
            Some('"' | '`') => self.scanner.string().map(Term::Text),
            Some('\'') => self.scanner.character(),
            Some(c) if is_word(c) => {
                named(self.scanner.word(), self.dialect).map_err(|error| error.at(position))
            }
            _ => Err(self.scanner.expected("a value or a function")),
        }
    }

    fn variable(&mut self, position: Position) -> Result<Term, Located> {
        let name = self.scanner.word();
        if name.is_empty() || self.variables.contains(&name) {
            return Ok(Term::Variable(name.into()));
        }
        let suggestion = suggest(name, self.variables.iter().copied()).map(|meant| format!("${meant}"));
        Err(ErrorKind::UnknownVariable { name: format!("${name}"), suggestion }.at(position))
    }
}

fn named(name: &str, dialect: Dialect) -> Result<Term, ErrorKind> {
    match name {
        "nil" => Ok(Term::Nil),
        "true" | "false" => Ok(Term::Bool(name == "true")),
        _ => match functions::find_in(dialect, name) {
            Some(function) => Ok(Term::Function(Callee { name: name.into(), function })),
            None => Err(ErrorKind::UnknownFunction {
                name: name.into(),
                suggestion: functions::closest(dialect, name),
            }),
        },
    }
}

/// The words and strings of each stage of a pipeline that has nothing else, for another language than ours.
pub(crate) fn stages(text: &str) -> Option<Vec<Vec<String>>> {
    let mut scanner = Scanner::new(text, crate::Delimiters::default());
    let mut stages = vec![Vec::new()];
    loop {
        scanner.space();
        match scanner.peek() {
            None => return Some(stages),
            _ if scanner.eat("|") => stages.push(Vec::new()),
            Some(c) if is_word(c) => stages.last_mut()?.push(scanner.word().into()),
            Some(_) => stages.last_mut()?.push(scanner.string().ok()?),
        }
    }
}
