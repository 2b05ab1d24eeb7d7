//! The built-in catalog of services.

use askama::Template;
use yurta_model::ServiceRegistration;
use yurta_model::api::NamespaceServices;

use super::tables::Search;
use crate::api::{Filter, PAGE_SIZE, Pager};
use crate::layout::{Outcome, page};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "services.html")]
struct List<'a> {
    v: &'a Visit,
    search: Search<'a>,
    namespaces: Vec<NamespaceServices>,
}

pub(crate) async fn list(v: &Visit) -> Outcome {
    let route = v.v1("services").with("namespace", v.query.or("namespace", "*"));
    let namespaces =
        v.api.watch(Filter::default().search(&["ServiceName", "JobID"], v.query.text("q")).on(route)).await?;
    page("Services", &List { v, search: Search::new(v, "services").in_namespaces().await?, namespaces })
}

#[derive(Template)]
#[template(path = "service.html")]
struct One<'a> {
    v: &'a Visit,
    name: &'a str,
    namespace: &'a str,
    instances: Vec<ServiceRegistration>,
    pager: Pager,
}

pub(crate) async fn show(v: &Visit, name: &str) -> Outcome {
    let (name, namespace) = v.scoped(name);
    let (instances, pager) =
        v.list(v.v1("service").then(name).with("namespace", namespace), PAGE_SIZE).await?;
    page(name, &One { v, name, namespace, instances, pager })
}
