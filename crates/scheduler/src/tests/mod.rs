//! The rules, tried on the real state machine.

mod absences;
mod attachments;
mod batch;
mod constraints;
mod deployments;
mod drains;
mod edits;
mod evaluations;
mod failures;
mod placement;
mod preemption;
mod properties;
mod regions;
mod screenings;
mod services;
mod system;

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use yurta_job::{
    Constraint, DelayFunction, Duration, Job, JobKind, Network, OnChange, Port, ReschedulePolicy, Task,
    TaskGroup, UpdateStrategy,
};
use yurta_model::{
    AllocMetric, AllocReport, Allocation, ClientStatus, Deployment, DeploymentStatus, DriverInfo, EvalId,
    EvalStatus, Evaluation, HealthReport, JobKey, Node, NodeAddress, NodeId, NodeNetwork, NodeStatus,
    Timestamp,
};
use yurta_state::{Command, DeploymentAction, Op, Registration, State, apply};

use crate::rollout::{Step, next_step};
use crate::{Decision, schedule};

/// A state, and the servers and nodes that would act on it. Its one job is called `web`.
struct Cluster {
    state: State,
    now: Timestamp,
    on_change: OnChange,
    rng: StdRng,
}

impl Cluster {
    fn of(nodes: impl IntoIterator<Item = Node>) -> Self {
        let now = Timestamp::default() + Duration::from_secs(1_000_000);
        let mut cluster = Self {
            state: State::default(),
            now,
            on_change: OnChange::Minimal,
            rng: StdRng::seed_from_u64(0),
        };
        nodes.into_iter().for_each(|node| cluster.join(node));
        cluster
    }

    /// `nodes` nodes on which `job` runs in good health.
    fn running(nodes: u128, job: &Job) -> Self {
        let mut cluster = Self::of((1..=nodes).map(node));
        cluster.run(job);
        cluster.settle();
        cluster
    }

    #[track_caller]
    fn write(&mut self, op: Op) {
        let command = Command { now: self.now, entropy: self.rng.random(), op };
        apply(&mut self.state, command).unwrap();
    }

    fn join(&mut self, node: Node) {
        self.write(Op::RegisterNode { node: node.into(), secret_hash: String::new() });
    }

    fn register(&mut self, job: &Job) {
        self.write(Op::RegisterJob(
            Registration { job: job.clone().into(), ..Registration::default() }.into(),
        ));
    }

    fn run(&mut self, job: &Job) -> Decision {
        self.register(job);
        self.evaluate()
    }

    fn stop(&mut self, purge: bool) {
        let accessor = String::new();
        self.write(Op::StopJob {
            job: key(),
            purge,
            no_shutdown_delay: false,
            eval_priority: None,
            accessor,
        });
    }

    fn take_down(&mut self, node: NodeId) {
        self.write(Op::MissHeartbeat(node));
    }

    fn act(&mut self, action: DeploymentAction) {
        self.write(Op::UpdateDeployment { deployment: self.deployment().id, action });
    }

