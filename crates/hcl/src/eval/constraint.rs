//! Reads an expression as a type, as in `type = list(string)`.

use std::collections::BTreeMap;

use super::{At, Evaluated, Evaluator};
use crate::syntax::{Expr, Kind};
use crate::types::{Field, Type};
use crate::{Diagnostic, Diagnostics, Value};

impl Evaluator<'_> {
    /// `warnings` gets each form that Nomad's CLI refuses in the type of a variable.
    pub(super) fn constraint(&self, expr: &Expr, warnings: &mut Diagnostics) -> Evaluated<Type> {
        self.budget.work(1).at(expr.span)?;
        let (name, arguments) = match &expr.kind {
            Kind::Reference(name, keys) if keys.is_empty() => (name.as_str(), &[][..]),
            Kind::Call(call) => (call.name.text.as_str(), &call.arguments[..]),
            _ => ("", &[][..]),
        };
        Ok(match (name, arguments) {
            ("string", []) => Type::String,
            ("number", []) => Type::Number,
            ("bool", []) => Type::Bool,
            ("any", []) => {
                warnings.push(not_portable("any", expr));
                Type::Any
            }
            ("list", [element]) => Type::List(self.constraint(element, warnings)?.into()),
            ("set", [element]) => Type::Set(self.constraint(element, warnings)?.into()),
            ("map", [element]) => Type::Map(self.constraint(element, warnings)?.into()),
            ("tuple", [Expr { kind: Kind::List(elements), .. }]) => Type::Tuple(
                elements
                    .iter()
                    .map(|element| self.constraint(element, warnings))
                    .collect::<Evaluated<_>>()?,
            ),
            ("object", [Expr { kind: Kind::Map(entries), .. }]) => {
                let mut fields = BTreeMap::new();
                for (name, kind) in entries {
                    fields.insert(self.text(name, None)?, self.field(kind, warnings)?);
                }
                Type::Object(fields)
            }
            _ => return Err(not_a_type(expr, name).into()),
        })
    }

    fn field(&self, expr: &Expr, warnings: &mut Diagnostics) -> Evaluated<Field> {
        let (kind, default) = match &expr.kind {
            Kind::Call(call) if call.name.text == "optional" => match &call.arguments[..] {
                [kind] => (kind, Value::Null),
                [kind, default] => (kind, self.value(default, None)?),
                _ => {
                    return Err(Diagnostic::error("`optional` takes a type, and may take a default")
                        .at(expr.span)
                        .into());
                }
            },
            _ => return Ok(Field { kind: self.constraint(expr, warnings)?, default: None }),
        };
        warnings.push(not_portable("optional", expr));
        let kind = self.constraint(kind, warnings)?;
        Ok(Field { default: Some(self.convert(&kind, default, expr.span)?), kind })
    }
}

fn not_portable(word: &str, expr: &Expr) -> Diagnostic {
    Diagnostic::warning(format!("Nomad's own CLI refuses `{word}` in the type of a variable")).at(expr.span)
}

fn not_a_type(expr: &Expr, name: &str) -> Diagnostic {
    let error = Diagnostic::error("this is not a type").at(expr.span);
    let meant = match &expr.kind {
        Kind::Literal(Value::String(quoted)) => quoted,
        _ => name,
    };
    match meant {
        "string" | "number" | "bool" => error.help("a type is a bare word").fix(meant),
        "list" | "set" | "map" => error.help("name the type of the elements").fix(format!("{meant}(string)")),
        _ => error
            .suggesting(meant, ["string", "number", "bool"])
            .help("the types are string, number, bool, list(T), set(T), map(T), tuple([T, ...]) and object({ NAME = T })"),
    }
}
