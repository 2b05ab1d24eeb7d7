//! Files that hold only `variable` blocks, as a pack's `variables.hcl` does, and the values that they are given.

use super::variables::{Declared, State, Variable};
use super::{Abort, Evaluator};
use crate::syntax::{self, Block};
use crate::types::Type;
use crate::{Diagnostic, Diagnostics, FileId, Host, Label, Sources, Span, Value};

/// A value that the user gives to a variable.
#[derive(Debug, Clone)]
pub struct Setting {
    pub name: String,
    /// Where the name was written, if in a file.
    pub span: Option<Span>,
    pub given: Given,
}

/// The two forms in which a value is given.
#[derive(Debug, Clone)]
pub enum Given {
    /// From a flag or the environment, which `origin` names. The variable's type says how it is read.
    Text { origin: String, text: String },
    /// From this place in a file.
    Value(Value, Span),
}

/// A declared variable.
#[derive(Debug, Clone)]
pub struct Declaration {
    pub name: String,
    pub span: Span,
    pub description: String,
    /// Where its type is written.
    pub kind: Option<Span>,
    /// Where its default is written.
    pub default: Option<Span>,
    /// `None` if it has no default and was not set, or if its value is a mistake that was reported.
    pub value: Option<Value>,
}

/// Reads a variable file, in HCL or JSON. A name may have dots.
pub fn read_settings(
    sources: &Sources,
    file: FileId,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Vec<Setting> {
    let mut evaluator = Evaluator::new(sources, host, diagnostics);
    let mut settings = Vec::new();
    for (name, expr) in evaluator.assignments(file, syntax::parse_settings).unwrap_or_default() {
        let value = evaluator.constant(&expr);
        match evaluator.settle(value) {
            Ok(value) => settings.extend(value.map(|value| Setting {
                name: name.text,
                span: Some(name.span),
                given: Given::Value(value, expr.span),
            })),
            Err(Abort(limit, span)) => {
                evaluator.diagnostics.push(limit.at(span));
                break;
            }
        }
    }
    settings
}

/// The variables that `file` declares, in its order. Of two `settings` of one variable the later counts, and
/// those of other variables are left for the caller to judge.
pub fn evaluate_declarations(
    sources: &Sources,
    file: FileId,
    settings: &[Setting],
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Vec<Declaration> {
    let Some(body) = syntax::parse_file(sources.text(file), file, diagnostics) else { return Vec::new() };
    let mut evaluator = Evaluator::new(sources, host, diagnostics);
    evaluator.expect_only(&body, "a file of variables", &[], &["variable"]);
    let blocks: Vec<_> = body.blocks.iter().filter(|block| block.kind.text == "variable").collect();
    let declarations = evaluator.declarations(&blocks, settings);
    declarations.map_err(|Abort(limit, span)| diagnostics.push(limit.at(span))).unwrap_or_default()
}

impl Evaluator<'_> {
    fn declarations(&mut self, blocks: &[&Block], settings: &[Setting]) -> Result<Vec<Declaration>, Abort> {
        let (mut declared, mut declarations) = (Declared::new(), Vec::<Declaration>::new());
        for block in blocks {
            let Some(label) = self.settle(block.only_label())? else { continue };
            if declared.remove(&label.text).is_some() {
                let warning = format!("this variable `{}` replaces an earlier one", label.text);
                self.diagnostics.push(Diagnostic::warning(warning).at(label.span));
                declarations.retain(|earlier| earlier.name != label.text);
            }
            let variable = declared.entry(label.text.clone()).or_insert(self.variable(block, label)?);
            for setting in settings.iter().filter(|setting| setting.name == label.text) {
                match &setting.given {
                    Given::Text { origin, text } => self.set_from_text(variable, origin, text)?,
                    Given::Value(value, span) => {
                        let origin = format!("the variable `{}`", label.text);
                        self.set(variable, Ok(value.clone()), &origin, Some(*span))?;
                    }
                }
            }
            let value = variable.value();
            self.variables.insert(label.text.clone(), value.clone());
            declarations.push(Declaration {
                name: label.text.clone(),
                span: variable.span,
                description: self.description(block)?,
                kind: block.body.get("type").map(|expr| expr.span),
                default: block.body.get("default").map(|expr| expr.span),
                value,
            });
        }
        declared.iter().try_for_each(|(name, variable)| self.validate(name, variable))?;
        Ok(declarations)
    }

    fn variable<'b>(&mut self, block: &'b Block, label: &Label) -> Result<Variable<'b>, Abort> {
        self.expect_only(
            &block.body,
            "a `variable` block",
            &["type", "default", "description"],
            &["validation"],
        );
        let rules = block.body.blocks.iter().filter(|inner| inner.kind.text == "validation").collect();
        let mut variable = Variable { span: label.span, kind: None, state: State::Unset, rules };
        let kind = block.body.get("type");
        if let Some(kind) = kind {
            // Its warnings are about what Nomad takes in a job file.
            variable.kind = self.settle(self.constraint(kind, &mut Diagnostics::new()))?;
        }
        let Some(default) = block.body.get("default") else { return Ok(variable) };
        let value = self.constant(default);
        if kind.is_some_and(|kind| self.sources.slice(kind.span).contains("optional(")) {
            self.set(&mut variable, value, &format!("the default of `{}`", label.text), Some(default.span))?;
        } else if let Some(value) = self.settle(value)? {
            // Without a type, a list's default says nothing of how long another list may be.
            let is_compound = matches!(value, Value::List(_) | Value::Map(_));
            variable.kind.get_or_insert_with(|| if is_compound { Type::Any } else { Type::of(&value) });
            // A default is taken as written. Published packs give `{}` for an object, to mean that there is none.
            variable.state = State::Set(value, Some(default.span));
        }
        Ok(variable)
    }

    fn description(&mut self, block: &Block) -> Result<String, Abort> {
        let Some(expr) = block.body.get("description") else { return Ok(String::new()) };
        Ok(self.settle(self.text(expr, None))?.unwrap_or_default())
    }
}
