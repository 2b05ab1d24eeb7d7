//! Values, schemas and diagnostics in the forms that the protocol gives them.

use rmpv::Value as Packed;
use serde_json::{Number, Value as Json, json};

use super::messages::{self, AttributePath, DynamicValue, Step};
use crate::diagnostic::{Diagnostic, Result};
use crate::schema::{Attribute, Block, Nested, Nesting, Presence, Type};
use crate::value::Value;

pub(super) fn decode(value: Option<DynamicValue>) -> Result<Value> {
    let Some(value) = value else { return Ok(Value::Null) };
    let packed = rmpv::decode::read_value(&mut value.msgpack.as_slice());
    packed.map(unpack).map_err(|error| Diagnostic::new("Cannot read a value from Terraform", error))
}

/// Encodes a value, cut to its schema.
pub(super) fn encode(schema: &Block, value: &Value) -> Option<DynamicValue> {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &pack(&schema.conform(value))).ok()?;
    Some(DynamicValue { msgpack })
}

fn unpack(packed: Packed) -> Value {
    let number = |number: Option<Number>| number.map_or(Value::Null, Value::Number);
    match packed {
        Packed::Nil | Packed::Binary(_) => Value::Null,
        // Extension 0 is a bare unknown, and extension 12 one with hints about its eventual value.
        Packed::Ext(..) => Value::Unknown,
        Packed::Boolean(flag) => flag.into(),
        Packed::Integer(whole) => {
            number(whole.as_i64().map(Number::from).or(whole.as_u64().map(Number::from)))
        }
        Packed::F32(real) => number(Number::from_f64(real.into())),
        Packed::F64(real) => number(Number::from_f64(real)),
        Packed::String(text) => text.into_str().unwrap_or_default().into(),
        Packed::Array(items) => items.into_iter().map(unpack).collect(),
        Packed::Map(entries) => Value::object(
            entries.into_iter().map(|(key, value)| (unpack(key).text().to_owned(), unpack(value))),
        ),
    }
}

fn pack(value: &Value) -> Packed {
    match value {
        Value::Null => Packed::Nil,
        Value::Unknown => Packed::Ext(0, vec![0]),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => (number.as_i64().map(Packed::from))
            .or(number.as_u64().map(Packed::from))
            .or(number.as_f64().map(Packed::from))
            .unwrap_or(Packed::Nil),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => Packed::Array(items.iter().map(pack).collect()),
        Value::Map(entries) => {
            Packed::Map(entries.iter().map(|(key, value)| (key.as_str().into(), pack(value))).collect())
        }
    }
}

/// Another provider's private state need not be JSON, and means nothing to this one.
pub(super) fn decode_private(bytes: &[u8]) -> Json {
    serde_json::from_slice(bytes).unwrap_or_default()
}

pub(super) fn encode_private(private: &Json) -> Vec<u8> {
    if private.is_null() { Vec::new() } else { private.to_string().into_bytes() }
}

pub(super) fn schema(block: &Block) -> messages::Schema {
    messages::Schema { block: Some(describe(block)) }
}

fn describe(block: &Block) -> messages::Block {
    messages::Block {
        attributes: block.attributes.iter().map(attribute).collect(),
        block_types: block.blocks.iter().map(nested).collect(),
    }
}

fn attribute(attribute: &Attribute) -> messages::Attribute {
    messages::Attribute {
        name: attribute.name.into(),
        kind: kind(&attribute.kind).to_string().into_bytes(),
        required: attribute.presence == Presence::Required,
        optional: matches!(attribute.presence, Presence::Optional | Presence::OptionalComputed),
        computed: attribute.is_computed(),
        sensitive: attribute.sensitive,
        write_only: attribute.write_only,
    }
}

fn nested(nested: &Nested) -> messages::NestedBlock {
    let (nesting, min_items, max_items) = match nested.nesting {
        Nesting::Single => (1, 0, 0),
        Nesting::AtMostOne => (2, 0, 1),
        Nesting::List => (2, 0, 0),
        Nesting::Set => (3, 0, 0),
    };
    let block = Some(describe(&nested.block));
    messages::NestedBlock { type_name: nested.name.into(), block, nesting, min_items, max_items }
}

fn kind(of: &Type) -> Json {
    match of {
        Type::Bool => json!("bool"),
        Type::Number => json!("number"),
        Type::String => json!("string"),
        Type::List(item) => json!(["list", kind(item)]),
        Type::Set(item) => json!(["set", kind(item)]),
        Type::Map(item) => json!(["map", kind(item)]),
        Type::Object(fields) => {
            json!(["object", fields.iter().map(|(name, field)| (*name, kind(field))).collect::<Json>()])
        }
    }
}

pub(super) fn path(attribute: &str) -> AttributePath {
    AttributePath { steps: vec![Step { attribute_name: attribute.into() }] }
}

pub(super) fn diagnostics(error: Option<Diagnostic>, warnings: Vec<Diagnostic>) -> Vec<messages::Diagnostic> {
    let with = |severity| {
        move |Diagnostic { summary, detail, attribute }| messages::Diagnostic {
            severity,
            summary,
            detail,
            attribute: attribute.map(path),
        }
    };
    error.into_iter().map(with(1)).chain(warnings.into_iter().map(with(2))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::optional;

    #[test]
    fn values_survive_the_wire() {
        let schema = Block::new([optional("a", Type::Number.list()), optional("b", Type::String)]);
        let mut value = Value::from(json!({"a": [-1, u64::MAX, 0.5, null]}));
        value.set("b", Value::Unknown);
        assert_eq!(decode(encode(&schema, &value)), Ok(value));
    }

    #[test]
    fn a_refined_unknown_is_unknown_and_a_cut_value_is_an_error() {
        let read = |bytes: &[u8]| decode(Some(DynamicValue { msgpack: bytes.to_vec() }));
        assert_eq!(read(&[0xc7, 3, 12, 0x81, 1, 0xc2]), Ok(Value::Unknown));
        assert!(read(&[0x92, 1]).is_err());
    }
}
