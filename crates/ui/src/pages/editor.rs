//! Running or editing a job: its text, then its plan, then a submission of exactly what was planned.

use std::sync::Arc;

use askama::Template;
use axum::http::StatusCode;
use serde_json::{Value, json};
use yurta_acl::Namespace::{ParseJob, PlanJob, RegisterJob};
use yurta_model::api::{PlanReply, SubmissionReply};
use yurta_model::{DEFAULT_NAMESPACE, Index, JobKey, JobSource};
use yurta_wording::effects::{of_forecast, when_quiet};

use super::job::Heading;
use super::tables::Unplaced;
use crate::changes::{Diff, Effects};
use crate::failure::{Failure, Optional, Result};
use crate::job_file::{self, Finding, Reading};
use crate::layout::{Outcome, done, page};
use crate::link::Link;
use crate::session::Lack;
use crate::show::Time;
use crate::visit::Visit;

const EXAMPLE: &str = include_str!("../../../../examples/hello.nomad.hcl");

/// All that the visitor has entered. Each step carries it to the next, so that no refusal loses any of it.
#[derive(Default)]
struct Work {
    source: JobSource,
    /// It wins over the file's, as `-namespace` does.
    namespace: String,
    preserve_counts: bool,
    /// The job's `JobModifyIndex` when the editor was opened.
    opened_at: Option<Index>,
}

impl Work {
    fn of_form(v: &Visit) -> Result<Self> {
        let (form, text) = (&v.form, v.form.text("source"));
        let mut variable_flags = form.under("flag.");
        variable_flags.retain(|name, _| form.has(&format!("keep.{name}")));
        let source = JobSource {
            source: text.to_owned(),
            format: if job_file::is_json(text) { "json" } else { "hcl2" }.to_owned(),
            variables: form.text("variables").to_owned(),
            variable_flags,
        };
        Ok(Self {
            source,
            namespace: form.text("namespace").trim().to_owned(),
            preserve_counts: form.has("preserve_counts"),
            opened_at: form.maybe_number("opened_at")?,
        })
    }
}

#[derive(Template)]
#[template(path = "editor.html")]
struct Editor<'a> {
    v: &'a Visit,
    heading: Option<Heading<'a>>,
    work: Work,
    findings: Vec<Finding>,
    failure: Option<Failure>,
    /// Why the text is not the one that its author wrote.
    note: Option<&'static str>,
}

impl<'a> Editor<'a> {
    fn of(v: &'a Visit, work: Work) -> Self {
        Self { v, heading: None, work, findings: Vec::new(), failure: None, note: None }
    }

    fn name(&self) -> &'static str {
        if self.work.opened_at.is_some() { "Edit a job" } else { "Run a job" }
    }

    fn lack(&self) -> Lack {
        self.v.visitor.lacks_everywhere(PlanJob)
    }

    fn show(self) -> Outcome {
        // Nothing may be redrawn under someone who is typing.
        self.v.api.watches.clear();
        page(self.heading.as_ref().map_or_else(|| self.name().to_owned(), Heading::title), &self)
    }
}

pub(crate) fn blank(v: &Visit) -> Outcome {
    let source = if v.query.has("example") { EXAMPLE } else { "" }.to_owned();
    Editor::of(v, Work { source: JobSource { source, ..JobSource::default() }, ..Work::default() }).show()
}

pub(crate) async fn open(v: &Visit, key: &JobKey) -> Outcome {
    let heading = Heading::read(v, key, "definition").await?;
    let route = v.v1_job(key).then("submission").with("version", heading.job.version);
    let kept =
        if v.query.has("json") { None } else { v.api.get::<SubmissionReply>(route).await.optional()? };
    let (source, note) = match kept {
        Some(kept) => (kept.source, None),
        None => {
            // With its indexes, one region's part of a job is known for that, and goes to no other region.
            let source = match heading.job.spec.multiregion {
                Some(_) => serde_json::to_string_pretty(&heading.job),
                None => serde_json::to_string_pretty(&heading.job.spec),
            };
            let source = source.map_err(Failure::internal)?;
            let note =
                "This version was submitted without its text, so this is the job as the servers store it.";
            (JobSource { source, ..JobSource::default() }, (!v.query.has("json")).then_some(note))
        }
    };
    let opened_at = Some(heading.job.job_modify_index);
    let work = Work { source, namespace: key.namespace.clone(), preserve_counts: false, opened_at };
    Editor { heading: Some(heading), note, ..Editor::of(v, work) }.show()
}

pub(crate) async fn act(v: &Visit) -> Outcome {
    let work = Work::of_form(v)?;
    match v.form.text("do") {
        "edit" => Editor::of(v, work).show(),
        "plan" => plan(v, work).await,
        "submit" => match submit(v, &work).await {
            Ok(job) => done(v, job),
            Err(failure) => Editor { failure: Some(failure), ..Editor::of(v, work) }.show(),
        },
        _ => Err(Failure::unknown_action()),
    }
}

#[derive(Template)]
#[template(path = "plan.html")]
struct Plan<'a> {
    v: &'a Visit,
    work: Work,
    key: JobKey,
    /// The job as it was planned. Reading the text again could give another, as with `uuidv4()`.
    job: String,
    /// That of the job in the region that will receive it.
    index: Index,
    findings: Vec<Finding>,
    outlooks: Vec<Outlook>,
}

