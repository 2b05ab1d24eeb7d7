//! The allocations that a node has, kept in step with what the servers assign.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex};

use yurta_job::Job;
use yurta_model::{AllocId, Allocation};
use yurta_rpc::Assignments;

use crate::alloc::{self, Alloc, Record, Spec};
use crate::context::{Context, lock};

pub(crate) struct Allocations {
    pub(crate) context: Arc<Context>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    allocs: BTreeMap<AllocId, Arc<Alloc>>,
    /// Removed here while the servers still know them. An assignment that was under way must not rerun one.
    collected: BTreeSet<AllocId>,
    /// Found on disk without a readable record. Their tasks may be running, so the servers decide.
    unreadable: BTreeSet<AllocId>,
    /// Whether the node is shutting down, and takes no more work.
    closed: bool,
}

impl Allocations {
    /// Takes up what is on disk.
    pub(crate) fn restore(context: Arc<Context>) -> io::Result<Arc<Self>> {
        let mut table = Table::default();
        for id in context.store.list()? {
            context.consul.spare(id);
            match Alloc::restore(&context, id) {
                Ok(alloc) => {
                    context.outbox.push(id);
                    table.allocs.insert(id, alloc);
                }
                Err(error) => {
                    tracing::warn!(alloc = %id, "cannot restore the allocation until a server describes it: {error}");
                    table.unreadable.insert(id);
                }
            }
        }
        table.allocs.values().for_each(|alloc| table.run(alloc));
        Ok(Arc::new(Self { context, table: Mutex::new(table) }))
    }

    pub(crate) fn get(&self, id: AllocId) -> Option<Arc<Alloc>> {
        lock(&self.table).allocs.get(&id).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Alloc>> {
        lock(&self.table).allocs.values().cloned().collect()
    }

    /// Takes no more allocations, and returns those that there are.
    pub(crate) fn close(&self) -> Vec<Arc<Alloc>> {
        lock(&self.table).closed = true;
        self.all()
    }

    /// Acts on a server's message, without waiting for any of the work.
    pub(crate) fn assign(self: &Arc<Self>, assignments: Assignments) {
        let table = &mut *lock(&self.table);
        let mut removed = assignments.removed;
        if let Some(all) = assignments.all.map(BTreeSet::from_iter) {
            let known = table.allocs.keys().chain(&table.collected).chain(&table.unreadable);
            removed.extend(known.filter(|id| !all.contains(id)));
            // Their end was recorded before the node connected. Only a restored snapshot makes one live again.
            table.collected.clear();
        }
        for id in removed {
            self.remove(table, id);
        }
        let added = assignments.allocations.into_iter().filter_map(|allocation| {
            let job = assignments.jobs.get(&allocation.spec.job_modify_index);
            self.accept(table, allocation, job)
        });
        // Only now is it known which allocations the new ones have to wait for.
        let added: Vec<_> = added.collect();
        added.iter().for_each(|alloc| table.run(alloc));
        if !added.is_empty() {
            self.context.garbage.notify_one();
        }
    }

    /// Updates an allocation, or returns it if it is new.
    fn accept(
        &self,
        table: &mut Table,
        allocation: Arc<Allocation>,
        job: Option<&Arc<Job>>,
    ) -> Option<Arc<Alloc>> {
        let id = allocation.id;
        let spec = job.and_then(|job| Spec::of(&allocation, job.clone()));
        if let Some(alloc) = table.allocs.get(&id) {
            // A restored snapshot may be from before its end.
            if !allocation.client_status.is_terminal() && alloc.read().is_finished() {
                self.context.outbox.push(id);
            }
            alloc.update(|record| record.assign(allocation, spec));
            return None;
        }
        if table.closed || table.collected.contains(&id) {
            return None;
        }
        if allocation.client_status.is_terminal() {
            self.sweep(table, id);
            return None;
        }
        let Some(spec) = spec else {
            tracing::error!(alloc = %id, "cannot run the allocation: the server did not send its task group");
            return None;
        };
        // A record can be lost with the power, after the servers have heard of the tasks.
        let inherited = table.unreadable.remove(&id) || !allocation.task_states.is_empty();
        let record = Record::new(allocation, spec, &self.context.host.boot_id);
        let alloc = Alloc::new(&self.context, record, inherited);
        table.allocs.insert(id, alloc.clone());
        Some(alloc)
    }

    fn remove(self: &Arc<Self>, table: &mut Table, id: AllocId) {
        table.collected.remove(&id);
        self.sweep(table, id);
        if let Some(alloc) = table.allocs.get(&id).cloned() {
            alloc.update(|record| record.discarded = true);
            let this = self.clone();
            self.context.workers.spawn(async move { this.discard(&alloc).await });
        }
    }

    /// Clears away an unwanted allocation whose record could not be read.
    fn sweep(&self, table: &mut Table, id: AllocId) {
        if table.unreadable.remove(&id) {
            let context = self.context.clone();
            self.context.workers.spawn(async move {
                if let Err(error) = alloc::erase(&context, id).await {
                    tracing::warn!(alloc = %id, "cannot remove the allocation: {error}");
                }
            });
        }
    }

    /// Stops an allocation if it still runs, and removes it. After a failure the garbage collector tries again.
    pub(crate) async fn discard(&self, alloc: &Arc<Alloc>) {
        alloc.update(|record| record.discarded = true);
        if let Err(error) = self.collect(alloc).await {
            tracing::warn!(alloc = %alloc.id, "cannot remove the allocation: {error}");
        }
    }

    /// Removes all trace of an allocation, once it has ended.
    pub(crate) async fn collect(&self, alloc: &Arc<Alloc>) -> io::Result<()> {
        alloc.ended().await;
        alloc.close().await;
        alloc::erase(&self.context, alloc.id).await?;
        let mut table = lock(&self.table);
        table.allocs.remove(&alloc.id);
        if !alloc.read().discarded {
            table.collected.insert(alloc.id);
        }
        Ok(())
    }
}

impl Table {
    fn run(&self, alloc: &Arc<Alloc>) {
        let own = alloc.read().allocation.clone();
        let earlier =
            self.allocs.values().filter(|other| other.id != alloc.id && precedes(&other.read(), &own));
        alloc.context.workers.spawn(alloc::run(alloc.clone(), earlier.cloned().collect()));
    }
}

/// Whether `other` must end before `new` starts: `new` replaces it, or has been given a port or a core that it
/// holds. The room of an evicted allocation may have gone to any newcomer.
fn precedes(other: &Record, new: &Allocation) -> bool {
    let held = &other.allocation.allocated_resources;
    let shares_a_port =
        || new.allocated_resources.host_ports().any(|port| held.host_ports().any(|it| it == port));
    let shares_a_core = || new.allocated_resources.cores().any(|core| held.cores().any(|it| it == core));
    let is_evicted = other.allocation.preempted_by_allocation.is_some() && !new.is_terminal();
    let is_leaving = || !other.is_finished() && (other.discarded || other.allocation.is_terminal());
    new.previous_allocation == Some(other.allocation.id)
        || (is_leaving() && (is_evicted || shares_a_port() || shares_a_core()))
}
