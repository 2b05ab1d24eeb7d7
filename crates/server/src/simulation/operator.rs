//! An operator who changes things at random, and repeats a request that got no answer.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use yurta_job::{Duration, Job};
use yurta_model::api::DrainRequest;
use yurta_model::{DrainSpec, Index, JobKey, ScalingEvent, SchedulerSettings};
use yurta_state::{DeploymentAction, Op, Retention, SealedVariable, State, garbage};

use super::host::Written;
use super::jobs::{self, NAMES};
use super::replication::Asker;
use super::tally::Seen;
use super::world::{Event, STORM, World};
use crate::WriteError;
use crate::tests::fixtures;

pub(super) struct Order(Op);

/// What the operator has been told is stored.
#[derive(Default)]
pub(super) struct Operator {
    pub variables: Vec<(String, String)>,
    /// The index of each job's last registration, unless the job may have been collected since.
    pub jobs: BTreeMap<JobKey, Index>,
    /// The last write that may have stopped each job. It can overtake the answer to an earlier registration.
    stops: BTreeMap<JobKey, Index>,
}

impl Operator {
    pub(super) fn note_stop(&mut self, job: &JobKey, index: Index) {
        self.jobs.remove(job);
        self.stops.insert(job.clone(), index);
    }
}

pub(super) fn stop(job: JobKey, purge: bool) -> Op {
    Op::StopJob { job, purge, no_shutdown_delay: false, eval_priority: None, accessor: String::new() }
}

impl World {
    pub(super) fn configure(&mut self) {
        let mut settings = SchedulerSettings::default();
        let preemption = &mut settings.preemption_config;
        (preemption.service_scheduler_enabled, preemption.batch_scheduler_enabled) = self.random.random();
        (preemption.system_scheduler_enabled, preemption.sys_batch_scheduler_enabled) =
            (true, self.one_in(2));
        self.submit(Order(Op::ConfigureScheduler { settings, expect_index: None }));
    }

    pub(super) fn act(&mut self) {
        let state = self.cluster.state();
        let op = self.intervention(&state).unwrap_or_else(|| self.registration(&state));
        self.submit(Order(op));
    }

    fn registration(&mut self, state: &State) -> Op {
        let name = *NAMES.choose(&mut self.random).unwrap();
        let Some(known) = state.jobs().get(&JobKey::new("default", name)) else {
            return fixtures::register(jobs::first_version(name, &mut self.random));
        };
        let mut job = Job::clone(&known.current.spec);
        jobs::edit(&mut job, &mut self.random);
        fixtures::register(job)
    }

    /// Anything but a registration, which is what about half of all orders are.
    fn intervention(&mut self, state: &State) -> Option<Op> {
        let (now, random, accessor) = (self.time(), &mut self.random, String::new());
        let record = state.jobs().values().choose(random)?;
        let (job, node) = (JobKey::of(&record.current.spec), state.nodes().values().choose(random)?);
        Some(match random.random_range(0..24) {
            0 | 1 => {
                let most = if record.current.spec.kind.is_system() { 1 } else { 4 };
                let event = ScalingEvent { count: Some(random.random_range(0..=most)), ..Default::default() };
                Op::ScaleJob { job, group: "app".into(), event, expect_index: None, accessor }
            }
            2 => stop(job, random.random()),
            3 => {
                let version = record.earlier.choose(random)?.version;
                Op::RevertJob { job, version, expect_version: None, accessor }
            }
            4 => {
                let alloc = state.allocs().values().filter(|alloc| !alloc.is_terminal()).choose(random)?.id;
                Op::StopAlloc { alloc, no_shutdown_delay: false }
            }
            5 | 6 => {
                let deadline = Duration::from_secs(*[-1, 10, 40].choose(random)?);
                let spec = DrainSpec { deadline, ignore_system_jobs: random.random() };
                let drain_spec = node.takes_work().then_some(spec);
                let request = DrainRequest { drain_spec, mark_eligible: true, ..Default::default() };
                Op::SetDrain { node: node.id, request, accessor }
            }
            7 => {
                let deployment = state.active_deployments().choose(random)?.id;
                let action = match random.random_range(0..3) {
                    0 => DeploymentAction::Promote { groups: Vec::new() },
                    1 => DeploymentAction::Pause(true),
                    _ => DeploymentAction::Fail { description: "by the operator".into() },
                };
                Op::UpdateDeployment { deployment, action }
            }
            8 => Op::Collect(garbage(state, now, &Retention::default())),
            9 if random.random() => Op::PurgeNode(node.id),
            10 | 11 => {
                let meta = fixtures::variable(&format!("v{}", random.random::<u32>()), "").meta;
                Op::PutVariable {
                    variable: SealedVariable { meta, ..Default::default() }.into(),
                    expect_index: None,
                }
            }
            _ => return None,
        })
    }

    pub(super) fn submit(&mut self, order: Order) {
        self.write(order.0.clone(), Asker::Operator(order));
    }

    pub(super) fn answer_operator(&mut self, order: Order, written: Written) {
        match (written, &order.0) {
            (Ok(_), Op::PutVariable { variable, .. }) => self.operator.variables.push(variable.key()),
            (Ok(applied), Op::RegisterJob(registration)) if !registration.job.kind.is_batch() => {
                let job = JobKey::of(&registration.job);
                if self.operator.stops.get(&job).is_none_or(|stop| *stop < applied.index) {
                    self.operator.jobs.insert(job, applied.job_modify_index);
                }
            }
            (Ok(_) | Err(WriteError::Refused(_)), _) => {}
            (Err(_), _) if self.elapsed() < STORM => {
                self.saw(Seen::RepeatedRequest);
                self.after(500..3000, Event::Retry(order));
            }
            (Err(_), _) => {}
        }
    }
}
