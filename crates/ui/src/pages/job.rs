//! A job's overview and allocations, and the heading of all its pages.

use askama::Template;
use askama::filters::HtmlSafe;
use yurta_job::{TaskGroup, UiLink};
use yurta_model::api::{AllocStub, FlatJob, JobStub, JobSummary};
use yurta_model::{Deployment, Evaluation, GroupSummary, JobKey};

use super::job_actions;
use super::jobs::JobTable;
use super::regions::Regions;
use super::rollout::Rollout;
use super::tables::{Allocations, Search, Unplaced};
use crate::action::Action;
use crate::api::{Filter, PAGE_SIZE, Pager};
use crate::failure::{Failure, Result};
use crate::health::Health;
use crate::layout::{Outcome, page};
use crate::link::Link;
use crate::show::{Amount, Bar, Time, Tone};
use crate::visit::Visit;

/// How many allocations the overview shows.
const NEWEST: usize = 20;
const TABS: [(&str, &str); 6] = [
    ("", "Overview"),
    ("allocations", "Allocations"),
    ("versions", "Versions"),
    ("deployments", "Rollouts"),
    ("evaluations", "Evaluations"),
    ("definition", "Edit"),
];

#[derive(Template)]
#[template(path = "parts/job_heading.html")]
pub(super) struct Heading<'a> {
    v: &'a Visit,
    pub job: FlatJob,
    pub link: Link,
    summary: JobSummary,
    health: Health,
    tab: &'static str,
}

impl HtmlSafe for Heading<'_> {}

impl<'a> Heading<'a> {
    pub(super) async fn read(v: &'a Visit, key: &JobKey, tab: &'static str) -> Result<Self> {
        let job: FlatJob = v.api.watch(v.v1_job(key)).await?;
        let summary: JobSummary = v.api.watch(v.v1_job(key).then("summary")).await?;
        let health = Health::of_all(v, &[JobStub::new(&job, summary.clone())]).await?.pop();
        let health = health.ok_or_else(|| Failure::internal("the job has no health"))?;
        Ok(Self { v, job, link: v.job_at(key), summary, health, tab })
    }

    pub(super) fn title(&self) -> String {
        let tab = TABS.iter().find(|(path, _)| !path.is_empty() && *path == self.tab);
        tab.map_or_else(String::new, |(_, name)| format!("{name} · ")) + &self.job.spec.id
    }

    /// Whether it only launches other jobs.
    fn is_parent(&self) -> bool {
        self.job.spec.is_periodic() || self.job.spec.is_parameterized()
    }

    fn actions(&self) -> Vec<Action> {
        job_actions::of_job(self.v, &self.job)
    }
}

#[derive(Template)]
#[template(path = "job.html")]
struct Overview<'a> {
    heading: Heading<'a>,
    rollout: Option<Rollout<'a>>,
    regions: Regions,
    unplaced: Unplaced,
    allocations: Allocations<'a>,
    has_more: bool,
    children: Option<JobTable<'a>>,
}

struct Group<'a> {
    spec: &'a TaskGroup,
    summary: GroupSummary,
    bar: Bar,
    cpu: u64,
    memory: u64,
    scale: Option<Action>,
}

impl Overview<'_> {
    fn groups(&self) -> Vec<Group<'_>> {
        let Heading { v, job, summary, .. } = &self.heading;
        let groups = job.spec.task_groups.iter().map(|spec| {
            let summary = summary.summary.get(&spec.name).cloned().unwrap_or_default();
            let counts = [
                (Tone::Good, "running", summary.running),
                (Tone::Busy, "starting", summary.starting),
                (Tone::Warn, "unplaced", summary.queued),
            ];
            let resources = || spec.tasks.iter().map(|task| &task.resources);
            Group {
                bar: Bar::of_counts(spec.count, &counts),
                cpu: resources().map(|it| it.cpu).fold(0, u64::saturating_add),
                memory: resources().map(|it| it.memory_mb).fold(0, u64::saturating_add),
                scale: (!job.spec.stop && !self.heading.is_parent())
                    .then(|| job_actions::scale(v, job, spec)),
                spec,
                summary,
            }
        });
        groups.collect()
    }

    /// The job's author chooses these, so any other scheme, such as `javascript:`, is left out.
    fn links(&self) -> Vec<&UiLink> {
        let links = self.heading.job.spec.ui.iter().flat_map(|ui| &ui.links);
        links.filter(|link| link.url.starts_with("https://") || link.url.starts_with("http://")).collect()
    }
}

