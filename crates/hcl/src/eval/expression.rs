//! Operators, conditionals, loops and templates.

use std::collections::BTreeMap;

use super::{At, Binding, Evaluated, Evaluator, Failure, Scope};
use crate::limits::{TREE_BYTES, VALUE_BYTES};
use crate::syntax::{Expr, For, Kind, Loop, Operator, Part};
use crate::types::{ConversionError, Type};
use crate::value::normalised;
use crate::{Diagnostic, Number, Span, Value};

impl Evaluator<'_> {
    pub(super) fn value(&self, expr: &Expr, scope: Scope<'_>) -> Evaluated {
        let span = expr.span;
        self.budget.work(1).at(span)?;
        match &expr.kind {
            Kind::Literal(value) => self.copy(value, span),
            Kind::Template(parts) => self.template(parts, span, scope),
            Kind::List(items) => items.iter().map(|item| self.value(item, scope)).collect(),
            Kind::Map(entries) => self.map(entries, span, scope),
            Kind::Reference(root, keys) => self.reference(root, keys, &[], span, scope),
            Kind::Lookup(base, steps) => self.lookup(base, steps, scope),
            Kind::Call(call) => self.call(call, span, scope),
            Kind::Not(inner) => self.condition(inner, scope).map(|holds| Value::Bool(!holds)),
            Kind::Negate(inner) => self.number(inner, scope).map(|number| Value::Number(-number)),
            Kind::Chain(first, rest) => self.chain(first, rest, scope),
            Kind::Conditional(parts) => self.conditional(parts, scope),
            Kind::For(each) if each.key.is_some() => self.for_map(each, scope),
            Kind::For(each) => self.for_list(each, scope),
        }
    }

    pub(super) fn copy(&self, value: &Value, span: Span) -> Evaluated {
        Ok(self.budget.copy(value).at(span)?)
    }

    pub(super) fn condition(&self, expr: &Expr, scope: Scope<'_>) -> Evaluated<bool> {
        self.value(expr, scope)?.to_bool().at(expr.span)
    }

    fn number(&self, expr: &Expr, scope: Scope<'_>) -> Evaluated<Number> {
        self.value(expr, scope)?.to_number().at(expr.span)
    }

    pub(super) fn text(&self, expr: &Expr, scope: Scope<'_>) -> Evaluated<String> {
        self.value(expr, scope)?.to_text().at(expr.span)
    }

    fn map(&self, entries: &[(Expr, Expr)], span: Span, scope: Scope<'_>) -> Evaluated {
        self.budget.allocate(TREE_BYTES).at(span)?;
        let mut map = BTreeMap::new();
        for (key, value) in entries {
            map.insert(self.text(key, scope)?, self.value(value, scope)?);
        }
        Ok(Value::Map(map))
    }

    /// As in Nomad, `&&` and `||` evaluate both of their sides.
    fn chain(&self, first: &Expr, rest: &[(Operator, Expr)], scope: Scope<'_>) -> Evaluated {
        let (mut result, mut span) = (self.value(first, scope)?, first.span);
        for (operator, operand) in rest {
            result = apply(*operator, (&result, span), (&self.value(operand, scope)?, operand.span))?;
            span = span.to(operand.span);
        }
        Ok(result)
    }

    /// The result that is not chosen may fail. If it does not, it has a say in the type of the other.
    fn conditional(&self, [condition, then, otherwise]: &[Expr; 3], scope: Scope<'_>) -> Evaluated {
        let (chosen, other) =
            if self.condition(condition, scope)? { (then, otherwise) } else { (otherwise, then) };
        let value = self.value(chosen, scope)?;
        match self.attempt(other, scope)? {
            Ok(other) => self.reconcile(value, &other, then.span.to(otherwise.span)),
            Err(_) => Ok(value),
        }
    }

    fn reconcile(&self, value: Value, other: &Value, span: Span) -> Evaluated {
        self.budget.hold(&value).at(span)?;
        match Type::common([Type::of(&value), Type::of(other)]) {
            Some(common) => self.convert(&common, value, span),
            // A value does not remember its declared type, so two collections get the benefit of the doubt.
            None if std::mem::discriminant(&value) == std::mem::discriminant(other) => Ok(value),
            None => {
                let [one, another] = [&value, other].map(|value| value.mismatch("").found);
                let error =
                    Diagnostic::error("the two results of a conditional must be of one type").at(span);
                Err(error.label(format!("one is {one}, the other is {another}")).into())
            }
        }
    }

    pub(super) fn convert(&self, kind: &Type, value: Value, span: Span) -> Evaluated {
        kind.convert(value, &self.budget).map_err(|error| match error {
            ConversionError::Limit(limit) => Failure::Abort(super::Abort(limit, span)),
            mismatch => Diagnostic::error(mismatch.to_string()).at(span).into(),
        })
    }

    /// The key and the value of each element. In a set, an element is its own key.
    pub(super) fn elements(&self, collection: &Expr, scope: Scope<'_>) -> Evaluated<Vec<(Value, Value)>> {
        let elements: Vec<_> = match self.value(collection, scope)? {
            Value::List(items) => (0..).map(Value::from).zip(items).collect(),
            Value::Set(items) => items.into_iter().map(|item| (item.clone(), item)).collect(),
            Value::Map(entries) => entries.into_iter().map(|(key, item)| (key.into(), item)).collect(),
            other => return Err(other.mismatch("a list or a map to loop over")).at(collection.span),
        };
        self.budget.work(elements.len()).at(collection.span)?;
        Ok(elements)
    }

    fn repeat(
        &self,
        over: &Loop,
        scope: Scope<'_>,
        body: &mut dyn FnMut(Scope<'_>) -> Evaluated<()>,
    ) -> Evaluated<()> {
        for (key, value) in &self.elements(&over.collection, scope)? {
            let with_key = over.key.as_deref().map(|name| Binding { name, value: key, outer: scope });
            body(Some(&Binding { name: &over.value, value, outer: with_key.as_ref().or(scope) }))?;
        }
        Ok(())
    }

    fn keeps(&self, each: &For, scope: Scope<'_>) -> Evaluated<bool> {
        each.filter.as_ref().map_or(Ok(true), |filter| self.condition(filter, scope))
    }

    fn for_list(&self, each: &For, scope: Scope<'_>) -> Evaluated {
        let mut items = Vec::new();
        self.repeat(&each.over, scope, &mut |scope| {
            if self.keeps(each, scope)? {
                items.push(self.value(&each.value, scope)?);
            }
            Ok(())
        })?;
        Ok(Value::List(items))
    }

    fn for_map(&self, each: &For, scope: Scope<'_>) -> Evaluated {
        self.budget.allocate(TREE_BYTES).at(each.value.span)?;
        let mut groups: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        self.repeat(&each.over, scope, &mut |scope| {
            let (Some(key), true) = (&each.key, self.keeps(each, scope)?) else { return Ok(()) };
            let name = self.text(key, scope)?;
            if !each.grouped && groups.contains_key(&name) {
                return Err(repeated_key(&name, key.span));
            }
            groups.entry(name).or_default().push(self.value(&each.value, scope)?);
            Ok(())
        })?;
        let entry = |(key, mut group): (String, Vec<Value>)| match group.pop_if(|_| !each.grouped) {
            Some(only) => (key, only),
            None => (key, Value::List(group)),
        };
        Ok(Value::Map(groups.into_iter().map(entry).collect()))
    }

    /// A template that is nothing but one `${ }` gives that value, whatever its type.
    fn template(&self, parts: &[Part], span: Span, scope: Scope<'_>) -> Evaluated {
        if let [Part::Insert(only)] = parts {
            return self.value(only, scope);
        }
        let mut text = String::new();
        self.write(parts, span, scope, &mut text)?;
        self.budget.work(if text.is_ascii() { 0 } else { text.len() / 16 }).at(span)?;
        Ok(normalised(text).into())
    }

    fn write(&self, parts: &[Part], span: Span, scope: Scope<'_>, out: &mut String) -> Evaluated<()> {
        for part in parts {
            match part {
                Part::Text(text) => self.append(text, span, out),
                Part::Insert(expr) => self.text(expr, scope).and_then(|text| self.append(&text, span, out)),
                Part::If(condition, then, otherwise) => self.write(
                    if self.condition(condition, scope)? { then } else { otherwise },
                    span,
                    scope,
                    out,
                ),
                Part::For(over, body) => {
                    self.repeat(over, scope, &mut |scope| self.write(body, span, scope, out))
                }
            }?;
        }
        Ok(())
    }

    fn append(&self, text: &str, span: Span, out: &mut String) -> Evaluated<()> {
        self.budget.allocate(VALUE_BYTES + text.len()).at(span)?;
        out.push_str(text);
        Ok(())
    }
}

