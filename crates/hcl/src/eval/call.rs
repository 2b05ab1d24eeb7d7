//! Calls of functions, and of the three that decide for themselves what to evaluate.

use super::lookup::not_constant;
use super::{Abort, At, Evaluated, Evaluator, Failure, Scope};
use crate::diagnostic::suggestion_steps;
use crate::functions::{self, Arguments, CallError};
use crate::render::clip;
use crate::syntax::{Call, Expr};
use crate::{Diagnostic, Diagnostics, Span, Value};

impl Evaluator<'_> {
    pub(super) fn call(&self, call: &Call, span: Span, scope: Scope<'_>) -> Evaluated {
        match (call.name.text.as_str(), &call.arguments[..]) {
            _ if self.constant => Err(not_constant(span)),
            ("try", [first @ .., last]) if !call.spread => self.first_that_works(first, last, scope),
            ("can", [only]) if !call.spread => Ok(Value::Bool(self.attempt(only, scope)?.is_ok())),
            ("convert", [value, kind]) if !call.spread => self.conversion(value, kind, scope),
            ("try", _) => Err(wrong_count(call, "at least 1 argument, and no `...`")),
            ("can", _) => Err(wrong_count(call, "1 argument, and no `...`")),
            ("convert", _) => Err(wrong_count(call, "2 arguments, and no `...`")),
            _ => self.arguments(call, scope).and_then(|values| self.invoke(call, values, span)),
        }
    }

    fn first_that_works(&self, first: &[Expr], last: &Expr, scope: Scope<'_>) -> Evaluated {
        for expr in first {
            if let Ok(value) = self.attempt(expr, scope)? {
                return Ok(value);
            }
        }
        self.value(last, scope)
    }

    fn conversion(&self, value: &Expr, kind: &Expr, scope: Scope<'_>) -> Evaluated {
        let kind = self.constraint(kind, &mut Diagnostics::new())?;
        self.convert(&kind, self.value(value, scope)?, value.span)
    }

    fn arguments(&self, call: &Call, scope: Scope<'_>) -> Evaluated<Vec<Value>> {
        let mut values = Vec::new();
        for argument in &call.arguments {
            values.push(self.value(argument, scope)?);
        }
        if let (Some(last), Some(list)) = (call.arguments.last(), values.pop_if(|_| call.spread)) {
            values.extend(list.into_list().at(last.span)?);
        }
        Ok(values)
    }

    fn invoke(&self, call: &Call, values: Vec<Value>, span: Span) -> Evaluated {
        let name = call.name.text.as_str();
        let Some((_, counts, function)) = functions::find(name) else {
            self.budget.work(suggestion_steps(name, functions::names().count())).at(span)?;
            return Err(unknown_function(call));
        };
        if !counts.contains(&values.len()) {
            let plural =
                |count| if count == 1 { "1 argument".to_owned() } else { format!("{count} arguments") };
            let expected = match (*counts.start(), *counts.end()) {
                (least, usize::MAX) => format!("at least {}", plural(least)),
                (least, most) if least == most => plural(least),
                (least, most) => format!("{least} to {}", plural(most)),
            };
            return Err(wrong_count(call, &expected));
        }
        let result =
            Arguments::new(values, &self.budget, self.host).map_err(CallError::from).and_then(*function);
        match result {
            Ok(value) => Ok(self.budget.hold(&value).at(span).map(|()| value)?),
            Err(CallError::Limit(limit)) => Err(Abort(limit, span).into()),
            Err(CallError::Failed(reason)) => {
                Err(Diagnostic::error(format!("`{name}` failed: {reason}")).at(span).into())
            }
            Err(CallError::Argument(index, reason)) => {
                let place = call
                    .arguments
                    .get(index)
                    .or(call.arguments.last())
                    .map_or(span, |argument| argument.span);
                Err(Diagnostic::error(format!("invalid argument of `{name}`: {reason}")).at(place).into())
            }
        }
    }
}

fn wrong_count(call: &Call, expected: &str) -> Failure {
    Diagnostic::error(format!("`{}` takes {expected}", call.name.text)).at(call.name.span).into()
}

fn unknown_function(call: &Call) -> Failure {
    let name = call.name.text.as_str();
    let error = Diagnostic::error(format!("there is no function `{}`", clip(name, 80))).at(call.name.span);
    // The functions that people most often bring along from Terraform.
    let kind = match name {
        "tostring" => "string",
        "tonumber" => "number",
        "tobool" => "bool",
        "tolist" => "list(string)",
        "toset" => "set(string)",
        "tomap" => "map(string)",
        _ => return error.suggesting(name, functions::names().chain(["try", "can", "convert"])).into(),
    };
    error.help(format!("write `convert(VALUE, {kind})`")).into()
}
