//! Which fields of a task and its group name which keys of `meta`. The whole schema is searched, so a new field
//! is covered without being listed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::delta::TASKS;
use super::mentions::{Mentions, spellings};
use crate::schema::{Record, Rule, View, downcast};
use crate::{Effect, Task, TaskGroup, Template};

/// A field that names a key.
#[derive(Clone, Debug)]
pub(super) struct Use {
    /// What a change of that field does.
    pub effect: Effect,
    pub field: String,
}

/// The most disruptive use of each name.
#[derive(Default)]
pub(super) struct Uses {
    by_name: BTreeMap<String, Use>,
    of_every_key: Option<Use>,
}

impl Uses {
    pub(super) fn of(group: &TaskGroup, task: &Task) -> Self {
        let mut uses = Self::default();
        for owner in [task as &dyn Record, group] {
            for (field, value) in owner.fields().filter(|(field, _)| !["Meta", TASKS].contains(&field.json)) {
                uses.search(&value, &Use { effect: own_effect(&field.rule), field: field.hcl.to_owned() });
            }
        }
        uses
    }

    pub(super) fn of_key(&self, key: &str) -> Option<&Use> {
        let named = spellings(key).into_iter().filter_map(|name| self.by_name.get(&name));
        self.of_every_key.iter().chain(named).max_by_key(|it| it.effect)
    }

    fn search(&mut self, value: &View<'_>, at: &Use) {
        match value {
            View::Text(text) => self.note(Mentions::in_text(text), at),
            View::Any(value) => self.search_settings(value, at),
            View::List(items) => {
                for item in items {
                    let key = item.key().map(|key| format!("[{key}]")).unwrap_or_default();
                    self.search(item, &at.then(&key, Effect::None));
                }
            }
            View::Map(entries) => {
                for (key, value) in entries {
                    let at = at.then(&format!(".{key}"), Effect::None);
                    self.note(Mentions::in_text(key), &at);
                    self.search(value, &at);
                }
            }
            View::Record(record) => self.search_block(*record, at),
            View::Absent | View::Bool(_) | View::Number(_) | View::Duration(_) => {}
        }
    }

    fn search_block(&mut self, block: &dyn Record, at: &Use) {
        for (field, value) in block.fields() {
            match downcast::<Template>(Some(block)) {
                Some(template) if field.json == "EmbeddedTmpl" => self.search_template(template, at),
                _ => self.search(&value, &at.then(&format!(".{}", field.hcl), own_effect(&field.rule))),
            }
        }
    }

    fn search_settings(&mut self, value: &Value, at: &Use) {
        match value {
            Value::String(text) => self.note(Mentions::in_text(text), at),
            Value::Array(items) => items.iter().for_each(|item| self.search_settings(item, at)),
            Value::Object(entries) => {
                for (key, value) in entries {
                    self.note(Mentions::in_text(key), at);
                    self.search_settings(value, at);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// What the template reads follows its mode. What its output names is read by the process, at its start.
    fn search_template(&mut self, template: &Template, at: &Use) {
        let (mut read, mut passed_on) = (Mentions::default(), Mentions::default());
        match template.parse() {
            Ok(parsed) if template.source_path.is_empty() => {
                let env = parsed.env_use();
                read.computed = env.computed;
                env.names.iter().for_each(|name| read.add_variable(name));
                passed_on = Mentions::passed_on_by(&parsed);
            }
            _ => read.computed = true,
        }
        let effect = template.on_new_data();
        let notice =
            if effect == Effect::Reload { format!(" ({})", template.notice()) } else { String::new() };
        self.note(read, &at.then(&notice, effect));
        self.note(passed_on, &at.then("", Effect::Restart));
    }

    pub(super) fn note(&mut self, mentions: Mentions, at: &Use) {
        let is_stronger = |known: Option<&Use>| known.is_none_or(|known| known.effect < at.effect);
        if mentions.computed && is_stronger(self.of_every_key.as_ref()) {
            self.of_every_key = Some(at.clone());
        }
        for name in mentions.names {
            if is_stronger(self.by_name.get(&name)) {
                self.by_name.insert(name, at.clone());
            }
        }
    }
}

impl Use {
    pub(super) fn then(&self, step: &str, effect: Effect) -> Self {
        Self { effect: self.effect.max(effect), field: format!("{}{step}", self.field) }
    }
}

/// A rule that needs both sides of an edit is taken at its worst within an allocation.
fn own_effect(rule: &Rule) -> Effect {
    match rule {
        Rule::Always(effect) => *effect,
        Rule::Depends(_) => Effect::Restart,
    }
}
