//! References, and the steps that lead into a value.

use super::{At, Definitions, Evaluated, Evaluator, Failure, Scope};
use crate::render::clip;
use crate::syntax::{Expr, Kind, Step, StepKind};
use crate::{Diagnostic, Span, Value};

impl Evaluator<'_> {
    pub(super) fn lookup(&self, base: &Expr, steps: &[Step], scope: Scope<'_>) -> Evaluated {
        match &base.kind {
            Kind::Reference(root, keys) => self.reference(root, keys, steps, base.span, scope),
            _ if steps.is_empty() => self.value(base, scope),
            _ => self.follow(&self.value(base, scope)?, &[], steps, base.span, scope),
        }
    }

    /// Follows `keys` and then `steps` from the name `root`, copying only what they lead to.
    pub(super) fn reference(
        &self,
        root: &str,
        keys: &[Step],
        steps: &[Step],
        span: Span,
        scope: Scope<'_>,
    ) -> Evaluated {
        if let Some(bound) =
            std::iter::successors(scope, |binding| binding.outer).find(|binding| binding.name == root)
        {
            return self.follow(bound.value, keys, steps, span, scope);
        }
        let (definitions, noun) = match root {
            _ if self.constant => return Err(not_constant(span)),
            "var" => (&self.variables, "variable"),
            "local" => (&self.locals, "local"),
            _ => return self.follow(&self.pass_through(span)?, &[], steps, span, scope),
        };
        match keys.split_first() {
            Some((Step { kind: StepKind::Key(Value::String(name)), .. }, keys)) => {
                match definitions.get(name) {
                    Some(value) => {
                        self.follow(value.as_ref().ok_or(Failure::Reported)?, keys, steps, span, scope)
                    }
                    None => Err(self.missing(&format!("there is no {noun}"), name, definitions.keys(), span)),
                }
            }
            _ => self.follow(&self.all(definitions, span)?, keys, steps, span, scope),
        }
    }

    fn all(&self, definitions: &Definitions, span: Span) -> Evaluated {
        let entry = |(name, value): (&String, &Option<Value>)| {
            self.budget.allocate(name.len()).at(span)?;
            Ok((name.clone(), self.copy(value.as_ref().ok_or(Failure::Reported)?, span)?))
        };
        definitions.iter().map(entry).collect::<Evaluated<_>>().map(Value::Map)
    }

    /// A name that the file does not define is for the node to fill in, so it stays as it was written.
    fn pass_through(&self, span: Span) -> Evaluated {
        let source = self.sources.text(span.file);
        let (before, after) =
            (source.get(..span.start).unwrap_or_default(), source.get(span.end..).unwrap_or_default());
        let (opened, closed) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
        let padded = Span { start: opened.len(), end: source.len() - closed.len(), ..span };
        self.budget.work((padded.end - padded.start) / 8).at(span)?;
        let written = if opened.ends_with("${") && closed.starts_with('}') { padded } else { span };
        Ok(format!("${{{}}}", self.sources.slice(written)).into())
    }

    fn follow(
        &self,
        mut value: &Value,
        keys: &[Step],
        steps: &[Step],
        span: Span,
        scope: Scope<'_>,
    ) -> Evaluated {
        for (index, step) in keys.iter().chain(steps).enumerate() {
            self.budget.work(1).at(step.span)?;
            value = match &step.kind {
                StepKind::Key(key) => self.element(value, key, step.span)?,
                StepKind::Index(key) => self.element(value, &self.value(key, scope)?, step.span)?,
                StepKind::Splat(each) => {
                    let after = steps.get(index + 1 - keys.len()..).unwrap_or_default();
                    return self.splat(value, each, after, step.span, scope);
                }
            };
        }
        self.copy(value, span)
    }

    /// Applies `each` to every element, and `after` to the list of the results.
    fn splat(&self, value: &Value, each: &[Step], after: &[Step], span: Span, scope: Scope<'_>) -> Evaluated {
        let items =
            if value.is_null() { Vec::new() } else { value.to_list().unwrap_or_else(|_| vec![value]) };
        let results =
            items.into_iter().map(|item| self.follow(item, &[], each, span, scope)).collect::<Evaluated>()?;
        if after.is_empty() { Ok(results) } else { self.follow(&results, &[], after, span, scope) }
    }

    fn element<'v>(&self, collection: &'v Value, key: &Value, span: Span) -> Evaluated<&'v Value> {
        self.budget.hold(key).at(span)?;
        match collection {
            Value::Map(entries) => {
                let key = key.to_text().at(span)?;
                entries
                    .get(&key)
                    .ok_or_else(|| self.missing("the map has no key", &key, entries.keys(), span))
            }
            Value::List(items) => {
                let index: usize = key.to_integer().at(span)?;
                let message = || format!("a list of length {} has no index {index}", items.len());
                items.get(index).ok_or_else(|| Diagnostic::error(message()).at(span).into())
            }
            other => Err(other.mismatch("a list or a map to look into")).at(span),
        }
    }

    fn missing<'k>(
        &self,
        lack: &str,
        name: &str,
        known: impl ExactSizeIterator<Item = &'k String>,
        span: Span,
    ) -> Failure {
        if let Err(abort) = self.budget.work(crate::diagnostic::suggestion_steps(name, known.len())).at(span)
        {
            return abort.into();
        }
        let error = Diagnostic::error(format!("{lack} `{}`", clip(name, 80))).at(span);
        error.suggesting(name, known.map(String::as_str)).into()
    }
}

pub(super) fn not_constant(span: Span) -> Failure {
    let error = Diagnostic::error("the value of a variable cannot use references or functions").at(span);
    error.help("put a text in quotes, write `$${` for `${`, or compute the value in `locals`").into()
}
