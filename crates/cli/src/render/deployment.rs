//! Deployments.

use std::cmp::Reverse;

use yurta_model::api::AllocStub;
use yurta_model::{ClientStatus, Deployment, GroupRollout, TaskState};

use super::View;
use super::layout::{Table, fields, page, printable, section};

pub(crate) fn list(mut deployments: Vec<Deployment>, view: &View) -> String {
    deployments.sort_by_key(|deployment| Reverse(deployment.create_index));
    let rows = deployments.iter().map(|each| {
        cells![view.id(each.id), each.job_id, each.job_version, each.status, each.status_description]
    });
    Table::new("ID|Job ID|Job Version|Status|Description", rows).or("No deployments found")
}

pub(crate) fn describe(deployment: &Deployment, view: &View) -> String {
    let facts = fields(pairs![
        "ID" => view.id(deployment.id),
        "Job ID" => deployment.job_id,
        "Job Version" => deployment.job_version,
        "Status" => deployment.status,
        "Description" => deployment.status_description,
    ]);
    page([Some(facts), section("Deployed", groups(deployment, view).if_any())])
}

fn groups(deployment: &Deployment, view: &View) -> Table {
    let any = |test: fn(&GroupRollout) -> bool| deployment.task_groups.values().any(test);
    let rows = deployment.task_groups.iter().map(|(name, group)| {
        let promoted = if group.desired_canaries > 0 { group.promoted.to_string() } else { "N/A".into() };
        cells![
            name,
            group.auto_revert,
            promoted,
            group.desired_total,
            group.desired_canaries,
            group.placed_allocs,
            group.healthy_allocs,
            group.unhealthy_allocs,
            view.time(group.require_progress_by),
        ]
    });
    Table::new(
        "Task Group|Auto Revert|Promoted|Desired|Canaries|Placed|Healthy|Unhealthy|Progress Deadline",
        rows,
    )
    .only_if(any(|group| group.auto_revert), "Auto Revert")
    .only_if(any(|group| group.desired_canaries > 0), "Promoted|Canaries")
    .only_if(any(|group| !group.progress_deadline.is_zero()), "Progress Deadline")
}

/// A running deployment, to be redrawn in place.
pub(crate) fn live(deployment: &Deployment, view: &View) -> String {
    let headline = printable(&deployment.status_description);
    page([Some(headline), groups(deployment, view).if_any(), promotion(deployment, view)])
}

/// A running deployment as lines that each stand alone, for a log.
pub(crate) fn progress(deployment: &Deployment, view: &View) -> Vec<String> {
    let groups = deployment.task_groups.iter().map(|(name, group)| {
        let GroupRollout { desired_total, placed_allocs, healthy_allocs, unhealthy_allocs, .. } = group;
        format!("Group {name:?}: {placed_allocs} placed, {healthy_allocs} of {desired_total} healthy, {unhealthy_allocs} unhealthy")
    });
    [printable(&deployment.status_description)]
        .into_iter()
        .chain(groups)
        .chain(promotion(deployment, view))
        .collect()
}

/// A job's deployment in one of its regions.
pub(crate) struct InRegion {
    pub region: String,
    /// As it was last seen.
    pub deployment: Option<Deployment>,
    /// Why the region could not be read.
    pub trouble: Option<String>,
    /// Whether asking again would not help.
    pub is_refused: bool,
}

pub(crate) fn regions(regions: &[InRegion], view: &View) -> Option<String> {
    let rows =
        regions.iter().map(|InRegion { region, deployment, trouble, .. }| match (deployment, trouble) {
            (_, Some(trouble)) => cells![region, "", "", "unknown", trouble],
            (Some(it), None) => {
                cells![region, view.id(it.id), it.job_version, it.status, it.status_description]
            }
            (None, None) => cells![region, "", "", "", "No deployment found"],
        });
    section("Multiregion Deployment", Table::new("Region|ID|Job Version|Status|Description", rows).if_any())
}

