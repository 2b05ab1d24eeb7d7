//! What registering a job would do.

use yurta_model::api::PlanReply;

use super::diff::{self, DiffStyle};
use super::layout::{Table, indent, page, section};
use super::{View, effects, placement};

/// `run_with` is what must follow `job run` to submit the same job.
pub(crate) fn describe(plan: &PlanReply, run_with: &str, style: DiffStyle, view: &View) -> String {
    let index = plan.job_modify_index;
    page([
        outlook(plan, style, view),
        format!(
            "Job Modify Index: {index}\nTo submit the job only if nobody has changed it since this plan, run:"
        ),
        format!("yurta job run -check-index {index} {run_with}"),
    ])
}

/// What would change, and what the scheduler would make of it.
pub(crate) fn outlook(plan: &PlanReply, style: DiffStyle, view: &View) -> String {
    let mut outcome = match plan.failed_tg_allocs.is_empty() {
        true => "- All tasks successfully allocated.".to_owned(),
        false => {
            let failures = indent(&placement::failures(&plan.failed_tg_allocs), "  ");
            format!("- WARNING: Failed to place all allocations.\n{failures}")
        }
    };
    if let Some(launch) = plan.next_periodic_launch {
        outcome +=
            &format!("\n- If submitted now, the next periodic launch would be at {}.", view.time(launch));
    }
    let preempted = plan
        .annotations
        .preempted_allocs
        .iter()
        .map(|alloc| cells![alloc.id, alloc.job_id, alloc.task_group]);
    page([
        plan.diff.as_ref().map(|changes| diff::job(changes, style)),
        section("Effects:", plan.yurta.as_ref().map(effects::forecast)),
        section("Scheduler dry-run:", outcome),
        section("Preemptions:", Table::new("Alloc ID|Job ID|Task Group", preempted).if_any()),
        section("Job Warnings:", plan.warnings.trim().to_owned()),
    ])
}

#[cfg(test)]
mod tests {
    use yurta_model::AllocMetric;

    use super::*;

    #[test]
    fn a_plan_warns_of_failures_and_ends_with_the_command_to_run() {
        let failed_tg_allocs = [("web".into(), AllocMetric::default())].into();
        let plan = PlanReply { job_modify_index: 7, failed_tg_allocs, ..PlanReply::default() };
        let text = describe(&plan, "web.hcl", DiffStyle::default(), &View::fixed());
        assert!(
            text.starts_with("Scheduler dry-run:\n- WARNING: Failed to place all allocations.\n  Task Group")
        );
        assert!(text.ends_with("\n\nyurta job run -check-index 7 web.hcl"), "{text}");
    }
}
