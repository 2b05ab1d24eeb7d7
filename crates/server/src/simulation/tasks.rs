//! A model of what a node does with its allocations.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::seq::IteratorRandom;
use yurta_job::Job;
use yurta_model::{
    AllocId, AllocReport, Allocation, ClientStatus, CredentialId, DeploymentId, HealthReport, Holder, Issuer,
    Timestamp,
};
use yurta_rpc::Assignments;
use yurta_state::{Credential, LedgerOp, Op};

use super::jobs::is_broken;
use super::nodes::NodeEvent;
use super::replication::Asker;
use super::rules::check_room;
use super::world::{Event, World};

#[derive(Clone)]
struct Work {
    /// As the node last heard of it.
    alloc: Arc<Allocation>,
    job: Arc<Job>,
    report: AllocReport,
    /// The servers have forgotten it.
    is_discarded: bool,
    /// The servers have said that they know of its end.
    is_recorded: bool,
}

#[derive(Default)]
pub(super) struct Tasks {
    work: BTreeMap<AllocId, Work>,
    is_tending_planned: bool,
}

impl Work {
    fn has_ended(&self) -> bool {
        self.report.client_status.is_terminal()
    }

    fn is_wanted(&self) -> bool {
        !self.is_discarded && !self.alloc.is_terminal()
    }

    /// The deployment that awaits a verdict on it. A replacement is judged outside deployments too.
    fn awaited(&self) -> Option<DeploymentId> {
        let is_replacement =
            self.alloc.previous_allocation.is_some() && self.job.task_groups[0].migrate.is_some();
        let deployment = self.alloc.deployment_id.or(is_replacement.then(DeploymentId::default))?;
        self.report
            .health
            .as_ref()
            .is_none_or(|health| health.deployment_id != deployment)
            .then_some(deployment)
    }

    fn is_at_rest(&self) -> bool {
        let serves = self.report.client_status == ClientStatus::Running && !self.job.kind.is_batch();
        self.has_ended() || (serves && self.is_wanted() && self.awaited().is_none())
    }

    fn judge(&mut self, healthy: bool, time: Timestamp) {
        if let Some(deployment_id) = self.awaited() {
            self.report.health = Some(HealthReport { deployment_id, healthy, time });
        }
    }

    fn fail(&mut self, time: Timestamp) {
        self.judge(false, time);
        self.report.client_status = ClientStatus::Failed;
    }
}

impl Tasks {
    /// What a node says at the start of each session.
    pub(super) fn unrecorded(&self) -> Vec<AllocReport> {
        self.work.values().filter(|work| !work.is_recorded).map(|work| work.report.clone()).collect()
    }

    pub(super) fn note_recorded(&mut self, reports: &[AllocReport]) {
        for report in reports.iter().filter(|report| report.client_status.is_terminal()) {
            self.work.entry(report.id).and_modify(|work| work.is_recorded = true);
        }
    }

    /// Each allocation that has not ended, and its version.
    pub(super) fn running(&self) -> Vec<(AllocId, u64)> {
        let running = self.work.values().filter(|work| !work.has_ended());
        running.map(|work| (work.alloc.id, work.alloc.spec.job_modify_index)).collect()
    }

    fn take(&mut self, Assignments { allocations, jobs, removed, all, .. }: Assignments) {
        for (id, work) in &mut self.work {
            work.is_discarded |= removed.contains(id) || all.as_ref().is_some_and(|all| !all.contains(id));
        }
        for alloc in allocations {
            let job = jobs[&alloc.spec.job_modify_index].clone();
            if let Some(work) = self.work.get_mut(&alloc.id) {
                (work.alloc, work.job) = (alloc, job);
            } else if !alloc.client_status.is_terminal() {
                let report = AllocReport { id: alloc.id, ..AllocReport::default() };
                self.work
                    .insert(alloc.id, Work { alloc, job, report, is_discarded: false, is_recorded: false });
            }
        }
    }
}

impl World {
    pub(super) fn take_assignments(&mut self, node: usize, assignments: Assignments) {
        let machine = &mut self.machines[node];
        machine.tasks.take(assignments);
        let wanted = machine.tasks.work.values().filter(|work| work.is_wanted() && !work.has_ended());
        let wanted: Vec<&Allocation> = wanted.map(|work| &*work.alloc).collect();
        if let Err((rule, detail)) = check_room(&machine.node, &wanted) {
            self.broke(rule, format!("by what it has been told, {detail}"));
        }
        self.plan_tending(node);
    }

    pub(super) fn plan_tending(&mut self, node: usize) {
        let tasks = &mut self.machines[node].tasks;
        if !tasks.work.values().all(Work::is_at_rest)
            && !std::mem::replace(&mut tasks.is_tending_planned, true)
        {
            self.after(100..4000, Event::Node(node, NodeEvent::Tend));
        }
    }

    /// Takes each allocation that has something left to do one step further.
    pub(super) fn tend(&mut self, node: usize) {
        let machine = &mut self.machines[node];
        machine.tasks.is_tending_planned = false;
        if machine.is_down {
            return;
        }
        let busy: Vec<_> = machine.tasks.work.values().filter(|work| !work.is_at_rest()).cloned().collect();
        let mut reports = Vec::new();
        for mut work in busy {
            if !self.mishap(4) {
                self.advance(node, &mut work);
                reports.push(work.report.clone());
                self.machines[node].tasks.work.insert(work.alloc.id, work);
            }
        }
        self.send_reports(node, reports);
        self.plan_tending(node);
    }

    fn advance(&mut self, node: usize, work: &mut Work) {
        let is_new = work.report.client_status == ClientStatus::Pending;
        if !work.is_wanted() || (!is_new && work.job.kind.is_batch()) {
            work.report.client_status = ClientStatus::Complete;
        } else if is_broken(&work.job) && self.mishap(1) {
            work.fail(self.time());
        } else {
            work.report.client_status = ClientStatus::Running;
            if !is_new || self.one_in(2) {
                work.judge(true, self.time());
            }
            if is_new && self.machines[node].is_present() && self.one_in(5) {
                self.log_in(&work.alloc);
            }
        }
    }

    fn log_in(&mut self, alloc: &Allocation) {
        let credential = Credential {
            id: CredentialId::random(&mut self.random),
            alloc: alloc.id,
            job: alloc.job_key(),
            node: alloc.node_id,
            holder: Holder::Task("main".into()),
            issuer: if self.one_in(2) { Issuer::Vault } else { Issuer::Consul },
            cluster: "default".into(),
            address: String::new(),
            namespace: String::new(),
            accessor: String::new(),
            secret: self.one_in(2).then(Default::default),
            released: false,
            debt: Default::default(),
            create_time: Timestamp::default(),
            modify_index: 0,
        };
        self.write(Op::Ledger(LedgerOp::Record(credential.into())), Asker::Nobody);
    }

    pub(super) fn fail_task(&mut self, node: usize) {
        let (time, machine) = (self.time(), &mut self.machines[node]);
        let running = machine.tasks.work.values_mut().filter(|work| !work.has_ended());
        if let Some(work) = running.choose(&mut self.random) {
            work.fail(time);
            let reports = vec![work.report.clone()];
            self.send_reports(node, reports);
        }
    }
}
