//! The rules that a resolved job must meet. Every broken rule is reported, each at its field.

mod connect;
mod files;
mod group;
mod job;
mod network;
mod placement;
mod policies;
mod service;
mod task;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::hash::Hash;

use serde_json::Value;

use crate::path::quoted;
use crate::problem::{not_one_of, suggestion};
use crate::{Context, Duration, Findings, Job, MAX_SETTINGS_DEPTH, OnChange, Path, Problem};

/// Checks a job against Nomad's rules and the server's limits.
pub fn validate(job: &Job, context: &Context) -> Findings {
    let findings = RefCell::default();
    job::check(job, context, &At { path: Path::default(), findings: &findings });
    findings.into_inner().described(job)
}

/// A place in the job, at which findings can be made. A message continues the name of the place.
struct At<'a> {
    path: Path,
    findings: &'a RefCell<Findings>,
}

impl At<'_> {
    fn field(&self, json: &'static str) -> Self {
        Self { path: self.path.field(json), findings: self.findings }
    }

    fn key(&self, key: &str) -> Self {
        Self { path: self.path.key(key), findings: self.findings }
    }

    /// The items of the list `json`, each with its place.
    fn each<'t, T>(&self, json: &'static str, items: &'t [T]) -> impl Iterator<Item = (&'t T, Self)> {
        let list = self.field(json);
        let place = move |index| Self { path: list.path.index(index), findings: list.findings };
        items.iter().enumerate().map(move |(index, item)| (item, place(index)))
    }

    fn error(&self, message: impl Display, help: Option<String>) {
        self.findings.borrow_mut().error(Problem { help, ..Problem::new(self.path.clone(), message) });
    }

    fn require(&self, holds: bool, message: impl Display) {
        if !holds {
            self.error(message, None);
        }
    }

    fn warn_if(&self, applies: bool, message: impl Display) {
        if applies {
            self.findings.borrow_mut().warn(Problem::new(self.path.clone(), message));
        }
    }

    fn given(&self, text: &str) {
        self.require(!text.is_empty(), "is required");
    }

    fn at_least<T: PartialOrd + Display>(&self, value: T, least: T) {
        self.require(value >= least, format_args!("must be at least {least}, but is {value}"));
    }

    fn not_negative(&self, value: Duration) {
        self.require(value >= Duration::ZERO, "must not be negative");
    }

    fn positive(&self, value: Duration) {
        self.require(value > Duration::ZERO, "must be more than zero");
    }

    fn one_of(&self, word: &str, allowed: &[&str]) {
        if !allowed.contains(&word) {
            self.error(not_one_of(word, allowed), suggestion(word, allowed.iter().copied()));
        }
    }

    /// Letters, digits and the `extra` characters, up to 128 of them.
    fn simple_name(&self, name: &str, extra: &str) {
        let is_simple = name.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
        let message =
            format_args!("must be 1 to 128 letters, digits or any of {extra:?}, but is {}", quoted(name));
        self.require(is_simple && (1..=128).contains(&name.len()), message);
    }

    /// `name` must be one of the `known` names of some `kind` of block.
    fn refers_to(&self, kind: &str, name: &str, known: &HashSet<&str>) {
        if !known.contains(name) && self.findings.borrow().errors.len() < crate::problem::MAX_PROBLEMS {
            let message =
                format_args!("refers to the {kind} {}, which the group does not have", quoted(name));
            let mut known = Vec::from_iter(known.iter().copied());
            known.sort_unstable();
            self.error(message, suggestion(name, known));
        }
    }

    /// No two items of the list `json` may agree in `what`.
    fn distinct<'t, T, K: Hash + Eq>(
        &self,
        json: &'static str,
        items: &'t [T],
        what: &str,
        key: fn(&'t T) -> K,
    ) {
        let mut seen = HashSet::new();
        for (item, at) in self.each(json, items) {
            at.require(seen.insert(key(item)), format_args!("has the same {what} as an earlier one"));
        }
    }

    /// A misspelt opt-out would be stored as any other key, and do nothing.
    fn meta(&self, meta: &BTreeMap<String, String>) {
        if let Some(word) = meta.get(OnChange::KEY) {
            let message = format_args!(
                "has {} = {}, which is ignored: use \"replace\" or \"minimal\"",
                OnChange::KEY,
                quoted(word)
            );
            self.field("Meta").warn_if(OnChange::from_word(word).is_none(), message);
        }
    }

    /// Free-form settings must stay readable inside the larger messages that carry a job.
    fn settings(&self, settings: &BTreeMap<String, Value>) {
        let message = format_args!("is past the limit of {MAX_SETTINGS_DEPTH} levels of nesting");
        self.require(!settings.values().any(is_too_deep), message);
    }
}

pub(crate) fn is_too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| exceeds(item, levels - 1)),
            Value::Object(entries) => levels == 0 || entries.values().any(|value| exceeds(value, levels - 1)),
            _ => false,
        }
    }
    exceeds(value, MAX_SETTINGS_DEPTH)
}
