//! The `audit` block.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use wildmatch::WildMatchPattern;
use yurta_hcl::{Mismatch, Value};

use crate::AgentConfig;
use crate::reader::{Reader, section};
use crate::scalar::{seconds, unless_zero};

section! {
    /// The log of who changed what.
    pub struct Audit {
        /// Unless set, the log is kept while ACLs are on.
        enabled: Option<bool> = None => |value: &Value| value.to_bool().map(Some),
        sinks as "sink": BTreeMap<String, AuditSink> = BTreeMap::new(),
        filters as "filter": BTreeMap<String, AuditFilter> = BTreeMap::new(),
    }
}

section! {
    /// The file that the audit log is written to. `None` is no bound.
    pub struct AuditSink {
        kind as "type": String = "file".into(),
        format: String = "json".into(),
        /// Whether a request that cannot be logged is refused.
        enforced as "delivery_guarantee": bool = true => guarantee,
        /// Absolute. Unless set, `audit/audit.log` in the data folder.
        path: Option<PathBuf> = None,
        mode: u32 = 0o600 => mode,
        rotate_bytes: Option<u64> = Some(64 << 20) => unless_zero,
        rotate_duration: Option<Duration> = Some(seconds(24 * 3600)) => unless_zero,
        rotate_max_files: Option<usize> = Some(90) => unless_zero,
    }
}

section! {
    /// Lines to leave out of the audit log. In each pattern, `*` stands for any text.
    pub struct AuditFilter {
        kind as "type": String = "HTTPEvent".into(),
        endpoints: Vec<String> = Vec::new(),
        stages: Vec<String> = Vec::new(),
        operations: Vec<String> = Vec::new(),
    }
}

impl Audit {
    /// The one sink, or the default.
    pub fn sink(&self) -> AuditSink {
        self.sinks.values().next().cloned().unwrap_or_default()
    }
}

impl AuditFilter {
    /// Whether each of its three lists has a pattern that fits.
    pub fn drops(&self, path: &str, stage: &str, method: &str) -> bool {
        [(&self.endpoints, path), (&self.stages, stage), (&self.operations, method)].iter().all(
            |(patterns, text)| {
                patterns.iter().any(|pattern| WildMatchPattern::<'*', '\0'>::new(pattern).matches(text))
            },
        )
    }
}

impl AgentConfig {
    /// Where the audit log is, if one is kept. Only a server carries out writes, so only it keeps one.
    pub fn audit_path(&self) -> Option<PathBuf> {
        let is_kept = self.server.enabled && self.audit.enabled.unwrap_or(self.acl.enabled);
        is_kept.then(|| self.audit.sink().path.unwrap_or_else(|| self.data_dir.join("audit/audit.log")))
    }
}

fn guarantee(value: &Value) -> Result<bool, Mismatch> {
    match value.to_text()?.as_str() {
        "enforced" => Ok(true),
        "best-effort" => Ok(false),
        _ => Err(value.mismatch("\"enforced\" or \"best-effort\"")),
    }
}

fn mode(value: &Value) -> Result<u32, Mismatch> {
    let mode = u32::from_str_radix(&value.to_text()?, 8).ok().filter(|mode| (0o600..=0o777).contains(mode));
    mode.ok_or_else(|| value.mismatch("a mode in octal that lets the owner write, such as \"0600\""))
}

/// The rules of the `acl` and `audit` blocks.
pub(crate) fn check(config: &AgentConfig, reader: &mut Reader) {
    let (acl, audit, sink) = (&config.acl, &config.audit, config.audit.sink());
    let is_ordered = acl.token_min_expiration_ttl <= acl.token_max_expiration_ttl;
    reader.require(
        is_ordered,
        "acl.token_min_expiration_ttl",
        "must not be above `token_max_expiration_ttl`",
    );
    reader.require(audit.sinks.len() <= 1, "audit.sink", "may be given under one name only");
    reader.require(sink.kind == "file", "audit.sink.type", "must be \"file\"");
    reader.require(sink.format == "json", "audit.sink.format", "must be \"json\"");
    let is_absolute = sink.path.is_none_or(|path| path.is_absolute() && path.file_name().is_some());
    reader.require(is_absolute, "audit.sink.path", "must be the absolute path of a file");
    let is_known = audit.filters.values().all(|filter| ["HTTPEvent", "*"].contains(&filter.kind.as_str()));
    reader.require(is_known, "audit.filter.type", "must be \"HTTPEvent\"");
}
