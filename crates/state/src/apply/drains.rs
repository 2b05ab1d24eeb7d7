//! Beginning, advancing and ending drains.

use std::collections::BTreeSet;

use yurta_model::api::DrainRequest;
use yurta_model::{DrainRecord, DrainSpec, DrainStatus, DrainStrategy, Eligibility, Node, NodeId, trigger};

use super::Write;
use crate::{DrainStep, Refusal};

impl Write<'_> {
    pub(super) fn set_drain(
        &mut self,
        id: NodeId,
        request: DrainRequest,
        accessor: String,
    ) -> Result<(), Refusal> {
        let known = self.node(id)?;
        let mut node = Node::clone(&known);
        match request.drain_spec {
            Some(spec) => self.begin_drain(&mut node, spec),
            None if known.drain => self.end_drain(&mut node, DrainStatus::Canceled, "Node drain disabled"),
            None => {}
        }
        if let Some(record) = node.last_drain.as_mut().filter(|_| known.drain || node.drain) {
            record.accessor_id = accessor;
            if !request.meta.is_empty() {
                record.meta = request.meta;
            }
        }
        if request.mark_eligible && !node.drain {
            node.scheduling_eligibility = Eligibility::Eligible;
        }
        if node != *known {
            self.put_node(node);
        }
        Ok(())
    }

    /// Asking again changes the drain that is under way, and its deadline counts from now.
    fn begin_drain(&self, node: &mut Node, spec: DrainSpec) {
        let (now, was_draining) = (Some(self.now), node.drain);
        let mut record = node
            .last_drain
            .take()
            .filter(|_| was_draining)
            .unwrap_or_else(|| DrainRecord { started_at: now, ..DrainRecord::default() });
        record.updated_at = now;
        node.drain_strategy = Some(DrainStrategy {
            deadline: spec.deadline,
            ignore_system_jobs: spec.ignore_system_jobs,
            force_deadline: (!spec.deadline.is_zero())
                .then(|| self.now + spec.deadline.max(DrainSpec::FORCE)),
            started_at: record.started_at,
        });
        (node.drain, node.last_drain) = (true, Some(record));
        node.scheduling_eligibility = Eligibility::Ineligible;
        let event = if was_draining { "Node drain strategy updated" } else { "Node drain strategy set" };
        self.add_drain_event(node, event);
    }

    fn end_drain(&self, node: &mut Node, status: DrainStatus, event: &str) {
        (node.drain, node.drain_strategy) = (false, None);
        let record = node.last_drain.get_or_insert_default();
        (record.status, record.updated_at) = (status, Some(self.now));
        self.add_drain_event(node, event);
    }

    fn add_drain_event(&self, node: &mut Node, message: &str) {
        self.add_event(node, message.to_owned());
        node.events.last_mut().into_iter().for_each(|event| event.subsystem = "Drain".into());
    }

    /// A step was decided on an earlier state, so it is dropped for any node whose drain has changed since.
    pub(super) fn advance_drains(&mut self, step: DrainStep) -> Result<(), Refusal> {
        let holds = |node: &Node| node.drain && node.modify_index <= step.seen_index;
        let mut jobs = BTreeSet::new();
        for id in step.migrate {
            let Some(alloc) = self.state.allocs().get(&id).filter(|it| !it.is_terminal()) else { continue };
            if self.state.nodes().get(&alloc.node_id).is_some_and(|node| holds(node)) {
                jobs.insert(alloc.job_key());
                let is_batch = self.state.version_of(alloc).is_some_and(|it| it.spec.kind.is_batch());
                self.instruct_alloc(id, |alloc| {
                    alloc.desired_transition.migrate = Some(true);
                    alloc.desired_transition.migrate_disable_placement = is_batch.then_some(true);
                });
            }
        }
        for job in jobs {
            self.evaluate(&job, trigger::NODE_DRAIN, |_| ());
        }
        for id in step.complete {
            if let Some(node) = self.state.nodes().get(&id).filter(|node| holds(node)) {
                let mut node = Node::clone(node);
                let deadline = node.drain_strategy.and_then(|drain| drain.force_deadline);
                self.end_drain(&mut node, DrainStatus::Complete, "Node drain complete");
                if let Some(event) =
                    node.events.last_mut().filter(|_| deadline.is_some_and(|it| it <= self.now))
                {
                    event.details.insert("deadline_reached".into(), "true".into());
                }
                self.put_node(node);
            }
        }
        Ok(())
    }
}
