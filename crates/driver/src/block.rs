//! Reads a task's `config` block, and reports every mistake in it at once.
//!
//! The block arrives as JSON. There a nested HCL block is a list of objects and an attribute is an object,
//! a whole number may have a fraction of zero, and any scalar may be text after interpolation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use crate::DriverError;

/// One object being read. A key that nobody asks for is a mistake.
pub(crate) struct Block<'a> {
    path: String,
    values: BTreeMap<&'a str, &'a Value>,
    known: Vec<&'static str>,
    mistakes: &'a mut Vec<Mistake>,
}

struct Mistake {
    text: String,
    /// The value has a `${...}`, so it may be right once a node has filled that in.
    unfilled: bool,
}

/// What is wrong with a `config` that has not been interpolated yet, whatever values that will give.
pub(crate) fn certain_mistakes<T>(
    config: &Map<String, Value>,
    read: impl FnOnce(&mut Block<'_>) -> T,
) -> Vec<String> {
    let mut mistakes = Vec::new();
    Block::read(String::new(), [config], &mut mistakes, read);
    mistakes.into_iter().filter(|mistake| !mistake.unfilled).map(|mistake| mistake.text).collect()
}

/// Reads the `config` of a task of `driver` with `read`.
pub(crate) fn decode<T>(
    driver: &str,
    config: &Map<String, Value>,
    read: impl FnOnce(&mut Block<'_>) -> T,
) -> Result<T, DriverError> {
    let mut mistakes = Vec::new();
    let decoded = Block::read(String::new(), [config], &mut mistakes, read);
    if mistakes.is_empty() {
        return Ok(decoded);
    }
    let texts: Vec<_> = mistakes.into_iter().map(|mistake| mistake.text).collect();
    Err(DriverError::Invalid(format!("the task's {driver} config is wrong: {}", texts.join("; "))))
}

impl<'a> Block<'a> {
    fn read<T>(
        path: String,
        objects: impl IntoIterator<Item = &'a Map<String, Value>>,
        mistakes: &'a mut Vec<Mistake>,
        read: impl FnOnce(&mut Block<'_>) -> T,
    ) -> T {
        let values = objects.into_iter().flatten().map(|(key, value)| (key.as_str(), value)).collect();
        let mut block = Block { path, values, known: Vec::new(), mistakes };
        let decoded = read(&mut block);
        for key in block.values.keys().filter(|key| !block.known.contains(key)) {
            let meant = yurta_hcl::suggest(key, block.known.iter().copied());
            let hint = meant.map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
            let text = format!("unknown key `{}{key}`{hint}", block.path);
            block.mistakes.push(Mistake { text, unfilled: false });
        }
        decoded
    }

    /// The value of `key`, unless it is absent or wrong.
    pub(crate) fn optional<T: FromConfig>(&mut self, key: &'static str) -> Option<T> {
        let decoded = T::from_config(self.take(key)?);
        self.require(decoded.is_some(), key, &format!("must be {}", T::expected()));
        decoded
    }

    /// The value of `key`, or else an empty one.
    pub(crate) fn get<T: FromConfig + Default>(&mut self, key: &'static str) -> T {
        self.optional(key).unwrap_or_default()
    }

    /// The text of `key`, unless it is empty.
    pub(crate) fn text(&mut self, key: &'static str) -> Option<String> {
        self.optional(key).filter(|text: &String| !text.is_empty())
    }

    /// The text of `key`, which must be there.
    pub(crate) fn required(&mut self, key: &'static str) -> String {
        let earlier = self.mistakes.len();
        let text = self.text(key);
        self.require(text.is_some() || self.mistakes.len() > earlier, key, "is required");
        text.unwrap_or_default()
    }

    /// The path of `key`, which must be absolute.
    pub(crate) fn absolute_path(&mut self, key: &'static str) -> Option<PathBuf> {
        let path = self.text(key).map(PathBuf::from);
        self.require(path.as_deref().is_none_or(Path::is_absolute), key, "must be an absolute path");
        path
    }

    /// The number of `key`, which must lie from `low` to `high`.
    pub(crate) fn within(&mut self, key: &'static str, low: i64, high: i64) -> Option<i64> {
        let number = self.optional(key)?;
        self.require((low..=high).contains(&number), key, &format!("must be from {low} to {high}"));
        Some(number)
    }

    /// Each of the blocks called `key`.
    pub(crate) fn blocks<T>(&mut self, key: &'static str, read: impl Fn(&mut Block<'_>) -> T) -> Vec<T> {
        let Some(value) = self.take(key) else { return Vec::new() };
        let found = objects(value);
        self.require(found.is_some(), key, "must be a block");
        let path = format!("{}{key}.", self.path);
        found
            .into_iter()
            .flatten()
            .map(|one| Block::read(path.clone(), [one], self.mistakes, &read))
            .collect()
    }

    /// The block called `key`, of which there may be one.
    pub(crate) fn block<T>(&mut self, key: &'static str, read: impl Fn(&mut Block<'_>) -> T) -> Option<T> {
        let mut all = self.blocks(key, read);
        self.require(all.len() <= 1, key, "may be given only once");
        all.pop()
    }

    /// Reports that `key` breaks `rule`, unless it `holds`.
    pub(crate) fn require(&mut self, holds: bool, key: &str, rule: &str) {
        if !holds {
            let unfilled = self.values.get(key).is_some_and(|value| value.to_string().contains("${"));
            self.mistakes.push(Mistake { text: format!("`{}{key}` {rule}", self.path), unfilled });
        }
    }

    fn take(&mut self, key: &'static str) -> Option<&'a Value> {
        self.known.push(key);
        self.values.get(key).copied().filter(|value| !value.is_null())
    }
}

fn objects(value: &Value) -> Option<Vec<&Map<String, Value>>> {
    match value {
        Value::Array(items) => items.iter().map(Value::as_object).collect(),
        _ => Some(vec![value.as_object()?]),
    }
}

/// What a key may hold.
pub(crate) trait FromConfig: Sized {
    /// Completes "must be ...".
    fn expected() -> String;
    fn from_config(value: &Value) -> Option<Self>;
}

impl FromConfig for String {
    fn expected() -> String {
        "a string".into()
    }

    fn from_config(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) if number.is_f64() => Some(number.as_f64()?.to_string()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        }
    }
}

macro_rules! parsed_from_text {
    ($($kind:ty: $expected:literal),*) => {$(
        impl FromConfig for $kind {
            fn expected() -> String {
                $expected.into()
            }

            fn from_config(value: &Value) -> Option<Self> {
                String::from_config(value)?.parse().ok()
            }
        }
    )*};
}

parsed_from_text!(bool: "true or false", i64: "a whole number", u16: "a port number");

impl FromConfig for Duration {
    fn expected() -> String {
        "a duration above zero, such as \"5m\"".into()
    }

    fn from_config(value: &Value) -> Option<Self> {
        let duration: yurta_job::Duration = value.as_str()?.parse().ok()?;
        (duration.as_nanos() > 0).then(|| duration.to_std())
    }
}

impl<T: FromConfig> FromConfig for Vec<T> {
    fn expected() -> String {
        format!("a list, each item {}", T::expected())
    }

    fn from_config(value: &Value) -> Option<Self> {
        value.as_array()?.iter().map(T::from_config).collect()
    }
}

impl<T: FromConfig> FromConfig for BTreeMap<String, T> {
    fn expected() -> String {
        format!("a map, each value {}", T::expected())
    }

    fn from_config(value: &Value) -> Option<Self> {
        let entries = objects(value)?.into_iter().flatten();
        entries.map(|(key, value)| Some((key.clone(), T::from_config(value)?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    type Read = (String, i64, bool, BTreeMap<String, String>, Option<String>);

    fn read(config: Value) -> Result<Read, DriverError> {
        decode("test", config.as_object().unwrap(), |block| {
            let user = block.block("auth", |auth| auth.get("username"));
            (block.required("image"), block.get("size"), block.get("init"), block.get("labels"), user)
        })
    }

    #[test]
    fn blocks_and_attributes_and_interpolated_text_read_alike() {
        let blocks = json!({"image": "a", "size": 2.0, "init": "true",
            "labels": [{"x": 1}, {"y": true}], "auth": [{"username": "u"}]});
        let attributes = json!({"image": "a", "size": "2", "init": true,
            "labels": {"x": "1", "y": "true"}, "auth": {"username": "u"}});
        assert_eq!(read(blocks).unwrap(), read(attributes).unwrap());
    }

    #[test]
    fn every_mistake_is_named_at_once() {
        let error = read(json!({"imgae": "a", "size": 1.5, "auth": [{"usrname": "u"}]})).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the task's test config is wrong: unknown key `auth.usrname` (did you mean `username`?); \
             `image` is required; `size` must be a whole number; unknown key `imgae` (did you mean `image`?)"
        );
    }
}
