//! Blocks whose contents only a driver or another program knows, such as `config`.

use serde_json::{Map, Value as Json};
use yurta_hcl::{Block, Body, Value};

/// Nomad's JSON for such a block. A nested block is a list of objects, one for each time it is
/// written, and an object that is an argument's whole value counts as a nested block.
pub(super) fn object(body: &Body) -> Map<String, Json> {
    let mut entries = Map::new();
    for attribute in &body.attributes {
        match &attribute.value {
            None | Some(Value::Null) => None,
            Some(value @ Value::Map(_)) => {
                entries.insert(attribute.name.clone(), vec![value.to_json()].into())
            }
            Some(value) => entries.insert(attribute.name.clone(), value.to_json()),
        };
    }
    let mut blocks = Map::new();
    for block in &body.blocks {
        if let Json::Array(items) = blocks.entry(&block.kind).or_insert_with(|| Json::Array(vec![])) {
            items.push(labelled(block));
        }
    }
    entries.extend(blocks);
    entries
}

/// Each label is one more level of nesting. Labels past the deepest that validation allows are
/// dropped, which keeps the value shallow enough to be refused safely.
fn labelled(block: &Block) -> Json {
    let labels = block.labels.iter().take(crate::MAX_SETTINGS_DEPTH).rev();
    let mut value = Json::Object(object(&block.body));
    for label in labels {
        if crate::validate::is_too_deep(&value) {
            break;
        }
        value = Json::Object(Map::from_iter([(label.text.clone(), vec![value].into())]));
    }
    value
}
