//! What holds after every plan, whatever happens to jobs, allocations and nodes. A seed replays a failure.

use std::collections::HashSet;

use rand::seq::IndexedRandom;
use yurta_job::Spread;
use yurta_state::{NodeUsage, Retention, garbage};

use super::*;

const SEEDS: u64 = 100;
const EVENTS: usize = 40;

#[test]
fn every_plan_keeps_the_rules_and_every_job_converges() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut cluster = Cluster::of([]);
        cluster.rng = StdRng::seed_from_u64(seed);
        let mut job = if seed % 4 == 0 { batch(3).retrying(1) } else { service(3) };
        job.task_groups.push(TaskGroup { name: "api".into(), ..job.task_groups[0].clone() });
        // With a task to spare, a new command restarts the other instead of replacing the allocation.
        let spared = Task { name: "side".into(), ..job.task_groups[1].tasks[0].clone() };
        job.task_groups[1].tasks.push(spared);
        (1..=3).for_each(|number| cluster.join(racked_node(number)));
        cluster.register(&job);
        for _ in 0..EVENTS {
            disturb(&mut cluster, &mut job);
            if cluster.rng.random_ratio(3, 4) {
                evaluate_and_check(&mut cluster);
            }
        }
        converge(&mut cluster, job);
    }
}

#[test]
fn a_system_job_keeps_one_allocation_on_each_node_whatever_happens() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut cluster = Cluster::of((1..=3).map(racked_node));
        cluster.rng = StdRng::seed_from_u64(seed);
        // Something to preempt, which then waits for room for ever.
        cluster.run(&Job { id: "filler".into(), priority: 10, ..batch(6).memory(1400) });
        let mut job = super::system::system();
        if seed % 4 == 0 {
            job = Job { kind: JobKind::Sysbatch, ..job }.with(|group| group.update = None);
        }
        job.task_groups.push(TaskGroup { name: "api".into(), ..job.task_groups[0].clone() });
        cluster.register(&job);
        for _ in 0..EVENTS {
            disturb(&mut cluster, &mut job);
            evaluate_and_check_system(&mut cluster);
        }
        for group in &mut job.task_groups {
            *group = TaskGroup {
                name: group.name.clone(),
                update: None,
                ..super::system::system().task_groups.remove(0)
            };
        }
        cluster.register(&Job { id: "filler".into(), stop: true, ..batch(0) });
        cluster.register(&job.release("last"));
        (1..=4).for_each(|number| cluster.join(racked_node(number)));
        for _ in 0..8 {
            cluster.evaluate();
            cluster.obey();
        }
        evaluate_and_check_system(&mut cluster);
        assert_eq!(cluster.per_node(), [2; 4]);
    }
}

fn evaluate_and_check_system(cluster: &mut Cluster) {
    let plan = |cluster: &mut Cluster| {
        let eval = Evaluation::new(EvalId::random(&mut cluster.rng), &service(0), "test");
        schedule(&cluster.state, &eval, cluster.on_change, cluster.now, &mut cluster.rng).plan
    };
    let first = plan(cluster);
    cluster.write(Op::ApplyPlan(first.into()));
    let again = plan(cluster);
    assert!(crate::changes_nothing(&again), "a second plan is not empty: {again:?}");
    check_nodes(cluster);
    let live = cluster.live();
    let own = live.iter().filter(|alloc| alloc.job_id == "web");
    assert!(all_differ(own.map(|alloc| (&alloc.name, alloc.node_id))), "a node runs a group twice");
}

fn racked_node(number: u128) -> Node {
    let mut node = in_rack(number, ["r1", "r2"][number as usize % 2]);
    (node.node_resources.min_dynamic_port, node.node_resources.max_dynamic_port) = (80, 83);
    node
}

fn edit(job: &mut Job, rng: &mut StdRng) {
    let group = &mut job.task_groups[rng.random_range(0..2)];
    match rng.random_range(0..9) {
        0 | 1 => group.count = rng.random_range(0..7),
        2 => group.tasks[0].resources.memory_mb = rng.random_range(1..15) * 100,
        3 => group.networks = [network(0), network(80)].sample(rng, 1).cloned().collect(),
        4 => group.tasks[0].resources.networks = vec![network(0); rng.random_range(0..2)],
        5 => {
            let rules = [
                ("", "distinct_hosts", ""),
                ("${meta.rack}", "distinct_property", "3"),
                ("${meta.rack}", "=", "r1"),
            ];
            let amount = rng.random_range(0..2);
            group.constraints =
                rules.sample(rng, amount).map(|(l, op, r)| Constraint::new(l, op, r)).collect();
        }
        6 => group.spreads = vec![Spread { attribute: "${meta.rack}".into(), ..Spread::default() }],
        _ => {
            group.tasks[0].config.insert("command".into(), rng.random::<u8>().into());
            if let Some(update) = &mut group.update {
                (update.max_parallel, update.canary) = (rng.random_range(0..4), rng.random_range(0..5) / 2);
                (update.auto_promote, update.auto_revert) = rng.random();
            }
        }
    }
}

