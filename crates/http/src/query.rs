//! The query string.

use std::str::FromStr;
use std::time::Duration;

use yurta_model::DEFAULT_NAMESPACE;

use crate::error::{ApiError, Result};

const DEFAULT_WAIT: Duration = Duration::from_secs(5 * 60);
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);
const EVERY_NAMESPACE: &str = "*";

/// A request's parameters. Go clients send every one that they know, so an empty value means "not given".
#[derive(Debug, Default)]
pub(crate) struct Query(Vec<(String, String)>);

impl Query {
    pub(crate) fn parse(text: &str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    fn raw(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Each value of a parameter that may be repeated.
    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let given = self.0.iter().filter(move |(key, value)| key == name && !value.is_empty());
        given.map(|(_, value)| value.as_str())
    }

    /// Whether the parameter is there, even without a value.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn required(&self, name: &str) -> Result<&str> {
        self.text(name).ok_or_else(|| ApiError::invalid(format_args!("the parameter `{name}` is required")))
    }

    /// The value as `read` understands it. `expected` says what that would have accepted.
    pub(crate) fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let refuse = |text| format!("the parameter `{name}` must be {expected}, but is \"{text:.64}\"");
        self.text(name).map(|text| read(text).ok_or_else(|| ApiError::invalid(refuse(text)))).transpose()
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, "a whole number from 0 up", |text| text.parse().ok())
    }

    pub(crate) fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.read(name, "true or false", parse_bool)?.unwrap_or(default))
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool> {
        self.flag_or(name, false)
    }

    pub(crate) fn pretty(&self) -> bool {
        self.raw("pretty").is_some_and(|value| parse_bool(value) != Some(false))
    }

    pub(crate) fn prefix(&self) -> &str {
        self.text("prefix").unwrap_or_default()
    }

    /// The namespace of a route that is about one object.
    pub(crate) fn namespace(&self) -> &str {
        self.text("namespace").unwrap_or(DEFAULT_NAMESPACE)
    }

    /// The namespace of a route that lists or searches, unless it asks for all.
    pub(crate) fn one_namespace(&self) -> Option<&str> {
        Some(self.namespace()).filter(|name| *name != EVERY_NAMESPACE)
    }

    /// How long a blocking query may wait, before jitter.
    pub(crate) fn wait(&self) -> Result<Duration> {
        let read = |text: &str| text.parse::<yurta_job::Duration>().ok();
        let wait = self.read("wait", "a duration such as 10s or 5m", read)?.map(yurta_job::Duration::to_std);
        Ok(wait.filter(|wait| !wait.is_zero()).unwrap_or(DEFAULT_WAIT).min(MAX_WAIT))
    }
}

/// Reads each of the ways in which Go spells a boolean.
pub(crate) fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_value_is_not_given() {
        let query = Query::parse("namespace=&purge=&index=&pretty&filter=a+%3D%3D+1");
        assert_eq!(query.namespace(), "default");
        assert!(!query.flag("purge").unwrap());
        assert_eq!(query.number::<u64>("index").unwrap(), None);
        assert_eq!((query.pretty(), query.text("filter")), (true, Some("a == 1")));
    }

    #[test]
    fn a_wait_has_a_default_and_a_cap() {
        for (text, seconds) in [("", 300), ("wait=0s", 300), ("wait=1500ms", 1), ("wait=2h", 600)] {
            assert_eq!(Query::parse(text).wait().unwrap().as_secs(), seconds, "{text}");
        }
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        let error = Query::parse("purge=yes").flag("purge").unwrap_err();
        assert_eq!(error.to_string(), "the parameter `purge` must be true or false, but is \"yes\"");
    }
}
