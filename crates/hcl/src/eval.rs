//! Turns the syntax tree of HCL2 into the tree that decoders see.

mod blocks;
mod call;
mod constraint;
mod declarations;
mod expression;
mod locals;
mod lookup;
mod variables;

use std::collections::BTreeMap;

pub use self::declarations::{Declaration, Given, Setting, evaluate_declarations, read_settings};
use crate::limits::{Budget, Limit};
use crate::syntax::{self, Expr, Outline};
use crate::{Body, Diagnostic, Diagnostics, FileId, Host, Mismatch, Sources, Span, Value};

/// What the user supplies beside the file, in rising order of precedence.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    /// Environment variables. Only those whose names start with `NOMAD_VAR_` count.
    pub environment: Vec<(String, String)>,
    /// Variable files, in HCL or JSON.
    pub var_files: Vec<FileId>,
    /// The names and values of `-var` flags.
    pub vars: Vec<(String, String)>,
    /// Whether setting a variable that the job does not declare is an error, and not just a warning.
    pub strict: bool,
}

/// Evaluates an HCL2 file: `variable`, `variables` and `locals` are consumed, and `dynamic` is expanded.
///
/// Gives `None` after reporting a syntax error or a limit. Other errors still give a tree, so that its
/// decoder can report the remaining mistakes; the tree is sound only if `diagnostics` has no errors.
pub fn evaluate(
    sources: &Sources,
    file: FileId,
    inputs: &Inputs,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Option<Body> {
    let tree = syntax::parse_file(sources.text(file), file, diagnostics)?;
    evaluate_tree(tree, sources, inputs, host, diagnostics)
}

/// As [`evaluate`], for a file that may also be in HCL's JSON syntax.
pub fn evaluate_either_syntax(
    sources: &Sources,
    file: FileId,
    outline: &Outline,
    inputs: &Inputs,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Option<Body> {
    let text = sources.text(file);
    if !crate::hcl1::is_json(text) {
        return evaluate(sources, file, inputs, host, diagnostics);
    }
    let parsed = syntax::parse_json(text, file, outline, diagnostics);
    let (tree, unescaped) = parsed.map_err(|error| diagnostics.push(*error)).ok()?;
    evaluate_tree(tree, &sources.with_text(file, unescaped), inputs, host, diagnostics)
}

fn evaluate_tree(
    mut tree: syntax::Body,
    sources: &Sources,
    inputs: &Inputs,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Option<Body> {
    let variables: Vec<_> =
        tree.blocks.extract_if(.., |block| matches!(&*block.kind.text, "variable" | "variables")).collect();
    let locals: Vec<_> = tree.blocks.extract_if(.., |block| block.kind.text == "locals").collect();
    let mut evaluator = Evaluator::new(sources, host, diagnostics);
    let body = evaluator
        .define_variables(&variables, inputs)
        .and_then(|()| evaluator.define_locals(&locals))
        .and_then(|()| evaluator.body(&tree, None));
    body.map_err(|Abort(limit, span)| diagnostics.push(limit.at(span))).ok()
}

/// Why an expression has no value.
enum Failure {
    Mistake(Box<Diagnostic>),
    /// It depends on something whose failure was already reported.
    Reported,
    Abort(Abort),
}

/// A limit was passed, which ends the whole evaluation: not even `try` goes on.
struct Abort(Limit, Span);

type Evaluated<T = Value> = Result<T, Failure>;

impl From<Diagnostic> for Failure {
    fn from(mistake: Diagnostic) -> Self {
        Self::Mistake(Box::new(mistake))
    }
}

impl From<Abort> for Failure {
    fn from(abort: Abort) -> Self {
        Self::Abort(abort)
    }
}

/// Gives an error its place.
trait At<T> {
    type Error;

    fn at(self, span: Span) -> Result<T, Self::Error>;
}

impl<T> At<T> for Result<T, Limit> {
    type Error = Abort;

    fn at(self, span: Span) -> Result<T, Abort> {
        self.map_err(|limit| Abort(limit, span))
    }
}

impl<T> At<T> for Result<T, Mismatch> {
    type Error = Failure;

    fn at(self, span: Span) -> Evaluated<T> {
        self.map_err(|mismatch| Diagnostic::error(mismatch.to_string()).at(span).into())
    }
}

/// A name that a loop binds, and the names of the loops around it.
struct Binding<'a> {
    name: &'a str,
    value: &'a Value,
    outer: Scope<'a>,
}

type Scope<'a> = Option<&'a Binding<'a>>;

/// The variables or the locals. One whose evaluation failed is `None`.
type Definitions = BTreeMap<String, Option<Value>>;

/// What a failure counts for: its message, and the search for a suggestion, cost more than a value does.
const FAILURE_STEPS: usize = 20;

struct Evaluator<'a> {
    sources: &'a Sources,
    host: &'a dyn Host,
    diagnostics: &'a mut Diagnostics,
    budget: Budget,
    variables: Definitions,
    locals: Definitions,
    /// Whether references and calls are refused, as they are in the value of a variable.
    constant: bool,
}

impl<'a> Evaluator<'a> {
    fn new(sources: &'a Sources, host: &'a dyn Host, diagnostics: &'a mut Diagnostics) -> Self {
        let (variables, locals) = Default::default();
        Self { sources, host, diagnostics, budget: Budget::default(), variables, locals, constant: false }
    }

    /// Reports a mistake, and gives `None` in place of the value.
    fn settle<T>(&mut self, result: Evaluated<T>) -> Result<Option<T>, Abort> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Failure::Reported) => Ok(None),
            Err(Failure::Abort(abort)) => Err(abort),
            Err(Failure::Mistake(mistake)) => {
                self.budget.work(FAILURE_STEPS).at(mistake.span.unwrap_or_default())?;
                self.diagnostics.push(*mistake);
                Ok(None)
            }
        }
    }

    /// Evaluates something whose failure is no mistake of the job's, and gives that failure back.
    fn attempt(&self, expr: &Expr, scope: Scope<'_>) -> Evaluated<Result<Value, Box<Diagnostic>>> {
        match self.value(expr, scope) {
            Ok(value) => Ok(Ok(value)),
            Err(Failure::Mistake(mistake)) => {
                self.budget.work(FAILURE_STEPS).at(expr.span)?;
                Ok(Err(mistake))
            }
            Err(other) => Err(other),
        }
    }

    /// Evaluates something that may use neither references nor functions.
    fn constant(&mut self, expr: &Expr) -> Evaluated {
        self.constant = true;
        let value = self.value(expr, None);
        self.constant = false;
        value
    }

    /// Reports each attribute and block of `body` that is not listed.
    fn expect_only(&mut self, body: &syntax::Body, place: &str, attributes: &[&str], blocks: &[&str]) {
        let named = body.attributes.iter().map(|found| ("argument", &found.name, attributes));
        for (what, name, known) in named.chain(body.blocks.iter().map(|found| ("block", &found.kind, blocks)))
        {
            if !known.contains(&name.text.as_str()) {
                let error =
                    Diagnostic::error(format!("unknown {what} `{}` in {place}", name.text)).at(name.span);
                self.diagnostics.push(error.suggesting(&name.text, known.iter().copied()));
            }
        }
    }
}

impl syntax::Body {
    fn get(&self, name: &str) -> Option<&Expr> {
        self.attributes.iter().find(|found| found.name.text == name).map(|found| &found.value)
    }
}

impl syntax::Block {
    /// The value of an attribute that the block must have.
    fn required(&self, name: &str) -> Evaluated<&Expr> {
        let missing = || {
            Diagnostic::error(format!("this `{}` block needs `{name}`", self.kind.text)).at(self.kind.span)
        };
        Ok(self.body.get(name).ok_or_else(missing)?)
    }

    fn only_label(&self) -> Evaluated<&crate::Label> {
        let kind = &self.kind.text;
        match &self.labels[..] {
            [label] => Ok(label),
            _ => Err(Diagnostic::error(format!("`{kind}` takes one label: write `{kind} \"NAME\" {{`"))
                .at(self.kind.span)
                .into()),
        }
    }
}
