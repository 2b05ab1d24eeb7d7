//! Reading and deleting variables.

use askama::Template;
use yurta_acl::Variable::{Destroy, Write};
use yurta_model::{Variable, VariableMeta};

use super::tables::Search;
use crate::action::Action;
use crate::api::{Filter, PAGE_SIZE, Pager};
use crate::failure::Failure;
use crate::layout::{Outcome, done, page};
use crate::link::Link;
use crate::session::Lack;
use crate::show::Time;
use crate::visit::Visit;

impl Visit {
    pub(super) fn variable(&self, namespace: &str, path: &str) -> Link {
        self.ui("variables/var").along(&format!("{path}@{namespace}"))
    }

    pub(super) fn v1_variable(&self, namespace: &str, path: &str) -> Link {
        self.v1("var").then(path).with("namespace", namespace)
    }
}

/// The API answers a conflict with the variable itself, which must not be shown as if it were a message.
pub(super) fn in_words(failure: Failure) -> Failure {
    let conflict = "The variable is not as this page last saw it, or it is locked. Nothing was changed.";
    if failure.is_conflict() { Failure::new(failure.status, conflict) } else { failure }
}

#[derive(Template)]
#[template(path = "variables.html")]
struct List<'a> {
    v: &'a Visit,
    search: Search<'a>,
    variables: Vec<VariableMeta>,
    pager: Pager,
    lack: Lack,
}

pub(crate) async fn list(v: &Visit) -> Outcome {
    let route = v.v1("vars").with("namespace", v.query.or("namespace", "*"));
    let (variables, pager) =
        v.list(Filter::default().search(&["Path"], v.query.text("q")).on(route), PAGE_SIZE).await?;
    let (search, lack) = (
        Search::new(v, "variables").in_namespaces().await?,
        v.visitor.needs(|it| it.on_some_variable(Write), Write),
    );
    page("Variables", &List { v, search, variables, pager, lack })
}

#[derive(Template)]
#[template(path = "variable.html")]
struct One<'a> {
    v: &'a Visit,
    variable: Variable,
    edit: Link,
    lack: Lack,
    delete: Action,
}

pub(crate) async fn show(v: &Visit, name: &str) -> Outcome {
    let (path, namespace) = v.scoped(name);
    let variable: Variable = v.api.watch(v.v1_variable(namespace, path)).await?;
    let lack = |capability| v.visitor.lacks_on_variable(namespace, path, capability);
    let delete = Action::new(v.variable(namespace, path), "delete", "Delete", lack(Destroy))
        .dangerous()
        .asking(format!("Delete {path}?"), "Its values are gone for good.")
        .with("index", variable.meta.modify_index);
    let edit = v.ui("variables/new").with("edit", true).with("path", path).with("namespace", namespace);
    page(path, &One { v, variable, edit, lack: lack(Write), delete })
}

pub(crate) async fn act(v: &Visit, name: &str) -> Outcome {
    let (path, namespace) = v.scoped(name);
    if v.form.text("do") != "delete" {
        return Err(Failure::unknown_action());
    }
    let route = v.v1_variable(namespace, path).with("cas", v.form.number::<u64>("index")?);
    v.api.delete(route).await.map_err(in_words)?;
    done(v, v.ui("variables"))
}
