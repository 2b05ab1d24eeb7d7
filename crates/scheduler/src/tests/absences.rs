use std::collections::BTreeSet;

use yurta_job::{Disconnect, Reconcile};
use yurta_state::NodeUsage;

use super::drains::migrating;
use super::*;

impl Cluster {
    /// Lets time pass as a leader would, and reconciles.
    fn pass(&mut self, seconds: i64) {
        self.wait(seconds);
        for id in self.state.nodes().values().map(|node| node.id).collect::<Vec<_>>() {
            if self.state.next_expiry(id).is_some_and(|time| time <= self.now) {
                self.write(Op::ExpireAbsence(id));
                assert!(self.state.next_expiry(id).is_none_or(|time| time > self.now));
            }
        }
        self.evaluate();
    }

    fn statuses(&self) -> Vec<ClientStatus> {
        self.allocs().iter().map(|alloc| alloc.client_status).collect()
    }
}

fn waiting(seconds: i64) -> Disconnect {
    Disconnect { lost_after: Duration::from_secs(seconds), ..Disconnect::default() }
}

/// One allocation on node 1, which has just fallen silent, beside the empty node 2.
fn cut_off(policy: Disconnect) -> Cluster {
    let at_once = ReschedulePolicy { delay: Duration::ZERO, ..ReschedulePolicy::default() };
    cut_off_from(service(1).with(|group| group.reschedule_policy = Some(at_once)), policy)
}

fn cut_off_from(job: Job, policy: Disconnect) -> Cluster {
    let mut cluster = Cluster::running(1, &job.with(|group| group.disconnect = Some(policy)));
    cluster.join(node(2));
    cluster.write(Op::MissHeartbeat(node(1).id));
    cluster.settle();
    cluster
}

#[test]
fn without_a_wait_the_node_is_down_and_its_work_lost_at_once() {
    let cluster = cut_off(Disconnect::default());
    assert_eq!(cluster.node(1).status, NodeStatus::Down);
    assert_eq!(cluster.statuses(), [ClientStatus::Lost, ClientStatus::Running]);
}

#[test]
fn an_allocation_is_unknown_and_holds_its_resources_until_lost_after() {
    let mut cluster = cut_off(waiting(60));
    cluster.report(&cluster.allocs()[0], ClientStatus::Running, None);
    cluster.write(Op::MissHeartbeat(node(1).id));
    cluster.pass(59);
    assert_eq!(cluster.statuses(), [ClientStatus::Unknown, ClientStatus::Running]);
    assert_eq!(
        (cluster.node(1).status, cluster.state.usage(node(1).id).cpu),
        (NodeStatus::Disconnected, 100)
    );
    cluster.pass(1);
    assert_eq!(cluster.statuses(), [ClientStatus::Lost, ClientStatus::Running]);
    assert_eq!((cluster.node(1).status, cluster.state.usage(node(1).id).cpu), (NodeStatus::Down, 0));
}

#[test]
fn a_stand_in_follows_the_reschedule_block() {
    let mut cluster = cut_off_from(service(1), waiting(60));
    let due = cluster.state.open_evals().map(|eval| eval.wait_until).collect::<Vec<_>>();
    assert_eq!(due, [Some(cluster.now + Duration::from_secs(30))]);
    cluster.pass(29);
    assert_eq!(cluster.statuses(), [ClientStatus::Unknown]);
    cluster.pass(1);
    assert_eq!(cluster.statuses(), [ClientStatus::Unknown, ClientStatus::Pending]);

    let mut cluster = cut_off_from(service(1).retrying(0), waiting(60));
    cluster.pass(59);
    assert_eq!(cluster.statuses(), [ClientStatus::Unknown]);
    cluster.pass(1);
    assert_eq!(cluster.statuses(), [ClientStatus::Lost, ClientStatus::Pending]);
}

