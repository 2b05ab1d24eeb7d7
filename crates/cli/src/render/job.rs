//! Jobs, their versions and their scaling events.

use std::cmp::Reverse;

use yurta_job::JobDiff;
use yurta_model::api::{AllocStub, FlatJob, JobStub, JobSummary, ScaleStatus, VersionNotes};
use yurta_model::{Deployment, EvalStatus, Evaluation, JobStatus};

use super::diff::{self, DiffStyle};
use super::layout::{Table, fields, page, section};
use super::{View, alloc, deployment, eval, placement};

pub(crate) fn list(jobs: Vec<JobStub>, with_namespaces: bool, view: &View) -> String {
    let rows = jobs.iter().map(|job| {
        let periodic = if job.periodic { "/periodic" } else { "" };
        let parameterized = if job.parameterized_job { "/parameterized" } else { "" };
        let kind = format!("{}{periodic}{parameterized}", job.kind);
        cells![
            job.id,
            job.namespace,
            kind,
            job.priority,
            state(job.status, job.stop),
            view.time(job.submit_time)
        ]
    });
    Table::new("ID|Namespace|Type|Priority|Status|Submit Date", rows)
        .only_if(with_namespaces, "Namespace")
        .or("No running jobs")
}

pub(super) fn state(status: JobStatus, stopped: bool) -> String {
    if stopped { format!("{status} (stopped)") } else { status.to_string() }
}

/// The head of a job's status.
pub(crate) fn facts(job: &FlatJob, view: &View) -> String {
    let spec = &job.spec;
    let mut facts = pairs![
        "ID" => spec.id,
        "Name" => spec.name,
        "Submit Date" => view.time(job.submit_time),
        "Type" => spec.kind,
        "Priority" => spec.priority,
        "Datacenters" => spec.datacenters.join(","),
        "Namespace" => spec.namespace,
        "Node Pool" => spec.node_pool,
        "Status" => state(job.status, spec.stop),
        "Periodic" => spec.is_periodic(),
        "Parameterized" => spec.is_parameterized(),
    ];
    if !spec.dispatch_idempotency_token.is_empty() {
        facts.extend(pairs!["Idempotency Token" => spec.dispatch_idempotency_token]);
    }
    facts.extend(next_launch(spec).map(|next| ("Next Periodic Launch".into(), next)));
    fields(facts)
}

/// When a periodic job will next launch, in its own time zone.
pub(crate) fn next_launch(job: &yurta_job::Job) -> Option<String> {
    let periodic = job.periodic.as_ref().filter(|_| !job.is_parameterized())?;
    let now = yurta_model::Timestamp::now();
    Some(match job.timetable().and_then(|timetable| now.next_tick(timetable)).zip(periodic.zone()) {
        Some((tick, zone)) => {
            let wait = yurta_job::Duration::from_secs((tick - now).as_nanos() / 1_000_000_000);
            format!(
                "{} ({wait} from now)",
                tick.to_jiff().to_zoned_datetime(zone).strftime("%Y-%m-%dT%H:%M:%S%:z")
            )
        }
        None if job.stop => "none (job stopped)".into(),
        None if !periodic.enabled => "none (disabled)".into(),
        None => "none".into(),
    })
}

/// What the scheduler has made of a job.
#[derive(Debug, Default, serde::Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(crate) struct Activity {
    summary: JobSummary,
    allocations: Vec<AllocStub>,
    evaluations: Vec<Evaluation>,
    latest_deployment: Option<Deployment>,
}

pub(crate) fn activity(activity: Activity, with_evals: bool, view: &View) -> String {
    let groups = activity.summary.summary.iter().map(|(name, group)| {
        cells![
            name,
            group.queued,
            group.starting,
            group.running,
            group.failed,
            group.complete,
            group.lost,
            group.unknown
        ]
    });
    let groups = Table::new("Task Group|Queued|Starting|Running|Failed|Complete|Lost|Unknown", groups);
    let failure =
        standing_failure(&activity.evaluations).map(|eval| placement::failures(&eval.failed_tg_allocs));
    let reschedules = reschedules(&activity, view);
    let evals = eval::table(activity.evaluations, view).only_if(false, "Job ID|Namespace|Node ID");
    page([
        section("Summary", groups.to_string()),
        section("Evaluations", evals.if_any().filter(|_| with_evals)),
        section("Placement Failure", failure),
        section("Future Rescheduling Attempts", reschedules),
        section(
            "Latest Deployment",
            activity.latest_deployment.map(|latest| deployment::describe(&latest, view)),
        ),
        section("Allocations", alloc::list(activity.allocations, view)),
    ])
}

/// The newest evaluation that failed to place something, as long as the job is still waiting for room.
fn standing_failure(evals: &[Evaluation]) -> Option<&Evaluation> {
    // A system job that no node suits has nothing blocked, so its last result is what stands.
    let last =
        evals.iter().filter(|eval| eval.status == EvalStatus::Complete).max_by_key(|eval| eval.modify_index);
    let is_waiting = evals.iter().any(|eval| eval.status == EvalStatus::Blocked)
        || last.is_some_and(|eval| {
            eval.kind.starts_with("sys") && eval.blocked_eval.is_none() && !eval.failed_tg_allocs.is_empty()
        });
    evals
        .iter()
        .filter(|eval| is_waiting && !eval.failed_tg_allocs.is_empty())
        .max_by_key(|eval| eval.create_index)
}

