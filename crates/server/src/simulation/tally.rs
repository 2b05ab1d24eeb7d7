//! Counts what runs have exercised, so that a batch which tests nothing fails. Also words a write for the trace.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use yurta_job::JobKind;
use yurta_model::{Allocation, ClientStatus, DeploymentStatus, DesiredStatus};
use yurta_state::{Change, Command, DeploymentAction, Op, Outcome, State};

macro_rules! seen {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Seen { $($name),* }

        const ALL: &[Seen] = &[$(Seen::$name),*];
    };
}

seen! {
    Write Convergence
    Election Partition RestartFromLog RestartFromSnapshot DeposedProposal InheritedWrite DiscardedWrite
    LostMessage RepeatedMessage RepeatedRequest
    ServicePlacement BatchPlacement SystemPlacement PortGiven InPlaceUpdate Reschedule Preemption RefusedPlan
    BlockedEvaluation Scaling Stop Promotion FailedDeployment SuccessfulDeployment Launch Collection Revocation
    MissedHeartbeat LostAllocation UnknownAllocation Reunion Migration CompletedDrain
}

#[derive(Default, PartialEq)]
pub(super) struct Tally(BTreeMap<Seen, u64>);

impl Tally {
    pub(super) fn count(&mut self, what: Seen) {
        *self.0.entry(what).or_default() += 1;
    }

    pub(super) fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(what, count)| *self.0.entry(what).or_default() += count);
    }

    /// What has never happened.
    pub(super) fn missing(&self) -> Vec<Seen> {
        ALL.iter().copied().filter(|what| !self.0.contains_key(what)).collect()
    }

    fn count_each<const N: usize>(&mut self, cases: [(bool, Seen); N]) {
        cases.into_iter().filter(|(happened, _)| *happened).for_each(|(_, what)| self.count(what));
    }

    pub(super) fn count_write(&mut self, op: &Op, outcome: &Outcome, before: &State, after: &State) {
        self.count(Seen::Write);
        match (op, outcome) {
            (Op::ApplyPlan(_), Err(_)) => self.count(Seen::RefusedPlan),
            (_, Err(_)) => {}
            (Op::ApplyPlan(plan), _) => self.count_each([
                (!plan.update.is_empty(), Seen::InPlaceUpdate),
                (plan.evals[0].blocked_eval.is_some(), Seen::BlockedEvaluation),
                (
                    plan.deployment_updates.iter().any(|it| it.status == DeploymentStatus::Successful),
                    Seen::SuccessfulDeployment,
                ),
            ]),
            (Op::UpdateDeployment { action, .. }, _) => self.count_each([
                (matches!(action, DeploymentAction::Promote { .. }), Seen::Promotion),
                (matches!(action, DeploymentAction::Fail { .. }), Seen::FailedDeployment),
            ]),
            (Op::AdvanceDrains(step), _) => self.count_each([
                (!step.migrate.is_empty(), Seen::Migration),
                (!step.complete.is_empty(), Seen::CompletedDrain),
            ]),
            (Op::ScaleJob { .. }, _) => self.count(Seen::Scaling),
            (Op::StopJob { .. }, _) => self.count(Seen::Stop),
            (Op::LaunchPeriodic { .. }, _) => self.count(Seen::Launch),
            (Op::Collect(_), _) => self.count(Seen::Collection),
            (Op::MissHeartbeat(_), _) => self.count(Seen::MissedHeartbeat),
            _ => {}
        }
        for alloc in changed_allocs(outcome, after) {
            match before.allocs().get(&alloc.id) {
                Some(old) => self.count_change(old, alloc),
                None => self.count_placement(alloc, after),
            }
        }
    }

    fn count_placement(&mut self, alloc: &Allocation, state: &State) {
        let kind = state.version_of(alloc).unwrap().spec.kind;
        self.count_each([
            (kind == JobKind::Service, Seen::ServicePlacement),
            (kind == JobKind::Batch, Seen::BatchPlacement),
            (kind.is_system(), Seen::SystemPlacement),
            (alloc.allocated_resources.host_ports().next().is_some(), Seen::PortGiven),
            (alloc.reschedule_tracker.is_some(), Seen::Reschedule),
        ]);
    }

    fn count_change(&mut self, old: &Allocation, new: &Allocation) {
        let became = |status| old.client_status != status && new.client_status == status;
        self.count_each([
            (!old.is_stopping() && new.desired_status == DesiredStatus::Evict, Seen::Preemption),
            (became(ClientStatus::Lost), Seen::LostAllocation),
            (became(ClientStatus::Unknown), Seen::UnknownAllocation),
            (became(ClientStatus::Running) && new.next_allocation.is_some(), Seen::Reunion),
        ]);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>9} {what:?}"))
    }
}

