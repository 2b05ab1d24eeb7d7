//! What must come to hold once the faults have stopped, without any new submission to help it along.

use std::collections::BTreeSet;

use yurta_job::{Duration, JobKind, OnChange};
use yurta_model::{
    Allocation, ClientStatus, DeploymentStatus, EvalId, EvalStatus, Evaluation, JobKey, NodeStatus,
};
use yurta_scheduler::rollout::{Step, next_step};
use yurta_state::{DeploymentAction, JobRecord, Op, State};

use super::Millis;
use super::jobs::PERIODIC;
use super::nodes::Machine;
use super::operator::stop;
use super::replication::Asker;
use super::rules::Rule;
use super::tally::Seen;
use super::world::{Event, STORM, World};

/// It allows for a system job's pauses between failures, which start at 30 seconds and double.
const DEADLINE: Millis = STORM + 600_000;

/// Either all is well, or this says what is not.
type Verdict = Result<(), String>;

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(complaint()) }
}

impl World {
    pub(super) fn inspect(&mut self) {
        self.check_loops(self.cluster.elected);
        let state = self.cluster.state();
        self.attend(&state);
        match self.judge(&state) {
            Ok(()) => {
                self.compare_replicas();
                self.saw(Seen::Convergence);
                self.is_over = true;
            }
            Err(complaint) if self.elapsed() > DEADLINE => self.broke(Rule::Convergence, complaint),
            Err(complaint) => {
                self.trace(format_args!("not at rest: {complaint}"));
                self.after(10_000..20_000, Event::Inspect);
            }
        }
    }

    /// Does what only an operator can: resumes and promotes deployments, and stops the job that never rests.
    fn attend(&mut self, state: &State) {
        let periodic = JobKey::new("default", PERIODIC);
        if let Some(tick) = state.jobs().get(&periodic).and_then(|job| job.next_tick()) {
            if tick.time + Duration::from_secs(5) < self.leaders_time() {
                self.broke(Rule::Convergence, format!("the tick at {} has been forgotten", tick.time));
            }
            self.write(stop(periodic, false), Asker::Nobody);
        }
        for deployment in state.active_deployments() {
            let is_ready = |group: &yurta_model::GroupRollout| {
                group.awaits_promotion()
                    && !group.auto_promote
                    && group.healthy_allocs >= group.desired_canaries
            };
            let action = match deployment.status {
                DeploymentStatus::Paused => DeploymentAction::Pause(false),
                _ if deployment.task_groups.values().any(is_ready) => {
                    DeploymentAction::Promote { groups: Vec::new() }
                }
                _ => continue,
            };
            self.write(Op::UpdateDeployment { deployment: deployment.id, action }, Asker::Nobody);
        }
    }

    fn judge(&mut self, state: &State) -> Verdict {
        require(self.cluster.is_idle(), || "writes are under way".into())?;
        if let Some(eval) = state.open_evals().find(|eval| eval.status == EvalStatus::Pending) {
            return Err(format!("an evaluation of {} for {} is pending", eval.job_id, eval.triggered_by));
        }
        self.machines.iter().try_for_each(|machine| judge_node(state, machine))?;
        self.judge_ledger(state)?;
        let of_allocs = state.allocs().values().map(|alloc| alloc.job_key());
        let of_jobs = state.jobs().values().map(|job| JobKey::of(&job.current.spec));
        let keys: BTreeSet<_> = of_allocs.chain(of_jobs).collect();
        keys.iter()
            .try_for_each(|key| self.judge_job(state, key).map_err(|it| format!("job {}: {it}", key.id)))
    }

    fn judge_ledger(&self, state: &State) -> Verdict {
        let in_use = |(alloc, _): &yurta_state::CredentialKey| {
            state.allocs().get(alloc).is_some_and(|alloc| !alloc.is_terminal())
        };
        require(self.memory.tokens.keys().all(in_use), || "a token has outlived its allocation".into())?;
        let is_exact = state.credentials().values().map(|it| it.key()).eq(self.memory.tokens.keys().copied());
        require(is_exact, || "the ledger and the issuers differ".into())
    }

