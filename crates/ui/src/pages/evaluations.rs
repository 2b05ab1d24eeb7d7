//! What the scheduler was asked, and what it found.

use askama::Template;
use askama::filters::HtmlSafe;
use yurta_model::api::FullEvaluation;
use yurta_model::{Evaluation, JobKey};

use super::job::Heading;
use super::tables::{Allocations, Search, Unplaced};
use crate::api::{Filter, PAGE_SIZE, Pager};
use crate::layout::{Outcome, page};
use crate::show::{Status, Time};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "parts/evaluations.html")]
struct Table<'a> {
    v: &'a Visit,
    evals: Vec<Evaluation>,
    with_jobs: bool,
}

impl HtmlSafe for Table<'_> {}

#[derive(Template)]
#[template(path = "evaluations.html")]
struct List<'a> {
    heading: Option<Heading<'a>>,
    search: Search<'a>,
    table: Table<'a>,
    pager: Pager,
}

pub(crate) async fn list(v: &Visit) -> Outcome {
    let route = v.v1("evaluations").with("namespace", v.query.or("namespace", "*"));
    listed(v, route, None).await
}

pub(crate) async fn of_job(v: &Visit, key: &JobKey) -> Outcome {
    listed(v, v.v1_job(key).then("evaluations"), Some(Heading::read(v, key, "evaluations").await?)).await
}

async fn listed(v: &Visit, route: crate::link::Link, heading: Option<Heading<'_>>) -> Outcome {
    let filter = Filter::default()
        .equal("Status", v.query.text("status"))
        .search(&["ID", "JobID", "TriggeredBy"], v.query.text("q"));
    let (evals, pager) = v.list(filter.on(route.with("reverse", true)), PAGE_SIZE).await?;
    let search = Search::new(v, "evaluations");
    let search = if heading.is_some() { search } else { search.in_namespaces().await? };
    let search =
        search.choice("status", "Any status", &["blocked", "pending", "complete", "failed", "canceled"]);
    let title = heading.as_ref().map_or_else(|| "Evaluations".to_owned(), Heading::title);
    page(title, &List { table: Table { v, evals, with_jobs: heading.is_none() }, heading, search, pager })
}

#[derive(Template)]
#[template(path = "evaluation.html")]
struct One<'a> {
    v: &'a Visit,
    eval: Evaluation,
    unplaced: Unplaced,
    allocations: Allocations<'a>,
    related: Table<'a>,
}

pub(crate) async fn show(v: &Visit) -> Outcome {
    let route = v.v1("evaluation").then(v.query.text("currentEval"));
    let FullEvaluation { eval, related_evals } = v.api.watch(route.with("related", true)).await?;
    let allocs = v.api.watch(route.then("allocations").with("per_page", PAGE_SIZE)).await?;
    let one = One {
        v,
        unplaced: Unplaced { groups: eval.failed_tg_allocs.clone() },
        allocations: Allocations { v, allocs, on_node: false },
        related: Table { v, evals: related_evals, with_jobs: false },
        eval,
    };
    page(format!("Evaluation {}", one.eval.id.short()), &one)
}
