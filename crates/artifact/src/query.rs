//! The parameters of a source: those in its URL, and the `options` block.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::error::{Result, invalid};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Each `key=value` as it was written, since a signed URL must reach its server unchanged.
pub(crate) struct Query(Vec<String>);

fn split(pair: &str) -> (&str, &str) {
    pair.split_once('=').unwrap_or((pair, ""))
}

impl Query {
    /// An option replaces a parameter of the same name.
    pub(crate) fn new(written: &str, options: &BTreeMap<String, String>) -> Self {
        let kept = written.split('&').filter(|pair| !pair.is_empty());
        let kept = kept.filter(|pair| !options.contains_key(&decode(split(pair).0))).map(str::to_owned);
        let added = options.iter().map(|(key, value)| format!("{}={}", encode(key), encode(value)));
        Self(kept.chain(added).collect())
    }

    /// Removes a parameter. An empty value counts as none.
    pub(crate) fn take(&mut self, key: &str) -> Option<String> {
        let taken: Vec<_> = self.0.extract_if(.., |pair| split(pair).0 == key).collect();
        taken.first().map(|pair| decode(split(pair).1)).filter(|value| !value.is_empty())
    }

    /// What nobody took.
    pub(crate) fn rest(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.join("&"))
    }

    /// Refuses what nobody took, for a kind of source that has no server to pass it to.
    pub(crate) fn finish(self, kind: &str, known: &str) -> Result<()> {
        let Some(pair) = self.0.first() else { return Ok(()) };
        // A parameter with no value may be a token.
        let name = pair.split_once('=').map_or("a parameter".into(), |(key, _)| format!("`{key}`"));
        Err(invalid(format!("{name} is no option of {kind} source, which takes {known}")))
    }
}
