//! Single records and messages as releases have written them, one to a line in `tests/fixtures/samples`.
//!
//! A sample must decode, and encoding it again must give back all that it held. So a type may gain optional fields
//! and variants, and any other change fails. MessagePack is noted as JSON, with `{"$bytes": HEX}` for binary data
//! and `{"$map": [[KEY, VALUE]]}` for a map whose keys are not text.

use std::path::Path;

use rmpv::Value as Packed;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{items, text};

/// Checks the samples of a type that is written as JSON.
pub fn read_as_json<T: Serialize + DeserializeOwned>(name: &str) {
    check(name, |sample| {
        let decoded: T = serde_json::from_str(&sample.to_string())?;
        Ok(pack(&serde_json::from_str(&serde_json::to_string(&decoded)?)?))
    });
}

/// Checks the samples of a type that is written as MessagePack.
pub fn read_as_message_pack<T: Serialize + DeserializeOwned>(name: &str) {
    check(name, |sample| {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &pack(sample))?;
        let again = rmp_serde::to_vec_named(&rmp_serde::from_slice::<T>(&bytes)?)?;
        Ok(rmpv::decode::read_value(&mut &again[..])?)
    });
}

fn check(name: &str, round_trip: impl Fn(&Value) -> Result<Packed, Box<dyn std::error::Error>>) {
    let file = format!("tests/fixtures/samples/{name}.jsonl");
    let samples = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(&file));
    let samples = samples.unwrap_or_else(|error| panic!("{file}: {error}"));
    assert!(!samples.is_empty(), "{file} is empty");
    for (line, sample) in (1..).zip(samples.lines()) {
        let sample = serde_json::from_str(sample).unwrap();
        let again = round_trip(&sample).unwrap_or_else(|error| panic!("{file}:{line} is refused: {error}"));
        if let Some(loss) = loss(&pack(&sample), &again) {
            panic!("{file}:{line} loses {loss}");
        }
    }
}

fn pack(json: &Value) -> Packed {
    match json {
        Value::Null => Packed::Nil,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(whole)) => whole.into(),
            _ => number.as_f64().unwrap().into(),
        },
        Value::String(string) => string.as_str().into(),
        Value::Array(list) => list.iter().map(pack).collect(),
        Value::Object(fields) => match (fields.get("$bytes"), fields.get("$map")) {
            (Some(bytes), _) => Packed::Binary(hex::decode(text(bytes)).unwrap()),
            (_, Some(map)) => Packed::Map(items(map).iter().map(|it| (pack(&it[0]), pack(&it[1]))).collect()),
            _ => Packed::Map(fields.iter().map(|(key, value)| (key.as_str().into(), pack(value))).collect()),
        },
    }
}

/// The first part of `old` that `new` lacks, after the path to it.
fn loss(old: &Packed, new: &Packed) -> Option<String> {
    match (old, new) {
        (Packed::Map(old), Packed::Map(new)) => old.iter().find_map(|(key, value)| {
            let Some((_, kept)) = new.iter().find(|(other, _)| loss(key, other).is_none()) else {
                return Some(key.to_string());
            };
            Some(format!("{key} > {}", loss(value, kept)?))
        }),
        (Packed::Array(old), Packed::Array(new)) if old.len() == new.len() => {
            (0..old.len()).find_map(|at| Some(format!("{at} > {}", loss(&old[at], &new[at])?)))
        }
        _ => (old != new).then(|| format!("{old}, which is now {new}")),
    }
}
