//! Storing allocations, and what operators and nodes say about them.

use std::collections::BTreeMap;
use std::sync::Arc;

use yurta_model::{AllocId, AllocReport, Allocation, ClientStatus, JobKey, NodeId, trigger};

use super::Write;
use crate::{Change, Refusal};

impl Write<'_> {
    /// The one place where an allocation is written, and all that is counted from it follows.
    pub(super) fn put_alloc(&mut self, mut alloc: Allocation) {
        (alloc.modify_index, alloc.modify_time) = (self.index, self.now);
        let alloc = Arc::new(alloc);
        let old = self.state.tables.allocs.put(alloc.id, Arc::clone(&alloc), self.index);
        self.note_alloc(old.as_deref(), Some(&alloc));
        let counted = old.as_ref().filter(|old| old.spec.job_create_index == alloc.spec.job_create_index);
        self.recount(&alloc, counted.map(|old| old.client_status));
        if alloc.client_status.is_terminal() {
            self.set_services(&alloc, Vec::new());
        }
        self.count_in_deployment(old.as_deref(), &alloc);
        let (stopping, ended) =
            old.map_or((false, false), |old| (old.is_stopping(), old.client_status.is_terminal()));
        if (alloc.is_stopping() && !stopping) || (alloc.client_status.is_terminal() && !ended) {
            self.capacity_changed();
        }
    }

    pub(super) fn remove_alloc(&mut self, id: AllocId) {
        if let Some(old) = self.state.tables.allocs.remove(&id, self.index) {
            self.note_alloc(Some(&old), None);
        }
    }

    fn note_alloc(&mut self, old: Option<&Allocation>, new: Option<&Allocation>) {
        self.state.indexes.alloc_changed(old, new);
        if let Some(version) = old.map(|old| old.spec.job_modify_index)
            && !self.state.indexes.version_users.contains_key(&version)
        {
            self.state.tables.retired_versions.remove(&version, self.index);
        }
        if let Some(alloc) = new.or(old) {
            self.applied.changes.push(Change::Alloc {
                id: alloc.id,
                job: alloc.job_key(),
                node: alloc.node_id,
            });
        }
    }

    /// Changes an allocation in a way that its node need not hear about.
    pub(super) fn edit_alloc(&mut self, id: AllocId, edit: impl FnOnce(&mut Allocation)) {
        if let Some(mut alloc) = self.state.allocs().get(&id).map(|alloc| Allocation::clone(alloc)) {
            edit(&mut alloc);
            self.put_alloc(alloc);
        }
    }

    /// Changes an allocation and has its node told.
    pub(super) fn instruct_alloc(&mut self, id: AllocId, edit: impl FnOnce(&mut Allocation)) {
        let index = self.index;
        self.edit_alloc(id, |alloc| {
            edit(alloc);
            alloc.alloc_modify_index = index;
        });
    }

    pub(super) fn stop_alloc(&mut self, id: AllocId, no_shutdown_delay: bool) -> Result<(), Refusal> {
        let missing = || Refusal::NotFound(format!("allocation {id}"));
        let alloc = self.state.allocs().get(&id).ok_or_else(missing)?;
        let version = self.state.version_of(alloc).cloned().ok_or_else(missing)?;
        self.instruct_alloc(id, |alloc| {
            alloc.desired_transition.migrate = Some(true);
            if no_shutdown_delay {
                alloc.desired_transition.no_shutdown_delay = Some(true);
            }
        });
        let eval = self.new_eval(&version.spec, trigger::ALLOC_STOP);
        self.put_eval(eval);
        Ok(())
    }

    pub(super) fn report_allocs(&mut self, node: NodeId, reports: Vec<AllocReport>) -> Result<(), Refusal> {
        self.node(node)?;
        let mut to_evaluate = BTreeMap::<JobKey, _>::new();
        for mut report in reports {
            let Some(old) = self.state.allocs().get(&report.id).filter(|old| old.node_id == node).cloned()
            else {
                continue;
            };
            // It was sent before the node fell silent. A node that returns reports again.
            if self.state.is_away(&old) && !report.client_status.is_terminal() {
                continue;
            }
            let services = std::mem::take(&mut report.services);
            let new = self.with_report(&old, report);
            if !new.client_status.is_terminal() {
                self.set_services(&new, services);
            }
            if new == *old {
                continue;
            }
            if self.ended_unasked(&old, &new) {
                to_evaluate.insert(new.job_key(), (trigger::ALLOC_FAILURE, None));
            } else if old.client_status == ClientStatus::Unknown {
                to_evaluate.insert(new.job_key(), (trigger::RECONNECT, None));
            } else if new.healthy() != old.healthy() && new.deployment_id.is_some() {
                to_evaluate.entry(new.job_key()).or_insert((trigger::DEPLOYMENT_WATCHER, new.deployment_id));
            }
            self.put_alloc(new);
        }
        for (job, (triggered_by, deployment)) in to_evaluate {
            self.evaluate(&job, triggered_by, |eval| eval.deployment_id = deployment);
        }
        Ok(())
    }

    /// An allocation that has ended stays ended, since its resources may have been given to another. The
    /// first verdict on its health stands.
    fn with_report(&self, old: &Allocation, report: AllocReport) -> Allocation {
        let mut alloc = Allocation {
            task_states: report.task_states.into(),
            network_status: report.network_status,
            ..old.clone()
        };
        let settled = match old.client_status {
            ClientStatus::Lost => !report.client_status.is_terminal(),
            status => status.is_terminal() && status != report.client_status,
        };
        if settled && old.client_status != ClientStatus::Lost {
            return old.clone();
        }
        if old.client_status == ClientStatus::Unknown {
            alloc.note_status(report.client_status, self.now);
        }
        if !settled {
            (alloc.client_status, alloc.client_description) =
                (report.client_status, report.client_description);
        }
        if let Some(health) =
            report.health.filter(|health| health.deployment_id == old.deployment_id.unwrap_or_default())
            && old.healthy().is_none()
        {
            self.judge(&mut alloc, health.healthy, health.time);
        }
        alloc
    }

    /// Whether the allocation has just ended and may need a replacement. Finishing is what batch work is for.
    fn ended_unasked(&self, old: &Allocation, new: &Allocation) -> bool {
        let is_batch = || self.state.version_of(new).is_some_and(|version| version.spec.kind.is_batch());
        !old.is_terminal()
            && new.is_terminal()
            && !(new.client_status == ClientStatus::Complete && is_batch())
    }
}
