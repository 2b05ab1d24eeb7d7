//! Fits values to a schema.

use crate::schema::{Attribute, Block, Nested, Nesting, Presence, Type};
use crate::value::Value;

impl Block {
    /// The value with exactly this block's attributes, each of its type, and with nothing that is write-only.
    pub(crate) fn conform(&self, value: &Value) -> Value {
        let attribute = |attribute: &Attribute, value: &Value| match attribute.write_only {
            true => Value::Null,
            false => attribute.kind.conform(value),
        };
        self.rebuild(value, attribute, |nested, item| nested.block.conform(item))
    }

    /// The value with defaults in place of nulls.
    pub(crate) fn with_defaults(&self, value: &Value) -> Value {
        let attribute = |attribute: &Attribute, value: &Value| match (value, &attribute.default) {
            (Value::Null, Some(default)) => default.clone(),
            _ => value.clone(),
        };
        self.rebuild(value, attribute, |nested, item| nested.block.with_defaults(item))
    }

    /// The configuration with its defaults, and with the prior values of other computed attributes.
    pub(crate) fn propose(&self, config: &Value, prior: &Value) -> Value {
        let attribute = |attribute: &Attribute, value: &Value| match (value, &attribute.default) {
            _ if attribute.write_only => Value::Null,
            (Value::Null, Some(default)) => default.clone(),
            (Value::Null, None) if attribute.is_computed() => prior[attribute.name].clone(),
            _ => value.clone(),
        };
        self.rebuild(config, attribute, |nested, item| {
            nested.block.propose(item, nested.counterpart(item, &prior[nested.name]))
        })
    }

    fn rebuild(
        &self,
        value: &Value,
        attribute: impl Fn(&Attribute, &Value) -> Value,
        item: impl Fn(&Nested, &Value) -> Value,
    ) -> Value {
        if !matches!(value, Value::Map(_)) {
            return absent(value);
        }
        let attributes = self.attributes.iter().map(|each| (each.name, attribute(each, &value[each.name])));
        let blocks = self
            .blocks
            .iter()
            .map(|each| (each.name, each.nesting.map(&value[each.name], |one| item(each, one))));
        Value::object(attributes.chain(blocks))
    }
}

impl Attribute {
    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.presence, Presence::Computed | Presence::OptionalComputed)
    }
}

impl Nested {
    /// The block in `others` that stands for the same thing as `item`, or null.
    fn counterpart<'a>(&self, item: &Value, others: &'a Value) -> &'a Value {
        let agrees =
            |other: &&Value| item.entries().iter().all(|(key, own)| own.is_null() || *own == other[key]);
        let mut others = blocks(others).iter();
        match self.nesting {
            Nesting::Single | Nesting::AtMostOne => others.next(),
            Nesting::List | Nesting::Set => others.find(agrees),
        }
        .unwrap_or(&Value::Null)
    }
}

impl Nesting {
    /// Changes each block in a value, and gives the result this nesting whichever it had.
    pub(crate) fn map(self, value: &Value, change: impl Fn(&Value) -> Value) -> Value {
        match (self, value) {
            (_, Value::Unknown) => Value::Unknown,
            (Self::Single, _) => blocks(value).first().map(change).unwrap_or_default(),
            _ => blocks(value).iter().map(change).collect(),
        }
    }
}

/// The blocks in a value of any nesting.
pub(crate) fn blocks(value: &Value) -> &[Value] {
    match value {
        Value::Map(_) => std::slice::from_ref(value),
        _ => value.items(),
    }
}

impl Type {
    /// The value as this type, or null if it cannot be one.
    pub(crate) fn conform(&self, value: &Value) -> Value {
        match (self, value) {
            (Self::Bool, Value::Bool(_))
            | (Self::Number, Value::Number(_))
            | (Self::String, Value::String(_)) => value.clone(),
            (Self::String, Value::Bool(_) | Value::Number(_)) => value.to_json().to_string().into(),
            (Self::Number, Value::String(text)) => text.parse().map_or(Value::Null, Value::Number),
            (Self::Bool, Value::String(text)) => text.parse().map_or(Value::Null, Value::Bool),
            (Self::List(kind) | Self::Set(kind), Value::List(items)) => {
                items.iter().map(|item| kind.conform(item)).collect()
            }
            (Self::Map(kind), Value::Map(entries)) => {
                Value::object(entries.iter().map(|(key, entry)| (key, kind.conform(entry))))
            }
            (Self::Object(fields), Value::Map(_)) => {
                Value::object(fields.iter().map(|(name, kind)| (*name, kind.conform(&value[name]))))
            }
            _ => absent(value),
        }
    }
}

fn absent(value: &Value) -> Value {
    if *value == Value::Unknown { Value::Unknown } else { Value::Null }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::{computed, optional, required};

    fn schema() -> Block {
        let link = Block::new([required("id", Type::String), computed("name", Type::String)]);
        Block::new([optional("kind", Type::String).or("plain"), optional("key", Type::String).write_only()])
            .nest("link", Nesting::Set, link.clone())
            .nest("only", Nesting::Single, link)
    }

    #[test]
    fn another_providers_state_is_cut_to_the_schema() {
        let stored = json!({"kind": 7, "key": "hush", "dropped": true, "only": [{"id": "a"}]});
        let fitted = json!({"kind": "7", "key": null, "link": [], "only": {"id": "a", "name": null}});
        assert_eq!(schema().conform(&stored.into()).to_json(), fitted);
    }

    #[test]
    fn a_proposal_has_defaults_and_the_results_of_unchanged_blocks() {
        let prior = json!({"kind": "odd", "link": [{"id": "a", "name": "A"}, {"id": "b", "name": "B"}]});
        let config = json!({"key": "hush", "link": [{"id": "b"}, {"id": "c"}]});
        let links = json!([{"id": "b", "name": "B"}, {"id": "c", "name": null}]);
        let proposed = json!({"kind": "plain", "key": null, "link": links, "only": null});
        assert_eq!(schema().propose(&config.into(), &prior.into()).to_json(), proposed);
    }
}