pub(crate) async fn overview(v: &Visit, key: &JobKey) -> Outcome {
    let (heading, route) = (Heading::read(v, key, "").await?, v.v1_job(key));
    let deployment: Option<Deployment> = v.api.watch(route.then("deployment")).await?;
    let rollout = match deployment.filter(|it| it.job_create_index == heading.job.create_index) {
        Some(deployment) => Some(Rollout::with_way_back(v, deployment, &heading.job).await?),
        None => None,
    };
    let newest = route.then("allocations").with("reverse", true).with("per_page", NEWEST + 1);
    let mut allocs: Vec<AllocStub> = v.api.watch(newest).await?;
    let has_more = allocs.len() > NEWEST;
    allocs.truncate(NEWEST);
    allocs.sort_by_key(|alloc| (alloc.client_status.is_terminal(), alloc.name.len(), alloc.name.clone()));
    let children = match heading.is_parent() {
        true => {
            let route = v.v1("jobs").with("namespace", &key.namespace).with("prefix", format!("{}/", key.id));
            let route = Filter::default().equal("ParentID", &key.id).on(route.with("reverse", true));
            Some(JobTable::read(v, route).await?)
        }
        false => None,
    };
    let unplaced = unplaced(v, key, &heading.summary).await?;
    let allocations = Allocations { v, allocs, on_node: false };
    let regions = Regions::of(v, &heading.job.spec).await;
    page(heading.title(), &Overview { heading, rollout, regions, unplaced, allocations, has_more, children })
}

/// The scheduler's latest account of the groups that still wait for room.
async fn unplaced(v: &Visit, key: &JobKey, summary: &JobSummary) -> Result<Unplaced> {
    let waits = |group: &String| summary.summary.get(group).is_some_and(|counts| counts.queued > 0);
    if !summary.summary.keys().any(waits) {
        return Ok(Unplaced::default());
    }
    let route = Filter::default().and("FailedTGAllocs is not empty").on(v.v1_job(key).then("evaluations"));
    let evals: Vec<Evaluation> = v.api.watch(route).await?;
    let latest = evals.into_iter().max_by_key(|eval| eval.modify_index);
    let mut groups = latest.map(|eval| eval.failed_tg_allocs).unwrap_or_default();
    groups.retain(|group, _| waits(group));
    Ok(Unplaced { groups })
}

#[derive(Template)]
#[template(path = "job_allocations.html")]
struct AllAllocations<'a> {
    heading: Heading<'a>,
    search: Search<'a>,
    allocations: Allocations<'a>,
    pager: Pager,
}

pub(crate) async fn allocations(v: &Visit, key: &JobKey) -> Outcome {
    let heading = Heading::read(v, key, "allocations").await?;
    let filter = Filter::default()
        .equal("ClientStatus", v.query.text("status"))
        .equal("TaskGroup", v.query.text("group"))
        .search(&["ID", "Name", "NodeName"], v.query.text("q"));
    let route = filter.on(v.v1_job(key).then("allocations").with("reverse", true));
    let (allocs, pager) = v.list(route, PAGE_SIZE).await?;
    let groups: Vec<_> = heading.job.spec.task_groups.iter().map(|group| group.name.as_str()).collect();
    let statuses = ["running", "pending", "failed", "complete", "lost", "unknown"];
    let search = Search::new(v, "allocations").choice("group", "All groups", &groups).choice(
        "status",
        "Any status",
        &statuses,
    );
    let allocations = Allocations { v, allocs, on_node: false };
    page(heading.title(), &AllAllocations { heading, search, allocations, pager })
}