fn reschedules(activity: &Activity, view: &View) -> Option<String> {
    let rows =
        activity.allocations.iter().filter(|alloc| alloc.next_allocation.is_none()).filter_map(|alloc| {
            let eval = activity.evaluations.iter().find(|eval| Some(eval.id) == alloc.followup_eval_id)?;
            let due = eval.wait_until.filter(|_| eval.status == EvalStatus::Pending)?;
            Some(cells![alloc.task_group, view.id(eval.id), view.age(due)])
        });
    Table::new("Task Group|Eval ID|Eval Time", rows).if_any()
}

/// The jobs that a periodic or parameterized job has launched.
pub(crate) fn children(job: &yurta_job::Job, summary: &JobSummary, children: &[JobStub]) -> String {
    let counts = &summary.children;
    let counts = Table::new("Pending|Running|Dead", [cells![counts.pending, counts.running, counts.dead]]);
    let children = Table::new("ID|Status", children.iter().map(|child| cells![child.id, child.status]));
    let rules = job.parameterized_job.as_ref().filter(|_| job.is_parameterized()).map(|rules| {
        fields(pairs![
            "Payload" => rules.payload,
            "Required Metadata" => rules.meta_required.join(", "),
            "Optional Metadata" => rules.meta_optional.join(", "),
        ])
    });
    let (counted, listed) = match rules {
        Some(_) => ("Parameterized Job Summary", "Dispatched Jobs"),
        None => ("Children Job Summary", "Previously Launched Jobs"),
    };
    page([
        section("Parameterized Job", rules),
        section(counted, counts.to_string()),
        section(listed, children.or("None yet")),
    ])
}

/// One entry of a job's history.
pub(crate) fn version(
    job: &FlatJob,
    notes: Option<&VersionNotes>,
    changes: Option<&JobDiff>,
    style: DiffStyle,
    view: &View,
) -> String {
    let mut facts =
        pairs!["Version" => job.version, "Stable" => job.stable, "Submit Date" => view.time(job.submit_time)];
    if !job.nomad_token_id.is_empty() {
        facts.extend(pairs!["Submitted By" => job.nomad_token_id]);
    }
    if let Some(tag) = &job.version_tag {
        facts.extend(pairs!["Tag Name" => tag.name]);
        facts.extend(
            (!tag.description.is_empty()).then(|| ("Tag Description".into(), tag.description.clone())),
        );
    }
    facts.extend(job.spec.stop.then(|| ("Stopped".into(), "true".into())));
    let effects = notes.and_then(super::effects::of_version).map(|text| format!("\nEffects     =\n{text}"));
    let changes = changes.map(|changes| format!("\nDiff        =\n{}", diff::job(changes, style)));
    fields(facts) + &effects.unwrap_or_default() + &changes.unwrap_or_default()
}

pub(crate) fn scaling_events(status: &ScaleStatus, view: &View) -> String {
    let groups = status.task_groups.iter();
    let mut events: Vec<_> =
        groups.flat_map(|(name, group)| group.events.iter().map(move |event| (name, event))).collect();
    events.sort_by_key(|(_, event)| Reverse(event.time));
    let rows = events.into_iter().map(|(group, event)| {
        let count = event.count.map(|count| count.to_string()).unwrap_or_default();
        let eval = view.any_id(event.eval_id);
        cells![group, count, event.previous_count, event.error, event.message, eval, view.time(event.time)]
    });
    Table::new("Task Group|Count|PrevCount|Error|Message|Eval ID|Date", rows)
        .only_if(view.verbose, "Error|Message|Eval ID")
        .or("No events found")
}

#[cfg(test)]
mod tests {
    use yurta_model::AllocMetric;

    use super::*;

    #[test]
    fn a_list_marks_stopped_and_periodic_jobs() {
        let job = JobStub {
            id: "report".into(),
            kind: "batch".into(),
            periodic: true,
            stop: true,
            status: JobStatus::Dead,
            ..JobStub::default()
        };
        let expected = "\
ID      Type            Priority  Status          Submit Date
report  batch/periodic  0         dead (stopped)  N/A";
        assert_eq!(list(vec![job], false, &View::fixed()), expected);
    }

    #[test]
    fn a_placement_failure_is_shown_only_while_it_stands() {
        let failed = |create_index| Evaluation {
            create_index,
            status: EvalStatus::Complete,
            failed_tg_allocs: [("web".into(), AllocMetric::default())].into(),
            ..Evaluation::default()
        };
        let blocked = Evaluation { status: EvalStatus::Blocked, ..Evaluation::default() };
        assert_eq!(standing_failure(&[failed(1), failed(2)]), None);
        assert_eq!(standing_failure(&[failed(2), failed(1), blocked]), Some(&failed(2)));
    }
}
