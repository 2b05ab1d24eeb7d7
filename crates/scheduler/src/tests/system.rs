//! System and sysbatch jobs.

use yurta_model::{Eligibility, JobStatus};

use super::*;

pub(super) fn system() -> Job {
    Job { kind: JobKind::System, ..service(1) }.with(|group| group.reschedule_policy = None)
}

fn sysbatch() -> Job {
    Job { kind: JobKind::Sysbatch, ..system() }.with(|group| group.update = None)
}

/// The version on each node that has a live allocation.
fn versions(cluster: &Cluster) -> Vec<u64> {
    let mut live = cluster.live();
    live.sort_by_key(|alloc| alloc.node_id);
    live.iter().map(|alloc| alloc.spec.job_version).collect()
}

fn cordon(cluster: &mut Cluster, number: u128, eligibility: Eligibility) {
    cluster.write(Op::SetEligibility { node: NodeId::from_u128(number), eligibility });
}

#[test]
fn it_follows_nodes_that_join_change_and_leave() {
    let mut cluster = Cluster::of([in_rack(1, "r1"), in_rack(2, "r2")]);
    cluster.run(&system().constrained("${meta.rack}", "=", "r1"));
    cluster.settle();
    assert_eq!((cluster.per_node(), cluster.deployment().status), (vec![1, 0], DeploymentStatus::Successful));
    for (node, expected) in [(in_rack(3, "r1"), [1, 0, 1]), (in_rack(1, "r2"), [0, 0, 1])] {
        cluster.join(node);
        assert_eq!(cluster.next_eval().unwrap().triggered_by, "node-update");
        cluster.settle();
        assert_eq!(cluster.per_node(), expected);
    }
    cluster.take_down(NodeId::from_u128(3));
    cluster.settle();
    assert_eq!(cluster.per_node(), [0, 0, 0]);
    assert_eq!(cluster.state.jobs().get(&key()).unwrap().status, JobStatus::Running);
    cluster.join(in_rack(3, "r1"));
    cluster.settle();
    assert_eq!(cluster.per_node(), [0, 0, 1]);
}

#[test]
fn an_update_goes_node_by_node_and_waits_for_an_ineligible_one() {
    let mut cluster = Cluster::running(3, &system());
    cordon(&mut cluster, 3, Eligibility::Ineligible);
    cluster.run(&system().memory(200));
    cluster.evaluate();
    assert_eq!(
        (versions(&cluster), cluster.deployment().task_groups["app"].desired_total),
        (vec![1, 0, 0], 2)
    );
    cluster.settle();
    assert_eq!(
        (versions(&cluster), cluster.deployment().status),
        (vec![1, 1, 0], DeploymentStatus::Successful)
    );
    cordon(&mut cluster, 3, Eligibility::Eligible);
    cluster.settle();
    assert_eq!(versions(&cluster), [1, 1, 1]);
}

#[test]
fn a_restart_keeps_the_allocations_and_the_forecast_counts_every_node() {
    let job = system().with(|group| group.tasks.push(Task { name: "side".into(), ..group.tasks[0].clone() }));
    let mut cluster = Cluster::running(3, &job);
    cluster.register(&job.release("next"));
    let forecast = crate::forecast(&cluster.state, &key(), cluster.on_change, cluster.now, &mut cluster.rng);
    assert_eq!((forecast[0].updates.destructive_update, forecast[0].updates.ignore), (3, 0));
    assert_eq!(cluster.evaluate().plan.update.len(), 1);
    cluster.settle();
    assert_eq!((versions(&cluster), cluster.allocs().len()), (vec![1, 1, 1], 3));
}

