//! Input variables: their declarations, the values that they are given, and their rules.

use std::collections::BTreeMap;

use super::{Abort, At, Evaluated, Evaluator, Failure, Inputs};
use crate::diagnostic::suggestion_steps;
use crate::syntax::{self, Block, Expr};
use crate::types::Type;
use crate::{Diagnostic, Diagnostics, FileId, Label, Severity, Span, Value, hcl1};

pub(super) struct Variable<'a> {
    pub(super) span: Span,
    /// The declared type, or else that of the default.
    pub(super) kind: Option<Type>,
    pub(super) state: State,
    pub(super) rules: Vec<&'a Block>,
}

impl Variable<'_> {
    pub(super) fn value(&self) -> Option<Value> {
        if let State::Set(value, _) = &self.state { Some(value.clone()) } else { None }
    }
}

pub(super) enum State {
    Unset,
    Failed,
    /// With where the value was written, if in a file.
    Set(Value, Option<Span>),
}

pub(super) type Declared<'a> = BTreeMap<String, Variable<'a>>;

impl Evaluator<'_> {
    pub(super) fn define_variables(&mut self, blocks: &[Block], inputs: &Inputs) -> Result<(), Abort> {
        let mut declared = Declared::new();
        for block in blocks {
            self.declare_block(block, &mut declared)?;
        }
        for (key, text) in &inputs.environment {
            if let Some(variable) = key.strip_prefix("NOMAD_VAR_").and_then(|name| declared.get_mut(name)) {
                self.set_from_text(variable, key, text)?;
            }
        }
        let mut all_read = true;
        for file in &inputs.var_files {
            all_read &= self.set_from_file(*file, &mut declared, inputs.strict)?;
        }
        for (name, text) in &inputs.vars {
            match declared.get_mut(name) {
                Some(variable) => self.set_from_text(variable, &format!("-var {name}"), text)?,
                None => self.undeclared(name, None, &declared, inputs.strict)?,
            }
        }
        for (name, variable) in &declared {
            if all_read && matches!(variable.state, State::Unset) {
                let error =
                    Diagnostic::error(format!("the variable `{name}` has no value")).at(variable.span);
                let help = format!(
                    "give it a `default`, or set it with `-var {name}=...`, -var-file or NOMAD_VAR_{name}"
                );
                self.diagnostics.push(error.help(help));
            }
            self.variables.insert(name.clone(), variable.value());
        }
        declared.iter().try_for_each(|(name, variable)| self.validate(name, variable))
    }

    fn declare_block<'b>(&mut self, block: &'b Block, declared: &mut Declared<'b>) -> Result<(), Abort> {
        if block.kind.text == "variables" {
            self.expect_plain(block);
            for short in &block.body.attributes {
                self.declare(&short.name, None, Some(&short.value), Vec::new(), declared)?;
            }
        } else if let Some(name) = self.settle(block.only_label())? {
            let place = format!("variable \"{}\"", crate::render::clip(&name.text, 80));
            self.expect_only(&block.body, &place, &["type", "default", "description"], &["validation"]);
            let rules = block.body.blocks.iter().filter(|inner| inner.kind.text == "validation").collect();
            self.declare(name, block.body.get("type"), block.body.get("default"), rules, declared)?;
        }
        Ok(())
    }

    fn declare<'b>(
        &mut self,
        name: &Label,
        kind: Option<&Expr>,
        default: Option<&Expr>,
        rules: Vec<&'b Block>,
        declared: &mut Declared<'b>,
    ) -> Result<(), Abort> {
        let mut variable = Variable { span: name.span, kind: None, state: State::Unset, rules };
        if let Some(kind) = kind {
            let mut warnings = Diagnostics::new();
            variable.kind = self.settle(self.constraint(kind, &mut warnings))?;
            self.diagnostics.extend(warnings);
        }
        if let Some(default) = default {
            let value = self.constant(default);
            if let (None, Ok(value)) = (kind, &value) {
                variable.kind = Some(Type::of(value));
            }
            self.set(&mut variable, value, &format!("the default of `{}`", name.text), Some(default.span))?;
        }
        if declared.insert(name.text.clone(), variable).is_some() {
            let error = Diagnostic::error(format!("the variable `{}` is declared twice", name.text));
            self.diagnostics.push(error.at(name.span).help("remove one of the two"));
        }
        Ok(())
    }

    /// Gives `variable` a value that `origin` describes, and that was written at `span` if in a file.
    pub(super) fn set(
        &mut self,
        variable: &mut Variable<'_>,
        value: Evaluated,
        origin: &str,
        span: Option<Span>,
    ) -> Result<(), Abort> {
        let place = span.unwrap_or(variable.span);
        let invalid = |failure| match failure {
            Failure::Mistake(mistake) => {
                Diagnostic::error(format!("invalid value for {origin}: {}", mistake.message)).at(place).into()
            }
            Failure::Abort(Abort(limit, _)) => Abort(limit, place).into(),
            Failure::Reported => Failure::Reported,
        };
        let converted = match value {
            Ok(value) => {
                self.convert(variable.kind.as_ref().unwrap_or(&Type::Any), value, place).map_err(invalid)
            }
            Err(failure) if span.is_none() => Err(invalid(failure)),
            Err(failure) => Err(failure),
        };
        variable.state = self.settle(converted)?.map_or(State::Failed, |value| State::Set(value, span));
        Ok(())
    }

    /// A flag's text is the value itself, unless the type is one that has to be written in HCL.
    pub(super) fn set_from_text(
        &mut self,
        variable: &mut Variable<'_>,
        origin: &str,
        text: &str,
    ) -> Result<(), Abort> {
        let mut parsed =
            || syntax::parse_expression(text).map_err(Failure::Mistake).and_then(|expr| self.constant(&expr));
        let value = match variable.kind {
            None | Some(Type::String | Type::Number | Type::Bool) => Ok(text.into()),
            Some(Type::Any) => parsed().or_else(|_| Ok(text.into())),
            Some(_) => parsed(),
        };
        self.set(variable, value, origin, None)
    }

    /// Says whether the file could be read.
    fn set_from_file(
        &mut self,
        file: FileId,
        declared: &mut Declared<'_>,
        strict: bool,
    ) -> Result<bool, Abort> {
        let Some(assignments) = self.assignments(file, syntax::parse_file) else { return Ok(false) };
        for (name, expr) in assignments {
            let Some(variable) = declared.get_mut(&name.text) else {
                self.undeclared(&name.text, Some(name.span), declared, strict)?;
                continue;
            };
            let value = self.constant(&expr);
            self.set(variable, value, &format!("the variable `{}`", name.text), Some(expr.span))?;
        }
        Ok(true)
    }

    pub(super) fn assignments(
        &mut self,
        file: FileId,
        parse: fn(&str, FileId, &mut Diagnostics) -> Option<syntax::Body>,
    ) -> Option<Vec<(Label, Expr)>> {
        let text = self.sources.text(file);
        if hcl1::is_json(text) {
            let entries = hcl1::entries(text, file).map_err(|error| self.diagnostics.push(*error)).ok()?;
            let literal =
                |node: hcl1::Node| Expr { span: node.span, kind: syntax::Kind::Literal(node.into_value()) };
            let entries = entries.into_iter().filter(|entry| entry.key.text != "//");
            return Some(entries.map(|entry| (entry.key, literal(entry.node))).collect());
        }
        let body = parse(text, file, self.diagnostics)?;
        for block in &body.blocks {
            let error = Diagnostic::error("a variable file holds only lines of the form `name = value`");
            self.diagnostics.push(error.at(block.kind.span));
        }
        Some(body.attributes.into_iter().map(|attribute| (attribute.name, attribute.value)).collect())
    }

    fn undeclared(
        &mut self,
        name: &str,
        span: Option<Span>,
        declared: &Declared<'_>,
        strict: bool,
    ) -> Result<(), Abort> {
        self.budget
            .work(super::FAILURE_STEPS + suggestion_steps(name, declared.len()))
            .at(span.unwrap_or_default())?;
        let found =
            Diagnostic::error(format!("the variable `{name}` is set, but the job does not declare it"))
                .at(span)
                .suggesting(name, declared.keys().map(String::as_str));
        self.diagnostics.push(match strict {
            true => {
                found.help(format!("add `variable \"{name}\" {{}}` to the job, or pass -hcl2-strict=false"))
            }
            false => Diagnostic { severity: Severity::Warning, ..found },
        });
        Ok(())
    }

    pub(super) fn validate(&mut self, name: &str, variable: &Variable<'_>) -> Result<(), Abort> {
        for rule in &variable.rules {
            self.expect_only(&rule.body, "a `validation` block", &["condition", "error_message"], &[]);
            let written = if let State::Set(_, span) = variable.state { span } else { None };
            self.settle(self.check(rule, name, written.unwrap_or(variable.span)))?;
        }
        Ok(())
    }

    fn check(&self, rule: &Block, name: &str, place: Span) -> Evaluated<()> {
        let (condition, message) = (rule.required("condition")?, rule.required("error_message")?);
        if self.condition(condition, None)? {
            return Ok(());
        }
        let message = format!("invalid value for the variable `{name}`: {}", self.text(message, None)?);
        let rule = crate::render::clip(self.sources.slice(condition.span), 200);
        Err(Diagnostic::error(message).at(place).help(format!("the rule is `{rule}`")).into())
    }
}
