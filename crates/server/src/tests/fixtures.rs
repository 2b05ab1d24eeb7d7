//! Nodes, jobs and commands to test with.

use yurta_job::{Job, Task, TaskGroup, UpdateStrategy};
use yurta_model::{AllocId, AllocReport, ClientStatus, DriverInfo, Node, NodeId, Variable, VariableMeta};
use yurta_state::{Applied, Op, Registration, State};

use crate::consensus::Proposal;

/// A node with room for four allocations of [`job`].
pub(crate) fn node(number: u128) -> Node {
    let driver = DriverInfo { detected: true, healthy: true, ..DriverInfo::default() };
    let mut node = Node { id: NodeId::from_u128(number), datacenter: "dc1".into(), ..Node::default() };
    (node.node_pool, node.drivers) = ("default".into(), [("raw_exec".into(), driver)].into());
    let resources = &mut node.node_resources;
    (resources.cpu.cpu_shares, resources.memory.memory_mb, resources.disk.disk_mb) = (2000, 1200, 100_000);
    node
}

pub(crate) fn job(id: &str, count: u32) -> Job {
    let tasks = vec![Task { name: "main".into(), driver: "raw_exec".into(), ..Task::default() }];
    let update = Some(UpdateStrategy::default());
    let group = TaskGroup { name: "app".into(), count, tasks, update, ..TaskGroup::default() };
    Job { id: id.into(), datacenters: vec!["*".into()], task_groups: vec![group], ..Job::default() }
}

pub(crate) fn variable(path: &str, value: &str) -> Variable {
    let meta = VariableMeta { namespace: "default".into(), path: path.into(), ..VariableMeta::default() };
    Variable { meta, items: [("value".into(), value.into())].into() }
}

pub(crate) fn register(job: Job) -> Op {
    Op::RegisterJob(Registration { job: job.into(), ..Registration::default() }.into())
}

pub(crate) fn register_node(node: Node) -> Op {
    Op::RegisterNode { node: node.into(), secret_hash: String::new() }
}

pub(crate) fn report(id: AllocId, client_status: ClientStatus) -> AllocReport {
    AllocReport { id, client_status, ..AllocReport::default() }
}

pub(crate) fn apply(state: &mut State, op: Op) -> Applied {
    yurta_state::apply(state, Proposal::new(op).command()).unwrap()
}