#[test]
fn canaries_are_a_percentage_of_the_nodes_and_a_newcomer_gets_the_stable_version() {
    let job = system().rolling(|update| (update.canary, update.max_parallel) = (30, 5));
    let mut cluster = Cluster::running(4, &job);
    cluster.run(&job.release("next"));
    cluster.join(node(5));
    cluster.settle();
    assert_eq!(versions(&cluster), [1, 1, 0, 0, 0]);
    cluster.act(DeploymentAction::Promote { groups: vec![] });
    cluster.settle();
    assert_eq!((versions(&cluster), cluster.deployment().status), (vec![1; 5], DeploymentStatus::Successful));
}

#[test]
fn a_failed_allocation_is_restored_after_a_pause_or_when_the_job_is_evaluated() {
    let mut cluster = Cluster::running(1, &system());
    for asks in [false, true] {
        cluster.fail(&cluster.live()[0]);
        cluster.settle();
        assert_eq!(cluster.per_node(), [0]);
        match asks {
            true => cluster.write(Op::EvaluateJob { job: key(), force_reschedule: false }),
            false => cluster.wait(30),
        }
        cluster.settle();
        assert_eq!(cluster.per_node(), [1]);
    }
}

#[test]
fn only_the_nodes_that_lack_room_are_blamed() {
    let mut small = node(2);
    small.node_resources.memory.memory_mb = 100;
    let failed = Cluster::of([node(1), small]).run(&system().memory(2000));
    assert_eq!(failed.failure().dimension_exhausted, counts([("memory", 1)]));
}

#[test]
fn a_job_that_no_node_suits_says_why_and_waits_for_nothing() {
    let mut cluster = Cluster::of([node(1)]);
    let decision = cluster.run(&system().constrained("${meta.rack}", "=", "r1"));
    assert_eq!((decision.failure().nodes_filtered, cluster.state.open_evals().count()), (1, 0));
}

#[test]
fn a_limit_on_a_property_and_a_count_of_zero_narrow_it() {
    let mut cluster = Cluster::of([in_rack(1, "a"), in_rack(2, "a"), in_rack(3, "b")]);
    cluster.run(&system().constrained("${meta.rack}", "distinct_property", "1"));
    cluster.settle();
    assert_eq!(
        (cluster.per_node(), cluster.deployment().status),
        (vec![1, 0, 1], DeploymentStatus::Successful)
    );
    cluster.run(&system().with(|group| group.count = 0));
    assert_eq!(cluster.per_node(), [0, 0, 0]);
}

#[test]
fn a_sysbatch_version_has_one_try_on_each_node() {
    let mut cluster = Cluster::running(2, &sysbatch());
    let live = cluster.live();
    cluster.report(&live[0], ClientStatus::Complete, None);
    cluster.fail(&live[1]);
    cluster.settle();
    cluster.join(node(3));
    assert_eq!((cluster.allocs().len(), cluster.state.open_evals().count()), (2, 0));
    cluster.run(&sysbatch().release("next"));
    assert_eq!(versions(&cluster), [1, 1, 1]);
}

#[test]
fn a_sysbatch_count_holds_for_each_node() {
    let mut cluster = Cluster::running(2, &sysbatch().with(|group| group.count = 3));
    assert_eq!(cluster.per_node(), [3, 3]);
    cluster.run(&sysbatch().with(|group| group.count = 2).release("next"));
    assert_eq!(cluster.layout(), [(0, 1), (0, 1), (1, 1), (1, 1)]);
}

#[test]
fn a_sysbatch_count_beyond_one_plan_is_finished_by_the_next() {
    let mut vast = node(1);
    let has = &mut vast.node_resources;
    (has.cpu.cpu_shares, has.memory.memory_mb, has.disk.disk_mb) = (1 << 30, 1 << 30, 1 << 30);
    let mut cluster = Cluster::of([vast]);
    cluster.run(&sysbatch().with(|group| group.count = 1030));
    assert_eq!((cluster.per_node(), cluster.state.open_evals().count()), (vec![1024], 1));
    cluster.evaluate();
    assert_eq!((cluster.per_node(), cluster.state.open_evals().count()), (vec![1030], 0));
}