#[test]
fn a_brief_absence_starts_nothing_and_hastens_no_later_reschedule() {
    let mut cluster = cut_off_from(service(1), waiting(60));
    cluster.wait(5);
    cluster.join(node(1));
    cluster.settle();
    assert_eq!((cluster.statuses(), cluster.state.open_evals().count()), (vec![ClientStatus::Running], 0));
    cluster.wait(100);
    cluster.fail(&cluster.allocs()[0]);
    cluster.pass(29);
    assert_eq!(cluster.statuses(), [ClientStatus::Failed]);
}

#[test]
fn the_strategy_says_which_allocation_stays_when_the_node_returns() {
    for (reconcile, expected) in [
        (Reconcile::KeepOriginal, [1, 0]),
        (Reconcile::KeepReplacement, [0, 1]),
        (Reconcile::BestScore, [1, 0]),
        (Reconcile::LongestRunning, [1, 0]),
    ] {
        let mut cluster = cut_off(Disconnect { reconcile, ..waiting(60) });
        cluster.join(node(1));
        cluster.settle();
        assert_eq!(
            (cluster.per_node(), cluster.live()[0].next_allocation),
            (expected.into(), None),
            "{reconcile:?}"
        );
    }
}

#[test]
fn an_original_that_is_outdated_or_has_failed_never_stays() {
    let policy = Disconnect { reconcile: Reconcile::KeepOriginal, ..waiting(60) };
    let mut cluster = cut_off(policy.clone());
    cluster.run(&service(1).with(|group| group.disconnect = Some(policy.clone())).release("two"));
    cluster.settle();
    cluster.join(node(1));
    cluster.settle();
    assert_eq!((cluster.per_node(), cluster.layout()), (vec![0, 1], vec![(0, 1)]));

    let mut cluster = cut_off(policy);
    cluster.join(node(1));
    cluster.fail(&cluster.allocs()[0]);
    cluster.settle();
    assert_eq!(cluster.statuses(), [ClientStatus::Failed, ClientStatus::Running]);
}

#[test]
fn without_replace_nothing_is_placed_until_an_operator_stops_the_allocation() {
    let mut cluster = cut_off(Disconnect { replace: false, ..waiting(60) });
    cluster.pass(3600);
    assert_eq!((cluster.node(1).status, cluster.statuses()), (NodeStatus::Down, vec![ClientStatus::Unknown]));
    cluster.write(Op::StopAlloc { alloc: cluster.allocs()[0].id, no_shutdown_delay: false });
    cluster.settle();
    assert_eq!(cluster.statuses(), [ClientStatus::Lost, ClientStatus::Running]);
}

#[test]
fn a_replacement_waits_out_stop_on_client_after() {
    let mut cluster =
        cut_off(Disconnect { stop_on_client_after: Some(Duration::from_secs(90)), ..waiting(0) });
    cluster.pass(89);
    assert_eq!((cluster.node(1).status, cluster.allocs().len()), (NodeStatus::Down, 1));
    cluster.pass(1);
    assert_eq!(cluster.statuses(), [ClientStatus::Lost, ClientStatus::Pending]);
}

#[test]
fn stopping_the_job_ends_the_wait_for_the_node() {
    let mut cluster = cut_off(waiting(60));
    cluster.stop(false);
    cluster.settle();
    cluster.pass(0);
    assert_eq!((cluster.node(1).status, cluster.statuses()[0]), (NodeStatus::Down, ClientStatus::Lost));
}

#[test]
fn a_system_job_waits_for_its_node_too() {
    for (away, expected) in
        [(59, vec![ClientStatus::Running]), (60, vec![ClientStatus::Lost, ClientStatus::Running])]
    {
        let mut cluster =
            Cluster::running(1, &super::system::system().with(|group| group.disconnect = Some(waiting(60))));
        cluster.write(Op::MissHeartbeat(node(1).id));
        cluster.pass(away);
        cluster.join(node(1));
        cluster.evaluate();
        cluster.settle();
        assert_eq!(cluster.statuses(), expected);
    }
}

