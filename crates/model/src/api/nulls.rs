//! Reading JSON written by Go, where an empty list or map and an unset pointer are all `null`.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Members that hold a user's own data, each with a sibling that tells it from a task or group of that name.
const FREE_FORM: [(&str, &str); 2] = [("Config", "Driver"), ("Policy", "Max")];

/// Removes every member whose value is null, so that it takes its default when decoded.
///
/// A task's `Config` and a scaling `Policy` keep the nulls inside them.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            let kept =
                FREE_FORM.iter().find(|(_, sibling)| members.contains_key(*sibling)).map(|(key, _)| *key);
            members.retain(|key, member| {
                if kept != Some(key) {
                    drop_nulls(member);
                }
                !member.is_null()
            });
        }
        _ => {}
    }
}

/// Decodes JSON text, taking a null member as an absent one.
pub fn decode<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    decode_value(serde_json::from_slice(json)?)
}

/// Decodes a JSON value, taking a null member as an absent one.
pub fn decode_value<T: DeserializeOwned>(mut value: Value) -> serde_json::Result<T> {
    drop_nulls(&mut value);
    serde_json::from_value(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::AllocStub;

    #[test]
    fn null_lists_read_as_empty_even_in_a_task_named_config() {
        let stub: AllocStub =
            decode(br#"{"TaskStates": {"Config": {"Events": null}}, "Name": null}"#).unwrap();
        assert_eq!(stub.task_states["Config"].events, []);
    }

    #[test]
    fn a_tasks_config_keeps_its_nulls() {
        let mut task = json!({"Driver": "docker", "Config": {"user": null}, "Env": null});
        drop_nulls(&mut task);
        assert_eq!(task, json!({"Driver": "docker", "Config": {"user": null}}));
    }
}