fn disturb(cluster: &mut Cluster, job: &mut Job) {
    let alloc = cluster.live().choose(&mut cluster.rng).cloned();
    let node = racked_node(cluster.rng.random_range(1..=4));
    let active =
        cluster.state.active_deployments().next().is_some() && cluster.deployment().status.is_active();
    let heads = cluster.rng.random();
    match (cluster.rng.random_range(0..20), alloc) {
        (0..=3, _) => {
            edit(job, &mut cluster.rng);
            cluster.register(job);
        }
        (4, Some(alloc)) => cluster.fail(&alloc),
        (5, Some(alloc)) => cluster.report(&alloc, ClientStatus::Running, Some(heads)),
        (6, Some(alloc)) => cluster.report(&alloc, ClientStatus::Complete, None),
        (7, Some(alloc)) => cluster.write(Op::StopAlloc { alloc: alloc.id, no_shutdown_delay: false }),
        (8, _) if cluster.state.nodes().get(&node.id).is_some() => cluster.take_down(node.id),
        (9, _) => cluster.join(node),
        (10, _) => cluster.wait(if heads { 30 } else { 600 }),
        (11, _) if active => cluster.act(DeploymentAction::Pause(heads)),
        (12 | 13, _) if active => match cluster.step() {
            Step::Promote => cluster.act(DeploymentAction::Promote { groups: vec![] }),
            Step::Fail { description } => cluster.act(DeploymentAction::Fail { description }),
            Step::Wait { .. } => {}
        },
        (14, Some(_)) if heads && cluster.state.jobs().get(&key()).is_some() => {
            let purge = cluster.rng.random();
            cluster.stop(purge);
        }
        (15, _) => cluster.write(Op::Collect(garbage(&cluster.state, cluster.now, &Retention::default()))),
        _ => cluster.obey(),
    }
}

fn evaluate_and_check(cluster: &mut Cluster) -> Decision {
    let decision = cluster.evaluate();
    let again = cluster.plan().plan;
    assert!(crate::changes_nothing(&again), "a second plan is not empty: {again:?}");
    assert!(cluster.state.open_evals().filter(|eval| eval.status == EvalStatus::Blocked).count() <= 1);

    let live = cluster.live();
    check_nodes(cluster);
    assert!(all_differ(live.iter().map(|alloc| (&alloc.name, alloc.is_canary()))), "a name is shared");
    if let Some(record) = cluster.state.jobs().get(&key()) {
        record.current.spec.task_groups.iter().for_each(|group| check_group(cluster, group, &decision));
    }
    decision
}

fn check_nodes(cluster: &Cluster) {
    let live = cluster.live();
    for node in cluster.state.nodes().values() {
        let mut usage = NodeUsage::default();
        for alloc in live.iter().filter(|alloc| alloc.node_id == node.id) {
            assert_eq!(usage.shortage(node, &alloc.allocated_resources), None, "a node is overcommitted");
            usage.add(&alloc.allocated_resources);
        }
    }
    assert!(
        all_differ(live.iter().flat_map(|alloc| alloc.allocated_resources.host_ports())),
        "a port is shared"
    );
}

fn all_differ<T: std::hash::Hash + Eq>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.all(|item| seen.insert(item))
}

fn check_group(cluster: &Cluster, group: &TaskGroup, decision: &Decision) {
    let live: Vec<_> = cluster.live().into_iter().filter(|alloc| alloc.task_group == group.name).collect();
    assert!(live.iter().filter(|alloc| !alloc.is_canary()).count() <= group.count as usize);
    let max_parallel = group.update.as_ref().map_or(0, |update| update.max_parallel);
    if max_parallel > 0 && decision.updates[&group.name].destructive_update > 0 {
        let deployment = Some(cluster.deployment().id);
        let starting = live.iter().filter(|alloc| {
            alloc.deployment_id == deployment
                && alloc.healthy().is_none()
                && alloc.client_status == ClientStatus::Pending
        });
        assert!(starting.count() <= max_parallel as usize, "max_parallel is exceeded");
    }
}

/// With room, healthy tasks and a willing operator, a last version replaces whatever came before.
fn converge(cluster: &mut Cluster, mut job: Job) {
    for group in &mut job.task_groups {
        group.tasks[0].config.insert("command".into(), "last".into());
        group.constraints.retain(|constraint| constraint.operand != "distinct_property");
    }
    (1..=40).for_each(|number| cluster.join(racked_node(number)));
    cluster.register(&job);
    cluster.settle();
    let waiting =
        |deployment: &Arc<Deployment>| deployment.task_groups.values().any(|it| it.awaits_promotion());
    if cluster.state.active_deployments().any(waiting) {
        cluster.act(DeploymentAction::Promote { groups: vec![] });
        cluster.settle();
    }
    evaluate_and_check(cluster);
    let (live, current) = (cluster.live(), cluster.state.jobs().get(&key()).unwrap().current.index);
    assert_eq!(live.len() as u32, job.task_groups.iter().map(|group| group.count).sum::<u32>());
    assert!(live.iter().all(|alloc| alloc.spec.job_modify_index == current));
    assert_eq!((cluster.state.active_deployments().count(), cluster.state.open_evals().count()), (0, 0));
}
