//! What several pages show alike.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;
use yurta_model::api::AllocStub;
use yurta_model::{AllocMetric, Namespace, TaskEvent};
use yurta_wording::placement;

use crate::failure::{Optional, Result};
use crate::show::{Status, Time};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "parts/allocations.html")]
pub(super) struct Allocations<'a> {
    pub v: &'a Visit,
    pub allocs: Vec<AllocStub>,
    /// Whether they are all on one node, which so needs no column.
    pub on_node: bool,
}

impl HtmlSafe for Allocations<'_> {}

/// Why the servers have ended an allocation, or else the last thing that happened to one of its tasks.
fn last_word(alloc: &AllocStub) -> String {
    let events = alloc.task_states.values().filter_map(|task| Some((task.failed, task.events.last()?)));
    let latest = events.max_by_key(|(failed, event)| (*failed, event.time));
    match latest {
        Some((failed, event)) if failed || alloc.desired_description.is_empty() => sentence(event).to_owned(),
        _ => alloc.desired_description.clone(),
    }
}

pub(super) fn sentence(event: &TaskEvent) -> &str {
    [&event.display_message, &event.message].into_iter().find(|it| !it.is_empty()).unwrap_or(&event.kind)
}

/// Why groups could not be placed.
#[derive(Default, Template)]
#[template(path = "parts/unplaced.html")]
pub(super) struct Unplaced {
    pub groups: BTreeMap<String, AllocMetric>,
}

impl HtmlSafe for Unplaced {}

/// A list's search field and its choices.
#[derive(Template)]
#[template(path = "parts/search.html")]
pub(super) struct Search<'a> {
    v: &'a Visit,
    /// What the list holds.
    noun: &'static str,
    /// The name of a parameter, the label for all of its values, and those values.
    choices: Vec<(&'static str, &'static str, Vec<String>)>,
}

impl HtmlSafe for Search<'_> {}

impl<'a> Search<'a> {
    pub(super) fn new(v: &'a Visit, noun: &'static str) -> Self {
        Self { v, noun, choices: Vec::new() }
    }

    pub(super) fn choice(mut self, name: &'static str, all: &'static str, values: &[&str]) -> Self {
        self.choices.push((name, all, values.iter().map(|value| (*value).to_owned()).collect()));
        self
    }

    /// Also offers the namespaces that the visitor may know of.
    pub(super) async fn in_namespaces(self) -> Result<Self> {
        let all: Vec<Namespace> =
            self.v.api.get(self.v.v1("namespaces")).await.optional()?.unwrap_or_default();
        let names: Vec<_> = all.iter().map(|namespace| namespace.name.as_str()).collect();
        Ok(self.choice("namespace", "All namespaces", &names))
    }

    /// Whether an empty list means that nothing matches, rather than that there is nothing.
    pub(super) fn narrows(&self) -> bool {
        self.choices.iter().map(|(name, ..)| *name).chain(["q", "after"]).any(|name| self.v.query.has(name))
    }
}
