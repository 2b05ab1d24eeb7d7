use super::*;

/// Fails the live allocation, and returns how many seconds pass until it has a successor.
fn outage(cluster: &mut Cluster) -> Option<i64> {
    cluster.fail(&cluster.live()[0]);
    (0..200).find(|_| {
        cluster.evaluate();
        let replaced = !cluster.live().is_empty();
        cluster.wait(i64::from(!replaced));
        replaced
    })
}

#[test]
fn the_delay_grows_by_its_function_and_starts_afresh_after_a_long_run() {
    for (delay_function, expected) in [
        (DelayFunction::Constant, [5, 5, 5, 5, 5, 5, 5]),
        (DelayFunction::Exponential, [5, 10, 20, 30, 30, 30, 30]),
        (DelayFunction::Fibonacci, [5, 5, 10, 15, 25, 30, 30]),
    ] {
        let (delay, max_delay) = (Duration::from_secs(5), Duration::from_secs(30));
        let policy = ReschedulePolicy { delay, max_delay, delay_function, ..ReschedulePolicy::default() };
        let mut cluster =
            Cluster::running(1, &service(1).with(|group| group.reschedule_policy = Some(policy)));
        for _ in 0..2 {
            assert_eq!(expected.map(|_| outage(&mut cluster)), expected.map(Some), "{delay_function:?}");
            cluster.wait(31);
        }
        assert_eq!(crate::reschedule::history(&cluster.live()[0]).len(), 6);
    }
}

#[test]
fn attempts_are_counted_within_the_interval() {
    let mut cluster = Cluster::running(1, &batch(1).retrying(2));
    assert_eq!([(); 2].map(|()| outage(&mut cluster)), [Some(5); 2]);
    cluster.wait(3600);
    assert_eq!([(); 3].map(|()| outage(&mut cluster)), [Some(5), Some(5), None]);
    assert_eq!(cluster.state.open_evals().count(), 0);
}

#[test]
fn force_or_a_new_version_overrides_the_policy() {
    let job = service(1).retrying(0);
    let mut cluster = Cluster::running(1, &job);
    assert_eq!(outage(&mut cluster), None);
    cluster.write(Op::EvaluateJob { job: key(), force_reschedule: true });
    assert_eq!(cluster.evaluate().updates["app"].reschedule_now, 1);
    assert_eq!(outage(&mut cluster), None);
    cluster.run(&job.release("two"));
    assert_eq!((cluster.layout(), &cluster.live()[0].reschedule_tracker), (vec![(0, 1)], &None));
}

#[test]
fn a_successor_shuns_the_nodes_that_it_failed_on_while_there_are_others() {
    let mut cluster = Cluster::running(3, &service(1).retrying(9));
    for expected in [[0, 1, 0], [0, 0, 1], [1, 0, 0]] {
        let failed = cluster.live().remove(0);
        outage(&mut cluster);
        assert_eq!(cluster.per_node(), expected);
        assert_eq!(cluster.reread(&failed).next_allocation, Some(cluster.live()[0].id));
    }
}

#[test]
fn allocations_on_a_down_or_purged_node_are_lost_and_replaced_at_once() {
    let id = node(1).id;
    for op in [Op::MissHeartbeat(id), Op::PurgeNode(id)] {
        let mut cluster = Cluster::running(1, &service(1).retrying(0));
        let old = cluster.live().remove(0);
        cluster.write(op);
        cluster.evaluate();
        assert_eq!(cluster.reread(&old).client_status, ClientStatus::Lost);
        cluster.join(node(2));
        cluster.evaluate();
        assert_eq!(
            (&cluster.live()[0].name, cluster.live()[0].previous_allocation),
            (&old.name, Some(old.id))
        );
    }
}

#[test]
fn an_allocation_that_was_stopping_when_its_node_went_down_is_lost() {
    let mut cluster = Cluster::running(1, &service(1));
    cluster.stop(false);
    cluster.evaluate();
    cluster.take_down(node(1).id);
    cluster.evaluate();
    assert_eq!(cluster.allocs()[0].client_status, ClientStatus::Lost);
}

#[test]
fn an_allocation_that_is_stopped_by_hand_or_exits_is_replaced_under_its_name() {
    let mut cluster = Cluster::running(1, &service(3));
    let old = cluster.live();
    cluster.write(Op::StopAlloc { alloc: old[0].id, no_shutdown_delay: false });
    cluster.report(&old[1], ClientStatus::Complete, None);
    assert_eq!(cluster.evaluate().updates["app"].migrate, 1);
    let previous: Vec<_> = cluster.live().iter().map(|alloc| alloc.previous_allocation).collect();
    assert_eq!(previous, [Some(old[0].id), Some(old[1].id), None]);
    assert_eq!(cluster.reread(&old[0]).desired_description, "alloc is being migrated");
}
