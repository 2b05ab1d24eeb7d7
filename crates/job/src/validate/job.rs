//! Rules for the job as a whole.

use std::collections::HashSet;

use super::{At, group, placement};
use crate::path::quoted;
use crate::timetable::parse_cron;
use crate::{Context, Job, Multiregion, ParameterizedJob, Periodic};

pub(super) fn check(job: &Job, context: &Context, at: &At<'_>) {
    at.meta(&job.meta);
    at.field("ID").given(&job.id);
    at.field("ID").require(!job.id.contains([' ', '\0']), "must not contain a space or a null character");
    at.field("Name").require(!job.name.contains('\0'), "must not contain a null character");
    at.field("NodePool").simple_name(&job.node_pool, "-_");
    at.field("Datacenters").require(!job.datacenters.contains(&String::new()), "must not have an empty name");
    let (priority, most) = (job.priority, context.max_priority);
    let message =
        format_args!("must be between 1 and {most} (the server's job_max_priority), but is {priority}");
    at.field("Priority").require((1..=most).contains(&priority), message);
    let (total, most) =
        (job.task_groups.iter().map(|group| u64::from(group.count)).sum::<u64>(), context.max_count);
    let message = format_args!("asks for {total} allocations, but the server's job_max_count is {most}");
    at.require(most == 0 || total <= most, message);

    placement::check(&job.constraints, &job.affinities, &job.spreads, job.kind, at);
    at.require(!job.task_groups.is_empty(), "needs at least one group");
    at.distinct("TaskGroups", &job.task_groups, "name", |group| &group.name);
    at.each("TaskGroups", &job.task_groups).for_each(|(it, at)| group::check(it, job, context, &at));
    check_promotion(job, at);

    if let Some(periodic) = job.periodic.as_ref().filter(|periodic| periodic.enabled) {
        at.field("Periodic").require(job.kind.is_batch(), "is only for batch and sysbatch jobs");
        check_periodic(periodic, &at.field("Periodic"));
    }
    if let Some(parameterized) = &job.parameterized_job {
        at.field("ParameterizedJob").require(job.kind.is_batch(), "is only for batch and sysbatch jobs");
        check_parameterized(parameterized, &at.field("ParameterizedJob"));
    }
    job.multiregion.iter().for_each(|multiregion| check_multiregion(multiregion, &at.field("Multiregion")));
    if let Some(ui) = &job.ui {
        at.field("UI")
            .field("Description")
            .require(ui.description.len() <= 1000, "must be at most 1000 bytes");
    }
}

fn check_promotion(job: &Job, at: &At<'_>) {
    let canaried =
        || job.task_groups.iter().filter_map(|group| group.update.as_ref()).filter(|it| it.canary > 0);
    let is_mixed =
        canaried().any(|update| update.auto_promote) && canaried().any(|update| !update.auto_promote);
    at.warn_if(is_mixed, "is promoted by hand unless every group with canaries sets `auto_promote`");
}

fn check_periodic(periodic: &Periodic, at: &At<'_>) {
    at.require(periodic.spec.is_empty() != periodic.specs.is_empty(), "needs either `crons` or `cron`");
    at.field("SpecType").one_of(&periodic.spec_type, &["cron"]);
    at.field("Spec").warn_if(!periodic.spec.is_empty(), "is deprecated: write `crons = [...]`");
    let single = (!periodic.spec.is_empty()).then(|| (&periodic.spec, at.field("Spec")));
    for (expression, at) in at.each("Specs", &periodic.specs).chain(single) {
        if let Err(error) = parse_cron(expression) {
            at.error(
                format_args!("has the invalid expression {}: {:.200}", quoted(expression), error.to_string()),
                None,
            );
        }
    }
    // A machine without a database of zones cannot tell, and must not refuse every name.
    let message =
        format_args!("must be a zone such as \"Europe/Paris\", but is {}", quoted(&periodic.time_zone));
    at.field("TimeZone")
        .require(periodic.zone().is_some() || jiff::tz::db().is_definitively_empty(), message);
}

fn check_parameterized(parameterized: &ParameterizedJob, at: &At<'_>) {
    let required: HashSet<_> = parameterized.meta_required.iter().collect();
    for key in parameterized.meta_optional.iter().filter(|key| required.contains(key)) {
        at.field("MetaOptional").error(format_args!("has {}, which is also required", quoted(key)), None);
    }
}

fn check_multiregion(multiregion: &Multiregion, at: &At<'_>) {
    let strategy = &multiregion.strategy;
    at.field("Strategy").field("OnFailure").one_of(&strategy.on_failure, &["", "fail_all", "fail_local"]);
    at.distinct("Regions", &multiregion.regions, "name", |region| &region.name);
    at.each("Regions", &multiregion.regions).for_each(|(region, at)| at.field("Name").given(&region.name));
}