fn assert_room(cluster: &Cluster, seed: u64) {
    for node in cluster.state.nodes().values() {
        let mut usage = NodeUsage::default();
        for alloc in cluster.state.allocs_on_node(node.id).filter(|alloc| !alloc.is_terminal()) {
            let held = &alloc.allocated_resources;
            assert_eq!(usage.shortage(node, held).or(usage.collision(held)), None, "seed {seed}");
            usage.add(held);
        }
    }
}

#[test]
fn any_run_of_absences_and_drains_keeps_within_nodes_and_ends_with_the_count() {
    for seed in 0..200 {
        let mut rng = StdRng::seed_from_u64(seed);
        let strategies = [Reconcile::BestScore, Reconcile::KeepOriginal, Reconcile::KeepReplacement];
        let reconcile = strategies[rng.random_range(0..3)];
        let policy =
            Disconnect { reconcile, replace: rng.random_bool(0.8), ..waiting(rng.random_range(0..90)) };
        let port = [0, 8080][rng.random_range(0..2)];
        let job = |count| {
            let job = migrating(count, 1).memory(1400).retrying(99);
            job.with(|group| (group.disconnect, group.networks) = (Some(policy.clone()), vec![network(port)]))
        };
        let (mut count, mut cluster) = (3, Cluster::running(4, &job(3)));
        for _ in 0..40 {
            let number = rng.random_range(1..=4);
            match rng.random_range(0..12) {
                0 | 1 => cluster.write(Op::MissHeartbeat(node(number).id)),
                2 | 3 => cluster.join(node(number)),
                4 => {
                    cluster.set_drain(node(number).id, rng.random_bool(0.6).then(|| rng.random_range(-1..40)))
                }
                5 => _ = cluster.advance_drains(),
                6 => {
                    count = rng.random_range(1..=3);
                    cluster.register(&job(count));
                }
                7 => cluster.live().first().into_iter().for_each(|alloc| cluster.fail(alloc)),
                8 | 9 => cluster.obey(),
                _ => cluster.pass(rng.random_range(0..30)),
            }
            assert_room(&cluster, seed);
        }
        for number in 1..=4 {
            cluster.join(node(number));
            cluster.set_drain(node(number).id, None);
        }
        for _ in 0..3 {
            cluster.settle();
            cluster.pass(60);
        }
        let live = cluster.live();
        let names: BTreeSet<_> = live.iter().map(|alloc| &alloc.name).collect();
        assert_eq!((live.len(), names.len()), (count as usize, count as usize), "seed {seed}");
        assert!(live.iter().all(|alloc| alloc.next_allocation.is_none()), "seed {seed}");
        assert_room(&cluster, seed);
    }
}

#[test]
fn a_deployment_that_waits_only_for_an_absent_node_has_a_deadline() {
    let policy = Disconnect { replace: false, ..waiting(60) };
    let mut cluster = cut_off(policy.clone());
    let decision = cluster.run(&service(1).with(|group| group.disconnect = Some(policy)).release("two"));
    assert!(decision.plan.place.is_empty());
    assert_eq!(cluster.step(), Step::Wait { until: Some(cluster.now + Duration::from_secs(600)) });
}

#[test]
fn a_healthy_allocation_that_goes_absent_leaves_its_deployment_a_deadline() {
    let mut cluster = Cluster::of([node(1)]);
    cluster
        .run(&service(1).with(|group| group.disconnect = Some(Disconnect { replace: false, ..waiting(60) })));
    cluster.report(&cluster.live()[0], ClientStatus::Running, Some(true));
    cluster.write(Op::MissHeartbeat(node(1).id));
    cluster.evaluate();
    assert_eq!(cluster.step(), Step::Wait { until: Some(cluster.now + Duration::from_secs(600)) });
}
