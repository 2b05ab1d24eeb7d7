//! Applies a filter to one entry.

use std::cell::Cell;

use serde_json::Value;

use super::{Expression, FilterError, MAX_STEPS, Names, Test};
use crate::query::parse_bool;

type Result<T> = std::result::Result<T, FilterError>;

/// The fields whose keys are data. A key that one of them lacks is absent; any other unknown name is a typo.
const MAPS: [&str; 26] = [
    "Attributes",
    "CanaryMeta",
    "ClassExhausted",
    "ClassFiltered",
    "Config",
    "ConstraintFiltered",
    "Details",
    "DimensionExhausted",
    "Drivers",
    "Env",
    "FailedTGAllocs",
    "GetterHeaders",
    "GetterOptions",
    "Header",
    "Meta",
    "NodesAvailable",
    "Options",
    "Policy",
    "QueuedAllocations",
    "Scores",
    "TaggedAddresses",
    "TaskGroups",
    "TaskResources",
    "TaskStates",
    "Tasks",
    "Volumes",
];
/// Maps whose values may be further maps.
const FREE_FORM: [&str; 2] = ["Config", "Policy"];

pub(super) fn holds(expression: &Expression, entry: &Value) -> Result<bool> {
    Scope { entry, steps: &Cell::new(0), binding: None }.holds(expression)
}

/// Follows `selector`, less its first `skip` names, from `value`, which is the field called `field`.
pub(super) fn select<'a>(
    mut value: &'a Value,
    field: &str,
    selector: &[String],
    skip: usize,
) -> Result<&'a Value> {
    let mut field = field;
    for name in selector.iter().skip(skip) {
        let may_be_absent = MAPS.contains(&field) || MAPS.contains(&name.as_str());
        let found = match value {
            Value::Null => None,
            Value::Object(members) if may_be_absent || members.contains_key(name) => members.get(name),
            Value::Array(items) => {
                items.get(name.parse::<usize>().map_err(|_| unknown(selector, name, value))?)
            }
            _ => return Err(unknown(selector, name, value)),
        };
        value = found.unwrap_or(&Value::Null);
        if !FREE_FORM.contains(&field) {
            field = name;
        }
    }
    Ok(value)
}

fn unknown(selector: &[String], name: &str, parent: &Value) -> FilterError {
    let hint = match parent {
        Value::Array(_) => ": give an index, or use `any LIST as item { ... }`".to_owned(),
        Value::Object(members) => yurta_hcl::suggest(name, members.keys().map(String::as_str))
            .map(|known| format!(": did you mean `{known}`?"))
            .unwrap_or_default(),
        _ => String::new(),
    };
    FilterError::UnknownField { selector: selector.join("."), name: name.to_owned(), hint }
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    entry: &'a Value,
    steps: &'a Cell<usize>,
    /// The innermost bound name, its value, and the scope around it.
    binding: Option<(&'a str, &'a Value, &'a Scope<'a>)>,
}

impl<'a> Scope<'a> {
    fn holds(&self, expression: &Expression) -> Result<bool> {
        if self.steps.replace(self.steps.get() + 1) >= MAX_STEPS {
            return Err(FilterError::Limit(MAX_STEPS, "steps for one entry"));
        }
        match expression {
            Expression::Or(parts) => quantify(false, parts.iter().map(|part| self.holds(part))),
            Expression::And(parts) => quantify(true, parts.iter().map(|part| self.holds(part))),
            Expression::Not(inner) => Ok(!self.holds(inner)?),
            Expression::Test(selector, test) => {
                let value = self.select(selector)?;
                passes(value, test).ok_or_else(|| mismatch(selector, value, operation(test)))
            }
            Expression::Each { all, collection, names, body } => self.each(*all, collection, names, body),
        }
    }

    fn select(&self, selector: &[String]) -> Result<&'a Value> {
        match self.binding {
            None => select(self.entry, "", selector, 0),
            Some((name, value, _)) if selector.first().is_some_and(|first| first == name) => {
                select(value, "", selector, 1)
            }
            Some((.., outer)) => outer.select(selector),
        }
    }

    fn bind<'b>(&'b self, name: &'b str, value: &'b Value) -> Scope<'b> {
        Scope { binding: Some((name, value, self)), ..*self }
    }

    fn each(&self, all: bool, collection: &[String], names: &Names, body: &Expression) -> Result<bool> {
        let one = |key: Value, value: &Value| match names {
            Names::One(name) => self.bind(name, if key.is_string() { &key } else { value }).holds(body),
            Names::Two(first, second) => self.bind(first, &key).bind(second, value).holds(body),
        };
        match self.select(collection)? {
            Value::Null => Ok(all),
            Value::Array(items) => {
                quantify(all, items.iter().enumerate().map(|(at, item)| one(at.into(), item)))
            }
            Value::Object(map) => {
                quantify(all, map.iter().map(|(key, value)| one(key.as_str().into(), value)))
            }
            other => Err(mismatch(collection, other, "used with `any` or `all`".to_owned())),
        }
    }
}

/// Whether all, or any, of the results are true. It stops at the first that decides.
fn quantify(all: bool, mut results: impl Iterator<Item = Result<bool>>) -> Result<bool> {
    results.find(|result| *result != Ok(all)).unwrap_or(Ok(all))
}

/// `None` if the test makes no sense for such a value.
fn passes(value: &Value, test: &Test) -> Option<bool> {
    match (test, value) {
        (Test::Empty | Test::Nil, Value::Null) => Some(true),
        // Nomad holds an empty list or map as nil.
        (Test::Empty | Test::Nil, Value::Array(items)) => Some(items.is_empty()),
        (Test::Empty | Test::Nil, Value::Object(members)) => Some(members.is_empty()),
        (Test::Empty, Value::String(text)) => Some(text.is_empty()),
        (Test::Nil, _) | (_, Value::Null) => Some(false),
        (Test::Equals(literal), _) => equals(value, literal),
        (Test::Contains(literal), Value::String(text)) => Some(text.contains(literal)),
        (Test::Contains(literal), Value::Object(members)) => Some(members.contains_key(literal)),
        (Test::Contains(literal), Value::Array(items)) => {
            items.iter().try_fold(false, |found, item| Some(found || equals(item, literal)?))
        }
        (Test::Matches(pattern), Value::String(text)) => Some(pattern.is_match(text)),
        _ => None,
    }
}

fn equals(value: &Value, literal: &str) -> Option<bool> {
    match value {
        Value::Null => Some(false),
        Value::String(text) => Some(text == literal),
        Value::Bool(flag) => Some(*flag == parse_bool(literal)?),
        // Times in nanoseconds are too long for a float.
        Value::Number(number) => match (number.as_i128(), literal.parse::<i128>()) {
            (Some(whole), Ok(literal)) => Some(whole == literal),
            _ => Some(number.as_f64()? == literal.parse::<f64>().ok()?),
        },
        Value::Array(_) | Value::Object(_) => None,
    }
}

fn operation(test: &Test) -> String {
    match test {
        Test::Equals(literal) => format!("compared with {literal:?}"),
        Test::Contains(literal) => format!("searched for {literal:?}"),
        Test::Matches(_) => "matched with a regular expression".to_owned(),
        Test::Empty | Test::Nil => "empty".to_owned(),
    }
}

fn mismatch(selector: &[String], value: &Value, operation: String) -> FilterError {
    let found = match value {
        Value::Null => "unset",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    FilterError::Mismatch { selector: selector.join("."), found, operation }
}
