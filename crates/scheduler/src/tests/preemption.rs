//! Evicting the less important, and reserving cores.

use yurta_model::{DesiredStatus, Preemption, SchedulerSettings};

use super::system::system;
use super::*;

/// Nodes of 3000 MB on which services may preempt, and jobs of one allocation as `(priority, MB)`.
fn crowded(nodes: u128, jobs: &[(i32, u64)]) -> Cluster {
    let mut cluster = Cluster::of((1..=nodes).map(node));
    for (number, &(priority, memory)) in jobs.iter().enumerate() {
        cluster.run(&Job { id: format!("j{number}"), priority, ..batch(1).memory(memory) });
    }
    cluster.obey();
    let preemption_config = Preemption {
        service_scheduler_enabled: true,
        system_scheduler_enabled: true,
        ..Preemption::default()
    };
    let settings = SchedulerSettings { preemption_config, ..SchedulerSettings::default() };
    cluster.write(Op::ConfigureScheduler { settings, expect_index: None });
    cluster
}

fn evicted(cluster: &Cluster) -> Vec<String> {
    let evicted = cluster.allocs().into_iter().filter(|alloc| alloc.desired_status == DesiredStatus::Evict);
    let mut jobs: Vec<_> = evicted.map(|alloc| alloc.job_id.clone()).collect();
    jobs.sort();
    jobs
}

#[test]
fn the_fewest_and_least_important_are_evicted() {
    let cases: [(_, &[_], _, &[&str]); 6] = [
        (1, &[(41, 3000)], 100, &[]),
        (1, &[(40, 3000)], 100, &["j0"]),
        (1, &[(10, 400), (10, 400), (10, 900), (10, 1300)], 800, &["j2"]),
        (1, &[(10, 500), (20, 500), (30, 2000)], 1000, &["j0", "j1"]),
        (1, &[(10, 500), (30, 2500)], 1000, &["j1"]),
        (2, &[(30, 3000), (20, 3000)], 1000, &["j1"]),
    ];
    for (nodes, jobs, memory, expected) in cases {
        let mut cluster = crowded(nodes, jobs);
        cluster.run(&service(1).memory(memory));
        assert_eq!(evicted(&cluster), expected, "{jobs:?}");
    }
}

#[test]
fn by_default_only_system_jobs_preempt_and_a_port_is_reason_enough() {
    let on_port = |job: Job| job.with(|group| group.networks = vec![network(80)]);
    for (job, expected) in [(service(1), 0), (system(), 1)] {
        let mut cluster = Cluster::of([node(1)]);
        cluster.run(&Job { id: "idle".into(), priority: 1, ..batch(1) });
        cluster.run(&Job { id: "old".into(), priority: 10, ..on_port(batch(1)) });
        cluster.run(&on_port(job));
        assert_eq!(evicted(&cluster), vec!["old"; expected]);
    }
}

#[test]
fn a_victim_knows_its_cause_and_comes_back_when_there_is_room() {
    let mut cluster = crowded(1, &[(10, 3000)]);
    let placed = cluster.run(&service(1)).plan.place.remove(0);
    let victim = cluster.state.allocs().get(&placed.preempted_allocations[0]).unwrap();
    assert_eq!(victim.preempted_by_allocation, Some(placed.id));
    assert_eq!(cluster.next_eval().unwrap().triggered_by, "preemption");
    assert_eq!(cluster.evaluate().failure().nodes_exhausted, 1);
    cluster.join(node(2));
    cluster.evaluate();
    assert_eq!(cluster.per_node(), [1, 1]);
}

#[test]
fn nothing_is_evicted_for_room_that_is_about_to_be_free() {
    let mut cluster = crowded(1, &[(10, 2000), (10, 1000)]);
    cluster.run(&Job { id: "j0".into(), stop: true, ..batch(1) });
    cluster.run(&service(1).memory(900));
    cluster.settle();
    assert_eq!((evicted(&cluster).len(), cluster.per_node()), (0, vec![2]));
}

#[test]
fn two_plans_cannot_spend_the_same_victim() {
    let mut cluster = crowded(1, &[(10, 3000)]);
    cluster.register(&service(1));
    let stale = cluster.plan().plan;
    cluster.register(&Job { id: "rival".into(), ..service(1) });
    let eval = cluster.state.open_evals().find(|eval| eval.job_id == "rival").unwrap().clone();
    let rival = schedule(&cluster.state, &eval, cluster.on_change, cluster.now, &mut cluster.rng).plan;
    cluster.write(Op::ApplyPlan(rival.into()));
    let command = Command { now: cluster.now, entropy: [1, 2], op: Op::ApplyPlan(stale.into()) };
    assert!(apply(&mut cluster.state, command).unwrap_err().to_string().contains("cannot be evicted"));
}

#[test]
fn a_core_is_given_once_and_counts_as_its_share_of_the_processor() {
    let mut four = node(1);
    (four.node_resources.cpu.total_cpu_cores, four.node_resources.cpu.reservable_cpu_cores) =
        (4, vec![0, 1, 2, 3]);
    four.reserved_resources.cpu.reserved_cpu_cores = vec![0];
    let mut cluster = Cluster::of([four]);
    let decision = cluster.run(&service(4).with(|group| group.tasks[0].resources.cores = 1));
    let given =
        |alloc: &Allocation| (alloc.allocated_resources.cores().collect(), alloc.allocated_resources.cpu());
    let given: Vec<(Vec<_>, _)> = decision.plan.place.iter().map(given).collect();
    assert_eq!(given, [(vec![1], 500), (vec![2], 500), (vec![3], 500)]);
    assert_eq!(decision.failure().dimension_exhausted, counts([("cores", 1)]));
}

#[test]
fn an_earlier_version_preempts_only_as_far_as_the_newest_may() {
    let mut cluster = crowded(1, &[]);
    let job = Job { priority: 80, ..service(1).memory(2000).rolling(|update| update.canary = 1) };
    cluster.run(&job);
    cluster.settle();
    cluster.run(&Job { priority: 20, ..job.memory(100) });
    cluster.act(DeploymentAction::Fail { description: "by the operator".into() });
    cluster.settle();
    cluster.run(&Job { id: "rival".into(), ..service(1).memory(2000) });
    cluster.obey();
    assert!(cluster.evaluate().plan.place.is_empty());
    assert_eq!(evicted(&cluster), [key().id]);
}
