//! Type constraints, conversion to them, and the common type of several values.

use std::collections::BTreeMap;

use crate::limits::{Budget, Limit};
use crate::render::clip;
use crate::{Mismatch, Value};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Type {
    Any,
    Bool,
    Number,
    String,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Field>),
}

/// An attribute of an object type.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Field {
    pub(crate) kind: Type,
    /// What stands in for it when it is left out, if it may be.
    pub(crate) default: Option<Value>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConversionError {
    /// `path` leads from the whole value to the part that does not fit.
    #[error("{mismatch}{}{}", if path.is_empty() { "" } else { " at " }, path)]
    Mismatch { path: String, mismatch: Mismatch },
    #[error(transparent)]
    Limit(#[from] Limit),
}

impl From<Mismatch> for ConversionError {
    fn from(mismatch: Mismatch) -> Self {
        Self::Mismatch { path: String::new(), mismatch }
    }
}

impl ConversionError {
    fn inside(mut self, key: impl std::fmt::Debug) -> Self {
        if let Self::Mismatch { path, .. } = &mut self {
            path.insert_str(0, &format!("[{}]", clip(&format!("{key:?}"), 40)));
        }
        self
    }
}

impl Type {
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Any,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::List(items) => Self::Tuple(items.iter().map(Self::of).collect()),
            Value::Set(items) => {
                Self::Set(Self::common(items.iter().map(Self::of)).unwrap_or(Self::Any).into())
            }
            Value::Map(entries) => {
                Self::object(entries.iter().map(|(key, item)| (key.clone(), Self::of(item))))
            }
        }
    }

    fn object(fields: impl Iterator<Item = (String, Type)>) -> Self {
        Self::Object(fields.map(|(name, kind)| (name, Field { kind, default: None })).collect())
    }

    /// The type that all of `types` convert to, if there is one.
    pub(crate) fn common(types: impl IntoIterator<Item = Type>) -> Option<Self> {
        types.into_iter().try_fold(Self::Any, Self::unify)
    }

    fn unify(self, other: Self) -> Option<Self> {
        use Type::{Any, Bool, List, Map, Number, Object, Set, String, Tuple};
        let elements = |a: Self, b: Self| {
            Self::common(a.into_elements().into_iter().chain(b.into_elements())).map(Box::new)
        };
        match (self, other) {
            (Any, known) | (known, Any) => Some(known),
            (Bool, Bool) => Some(Bool),
            (Number, Number) => Some(Number),
            (String, Bool | Number | String) | (Bool | Number, String) => Some(String),
            (Tuple(a), Tuple(b)) if a.len() == b.len() => {
                a.into_iter().zip(b).map(|(a, b)| a.unify(b)).collect::<Option<_>>().map(Tuple)
            }
            (Object(a), Object(b)) if a.keys().eq(b.keys()) => {
                let fields = a
                    .into_iter()
                    .zip(b.into_values())
                    .map(|((name, a), b)| Some((name, a.kind.unify(b.kind)?)));
                Some(Self::object(fields.collect::<Option<Vec<_>>>()?.into_iter()))
            }
            (a @ Set(_), b @ (Set(_) | Tuple(_))) | (a @ Tuple(_), b @ Set(_)) => elements(a, b).map(Set),
            (a @ (List(_) | Set(_) | Tuple(_)), b @ (List(_) | Set(_) | Tuple(_))) => {
                elements(a, b).map(List)
            }
            (a @ (Map(_) | Object(_)), b @ (Map(_) | Object(_))) => elements(a, b).map(Map),
            _ => None,
        }
    }

    fn into_elements(self) -> Vec<Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => vec![*element],
            Self::Tuple(elements) => elements,
            Self::Object(fields) => fields.into_values().map(|field| field.kind).collect(),
            Self::Any | Self::Bool | Self::Number | Self::String => Vec::new(),
        }
    }

    /// `value` as this type. Null fits every type, and an object loses the attributes that it does not list.
    pub(crate) fn convert(&self, value: Value, budget: &Budget) -> Result<Value, ConversionError> {
        budget.work(1)?;
        Ok(match (self, value) {
            (Self::Any, value) | (_, value @ Value::Null) | (Self::String, value @ Value::String(_)) => value,
            (Self::Bool, value) => value.to_bool()?.into(),
            (Self::Number, value) => value.to_number()?.into(),
            (Self::String, value) => value.to_text()?.into(),
            (Self::List(element), value) => Value::List(element.convert_all(value.into_list()?, budget)?),
            (Self::Set(element), value) => {
                Value::Set(element.convert_all(value.into_list()?, budget)?.into_iter().collect())
            }
            (Self::Tuple(elements), value) => {
                let items = value.into_list()?;
                if items.len() != elements.len() {
                    let expected = format!("a list of length {}", elements.len());
                    return Err(Mismatch { expected, found: format!("one of length {}", items.len()) }.into());
                }
                Value::List(convert_each(elements.iter().zip(items), budget)?)
            }
            (Self::Map(element), Value::Map(entries)) => {
                let element = element.or_common(entries.values());
                let convert = |(key, item): (String, _)| match element.as_ref().convert(item, budget) {
                    Ok(item) => Ok((key, item)),
                    Err(error) => Err(error.inside(key)),
                };
                Value::Map(entries.into_iter().map(convert).collect::<Result<_, _>>()?)
            }
            (Self::Object(fields), Value::Map(entries)) => convert_object(fields, entries, budget)?,
            (Self::Map(_) | Self::Object(_), value) => return Err(value.mismatch("a map").into()),
        })
    }

    /// Converts each of `items` to this type. `any` stands for the type that they have in common.
    pub(crate) fn convert_all(
        &self,
        items: Vec<Value>,
        budget: &Budget,
    ) -> Result<Vec<Value>, ConversionError> {
        let element = self.or_common(items.iter());
        convert_each(std::iter::repeat(element.as_ref()).zip(items), budget)
    }

    fn or_common<'v>(&self, items: impl Iterator<Item = &'v Value>) -> std::borrow::Cow<'_, Self> {
        let common = (*self == Self::Any).then(|| Self::common(items.map(Self::of))).flatten();
        common.map_or(std::borrow::Cow::Borrowed(self), std::borrow::Cow::Owned)
    }
}

fn convert_each<'t>(
    pairs: impl Iterator<Item = (&'t Type, Value)>,
    budget: &Budget,
) -> Result<Vec<Value>, ConversionError> {
    pairs
        .enumerate()
        .map(|(index, (kind, item))| kind.convert(item, budget).map_err(|error| error.inside(index)))
        .collect()
}

fn convert_object(
    fields: &BTreeMap<String, Field>,
    mut entries: BTreeMap<String, Value>,
    budget: &Budget,
) -> Result<Value, ConversionError> {
    let mut converted = BTreeMap::new();
    for (name, field) in fields {
        let item = match (entries.remove(name), &field.default) {
            (None | Some(Value::Null), Some(default)) => budget.copy(default)?,
            (Some(item), _) => item,
            (None, None) => {
                let expected = format!("a map with the key {:?}", clip(name, 40));
                return Err(Mismatch { expected, found: "one without it".into() }.into());
            }
        };
        budget.allocate(name.len())?;
        converted.insert(name.clone(), field.kind.convert(item, budget).map_err(|error| error.inside(name))?);
    }
    Ok(Value::Map(converted))
}