    fn judge_job(&mut self, state: &State, key: &JobKey) -> Verdict {
        // If the scheduler would still do something, then an evaluation or a wake-up has been lost.
        let (JobKey { namespace, id: job_id }, now) = (key.clone(), self.leaders_time());
        let eval =
            Evaluation { id: EvalId::random(&mut self.random), namespace, job_id, ..Default::default() };
        let plan = yurta_scheduler::schedule(state, &eval, OnChange::Minimal, now, &mut self.random).plan;
        let left = [plan.place.len(), plan.update.len(), plan.stop.len(), plan.postpone.len()];
        require(left == [0; 4], || format!("{left:?} are yet to be placed, updated, stopped and put off"))?;
        require(plan.deployment_updates.is_empty(), || "its deployment is yet to be ended".into())?;
        let is_blocked = state.open_evals_of_job(key).next().is_some();
        for deployment in state.deployments_of_job(key).filter(|it| it.status.is_active()) {
            let is_stuck = next_step(state, deployment, now) == Step::Wait { until: None };
            require(is_stuck && is_blocked, || "its deployment has not ended".into())?;
        }
        let live: Vec<_> = state.allocs_of_job(key).filter(|it| !it.is_terminal()).map(|it| &**it).collect();
        match state.jobs().get(key).filter(|job| !job.current.spec.stop && !job.current.spec.is_periodic()) {
            Some(job) => judge_allocs(state, job, &live, is_blocked),
            None => require(live.is_empty() && !is_blocked, || "it has not stopped".into()),
        }
    }
}

/// The servers know whether a node is there, and it runs just what they believe.
fn judge_node(state: &State, machine: &Machine) -> Verdict {
    let (id, name) = (machine.node.id, &machine.node.name);
    let node = state.nodes().get(&id);
    let status = node.map_or(NodeStatus::Down, |node| node.status);
    let expected = if machine.is_present() { NodeStatus::Ready } else { NodeStatus::Down };
    require(status == expected, || format!("{name} is {status}"))?;
    require(node.is_none_or(|node| !node.drain), || format!("{name} is draining"))?;
    let resting = if machine.is_present() { ClientStatus::Running } else { ClientStatus::Unknown };
    let unended: Vec<_> = state.allocs_on_node(id).filter(|it| !it.client_status.is_terminal()).collect();
    if let Some(alloc) = unended.iter().find(|it| it.client_status != resting || it.is_stopping()) {
        let Allocation { id, desired_status, client_status, .. } = &***alloc;
        return Err(format!("{} on {name} is {client_status} and is to {desired_status}", id.short()));
    }
    let believed = unended.iter().map(|alloc| (alloc.id, alloc.spec.job_modify_index));
    let is_right = !machine.is_present() || believed.eq(machine.tasks.running());
    require(is_right, || format!("{name} does not run what the servers believe"))
}

/// A job has what it asks for, unless it says that it lacks room or that its deployment has failed.
fn judge_allocs(state: &State, job: &JobRecord, live: &[&Allocation], is_blocked: bool) -> Verdict {
    let (version, count) = (&job.current, job.current.spec.task_groups[0].count as usize);
    let has_failed = state.latest_deployment(&JobKey::of(&version.spec)).is_some_and(|deployment| {
        deployment.job_spec_modify_index == version.index && deployment.status == DeploymentStatus::Failed
    });
    let is_excused = is_blocked || has_failed;
    let running = || live.iter().filter(|alloc| alloc.client_status == ClientStatus::Running);
    match version.spec.kind {
        JobKind::Service => {
            let seated = live.iter().filter(|alloc| !alloc.is_canary()).count();
            require(seated == count || (seated < count && is_excused), || {
                format!("{seated} of {count} run")
            })?;
            let is_current = running().all(|alloc| alloc.spec.job_modify_index == version.index);
            require(is_current || is_excused, || "an earlier version runs".into())
        }
        JobKind::System => state.nodes().values().filter(|node| node.takes_work()).try_for_each(|node| {
            let own = running().filter(|alloc| alloc.node_id == node.id).count();
            require(own == count || (own <= 1 && is_excused), || format!("{} runs {own}", node.name))
        }),
        _ => require(running().next().is_none(), || "it has not finished".into()),
    }
}
