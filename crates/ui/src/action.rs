//! Buttons that change something. Most first say what they will do, in a dialog.

use std::hash::{DefaultHasher, Hash, Hasher};

use askama::Template;

use crate::link::Link;
use crate::session::Lack;

#[derive(Default, Template)]
#[template(path = "parts/action.html")]
pub(crate) struct Action {
    target: Link,
    /// The form's `do`.
    verb: &'static str,
    label: String,
    class: &'static str,
    lack: Lack,
    /// A question, and what a yes leads to.
    dialog: Option<(String, String)>,
    hidden: Vec<(&'static str, String)>,
    inputs: Vec<Input>,
}

struct Input {
    kind: Kind,
    name: String,
    label: String,
    value: String,
}

pub(crate) enum Kind {
    Count,
    Line,
    Lines,
    Switch,
}

impl askama::filters::HtmlSafe for Action {}

impl Action {
    pub(crate) fn new(target: Link, verb: &'static str, label: &str, lack: Lack) -> Self {
        Self { target, verb, label: label.into(), lack, ..Self::default() }
    }

    pub(crate) fn asking(self, question: impl ToString, consequence: impl ToString) -> Self {
        Self { dialog: Some((question.to_string(), consequence.to_string())), ..self }
    }

    pub(crate) fn primary(self) -> Self {
        Self { class: "primary", ..self }
    }

    pub(crate) fn dangerous(self) -> Self {
        Self { class: "danger", ..self }
    }

    pub(crate) fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.hidden.push((name, value.to_string()));
        self
    }

    pub(crate) fn input(mut self, kind: Kind, name: &str, label: &str, value: impl ToString) -> Self {
        self.inputs.push(Input { kind, name: name.into(), label: label.into(), value: value.to_string() });
        self
    }

    /// The same from one rendering to the next, so that an open dialog outlives an update of its page.
    fn id(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (self.target.to_string(), self.dialog.as_ref().map(|(question, _)| question)).hash(&mut hasher);
        format!("{}-{:x}", self.verb, hasher.finish())
    }
}
