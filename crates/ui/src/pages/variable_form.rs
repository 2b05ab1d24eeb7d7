//! Making or editing a variable.

use std::collections::BTreeMap;

use askama::Template;
use serde_json::json;
use yurta_model::{DEFAULT_NAMESPACE, Index, Variable};

use super::variables::in_words;
use crate::failure::{Failure, Optional, Result};
use crate::layout::{Outcome, done, page};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "variable_form.html")]
struct Form<'a> {
    v: &'a Visit,
    namespace: &'a str,
    path: &'a str,
    /// The variable's when the form was opened, or zero for a new one.
    index: Index,
    items: Vec<(String, String)>,
    failure: Option<Failure>,
}

impl Form<'_> {
    /// Shows it with one empty row more.
    fn show(mut self) -> Outcome {
        self.items.push(Default::default());
        page(if self.index == 0 { "New variable" } else { self.path }, &self)
    }

    async fn save(&self) -> Result<()> {
        let (v, mut items) = (self.v, BTreeMap::new());
        if self.path.is_empty() {
            return Err(Failure::invalid("Give the variable a path."));
        }
        let route = v.v1_variable(self.namespace, self.path);
        let stored = v.api.get::<Variable>(route.clone()).await.optional()?.unwrap_or_default().items;
        for (key, value) in &self.items {
            // A browser changes line ends, so a value that differs in no other way was not edited.
            let unedited =
                stored.get(key).filter(|old| old.replace("\r\n", "\n").replace('\r', "\n") == *value);
            if key.is_empty() {
                return Err(Failure::invalid("A value has no key. Give it one, or empty it."));
            } else if items.insert(key, unedited.unwrap_or(value)).is_some() {
                return Err(Failure::invalid(format_args!("The key \"{key:.128}\" is there twice.")));
            }
        }
        v.api.write(route.with("cas", self.index), json!({"Items": items})).await.map_err(in_words)
    }
}

pub(crate) async fn open(v: &Visit) -> Outcome {
    let (namespace, path) = (v.query.or("namespace", DEFAULT_NAMESPACE), v.query.text("path"));
    let Variable { meta, items } = if v.query.has("edit") {
        v.api.get(v.v1_variable(namespace, path)).await?
    } else {
        Variable::default()
    };
    Form { v, namespace, path, index: meta.modify_index, items: items.into_iter().collect(), failure: None }
        .show()
}

pub(crate) async fn act(v: &Visit) -> Outcome {
    let keys = v.form.under("key.");
    let item = |row: usize| {
        Some((keys.get(&row.to_string())?.clone(), v.form.text(&format!("value.{row}")).to_owned()))
    };
    let items = (0..).map_while(item).filter(|(key, value)| !(key.is_empty() && value.is_empty())).collect();
    let (namespace, path) =
        (v.form.or("namespace", DEFAULT_NAMESPACE), v.form.text("path").trim().trim_matches('/'));
    let form = Form { v, namespace, path, index: v.form.number("index")?, items, failure: None };
    match v.form.text("do") {
        "add" => form.show(),
        "save" => match form.save().await {
            Ok(()) => done(v, v.variable(namespace, path)),
            Err(failure) => Form { failure: Some(failure), ..form }.show(),
        },
        _ => Err(Failure::unknown_action()),
    }
}
