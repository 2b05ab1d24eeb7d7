//! A server's gauges: jobs and evaluations.

use yurta_acl::Namespace;
use yurta_model::{EvalStatus, JobStatus, Timestamp};
use yurta_state::{JobRecord, State};

use super::Reader;
use super::gauges::{Gauges, count};

pub(super) fn collect(gauges: &mut Gauges, state: &State, reader: Reader<'_>) {
    gauges.set("raft", &[], &[("appliedIndex", state.index() as f64)]);
    // Counts of nothing would be taken for those of an empty cluster.
    if !reader.permissions.in_some_namespace(Namespace::ReadJob) {
        return;
    }
    let settings = &reader.agent.config.telemetry;
    let readable = || state.jobs().values().filter(|job| reader.reads(&job.current.spec.namespace));
    for job in readable() {
        if !(job.current.spec.dispatched && settings.disable_dispatched_job_summary_metrics) {
            summary(gauges, job);
        }
    }
    for status in [JobStatus::Pending, JobStatus::Running, JobStatus::Dead] {
        let jobs = count(readable(), |job| job.status == status);
        gauges.set("nomad.job_status", &[], &[(status.as_str(), jobs)]);
    }
    evaluations(gauges, state, reader, Timestamp::now());
}

fn summary(gauges: &mut Gauges, job: &JobRecord) {
    let spec = &job.current.spec;
    for (group, counts) in &job.summary {
        let mut labels = vec![("job", &*spec.id), ("namespace", &spec.namespace), ("task_group", group)];
        if !spec.parent_id.is_empty() {
            labels.push(("parent_id", &spec.parent_id));
        }
        let values = [
            ("queued", counts.queued),
            ("starting", counts.starting),
            ("running", counts.running),
            ("complete", counts.complete),
            ("failed", counts.failed),
            ("lost", counts.lost),
            ("unknown", counts.unknown),
        ];
        gauges.set("nomad.job_summary", &labels, &values.map(|(name, count)| (name, count.into())));
    }
}

fn evaluations(gauges: &mut Gauges, state: &State, reader: Reader<'_>, now: Timestamp) {
    let open = || state.open_evals().filter(|eval| reader.reads(&eval.namespace));
    let blocked = count(open(), |eval| eval.status == EvalStatus::Blocked);
    gauges.set("nomad.blocked_evals", &[], &[("total_blocked", blocked)]);
    let pending = || open().filter(|eval| eval.status == EvalStatus::Pending);
    let (delayed, due): (Vec<_>, Vec<_>) = pending().partition(|eval| eval.wait_until > Some(now));
    // One evaluation of each job is ready, and the job's others are pending behind it.
    let ready = due.iter().map(|eval| eval.job_key()).collect::<std::collections::BTreeSet<_>>().len();
    let values =
        [("total_ready", ready), ("total_pending", due.len() - ready), ("total_waiting", delayed.len())];
    gauges.set("nomad.broker", &[], &values.map(|(name, count)| (name, count as f64)));
}