/// As [`progress`], for one region among several.
pub(crate) fn progress_in(
    InRegion { region, deployment, trouble, .. }: &InRegion,
    view: &View,
) -> Vec<String> {
    let lines = match trouble {
        Some(trouble) => vec![printable(trouble)],
        None => deployment.iter().flat_map(|deployment| progress(deployment, view)).collect(),
    };
    let command = format!("promote -region={region} ");
    lines.iter().map(|line| format!("Region {region:?}: {}", line.replace("promote ", &command))).collect()
}

/// What to type, once all that a deployment waits for is a person.
fn promotion(deployment: &Deployment, view: &View) -> Option<String> {
    let waiting = || deployment.task_groups.values().filter(|group| group.awaits_promotion());
    let is_due = waiting().any(|group| !group.auto_promote)
        && waiting().all(|group| group.healthy_allocs >= group.desired_canaries);
    is_due.then(|| {
        format!("The canaries are healthy. To go on: yurta deployment promote {}", view.id(deployment.id))
    })
}

/// What last happened to the tasks that sank a deployment.
pub(crate) fn unhealthy(allocs: &[AllocStub], view: &View) -> Option<String> {
    const MAX_ROWS: usize = 10;
    let is_unhealthy = |alloc: &&AllocStub| {
        alloc.client_status == ClientStatus::Failed
            || alloc.deployment_status.as_ref().is_some_and(|status| status.healthy == Some(false))
    };
    let rows = allocs.iter().filter(is_unhealthy).flat_map(|alloc| {
        alloc.task_states.iter().filter_map(|(task, state)| {
            let event = telling_event(state)?;
            Some(cells![view.id(alloc.id), task, event.kind, event.display_message])
        })
    });
    section("Unhealthy Allocations", Table::new("ID|Task|Event|Description", rows.take(MAX_ROWS)).if_any())
}

/// The event that best says what went wrong: a task's last events are only the consequences.
fn telling_event(state: &TaskState) -> Option<&yurta_model::TaskEvent> {
    const CAUSES: [&str; 5] =
        ["Driver Failure", "Setup Failure", "Failed Validation", "Failed Artifact Download", "Terminated"];
    let mut before_the_stop = state.events.iter().take_while(|event| event.kind != "Killing");
    let cause = before_the_stop.clone().filter(|event| CAUSES.contains(&event.kind.as_str())).last();
    cause.or_else(|| before_the_stop.find(|event| event.kind == "Alloc Unhealthy")).or(state.events.last())
}

#[cfg(test)]
mod tests {
    use yurta_model::TaskEvent;

    use super::*;

    fn with_group(group: GroupRollout) -> Deployment {
        Deployment { task_groups: [("web".into(), group)].into(), ..Deployment::default() }
    }

    #[test]
    fn columns_that_say_nothing_are_left_out() {
        let deployment =
            with_group(GroupRollout { desired_total: 2, placed_allocs: 1, ..GroupRollout::default() });
        let expected =
            "Task Group  Desired  Placed  Healthy  Unhealthy\nweb         2        1       0        0";
        assert_eq!(groups(&deployment, &View::fixed()).to_string(), expected);
    }

    #[test]
    fn a_promotion_is_offered_once_the_canaries_are_healthy() {
        let offered = |healthy_allocs, auto_promote| {
            let group =
                GroupRollout { desired_canaries: 2, healthy_allocs, auto_promote, ..GroupRollout::default() };
            promotion(&with_group(group), &View::fixed()).is_some()
        };
        assert_eq!([offered(1, false), offered(2, false), offered(2, true)], [false, true, false]);
    }

    #[test]
    fn the_cause_of_a_failure_is_not_the_stop_that_followed() {
        let told = |kinds: &[&str]| {
            let events =
                kinds.iter().map(|kind| TaskEvent { kind: (*kind).into(), ..TaskEvent::default() }).collect();
            telling_event(&TaskState { events, ..TaskState::default() }).unwrap().kind.clone()
        };
        assert_eq!(told(&["Started", "Terminated", "Not Restarting", "Alloc Unhealthy"]), "Terminated");
        assert_eq!(told(&["Started", "Alloc Unhealthy", "Killing", "Terminated"]), "Alloc Unhealthy");
    }
}
