//! The syntax tree of HCL2, and its parser.
//!
//! Chains of operators and of lookups are flat lists, so the tree is no deeper than the nesting that
//! the parser counts, and whatever walks it may recurse.

mod expression;
mod json;
mod structure;
mod template;

pub use self::json::Outline;
pub(crate) use self::json::parse_json;
use crate::cursor::{Cursor, Parsed};
use crate::{Diagnostics, FileId, Label, Span, Value};

#[derive(Default)]
pub(crate) struct Body {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) struct Attribute {
    pub(crate) name: Label,
    pub(crate) value: Expr,
    /// Each `NAME` of a `local.NAME` in the value.
    pub(crate) locals_used: Vec<String>,
}

pub(crate) struct Block {
    pub(crate) kind: Label,
    pub(crate) labels: Vec<Label>,
    pub(crate) body: Body,
}

pub(crate) struct Expr {
    pub(crate) kind: Kind,
    pub(crate) span: Span,
}

pub(crate) enum Kind {
    Literal(Value),
    Template(Vec<Part>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// A name, with the steps after it that need no evaluation: `var.ports[0]`.
    Reference(String, Vec<Step>),
    Lookup(Box<Expr>, Vec<Step>),
    Call(Call),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// To be worked from left to right: what binds more tightly is inside the operands.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    /// The condition and its two results.
    Conditional(Box<[Expr; 3]>),
    For(Box<For>),
}

pub(crate) struct Call {
    pub(crate) name: Label,
    pub(crate) arguments: Vec<Expr>,
    /// Whether `...` follows the last argument.
    pub(crate) spread: bool,
}

pub(crate) struct Step {
    pub(crate) kind: StepKind,
    pub(crate) span: Span,
}

pub(crate) enum StepKind {
    /// `.name`, `.0`, or a literal in brackets.
    Key(Value),
    Index(Box<Expr>),
    /// `[*]` or `.*`, and the steps that it applies to each element.
    Splat(Vec<Step>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// `for key, value in collection`.
pub(crate) struct Loop {
    pub(crate) key: Option<String>,
    pub(crate) value: String,
    pub(crate) collection: Expr,
}

pub(crate) struct For {
    pub(crate) over: Loop,
    /// Present when the result is a map.
    pub(crate) key: Option<Expr>,
    pub(crate) value: Expr,
    /// Whether `...` gathers the values of each key.
    pub(crate) grouped: bool,
    pub(crate) filter: Option<Expr>,
}

pub(crate) enum Part {
    Text(String),
    Insert(Box<Expr>),
    If(Box<Expr>, Vec<Part>, Vec<Part>),
    For(Box<Loop>, Vec<Part>),
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    /// Takes the mistakes that leave no doubt about what was meant, so that reading goes on.
    diagnostics: &'a mut Diagnostics,
    /// Whether a line end is only a blank, as it is between brackets.
    multiline: bool,
    locals_used: Vec<String>,
    /// Whether a name may have dots, as those of a pack's dependencies do.
    dotted: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, file: FileId, diagnostics: &'a mut Diagnostics) -> Self {
        Self {
            cursor: Cursor::new(text, file),
            diagnostics,
            multiline: false,
            locals_used: Vec::new(),
            dotted: false,
        }
    }

    fn skip(&mut self) -> Parsed<()> {
        self.cursor.skip(self.multiline)
    }

    /// Runs `parse` with another rule for line ends.
    fn with_lines<T>(&mut self, multiline: bool, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.multiline, multiline);
        let result = parse(self);
        self.multiline = outer;
        result
    }

    fn name(&mut self, expected: &str) -> Parsed<Label> {
        self.skip()?;
        let start = self.cursor.at;
        let text = self.cursor.name().ok_or_else(|| self.cursor.unexpected(expected))?;
        self.cursor.label(text, start)
    }

    fn eat(&mut self, token: &str) -> Parsed<bool> {
        self.skip()?;
        Ok(self.cursor.eat(token))
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        self.skip()?;
        self.cursor.expect(token)
    }

    /// Reads the rest of the text as one expression.
    fn lone_expression(&mut self) -> Parsed<Expr> {
        self.multiline = true;
        let expression = self.expression()?;
        self.skip()?;
        match self.cursor.peek() {
            None => Ok(expression),
            Some(_) => Err(self.cursor.unexpected("the end of the value").into()),
        }
    }
}

/// Parses a whole file. Gives `None` after reporting an error that it cannot read past.
pub(crate) fn parse_file(text: &str, file: FileId, diagnostics: &mut Diagnostics) -> Option<Body> {
    let body = Parser::new(text, file, diagnostics).file();
    body.map_err(|error| diagnostics.push(*error)).ok()
}

/// The same for a variable file of a pack, where a name may have dots.
pub(crate) fn parse_settings(text: &str, file: FileId, diagnostics: &mut Diagnostics) -> Option<Body> {
    let body = Parser { dotted: true, ..Parser::new(text, file, diagnostics) }.file();
    body.map_err(|error| diagnostics.push(*error)).ok()
}

/// Parses a text that is one expression and belongs to no file.
pub(crate) fn parse_expression(text: &str) -> Parsed<Expr> {
    Parser::new(text, FileId::default(), &mut Diagnostics::new()).lone_expression()
}
