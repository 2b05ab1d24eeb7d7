//! Adapters for `#[serde(with = ...)]` that give Nomad's spellings of absent values, times and bytes.

/// An `Option` whose `None` is the empty string.
pub mod blank {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<T: Display, S: Serializer>(value: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(value) => serializer.collect_str(value),
            None => serializer.serialize_str(""),
        }
    }

    pub fn deserialize<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
    where
        T: FromStr<Err: Display>,
        D: Deserializer<'de>,
    {
        let text = Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(D::Error::custom)).transpose()
    }
}

/// An `Option<Timestamp>` as RFC 3339 text or null. Go's zero time, in the year 1, reads as `None`.
pub mod rfc3339 {
    use serde::{Deserializer, Serialize, Serializer};

    use crate::Timestamp;

    pub fn serialize<S: Serializer>(time: &Option<Timestamp>, serializer: S) -> Result<S::Ok, S::Error> {
        time.map(Timestamp::to_jiff).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
        let time: Option<jiff::Timestamp> = super::blank::deserialize(deserializer)?;
        Ok(time.and_then(|time| time.as_nanosecond().try_into().ok()).map(Timestamp))
    }
}

/// Bytes as base64 text in JSON, and as they are in binary formats.
pub mod base64 {
    use ::base64::Engine;
    use ::base64::engine::general_purpose::STANDARD;
    use bytes::Bytes;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&STANDARD.encode(bytes))
        } else {
            serializer.serialize_bytes(bytes)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        if !deserializer.is_human_readable() {
            return Bytes::deserialize(deserializer);
        }
        let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
        STANDARD.decode(text).map(Bytes::from).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Evaluation, StreamFrame, TaskState, Timestamp};

    #[test]
    fn absent_ids_are_empty_strings() {
        let value = serde_json::to_value(Evaluation::default()).unwrap();
        assert_eq!(value["BlockedEval"], "");
        assert_eq!(serde_json::from_value::<Evaluation>(value).unwrap().blocked_eval, None);
    }

    #[test]
    fn gos_zero_time_is_no_time() {
        let given = json!({"StartedAt": "1970-01-01T00:00:01.5Z", "FinishedAt": "0001-01-01T00:00:00Z"});
        let state: TaskState = serde_json::from_value(given).unwrap();
        assert_eq!((state.started_at, state.finished_at), (Some(Timestamp(1_500_000_000)), None));
        let stored = rmp_serde::to_vec_named(&state).unwrap();
        assert_eq!(rmp_serde::from_slice::<TaskState>(&stored).unwrap(), state);
    }

    #[test]
    fn bytes_are_base64_only_in_json() {
        let frame = StreamFrame { data: "cargo".into(), ..StreamFrame::default() };
        assert_eq!(serde_json::to_value(&frame).unwrap()["Data"], "Y2FyZ28=");
        let stored = rmp_serde::to_vec_named(&frame).unwrap();
        assert!(stored.windows(5).any(|window| window == b"cargo"));
        assert_eq!(rmp_serde::from_slice::<StreamFrame>(&stored).unwrap(), frame);
    }
}