/// What one region would do.
struct Outlook {
    /// Only if the job has a `multiregion` block.
    region: Option<String>,
    reply: PlanReply,
    diff: Diff,
    effects: Effects,
    unplaced: Unplaced,
}

impl Outlook {
    fn new(region: Option<String>, reply: PlanReply) -> Self {
        Self {
            diff: reply.diff.as_ref().map(Diff::of).unwrap_or_default(),
            effects: Effects { passages: reply.yurta.iter().flat_map(of_forecast).collect() },
            unplaced: Unplaced { groups: reply.failed_tg_allocs.clone() },
            region,
            reply,
        }
    }

    /// The API gives them as one text: their number, and then a list.
    fn warnings(&self) -> Vec<&str> {
        self.reply.warnings.split("\n* ").skip(1).collect()
    }
}

impl Plan<'_> {
    fn is_new(&self) -> bool {
        self.index == 0
    }

    fn is_overtaken(&self) -> bool {
        !self.is_new() && self.work.opened_at.is_some_and(|opened| opened != self.index)
    }

    fn lack(&self) -> Lack {
        self.v.visitor.lacks(&self.key.namespace, RegisterJob)
    }
}

async fn plan(v: &Visit, work: Work) -> Outcome {
    let Reading { draft, findings, doubts } = match read(v, &work.source).await {
        Ok(reading) => reading,
        Err(failure) => return Editor { failure: Some(failure), ..Editor::of(v, work) }.show(),
    };
    let Some(draft) = draft else { return Editor { findings, ..Editor::of(v, work) }.show() };
    let job = json!(draft);
    let key = key_of(&job, &work);
    let request = json!({"Job": job, "Diff": true, "PreserveCounts": work.preserve_counts});
    let route = v.v1_job(&key).then("plan").with("show_values", true);
    let (index, outlooks) = match outlooks(v, route, request, draft.rollout_regions()).await {
        Ok(planned) => planned,
        Err(failure) if !failure.is_denial() && failure.status.is_client_error() && !doubts.is_empty() => {
            return Editor { findings: doubts, ..Editor::of(v, work) }.show();
        }
        Err(failure) => return Editor { failure: Some(failure), ..Editor::of(v, work) }.show(),
    };
    let plan = Plan { job: job.to_string(), v, work, key, index, findings, outlooks };
    page(format!("Plan · {}", plan.key.id), &plan)
}

/// The index to enforce, and the plan of each region that the job goes to.
async fn outlooks(
    v: &Visit,
    route: Link,
    request: Value,
    regions: Vec<String>,
) -> Result<(Index, Vec<Outlook>)> {
    let reply: PlanReply = v.api.put(route.clone(), request.clone()).await?;
    let (index, mut outlooks) = (reply.job_modify_index, Vec::new());
    if regions.is_empty() {
        outlooks.push(Outlook::new(None, reply));
    }
    for region in regions {
        let reply = v.api.put(route.with("region", &region), request.clone()).await?;
        outlooks.push(Outlook::new(Some(region), reply));
    }
    Ok((index, outlooks))
}

/// `/v1/jobs/parse` takes no `-var` values and gives no positions, so the text is read here, under that route's rule.
async fn read(v: &Visit, source: &JobSource) -> Result<Reading> {
    let unknown = || Failure::new(StatusCode::SERVICE_UNAVAILABLE, "No server said what your token may do.");
    if !v.visitor.permissions.as_ref().ok_or_else(unknown)?.in_some_namespace(ParseJob) {
        let message = format!("Permission denied: this needs `{ParseJob}` in a namespace");
        return Err(Failure::new(StatusCode::FORBIDDEN, message));
    }
    let turn = Arc::clone(&v.site.readers).acquire_owned().await.map_err(Failure::internal)?;
    let source = source.clone();
    let reading = tokio::task::spawn_blocking(move || (job_file::read(&source), turn).0);
    reading.await.map_err(Failure::internal)
}

fn key_of(job: &Value, work: &Work) -> JobKey {
    let namespaces = [Some(work.namespace.as_str()), job["Namespace"].as_str()];
    let namespace = namespaces.into_iter().flatten().find(|name| !name.is_empty());
    JobKey::new(namespace.unwrap_or(DEFAULT_NAMESPACE), job["ID"].as_str().unwrap_or_default())
}

/// Gives the page of the job, in a region that has it.
async fn submit(v: &Visit, work: &Work) -> Result<Link> {
    let job: Value = serde_json::from_str(v.form.text("job")).map_err(Failure::invalid)?;
    let key = key_of(&job, work);
    let request = json!({
        "Job": job,
        "Submission": work.source,
        "PreserveCounts": work.preserve_counts,
        "EnforceIndex": true,
        "JobModifyIndex": v.form.number::<Index>("index")?,
    });
    v.api.write(v.v1_job(&key), request).await?;
    let regions = job["Multiregion"]["Regions"].as_array().map_or(&[][..], Vec::as_slice);
    let is_here = job["CreateIndex"].is_u64() || regions.iter().any(|region| region["Name"] == v.region());
    let first = regions.first().filter(|_| !is_here).and_then(|region| region["Name"].as_str());
    Ok(first.map_or_else(|| v.job_at(&key), |first| v.job_at(&key).with("region", first)))
}
