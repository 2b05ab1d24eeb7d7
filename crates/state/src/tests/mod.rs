//! Drives `apply` as a server would.

mod acl;
mod allocs;
mod children;
mod deployments;
mod garbage;
mod jobs;
mod ledger;
mod properties;
mod scopes;
mod services;

use std::sync::Arc;

use yurta_job::{Job, JobKind, TaskGroup};
use yurta_model::*;

use crate::*;

const NODE: NodeId = NodeId::from_u128(1);

/// A cluster with one node of 1,000 MB.
struct Cluster {
    state: State,
    now: Timestamp,
    log: Vec<Command>,
}

fn key(id: &str) -> JobKey {
    JobKey::new(DEFAULT_NAMESPACE, id)
}

fn job(id: &str, count: u32) -> Job {
    Job {
        id: id.into(),
        namespace: DEFAULT_NAMESPACE.into(),
        node_pool: DEFAULT_POOL.into(),
        task_groups: vec![TaskGroup { name: "app".into(), count, ..TaskGroup::default() }],
        ..Job::default()
    }
}

fn batch(id: &str) -> Job {
    Job { kind: JobKind::Batch, ..job(id, 1) }
}

fn register_node(secret: &str) -> Op {
    let mut node = Node { id: NODE, node_pool: DEFAULT_POOL.into(), ..Node::default() };
    node.node_resources.memory.memory_mb = 1000;
    Op::RegisterNode { node: node.into(), secret_hash: secret.into() }
}

fn register(job: Job) -> Op {
    Op::RegisterJob(Box::new(Registration { job: job.into(), ..Registration::default() }))
}

fn stop(id: &str, purge: bool) -> Op {
    Op::StopJob {
        job: key(id),
        purge,
        no_shutdown_delay: false,
        eval_priority: None,
        accessor: String::new(),
    }
}

fn report(id: AllocId, client_status: ClientStatus) -> Op {
    Op::ReportAllocs {
        node: NODE,
        reports: vec![AllocReport { id, client_status, ..AllocReport::default() }],
    }
}

fn stopping(alloc: AllocId) -> Stop {
    Stop { alloc, description: "not needed".into(), client_status: None }
}

impl Cluster {
    fn new() -> Self {
        let mut cluster = Self { state: State::default(), now: Timestamp(1_000_000_000), log: Vec::new() };
        cluster.write(register_node("secret"));
        cluster
    }

    fn attempt(&mut self, op: Op) -> Outcome {
        let command = Command { now: self.now, entropy: [self.state.index(), 7], op };
        self.log.push(command.clone());
        apply(&mut self.state, command)
    }

    fn write(&mut self, op: Op) -> Applied {
        self.attempt(op).unwrap()
    }

    /// The message of a refusal, which must have left all but the index alone.
    fn refusal(&mut self, op: Op) -> String {
        let mut expected = self.state.clone();
        expected.tables.index += 1;
        let refusal = self.attempt(op).unwrap_err();
        assert_eq!(self.state, expected);
        refusal.to_string()
    }

    fn job(&self, id: &str) -> Arc<JobRecord> {
        self.state.jobs().get(&key(id)).unwrap().clone()
    }

    fn versions(&self, id: &str) -> Vec<u64> {
        self.job(id).versions().map(|version| version.version).collect()
    }

    fn alloc(&self, id: AllocId) -> Arc<Allocation> {
        self.state.allocs().get(&id).unwrap().clone()
    }

    fn triggers(&self, applied: &Applied) -> Vec<String> {
        applied.evals.iter().map(|id| self.state.evals().get(id).unwrap().triggered_by.clone()).collect()
    }

    /// A plan that only completes the job's open evaluations.
    fn plan(&self, id: &str) -> Plan {
        let job = key(id);
        let complete =
            |eval: &Arc<Evaluation>| Evaluation { status: EvalStatus::Complete, ..(**eval).clone() };
        Plan {
            job_index: self.state.jobs().get(&job).map(|job| job.current.index),
            seen_deployment: self.state.latest_deployment(&job).map(|latest| (latest.id, latest.status)),
            evals: self.state.open_evals_of_job(&job).map(complete).collect(),
            job,
            ..Plan::default()
        }
    }

    fn new_alloc(&self, id: &str, memory_mb: u64, port: Option<u16>) -> Allocation {
        let mut resources = AllocatedResources::default();
        resources.tasks.entry("main".into()).or_default().memory.memory_mb = memory_mb;
        resources.shared.ports.extend(port.map(|value| PortMapping { value, ..PortMapping::default() }));
        Allocation {
            id: AllocId::from_u128(self.state.index().into()),
            namespace: DEFAULT_NAMESPACE.into(),
            job_id: id.into(),
            task_group: "app".into(),
            node_id: NODE,
            spec: SpecRef::from(&*self.job(id).current),
            allocated_resources: resources.into(),
            ..Allocation::default()
        }
    }

    fn placing(&self, alloc: Allocation) -> Op {
        let plan = self.plan(&alloc.job_id);
        Op::ApplyPlan(Box::new(Plan { place: vec![alloc], ..plan }))
    }

    /// Registers a job and places one allocation of 600 MB.
    fn launch(&mut self, job: Job) -> AllocId {
        let id = job.id.clone();
        self.write(register(job));
        let alloc = self.new_alloc(&id, 600, None);
        self.write(self.placing(alloc.clone()));
        alloc.id
    }
}
