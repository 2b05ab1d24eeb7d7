//! The list of jobs.

use askama::Template;
use askama::filters::HtmlSafe;
use serde::de::IgnoredAny;
use yurta_acl::Namespace::PlanJob;
use yurta_model::api::JobStub;

use super::tables::Search;
use crate::api::{Filter, PAGE_SIZE, Pager};
use crate::failure::{Optional, Result};
use crate::health::Health;
use crate::layout::{Outcome, page};
use crate::link::Link;
use crate::session::Lack;
use crate::show::Time;
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "parts/jobs.html")]
pub(super) struct JobTable<'a> {
    v: &'a Visit,
    pub rows: Vec<(JobStub, Health)>,
    pager: Pager,
}

impl HtmlSafe for JobTable<'_> {}

impl<'a> JobTable<'a> {
    /// One page of the jobs that `route` lists. Only those are looked at closely, however many there are.
    pub(super) async fn read(v: &'a Visit, route: Link) -> Result<Self> {
        let (jobs, pager) = v.list::<JobStub>(route, PAGE_SIZE).await?;
        let health = Health::of_all(v, &jobs).await?;
        Ok(Self { v, rows: jobs.into_iter().zip(health).collect(), pager })
    }
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct List<'a> {
    v: &'a Visit,
    search: Search<'a>,
    table: JobTable<'a>,
    lack: Lack,
}

pub(crate) async fn list(v: &Visit) -> Outcome {
    let filter = Filter::default()
        .and("ParentID is empty")
        .equal("Status", v.query.text("status"))
        .equal("Type", v.query.text("type"))
        .search(&["ID", "Name"], v.query.text("q"));
    let table =
        JobTable::read(v, filter.on(v.v1("jobs").with("namespace", v.query.or("namespace", "*")))).await?;
    // A rollout can pause or fail without a write to its job.
    let rollouts = v.v1("deployments").with("namespace", "*").with("per_page", 1);
    v.api.watch::<IgnoredAny>(rollouts).await.optional()?;
    let search = Search::new(v, "jobs")
        .in_namespaces()
        .await?
        .choice("type", "All types", &["service", "batch", "system", "sysbatch"])
        .choice("status", "Any status", &["running", "pending", "dead"]);
    page("Jobs", &List { v, search, table, lack: v.visitor.lacks_everywhere(PlanJob) })
}

/// The page of the job with this ID, if only one namespace has one. Some links of Nomad's CLI name no namespace.
pub(crate) async fn only_one_named(v: &Visit, id: &str) -> Option<Link> {
    let route = v.v1("jobs").with("namespace", "*").with("prefix", id);
    match &v.api.get::<Vec<JobStub>>(Filter::default().equal("ID", id).on(route)).await.ok()?[..] {
        [job] => Some(v.job(&job.namespace, &job.id)),
        _ => None,
    }
}