    fn wait(&mut self, seconds: i64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    /// The evaluation that a server would take next: a pending one that is due, or else a blocked one.
    fn next_eval(&self) -> Option<Evaluation> {
        let due = self.state.open_evals().filter(|eval| eval.wait_until.is_none_or(|time| time <= self.now));
        due.min_by_key(|eval| (eval.status, eval.create_index)).map(|eval| Evaluation::clone(eval))
    }

    /// What the next evaluation would decide, or an extra one if none is open.
    fn plan(&mut self) -> Decision {
        let JobKey { namespace, id: job_id } = key();
        let extra =
            Evaluation { id: EvalId::random(&mut self.rng), namespace, job_id, ..Evaluation::default() };
        schedule(&self.state, &self.next_eval().unwrap_or(extra), self.on_change, self.now, &mut self.rng)
    }

    #[track_caller]
    fn evaluate(&mut self) -> Decision {
        let decision = self.plan();
        self.write(Op::ApplyPlan(decision.plan.clone().into()));
        decision
    }

    fn report(&mut self, alloc: &Allocation, client_status: ClientStatus, healthy: Option<bool>) {
        // As a node does, it judges a replacement even outside a deployment.
        let judge = alloc.deployment_id.or(alloc.previous_allocation.map(|_| Default::default()));
        let verdict = judge.zip(healthy);
        let health =
            verdict.map(|(deployment_id, healthy)| HealthReport { deployment_id, healthy, time: self.now });
        let report = AllocReport { id: alloc.id, client_status, health, ..AllocReport::default() };
        self.write(Op::ReportAllocs { node: alloc.node_id, reports: vec![report] });
    }

    fn fail(&mut self, alloc: &Allocation) {
        self.report(alloc, ClientStatus::Failed, Some(false));
    }

    /// Nodes that are up end what is stopping, and find the rest healthy.
    fn obey(&mut self) {
        for alloc in self.allocs().iter().filter(|alloc| !alloc.client_status.is_terminal()) {
            match self.state.nodes().get(&alloc.node_id).map(|node| node.status) {
                Some(NodeStatus::Ready) if alloc.is_stopping() => {
                    self.report(alloc, ClientStatus::Complete, None)
                }
                Some(NodeStatus::Ready) => self.report(alloc, ClientStatus::Running, Some(true)),
                _ => {}
            }
        }
    }

    /// Lets nodes and scheduler take turns until neither has anything to do.
    fn settle(&mut self) {
        for _ in 0..100 {
            self.obey();
            if crate::changes_nothing(&self.evaluate().plan) {
                return;
            }
        }
        panic!("the job does not settle");
    }

    fn step(&self) -> Step {
        next_step(&self.state, &self.deployment(), self.now)
    }

    fn deployment(&self) -> Arc<Deployment> {
        self.state.latest_deployment(&key()).unwrap().clone()
    }

    fn allocs(&self) -> Vec<Arc<Allocation>> {
        let mut allocs: Vec<_> = self.state.allocs().values().cloned().collect();
        allocs.sort_by_key(|alloc| (alloc.task_group.clone(), alloc.name_index(), alloc.create_index));
        allocs
    }

    fn live(&self) -> Vec<Arc<Allocation>> {
        self.allocs().into_iter().filter(|alloc| !alloc.is_terminal()).collect()
    }

    /// The index and version of each live allocation.
    fn layout(&self) -> Vec<(u32, u64)> {
        self.live().iter().map(|alloc| (alloc.name_index(), alloc.spec.job_version)).collect()
    }

    /// How many live allocations each node has.
    fn per_node(&self) -> Vec<usize> {
        let live = |node| self.state.allocs_on_node(node).filter(|alloc| !alloc.is_terminal()).count();
        self.state.nodes().values().map(|node| live(node.id)).collect()
    }

    fn reread(&self, alloc: &Allocation) -> Arc<Allocation> {
        self.state.allocs().get(&alloc.id).unwrap().clone()
    }
}

impl Decision {
    fn failure(&self) -> &AllocMetric {
        &self.plan.evals[0].failed_tg_allocs["app"]
    }
}

fn key() -> JobKey {
    JobKey::new("default", "web")
}

fn counts<const N: usize>(entries: [(&str, u32); N]) -> std::collections::BTreeMap<String, u32> {
    entries.into_iter().map(|(name, count)| (name.to_owned(), count)).collect()
}

/// A node with room for ten allocations of [`service`].
fn node(number: u128) -> Node {
    let mut node = Node {
        id: NodeId::from_u128(number),
        name: format!("n{number}"),
        datacenter: "dc1".into(),
        node_pool: "default".into(),
        drivers: [("raw_exec".into(), DriverInfo { detected: true, healthy: true, ..DriverInfo::default() })]
            .into(),
        ..Node::default()
    };
    let resources = &mut node.node_resources;
    (resources.cpu.cpu_shares, resources.memory.memory_mb, resources.disk.disk_mb) = (2000, 3000, 100_000);
    let addresses = vec![address("default", &format!("10.0.0.{number}"))];
    resources.node_networks = vec![NodeNetwork { mode: "host".into(), addresses, ..NodeNetwork::default() }];
    node
}

fn in_rack(number: u128, rack: &str) -> Node {
    Node { meta: [("rack".into(), rack.into())].into(), ..node(number) }
}

fn address(alias: &str, address: &str) -> NodeAddress {
    NodeAddress { alias: alias.into(), address: address.into(), ..NodeAddress::default() }
}

/// A job whose group `app` rolls out one allocation at a time. Each takes 100 MHz and 300 MB.
fn service(count: u32) -> Job {
    let group = TaskGroup {
        name: "app".into(),
        count,
        tasks: vec![Task { name: "main".into(), driver: "raw_exec".into(), ..Task::default() }],
        update: Some(UpdateStrategy::default()),
        reschedule_policy: Some(ReschedulePolicy::default()),
        ..TaskGroup::default()
    };
    Job { id: "web".into(), datacenters: vec!["*".into()], task_groups: vec![group], ..Job::default() }
}

fn batch(count: u32) -> Job {
    Job { kind: JobKind::Batch, ..service(count) }.with(|group| group.update = None).retrying(0)
}

/// A network with one port, which is dynamic if `value` is zero.
fn network(value: u16) -> Network {
    let mut network = Network::default();
    let ports = if value == 0 { &mut network.dynamic_ports } else { &mut network.reserved_ports };
    ports.push(Port { label: "http".into(), value, ..Port::default() });
    network
}

/// Edits to a job's first group.
trait Edit: Sized {
    fn with(self, edit: impl FnOnce(&mut TaskGroup)) -> Self;

    /// A change that no running allocation can take in place.
    fn release(self, name: &str) -> Self {
        self.with(|group| _ = group.tasks[0].config.insert("command".into(), name.into()))
    }

    fn memory(self, megabytes: u64) -> Self {
        self.with(|group| group.tasks[0].resources.memory_mb = megabytes)
    }

    fn rolling(self, edit: impl FnOnce(&mut UpdateStrategy)) -> Self {
        self.with(|group| edit(group.update.get_or_insert_default()))
    }

    fn constrained(self, left: &str, operator: &str, right: &str) -> Self {
        self.with(|group| group.constraints.push(Constraint::new(left, operator, right)))
    }

    /// Reschedules after 5 seconds, `attempts` times an hour.
    fn retrying(self, attempts: u32) -> Self {
        let policy = ReschedulePolicy {
            attempts,
            interval: Duration::from_secs(3600),
            delay: Duration::from_secs(5),
            delay_function: DelayFunction::Constant,
            unlimited: false,
            ..ReschedulePolicy::default()
        };
        self.with(|group| group.reschedule_policy = Some(policy))
    }
}

impl Edit for Job {
    fn with(mut self, edit: impl FnOnce(&mut TaskGroup)) -> Self {
        edit(&mut self.task_groups[0]);
        self
    }
}
