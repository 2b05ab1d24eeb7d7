use super::*;

#[test]
fn a_new_job_gets_numbered_allocations_and_a_deployment() {
    let mut cluster = Cluster::of([node(1)]);
    let decision = cluster.run(&service(2));
    let names: Vec<_> = cluster.live().iter().map(|alloc| alloc.name.clone()).collect();
    assert_eq!(names, ["web.app[0]", "web.app[1]"]);
    let eval = &decision.plan.evals[0];
    assert_eq!((eval.status, eval.deployment_id), (EvalStatus::Complete, Some(cluster.deployment().id)));
    assert_eq!((decision.updates["app"].place, &eval.queued_allocations), (2, &counts([("app", 0)])));
}

#[test]
fn scaling_disturbs_only_the_highest_indexes() {
    let mut cluster = Cluster::running(1, &service(2));
    let first = cluster.live()[0].id;
    let up = cluster.run(&service(4)).updates["app"].clone();
    assert_eq!((up.place, up.in_place_update, up.destructive_update), (2, 2, 0));
    assert_eq!(cluster.run(&service(1)).updates["app"].stop, 3);
    assert_eq!((cluster.layout(), cluster.live()[0].id), (vec![(0, 2)], first));
}

#[test]
fn what_failed_under_a_higher_count_does_not_keep_its_index() {
    let mut cluster = Cluster::running(1, &service(3));
    cluster.fail(&cluster.live()[2]);
    cluster.stop(false);
    cluster.settle();
    cluster.run(&service(1));
    assert_eq!(cluster.layout(), [(0, 2)]);
}

#[test]
fn a_removed_group_is_stopped_and_makes_room() {
    let mut cluster = Cluster::running(1, &service(1).memory(3000));
    let decision = cluster.run(&service(1).memory(3000).with(|group| group.name = "api".into()));
    assert_eq!((decision.updates["app"].stop, decision.updates["api"].place), (1, 1));
    assert_eq!(cluster.live()[0].name, "web.api[0]");
}

#[test]
fn stopping_or_purging_ends_allocations_and_the_deployment() {
    for purge in [false, true] {
        let mut cluster = Cluster::of([node(1)]);
        cluster.run(&service(2));
        cluster.stop(purge);
        assert_eq!(cluster.evaluate().plan.stop.len(), 2);
        assert!(cluster.state.active_deployments().next().is_none());
    }
}

#[test]
fn a_job_does_not_inherit_the_allocations_of_a_purged_namesake() {
    let mut cluster = Cluster::running(1, &service(1));
    let old = cluster.live().remove(0);
    cluster.stop(true);
    cluster.run(&service(1));
    assert!(cluster.reread(&old).is_stopping());
    assert_eq!((cluster.layout(), cluster.deployment().status), (vec![(0, 0)], DeploymentStatus::Running));
}

#[test]
fn the_old_allocation_runs_until_a_new_one_fits() {
    let mut cluster = Cluster::running(1, &service(1));
    let old = cluster.live().remove(0);
    assert_eq!(cluster.run(&service(1).memory(4000)).failure().dimension_exhausted, counts([("memory", 1)]));
    assert_eq!(cluster.live(), std::slice::from_ref(&old));

    let mut big = node(2);
    big.node_resources.memory.memory_mb = 4000;
    cluster.join(big);
    cluster.evaluate();
    assert_eq!((cluster.layout(), cluster.live()[0].previous_allocation), (vec![(0, 1)], Some(old.id)));
}

#[test]
fn a_replacement_may_use_the_room_and_ports_of_what_it_replaces() {
    let job = service(1).memory(3000).with(|group| group.networks = vec![network(80)]);
    let mut cluster = Cluster::running(1, &job);
    assert_eq!(cluster.run(&job.release("two")).updates["app"].destructive_update, 1);
    assert_eq!(cluster.layout(), [(0, 1)]);
}

#[test]
fn a_new_rule_moves_only_the_allocations_whose_node_breaks_it() {
    let mut cluster = Cluster::running(2, &service(2));
    let decision = cluster.run(&service(2).constrained("${node.unique.name}", "=", "n2"));
    assert_eq!((decision.updates["app"].in_place_update, decision.updates["app"].destructive_update), (1, 1));
    assert_eq!(cluster.per_node(), [0, 2]);
}

#[test]
fn adding_distinct_hosts_moves_only_the_surplus() {
    let mut cluster = Cluster::running(1, &service(2));
    let first = cluster.live()[0].id;
    cluster.join(node(2));
    cluster.run(&service(2).constrained("", "distinct_hosts", "true"));
    assert_eq!((cluster.per_node(), cluster.live()[0].id), (vec![1, 1], first));
}

#[test]
fn an_ineligible_node_or_unwell_driver_does_not_turn_an_edit_into_a_replacement() {
    let mut cluster = Cluster::running(1, &service(1));
    cluster.join(Node { drivers: [].into(), ..node(1) });
    cluster.write(Op::SetEligibility { node: node(1).id, eligibility: yurta_model::Eligibility::Ineligible });
    let decision = cluster.run(&service(2));
    assert_eq!((decision.updates["app"].in_place_update, decision.failure().nodes_evaluated), (1, 0));
}

#[test]
fn parents_of_periodic_and_parameterized_jobs_place_nothing() {
    let periodic = Job { periodic: Some(Default::default()), ..batch(1) };
    for parent in [periodic, Job { parameterized_job: Some(Default::default()), ..batch(1) }] {
        let plan = Cluster::of([node(1)]).run(&parent).plan;
        assert!(plan.place.is_empty() && plan.evals[0].failed_tg_allocs.is_empty());
    }
}