fn repeated_key(name: &str, span: Span) -> Failure {
    let error =
        Diagnostic::error(format!("two elements give the key {:?}", crate::render::clip(name, 60))).at(span);
    error.help("to gather the values of a key in a list, write `...` after the value").into()
}

fn apply(
    operator: Operator,
    (left, left_span): (&Value, Span),
    (right, right_span): (&Value, Span),
) -> Evaluated {
    let bools = || Ok::<_, Failure>((left.to_bool().at(left_span)?, right.to_bool().at(right_span)?));
    let numbers = || Ok::<_, Failure>((left.to_number().at(left_span)?, right.to_number().at(right_span)?));
    let compare = |holds: fn(&Number, &Number) -> bool| numbers().map(|(a, b)| Value::Bool(holds(&a, &b)));
    let calculate = |operation: fn(Number, Number) -> Option<Number>| {
        let (a, b) = numbers()?;
        let problem = || if b == 0.into() { "division by zero" } else { "the result is too large" };
        Ok(Value::Number(
            operation(a, b).ok_or_else(|| Diagnostic::error(problem()).at(left_span.to(right_span)))?,
        ))
    };
    match operator {
        Operator::Or => bools().map(|(a, b)| Value::Bool(a || b)),
        Operator::And => bools().map(|(a, b)| Value::Bool(a && b)),
        Operator::Equal => Ok(Value::Bool(left == right)),
        Operator::NotEqual => Ok(Value::Bool(left != right)),
        Operator::Less => compare(Number::lt),
        Operator::LessOrEqual => compare(Number::le),
        Operator::Greater => compare(Number::gt),
        Operator::GreaterOrEqual => compare(Number::ge),
        Operator::Add => calculate(Number::checked_add),
        Operator::Subtract => calculate(|a, b| a.checked_add(-b)),
        Operator::Multiply => calculate(Number::checked_mul),
        Operator::Divide => calculate(Number::checked_div),
        Operator::Remainder => calculate(Number::checked_rem),
    }
}
