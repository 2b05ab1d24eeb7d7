//! Evaluations.

use std::cmp::Reverse;

use yurta_model::api::{AllocStub, FullEvaluation};
use yurta_model::{EvalStatus, Evaluation};

use super::layout::{Table, fields, indent, page, printable, section};
use super::{View, alloc, placement};

pub(crate) fn list(evals: Vec<Evaluation>, view: &View) -> String {
    table(evals, view).or("No evals found")
}

pub(super) fn table(mut evals: Vec<Evaluation>, view: &View) -> Table {
    evals.sort_by_key(|eval| Reverse(eval.create_index));
    let rows = evals.iter().map(|eval| {
        let (id, node) = (view.id(eval.id), view.any_id(eval.node_id));
        cells![
            id,
            eval.priority,
            eval.triggered_by,
            eval.job_id,
            eval.namespace,
            node,
            eval.status,
            has_failures(eval)
        ]
    });
    Table::new("ID|Priority|Triggered By|Job ID|Namespace|Node ID|Status|Placement Failures", rows)
}

fn has_failures(eval: &Evaluation) -> &'static str {
    match (eval.status, eval.failed_tg_allocs.is_empty()) {
        (EvalStatus::Blocked, _) => "N/A - In Progress",
        (_, true) => "false",
        (_, false) => "true",
    }
}

pub(crate) fn status(full: FullEvaluation, allocs: Vec<AllocStub>, view: &View) -> String {
    let eval = &full.eval;
    let description =
        if eval.status_description.is_empty() { eval.status.as_str() } else { &eval.status_description };
    let mut facts = pairs![
        "ID" => view.id(eval.id),
        "Create Time" => view.age(eval.create_time),
        "Modify Time" => view.age(eval.modify_time),
        "Status" => eval.status,
        "Status Description" => description,
        "Type" => eval.kind,
        "TriggeredBy" => eval.triggered_by,
        "Job ID" => eval.job_id,
        "Namespace" => eval.namespace,
    ];
    facts.extend(eval.node_id.map(|node| ("Node ID".into(), view.id(node))));
    facts.extend(eval.wait_until.map(|time| ("Wait Until".into(), view.time(time))));
    facts.extend(pairs![
        "Priority" => eval.priority,
        "Placement Failures" => has_failures(eval),
        "Previous Eval" => view.any_id(eval.previous_eval),
        "Next Eval" => view.any_id(eval.next_eval),
        "Blocked Eval" => view.any_id(eval.blocked_eval),
    ]);
    let failures = failures(eval, view);
    let related = table(full.related_evals, view).only_if(false, "Job ID|Namespace|Placement Failures");
    page([
        Some(fields(facts)),
        section("Related Evaluations", related.if_any()),
        section("Placed Allocations", alloc::table(allocs, view).if_any()),
        section("Failed Placements", failures),
    ])
}

fn failures(eval: &Evaluation, view: &View) -> String {
    let waiting = eval.blocked_eval.filter(|_| !eval.failed_tg_allocs.is_empty());
    let waiting = waiting.map(|id| {
        format!(
            "\nEvaluation \"{}\" waits to place the rest, until these reasons no longer hold",
            view.id(id)
        )
    });
    placement::failures(&eval.failed_tg_allocs) + &waiting.unwrap_or_default()
}

/// What a finished evaluation did, a line at a time.
pub(crate) fn events(eval: &Evaluation, allocs: &[AllocStub], view: &View) -> Vec<String> {
    let mut lines = vec![match eval.node_id {
        Some(node) => format!("Evaluation triggered by node \"{}\"", view.id(node)),
        None => format!("Evaluation triggered by job {:?}", eval.job_id),
    }];
    lines.extend(eval.deployment_id.map(|id| format!("Evaluation within deployment: \"{}\"", view.id(id))));
    lines.extend(allocs.iter().map(|alloc| {
        let fate = if alloc.create_index < eval.create_index { "modified" } else { "created" };
        let (id, node) = (view.id(alloc.id), view.id(alloc.node_id));
        format!("Allocation \"{id}\" {fate}: node \"{node}\", group {:?}", alloc.task_group)
    }));
    lines
}

/// How a finished evaluation ended.
pub(crate) fn verdict(eval: &Evaluation, view: &View) -> String {
    let ended = format!("Evaluation \"{}\" finished with status \"{}\"", view.id(eval.id), eval.status);
    if !eval.failed_tg_allocs.is_empty() {
        format!("{ended} but failed to place all allocations:\n{}", indent(&failures(eval, view), "    "))
    } else if eval.status != EvalStatus::Complete && !eval.status_description.is_empty() {
        format!("{ended}: {}", printable(&eval.status_description))
    } else {
        ended
    }
}

#[cfg(test)]
mod tests {
    use yurta_model::{AllocMetric, EvalId};

    use super::*;

    #[test]
    fn an_allocation_older_than_the_evaluation_was_modified() {
        let eval = Evaluation { create_index: 5, ..Evaluation::default() };
        let allocs = [4, 6].map(|create_index| AllocStub { create_index, ..AllocStub::default() });
        let lines = events(&eval, &allocs, &View::fixed());
        assert!(lines[1].contains("modified") && lines[2].contains("created"), "{lines:?}");
    }

    #[test]
    fn the_verdict_names_the_evaluation_that_waits() {
        let eval = Evaluation {
            status: EvalStatus::Complete,
            blocked_eval: Some(EvalId::from_u128(0xabcd_0123 << 96)),
            failed_tg_allocs: [("web".into(), AllocMetric::default())].into(),
            ..Evaluation::default()
        };
        let verdict = verdict(&eval, &View::fixed());
        assert!(
            verdict.contains("but failed to place")
                && verdict.contains("\n    Evaluation \"abcd0123\" waits")
        );
    }
}
