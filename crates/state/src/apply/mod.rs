//! Applies commands.
//!
//! Each operation makes all of its checks before its first write, so a refused command changes nothing.

mod absences;
mod acl;
mod allocs;
mod children;
mod cluster;
mod collect;
mod deployments;
mod drains;
mod evals;
mod jobs;
mod ledger;
mod nodes;
mod plans;
mod preemption;
mod regions;
mod replicas;
mod scopes;
mod services;
mod settings;
mod status;
mod system;
mod variables;

use std::collections::BTreeSet;

use yurta_model::{Index, JobKey, Timestamp};

use crate::{Applied, Command, Op, Outcome, Refusal, State};

/// Applies one command, which takes the next index whether or not it is refused.
pub fn apply(state: &mut State, command: Command) -> Outcome {
    state.tables.index += 1;
    let index = state.tables.index;
    let mut write = Write {
        state,
        index,
        now: command.now,
        entropy: command.entropy,
        touched_jobs: BTreeSet::new(),
        applied: Applied { index, ..Applied::default() },
    };
    write.run(command.op)?;
    for job in std::mem::take(&mut write.touched_jobs) {
        write.refresh_status(&job);
    }
    Ok(write.applied)
}

/// One command being applied.
struct Write<'a> {
    state: &'a mut State,
    index: Index,
    now: Timestamp,
    entropy: [u64; 2],
    /// Jobs whose status may be out of date.
    touched_jobs: BTreeSet<JobKey>,
    applied: Applied,
}

impl Write<'_> {
    fn run(&mut self, op: Op) -> Result<(), Refusal> {
        match op {
            Op::RegisterJob(registration) => self.register_job(*registration),
            Op::StopJob { job, purge, no_shutdown_delay, eval_priority, accessor } => {
                self.stop_job(&job, purge, no_shutdown_delay, eval_priority, accessor)
            }
            Op::RevertJob { job, version, expect_version, accessor } => {
                self.revert_job(&job, version, expect_version, accessor)
            }
            Op::ScaleJob { job, group, event, expect_index, accessor } => {
                self.scale_job(&job, group, event, expect_index, accessor)
            }
            Op::LaunchPeriodic { job, tick, accessor } => self.launch_periodic(&job, tick, accessor),
            Op::DispatchJob(dispatch) => self.dispatch_job(*dispatch),
            Op::MarkStable { job, version, stable } => {
                self.edit_version(&job, version, |v| v.stable = stable)
            }
            Op::TagVersion { job, version, name, description } => {
                self.tag_version(&job, version, name, description)
            }
            Op::UntagVersion { job, name } => self.untag_version(&job, &name),
            Op::EvaluateJob { job, force_reschedule } => self.evaluate_job(&job, force_reschedule),
            Op::DeleteEvals(evals) => self.delete_evals(&evals),
            Op::ApplyPlan(plan) => self.apply_plan(*plan),
            Op::StopAlloc { alloc, no_shutdown_delay } => self.stop_alloc(alloc, no_shutdown_delay),
            Op::ReportAllocs { node, reports } => self.report_allocs(node, reports),
            Op::UpdateDeployment { deployment, action } => self.update_deployment(deployment, action),
            Op::RegisterNode { node, secret_hash } => self.register_node(*node, secret_hash),
            Op::SetEligibility { node, eligibility } => self.set_eligibility(node, eligibility),
            Op::MissHeartbeat(node) => self.miss_heartbeat(node),
            Op::ExpireAbsence(node) => self.expire_absence(node),
            Op::SetDrain { node, request, accessor } => self.set_drain(node, request, accessor),
            Op::AdvanceDrains(step) => self.advance_drains(step),
            Op::EvaluateNode(node) => self.node(node).map(|_| self.evaluate_node(node)),
            Op::PurgeNode(node) => self.node(node).map(|_| self.purge_node(node)),
            Op::PutNamespace(namespace) => self.put_namespace(namespace),
            Op::DeleteNamespace(name) => self.delete_namespace(name),
            Op::PutNodePool(pool) => self.put_node_pool(pool),
            Op::DeleteNodePool(name) => self.delete_node_pool(name),
            Op::PutVariable { variable, expect_index } => self.put_variable(*variable, expect_index),
            Op::DeleteVariable { namespace, path, expect_index, lock_id } => {
                self.delete_variable((namespace, path), expect_index, lock_id.as_deref())
            }
            Op::AcquireLock { variable, expect_index, keep_items } => {
                self.acquire_lock(*variable, expect_index, keep_items)
            }
            Op::ReleaseLock { namespace, path, lock_id } => self.release_lock(&(namespace, path), &lock_id),
            Op::ResealVariables(variables) => self.reseal_variables(variables),
            Op::RetireKey(id) => self.retire_key(id),
            Op::Ledger(op) => self.apply_ledger(op),
            Op::DeleteService(key) => self.delete_service(&key),
            Op::ConfigureScheduler { settings, expect_index } => {
                self.configure_scheduler(settings, expect_index)
            }
            Op::Cluster(op) => self.apply_cluster(op),
            Op::Acl(op) => self.apply_acl(*op),
            Op::Regions(op) => self.apply_regions(*op),
            Op::Collect(garbage) => {
                self.collect(garbage);
                Ok(())
            }
        }
    }

    /// Notes that a placement which failed before might now succeed.
    fn capacity_changed(&mut self) {
        self.state.tables.capacity_index = self.index;
    }
}
