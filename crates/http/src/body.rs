//! Reading request bodies, within limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::Bytes;
use futures::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use yurta_model::api;

use crate::error::{ApiError, Result};

const MAX_BYTES: usize = 32 << 20;
const MAX_OPEN_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 128;
/// A decoded value takes some tens of bytes, however short its text is.
const MAX_VALUES: usize = 1_000_000;
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);

/// The whole of a body.
pub(crate) async fn read(body: Body) -> Result<Bytes> {
    read_within(body, MAX_BYTES).await
}

/// The same on a route that needs no token, where anybody could make the agent hold it.
pub(crate) async fn read_small(body: Body) -> Result<Bytes> {
    read_within(body, MAX_OPEN_BYTES).await
}

async fn read_within(body: Body, limit: usize) -> Result<Bytes> {
    if body.is_end_stream() {
        return Ok(Bytes::new());
    }
    let late = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the request body did not arrive in 2 minutes");
    tokio::time::timeout(READ_TIMEOUT, collect(body, limit)).await.map_err(late)?
}

/// The one kind of body that may be far larger than any other.
pub(crate) async fn read_snapshot(body: Body) -> Result<Bytes> {
    let late = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the snapshot did not arrive in an hour");
    tokio::time::timeout(30 * READ_TIMEOUT, collect(body, yurta_backup::MAX_BYTES)).await.map_err(late)?
}

/// Drops a body that will not be used. Hanging up on a client that is still sending would lose the reply, so it
/// gets a moment to finish.
pub(crate) async fn discard(body: Body) {
    let drained = body.into_data_stream().take_while(|chunk| std::future::ready(chunk.is_ok())).count();
    tokio::time::timeout(DISCARD_TIMEOUT, drained).await.ok();
}

async fn collect(body: Body, limit: usize) -> Result<Bytes> {
    let mut too_large = body.size_hint().lower() > limit as u64;
    let (mut chunks, mut bytes, mut seen) = (body.into_data_stream(), Vec::new(), 0);
    // A client that is still sending never sees the refusal, so a body that is not far over is read to its end.
    while seen <= limit.saturating_mul(4)
        && let Some(chunk) = chunks.next().await
    {
        let chunk =
            chunk.map_err(|error| ApiError::invalid(format!("cannot read the request body: {error}")))?;
        seen += chunk.len();
        too_large |= seen > limit;
        if !too_large {
            bytes.extend_from_slice(&chunk);
        }
    }
    if too_large {
        let message = format!("the request body is larger than the limit of {} MiB", limit >> 20);
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(bytes.into())
}

/// What a body can be read as.
pub(crate) trait Shape: DeserializeOwned + Serialize + Default + Send + 'static {}

impl<T: DeserializeOwned + Serialize + Default + Send + 'static> Shape for T {}

/// Decodes JSON as Go does: nulls are absent, and field names match in any letter case. No body is `{}`.
pub(crate) fn decode<T: Shape>(bytes: &[u8]) -> Result<T> {
    if bytes.trim_ascii().is_empty() {
        return Ok(T::default());
    }
    check_limits(bytes)?;
    let mut value: Value = serde_json::from_slice(bytes)
        .map_err(|error| ApiError::invalid(format!("the request body is not JSON: {error}")))?;
    if !value.is_object() {
        return Err(ApiError::invalid("the request body must be a JSON object"));
    }
    respell(&mut value, &serde_json::to_value(T::default()).unwrap_or_default());
    api::drop_nulls(&mut value);
    serde_path_to_error::deserialize(value).map_err(|error| {
        let reason = without_value(&error.inner().to_string());
        ApiError::invalid(format!("invalid request body: {}: {reason}", error.path()))
    })
}

/// Takes the value out of serde's ``invalid type: integer `1234`, expected a string``, since it may be a secret.
fn without_value(reason: &str) -> String {
    let parts = reason.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "));
    parts.map_or_else(
        || reason.to_owned(),
        |(found, expected)| {
            let kind = found.split(['`', '"']).next().unwrap_or_default().trim_end();
            format!("invalid type: {kind}, expected {expected}")
        },
    )
}

/// Measures JSON before any memory is spent on it.
fn check_limits(bytes: &[u8]) -> Result<()> {
    let (mut depth, mut values, mut in_string, mut escaped) = (0_usize, 0, false, false);
    for byte in bytes {
        match (in_string, byte) {
            (true, _) if escaped => escaped = false,
            (true, b'\\') => escaped = true,
            (_, b'"') => in_string = !in_string,
            (false, b'[' | b'{') => (depth, values) = (depth + 1, values + 1),
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            (false, b',') => values += 1,
            _ => {}
        }
        if depth >= MAX_DEPTH {
            return Err(ApiError::invalid(format!(
                "the request body reaches the limit of {MAX_DEPTH} levels of nesting"
            )));
        }
    }
    if values > MAX_VALUES {
        return Err(ApiError::invalid(format!(
            "the request body has more than the limit of {MAX_VALUES} values"
        )));
    }
    Ok(())
}

/// Gives the members of `value` the letter case that they have in `pattern`.
fn respell(value: &mut Value, pattern: &Value) {
    let (Value::Object(members), Value::Object(pattern)) = (value, pattern) else { return };
    for (name, pattern) in pattern {
        if !members.contains_key(name)
            && let Some(given) = members.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned()
            && let Some(member) = members.remove(&given)
        {
            members.insert(name.clone(), member);
        }
        if let Some(member) = members.get_mut(name) {
            respell(member, pattern);
        }
    }
}

#[cfg(test)]
mod tests {
    use yurta_model::api::ScaleRequest;

    use super::*;

    fn refusal(json: &str) -> String {
        decode::<ScaleRequest>(json.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn fields_match_in_any_case_and_map_keys_keep_theirs() {
        let json = br#"{"count": 2, "TARGET": {"group": "web"}, "Message": null, "meta": {"count": 1}}"#;
        let request: ScaleRequest = decode(json).unwrap();
        assert_eq!((request.count, request.target.group.as_str()), (Some(2), "web"));
        assert_eq!(request.meta["count"], 1);
    }

    #[test]
    fn a_wrong_type_names_its_field() {
        assert!(refusal(r#"{"Target": {"Group": 1}}"#).contains("Target.Group"));
        assert!(refusal(r#"{"Count": "hush"}"#).ends_with("Count: invalid type: string, expected i64"));
    }

    #[test]
    fn limits_are_named_and_ignore_strings() {
        assert!(refusal(&"[".repeat(200)).contains("128 levels"));
        assert!(refusal(&format!("[{}0]", "0,".repeat(MAX_VALUES))).contains("1000000 values"));
        let brackets = format!(r#"{{"Message": "\"{}"}}"#, "[".repeat(200));
        assert_eq!(decode::<ScaleRequest>(brackets.as_bytes()).unwrap().message.len(), 201);
    }
}