fn changes(outcome: &Outcome) -> impl Iterator<Item = &Change> {
    outcome.iter().flat_map(|applied| &applied.changes)
}

fn changed_allocs<'a>(outcome: &Outcome, state: &'a State) -> Vec<&'a Allocation> {
    let ids =
        changes(outcome).filter_map(|it| if let Change::Alloc { id, .. } = it { Some(id) } else { None });
    ids.collect::<BTreeSet<_>>().into_iter().filter_map(|id| state.allocs().get(id)).map(|it| &**it).collect()
}

/// A write, and how it has left the allocations, deployments and nodes that it changed.
pub(super) fn describe(command: &Command, outcome: &Outcome, state: &State) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        write!(f, "#{} {}", state.index(), summary(&command.op))?;
        if let Err(refusal) = outcome {
            write!(f, " is refused: {refusal}")?;
        }
        for alloc in changed_allocs(outcome, state) {
            let Allocation { name, node_name, desired_status, client_status, desired_description, .. } =
                alloc;
            write!(f, "\n{:12}{} {name} v{} on {node_name}: ", "", alloc.id.short(), alloc.spec.job_version)?;
            write!(f, "{desired_status}, {client_status}, healthy {:?}, ", alloc.healthy())?;
            write!(f, "next {:?}", alloc.next_allocation.map(|id| id.short()))?;
            write!(f, "{} {desired_description}", if alloc.is_canary() { ", canary" } else { "" })?;
        }
        let mut seen = Vec::new();
        for change in changes(outcome) {
            if seen.contains(&change) {
                continue;
            }
            seen.push(change);
            if let Change::Deployment { id, .. } = change
                && let Some(it) = state.deployments().get(id)
            {
                let (job, version, status) = (&it.job_id, it.job_version, it.status);
                write!(f, "\n{:12}deployment of {job} v{version}: {status}, {}", "", it.status_description)?;
            } else if let Change::Node(id) = change
                && let Some(it) = state.nodes().get(id)
            {
                write!(f, "\n{:12}{}: {}, {}", "", it.name, it.status, it.scheduling_eligibility)?;
            }
        }
        Ok(())
    })
}

fn summary(op: &Op) -> String {
    match op {
        Op::RegisterJob(registration) => {
            let (job, group) = (&registration.job, &registration.job.task_groups[0]);
            let (task, ports) = (&group.tasks[0], group.networks.first().map(|it| it.reserved_ports.len()));
            let update =
                group.update.as_ref().map(|it| (it.max_parallel, it.canary, it.auto_promote, it.auto_revert));
            format!(
                "RegisterJob {}: priority {}, {} of {} MB, static ports {ports:?}, update {update:?}, {:?}, {:?}",
                job.id, job.priority, group.count, task.resources.memory_mb, task.env, group.disconnect
            )
        }
        Op::ApplyPlan(plan) => {
            let evals = plan.evals.iter().map(|eval| format!("{} {}", eval.triggered_by, eval.status));
            format!("ApplyPlan {}: {}", plan.job.id, evals.collect::<Vec<_>>().join(", "))
        }
        Op::RegisterNode { node, .. } => format!("RegisterNode {}", node.name),
        Op::ReportAllocs { reports, .. } => format!("ReportAllocs of {}", reports.len()),
        other => format!("{other:?}").chars().take(200).collect(),
    }
}
